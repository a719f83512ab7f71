"""A backend's model: the one part that is slow to read and to build, and so is shared by equal tokenizers."""

from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import orjson
from tokenizers import models

from tokenserve.accelerating.transformers import changes
from tokenserve.base.properties import cached_property
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.engine.pipeline import Algorithm, Bpe, Pipeline
from tokenserve.errors import UnsupportedVocabulary
from tokenserve.formats.tokenizer_json.pipeline import read_tokenizer_json

SAMPLING_OPTIONS = ("dropout", "alpha", "nbest_size")


class SharedModel:
    def __init__(self, json: bytes) -> None:
        self.json = json
        self.token_count = 0  # As serialized, which leaves out all but one of the tokens that share an id.
        self._last_compiled: CompiledPipeline | None = None

    @cached_property
    def algorithm(self) -> Algorithm:
        # orjson reads back exactly the scores that tokenizers wrote, which tokenizers' own parser does not.
        fields = orjson.loads(self.json)
        model = read_tokenizer_json({"model": fields}).model
        if isinstance(model, Bpe) and model.byte_fallback and (model.prefix or model.suffix):
            raise UnsupportedVocabulary("its BPE model has both byte fallback and a prefix or suffix")
        self.token_count = len(fields["vocab"])
        return model

    def compile(self, **parts: Any) -> CompiledPipeline:
        pipeline = replace(Pipeline(self.algorithm), **parts)
        self._last_compiled = CompiledPipeline(pipeline, like=self._last_compiled)
        return self._last_compiled

    @cached_property
    def copy(self) -> Any:
        """tokenizers' own model, as it was when it was serialized."""
        fields = orjson.loads(self.json)
        if fields["type"] == "Unigram":
            return models.Unigram(list(map(tuple, fields["vocab"])), fields["unk_id"], fields["byte_fallback"])
        model = models.BPE()
        model.__setstate__(orjson.dumps(fields | {"dropout": None}))
        return model


_SHARED: WeakValueDictionary[bytes, SharedModel] = WeakValueDictionary()


class ModelSource:
    """The model that a backend holds, beside what it was when it was first read."""

    def __init__(self, backend: Any, earlier: "ModelSource | None") -> None:
        self._stamps = self._stamps_now()
        self._live = backend.model
        self._options = self._options_now()
        self.token_count: int = backend.get_vocab_size(with_added_tokens=False)
        json = self._live.__getstate__()
        self.shared = _SHARED.setdefault(json, SharedModel(json))
        # A model that is set again may be the edited one.
        self._is_edited: bool = bool(earlier and earlier._has_been_edited() and earlier._live.__getstate__() == json)

    def check(self) -> None:
        if self._samples():
            raise UnsupportedVocabulary("its model splits at random")
        # tokenizers goes on using the words that it cached before such an edit, and there is no telling which.
        if self._has_been_edited():
            raise UnsupportedVocabulary("its model has been edited or trained in place")

    def as_it_was(self) -> Any:
        return self.shared.copy if self._has_been_edited() or self._samples() else self._live

    def _samples(self) -> bool:
        return bool(getattr(self._live, "dropout", None) or getattr(self._live, "alpha", None))

    def _has_been_edited(self) -> bool:
        if not self._is_edited and (stamps := self._stamps_now()) != self._stamps:
            may_be_trained = stamps[0] is not self._stamps[0]
            is_trained = may_be_trained and self._live.__getstate__() != self.shared.json
            self._is_edited, self._stamps = is_trained or self._options_now() != self._options, stamps
        return self._is_edited

    def _options_now(self) -> list[object]:
        names = changes.properties_of(type(self._live))
        return [getattr(self._live, name) for name in names if name not in SAMPLING_OPTIONS]

    @staticmethod
    def _stamps_now() -> tuple[object, object]:
        return changes.shared_stamps.get("training"), changes.shared_stamps.get("model_options")
