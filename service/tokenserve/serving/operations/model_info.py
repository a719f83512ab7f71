"""The loaded models, described in the shape of OpenAI's model list."""

from tokenserve.catalog.vocabularies import is_pattern
from tokenserve.model.model import Model
from tokenserve.serving.operations.context import Request, RequestContext
from tokenserve.serving.operations.replies import Reply


def list_models(_: None, request: Request, context: RequestContext) -> Reply:
    resolver = context.resolver
    names = [
        name
        for model in resolver.models
        for name in (model.name, *model.loaded.info.spec.aliases)
        if not is_pattern(name)
    ]
    described = [describe(resolver.with_ids(name), request, context) for name in names]
    return {"object": "list", "data": described, "default_model": resolver.default_model}


def describe(model: Model, request: Request, context: RequestContext) -> Reply:
    entry, files = model.loaded.info.entry, model.loaded.info.files
    return {
        "id": model.name,
        "object": "model",
        "created": 0,
        "owned_by": "tokenserve",
        "root": model.vocabulary,
        "parent": None,
        "permission": [],
        "vocabulary": model.vocabulary,
        "algorithm": model.algorithm,
        "vocab_size": model.vocab_size,
        "aliases": model.loaded.info.aliases,
        "special_tokens": model.special_tokens,
        "unknown_id": model.compiled.pipeline.model.unknown_id,
        "bos_id": model.bos_id,
        "eos_id": model.eos_id,
        "pad_id": model.pad_id,
        "file": (entry and files.file_format == "tiktoken" and entry.url) or str(files.file),
        "chat": model.takes_chats,
        "images": model.takes_images,
        "format": files.file_format,
        "follows": files.follows,
        "fingerprint": model.fingerprint,
        "licence": entry and entry.licence,
        "max_model_len": model.max_model_len,
        "max_model_len_source": model.max_model_len_source,
    }
