"""A vocabulary in memory: all that the models which use it share."""

from dataclasses import replace
from functools import cached_property

from tokenserve.catalog import published
from tokenserve.catalog.vocabularies import VocabularyInfo, VocabularySpec, read_vocabulary
from tokenserve.chat.renderer import ChatRenderer
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.formats.file_set import errors_naming
from tokenserve.formats.model_files import ModelFiles, variant_fingerprint


class LoadedVocabulary:
    """A `Model` is one of these under a name, and holds it as `loaded`: gpt-4o and o3 share o200k_base's, say."""

    def __init__(self, info: VocabularyInfo, compiled: CompiledPipeline | None = None) -> None:
        """`compiled`, if it is given, must have been built from the same files."""
        self.info, self.compiled = info, compiled or compile_files(info.files)
        self.chat = ChatRenderer(info, self.compiled)

    def prepare(self) -> None:
        """Does now what would otherwise wait for its first use, such as compiling the chat template."""
        self.chat.prepare()
        _ = self.compiled.is_byte_level

    def name_asked_for(self, spec: VocabularySpec) -> str:
        """The name of the model that the spec asks for: gpt-4o, say, although its vocabulary is o200k_base."""
        is_model_name = spec.name is None and self.info.entry and published.find(spec.source)
        return spec.source if is_model_name else self.info.name

    @cached_property
    def as_written(self) -> "LoadedVocabulary | None":
        """What its tokenizer.json describes without the config beside it, or None if that is no different."""
        if not (files := self.info.files).as_written:
            return None
        fingerprint = variant_fingerprint(files.fingerprint, "as written")
        files = replace(files, pipeline=files.as_written(), fingerprint=fingerprint, as_written=None, for_vllm=None)
        return LoadedVocabulary(replace(self.info, files=files))

    @cached_property
    def for_vllm(self) -> "LoadedVocabulary | None":
        """What it is without sentence-transformers' settings, which vLLM ignores, or None if that is no different."""
        if not (own := self.info.files).for_vllm:
            return None
        files = replace(own, for_vllm=None, **own.for_vllm._asdict())
        compiled = self.compiled if files.fingerprint == own.fingerprint else None
        return LoadedVocabulary(replace(self.info, files=files), compiled)


def load_vocabulary(spec: VocabularySpec, offline: bool) -> LoadedVocabulary:
    return LoadedVocabulary(read_vocabulary(spec, offline))


def compile_files(files: ModelFiles) -> CompiledPipeline:
    with errors_naming(files.file):
        compiled = CompiledPipeline(files.pipeline)
        _ = compiled.decoding  # Built now, it is shared by forked workers, and its faults name the file.
        return compiled
