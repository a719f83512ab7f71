"""The native requests, answered as plain values that HTTP writes as JSON and gRPC as messages."""

from array import array
from collections.abc import Callable
from typing import Any

from tokenserve.catalog.registry import Model
from tokenserve.core import comparison, requests
from tokenserve.core.call import Call
from tokenserve.core.estimates import EstimateOptions
from tokenserve.core.service import Encoded, Service
from tokenserve.core.work import DETAIL_FACTOR, NEVER_INLINE
from tokenserve.errors import NoPublicVocabulary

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
    text = request.text
    try:
        model = service.model(call, request.model)
    except NoPublicVocabulary:
        if text is not None:
            reply = await _estimated_counts(service, call, request.model, [text])
            reply.update(*reply.pop("results"))
            return reply
        model = None
    if model is None or (text is None and not model.vocabulary.chat.available):
        return await count_request(
            service, call, request.model, {"messages": request.messages, "tools": request.tools}, None
        )
    if text is None:
        text, request = await service.render(call, model, request.chat()), request.model_copy(update=requests.RENDERED)
    (counted,) = await service.count(call, model, [text], request)
    return from_model(model, count=counted, accuracy="exact")


async def count_batch(service: Service, call: Call, request: requests.CountBatchRequest) -> Reply:
    try:
        model = service.model(call, request.model)
    except NoPublicVocabulary:
        return await _estimated_counts(service, call, request.model, request.texts) | {"total": call.tokens}
    counts = await service.count(call, model, request.texts, request)
    results = [{"count": counted, "accuracy": "exact"} for counted in counts]
    return from_model(model, results=results, total=sum(counts), accuracy="exact")


async def _in_pool(service: Service, call: Call, job: Callable[[], Reply]) -> Reply:
    """Even a small estimate may be the first, which loads the price list."""
    reply = await service.workshop.run(NEVER_INLINE + DETAIL_FACTOR * call.body_bytes, job)
    call.vocabulary = reply.get("vocabulary", "")
    return reply


async def _estimated_counts(service: Service, call: Call, name: str | None, texts: list[str]) -> Reply:
    service.check_batch(len(texts), "texts")

    def job() -> Reply:
        target = service.estimator.target(name)
        results = [{"count": target.counter.count(text), "accuracy": "estimate"} for text in texts]
        names = {"model": target.name, "vocabulary": target.counter.name}
        return {**names, "results": results, "accuracy": "estimate", "note": target.counter.note}

    reply = await _in_pool(service, call, job)
    call.tokens += sum(result["count"] for result in reply["results"])
    return reply


async def count_request(service: Service, call: Call, name: str | None, body: Reply, api: str | None) -> Reply:
    """A provider's request, counted but not priced."""

    def job() -> Reply:
        target = service.estimator.target(name)
        counted = service.estimator.count(target, body, api)
        return {
            "model": target.name,
            "vocabulary": target.counter.name,
            "count": counted.tally.total,
            "accuracy": counted.accuracy,
            "typical_error": counted.typical_error,
            "not_counted": counted.conversation.not_counted,
            "note": target.counter.note,
        }

    reply = await _in_pool(service, call, job)
    call.tokens += reply["count"]
    return reply


async def estimate(service: Service, call: Call, body: Reply, options: EstimateOptions) -> Reply:
    reply = await _in_pool(service, call, lambda: service.estimator.estimate(body, options))
    call.tokens += reply["input_tokens"]
    return reply


async def compare(service: Service, call: Call, request: requests.CompareRequest) -> Reply:
    def job() -> Reply:
        switches, budget = (request.add_special_tokens, request.parse_special_tokens), service.estimator.budget()
        return comparison.compare(service.estimator, request.models, [request.text], request.budget, *switches, budget)

    reply = await _in_pool(service, call, job)
    call.tokens += sum(result["count"] for result in reply["results"])
    return reply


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
