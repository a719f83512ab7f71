"""A backend as it was at one time, in two parts that never change: its steps up to the model, and its post-processor.

Each part runs on the engine, and can also give tokenizers' own equivalent, for a result that is asked for more later.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson
from tokenizers import Tokenizer

from tokenserve.accelerating.transformers.demand import EncodingDemand
from tokenserve.accelerating.transformers.models import ModelSource
from tokenserve.base.properties import cached_property
from tokenserve.engine.pipeline import AddedToken, Algorithm, Unigram
from tokenserve.engine.post_processor import TextSlot, added_count
from tokenserve.errors import UnsupportedVocabulary, excerpt
from tokenserve.formats.fields import Json
from tokenserve.formats.tokenizer_json.component_readers import read_normalizers, read_post_processor, read_splitters

TOKEN_FLAGS = ("normalized", "single_word", "lstrip", "rstrip")


def read_steps(backend: Any, source: ModelSource, earlier: "Steps | None") -> "Steps":
    normalizer = backend.normalizer
    components = _serialized(normalizer), _serialized(backend.pre_tokenizer)
    added = []
    for id, token in sorted(backend.get_added_tokens_decoder().items()):
        if token.normalized:
            spelling = normalizer.normalize_str(token.content) if normalizer is not None else token.content
            # The backend goes on matching the spelling that the token had before its normalizer was edited in place.
            if backend.id_to_token(id) != spelling:
                raise UnsupportedVocabulary(f"its normalizer was edited after {excerpt(token.content)} was added")
        # No call that treats special tokens as text is accelerated, so it does not matter which are special.
        added.append(AddedToken(token.content, id, False, *(getattr(token, flag) for flag in TOKEN_FLAGS)))
    if earlier is not None and (earlier.source, earlier.components, earlier.added) == (source, components, added):
        return earlier
    return Steps(source, components, added)


class Steps:
    def __init__(self, source: ModelSource, components: tuple[bytes, bytes], added: list[AddedToken]) -> None:
        self.source, self.components, self.added = source, components, added
        normalizer, pre_tokenizer = map(orjson.loads, components)
        compiled = source.shared.compile(
            added_tokens=tuple(added), normalizers=read_normalizers(normalizer), splitters=read_splitters(pre_tokenizer)
        )
        if source.shared.token_count != source.token_count:
            raise UnsupportedVocabulary("two of its tokens have the same id")
        if compiled.uses_regex:
            raise UnsupportedVocabulary("it has a pattern that tokenserve runs no faster")
        self.encoder = compiled.encoder
        self.spellings = Spellings(source.shared.algorithm, added, compiled.added)
        self.demand = EncodingDemand()
        self._idle_backends: list[Any] = []

    def take_backend(self) -> Any:
        """A private backend with these steps. It is quick to make, since it shares the live backend's model."""
        try:
            backend = self._idle_backends.pop()
        except IndexError:
            normalizer, pre_tokenizer = map(orjson.loads, self.components)
            backend = _backend_with(self.added, normalizer=normalizer, pre_tokenizer=pre_tokenizer)
        backend.model = self.source.as_it_was()
        return backend

    def give_back(self, backend: Any) -> None:
        self._idle_backends.append(backend)


class Spellings(dict[int, str]):
    """What `Encoding.tokens` shows for an id, filled as it is used. It lacks the ids for which that varies."""

    def __init__(self, model: Algorithm, added: list[AddedToken], normalized: dict[int, str]) -> None:
        self._vocabulary = model.vocabulary
        # These show the text that they stand for.
        self._varying = {token.id for token in added if token.lstrip or token.rstrip}
        if isinstance(model, Unigram) and model.unknown_id is not None:
            self._varying.add(model.unknown_id)
        self._varying |= {
            id for id, text in normalized.items() if model.vocabulary.token(id) not in (None, text.encode())
        }
        self.update((id, text) for id, text in normalized.items() if id not in self._varying)

    def __missing__(self, id: int) -> str:
        if id in self._varying or (token := self._vocabulary.token(id)) is None:
            raise KeyError(id)
        self[id] = spelling = token.decode()
        return spelling


def read_post_processing(backend: Any) -> "PostProcessing":
    return _post_processing(_serialized(backend.post_processor), backend.num_special_tokens_to_add(False))


class PostProcessing:
    def __init__(self, json: bytes, reserved_count: int) -> None:
        self._fields = orjson.loads(json)
        self.layouts = layouts = read_post_processor(self._fields)
        self.added_counts = added_count(layouts.single), added_count(layouts.pair)
        steps = list(_flattened(self._fields))
        texts = [
            sorted(slot.index for slot in slots if isinstance(slot, TextSlot))
            for slots in (layouts.single, layouts.pair)
        ]
        # In these cases tokenizers' offsets, sequences or lengths follow no rule that is worth copying.
        if texts != [[0], [0, 1]] or any(step["type"] != "ByteLevel" for step in steps[:-1]):
            raise UnsupportedVocabulary("its post-processor repeats a text, drops one, or goes on after its template")
        if reserved_count != self.added_counts[0]:
            raise UnsupportedVocabulary("its post-processor's template has been edited in place")
        # With no post-processor, tokenizers does not record where each text is.
        self.marks_sequences = self._fields is not None
        self.spelled_tokens = [token for step in steps for token in _tokens_of(step)]

    @cached_property
    def copy(self) -> Any:
        """tokenizers' own post-processor, which no other code can edit."""
        return _backend_with([], post_processor=self._fields).post_processor


_post_processing = lru_cache(maxsize=256)(PostProcessing)


def _flattened(processor: Json | None) -> Iterator[Json]:
    if processor is not None and processor["type"] == "Sequence":
        for step in processor["processors"]:
            yield from _flattened(step)
    elif processor is not None:
        yield processor


def _tokens_of(step: Json) -> Iterator[tuple[str, int]]:
    yield from ((step[role][0], step[role][1]) for role in ("cls", "sep") if role in step)
    for token in step.get("special_tokens", {}).values():
        yield from zip(token["tokens"], token["ids"], strict=True)


def _serialized(component: Any) -> bytes:
    try:
        return b"null" if component is None else component.__getstate__()
    except Exception:
        raise UnsupportedVocabulary("one of its components is written in Python") from None


def _backend_with(added: list[AddedToken], **components: Json | None) -> Any:
    """An added token takes its id from the model, so this starts with a model that has just those tokens."""
    model = {"type": "WordLevel", "unk_token": "", "vocab": {token.content: token.id for token in added}}
    tokens = [{name: getattr(token, name) for name in ("id", "content", "special", *TOKEN_FLAGS)} for token in added]
    return Tokenizer.from_buffer(orjson.dumps({"added_tokens": tokens, "model": model, **components}))
