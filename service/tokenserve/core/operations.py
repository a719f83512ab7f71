"""The native requests, answered as plain values that HTTP writes as JSON and gRPC as messages."""

from array import array
from typing import Any

from tokenserve.catalog.registry import Model
from tokenserve.core import requests
from tokenserve.core.call import Call
from tokenserve.core.service import Encoded, Service

Reply = dict[str, Any]


class Pairs:
    """A flat array that stands for pairs."""

    def __init__(self, numbers: "array[int]") -> None:
        self.numbers = numbers


def from_model(model: Model, **fields: Any) -> Reply:
    return {"model": model.name, "vocabulary": model.vocabulary.name, **fields}


def _tokens(result: Encoded) -> Reply:
    encoding = result.encoding
    fields: Reply = {"ids": encoding.ids, "count": len(encoding.ids)}
    if result.pieces is not None:
        fields["pieces"] = result.pieces
    if encoding.spans is not None:
        fields["offsets"] = Pairs(encoding.spans)
    if encoding.type_ids is not None:
        fields["type_ids"] = encoding.type_ids
    return fields


async def encode(service: Service, call: Call, request: requests.EncodeRequest) -> Reply:
    model = service.model(call, request.model)
    if request.text is not None:
        return from_model(model, **_tokens((await service.encode(call, model, [request.text], request))[0]))
    prompt = await service.render(call, model, request.chat())
    (result,) = await service.encode(call, model, [prompt], request.model_copy(update=requests.RENDERED))
    return from_model(model, **_tokens(result), **({"prompt": prompt} if request.offsets else {}))


async def encode_batch(service: Service, call: Call, request: requests.EncodeBatchRequest) -> Reply:
    model = service.model(call, request.model)
    results = await service.encode(call, model, request.texts, request, request.text_pairs)
    return from_model(model, results=list(map(_tokens, results)), total=call.tokens)


async def count(service: Service, call: Call, request: requests.CountRequest) -> Reply:
    model, text = service.model(call, request.model), request.text
    if text is None:
        text, request = await service.render(call, model, request.chat()), request.model_copy(update=requests.RENDERED)
    (counted,) = await service.count(call, model, [text], request)
    return from_model(model, count=counted, accuracy="exact")


async def count_batch(service: Service, call: Call, request: requests.CountBatchRequest) -> Reply:
    model = service.model(call, request.model)
    counts = await service.count(call, model, request.texts, request)
    results = [{"count": counted, "accuracy": "exact"} for counted in counts]
    return from_model(model, results=results, total=sum(counts), accuracy="exact")


async def decode(service: Service, call: Call, request: requests.DecodeRequest) -> Reply:
    model = service.model(call, request.model)
    (text,) = await service.decode(call, model, [request.ids], request.skip_special_tokens, "ids")
    return from_model(model, text=text)


async def decode_batch(service: Service, call: Call, request: requests.DecodeBatchRequest) -> Reply:
    model = service.model(call, request.model)
    texts = await service.decode(call, model, request.sequences, request.skip_special_tokens, "sequences[{}]")
    return from_model(model, results=[{"text": text} for text in texts])


def list_models(service: Service) -> Reply:
    registry = service.registry
    names = [name for vocabulary in registry.vocabularies for name in (vocabulary.name, *vocabulary.spec.aliases)]
    return {
        "object": "list",
        "data": [card(registry.resolve(name)) for name in names],
        "default_model": registry.default_model,
    }


def card(model: Model) -> Reply:
    vocabulary = model.vocabulary
    tokenizer, description = vocabulary.tokenizer, vocabulary.description
    return {
        "id": model.name,
        "object": "model",
        "created": 0,
        "owned_by": "tokenserve",
        "root": vocabulary.name,
        "parent": None,
        "permission": [],
        "vocabulary": vocabulary.name,
        "algorithm": tokenizer.algorithm,
        "vocab_size": tokenizer.vocab_size,
        "aliases": vocabulary.aliases,
        "special_tokens": tokenizer.special_tokens,
        "file": (vocabulary.entry and description.format == "tiktoken" and vocabulary.entry.url)
        or str(description.file),
        "chat": vocabulary.chat.available,
        "format": description.format,
        "fingerprint": description.fingerprint,
        "licence": vocabulary.entry and vocabulary.entry.licence,
        "max_model_len": model.max_model_len,
        "max_model_len_source": model.max_model_len_source,
    }
