"""What is asked of a loader, and what it gives."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, NamedTuple

from tokenserve.base.file_stamps import Stamp, stamp_of
from tokenserve.base.frozen import frozen
from tokenserve.engine.pipeline import Pipeline
from tokenserve.formats.context_length import ContextLength
from tokenserve.formats.image_settings import ImageSettings

# The options in generation_config.json. None if they are not known, since the file is damaged or was never fetched.
SamplingDefaults = tuple[tuple[str, float], ...] | None

FOLLOW_TRANSFORMERS = (
    'for the ids of AutoTokenizer\'s defaults, set follow = "transformers" in its table in a config file, or in load()'
)


@frozen
class ReadOptions:
    """What some file formats leave unsaid."""

    encoding: str | None = None  # A rank file: a published encoding whose pattern and special tokens apply.
    pattern: str | None = None  # A rank file or merges.txt: the split pattern.
    special_tokens: Mapping[str, int] | None = None  # A rank file.
    lowercase: bool | None = None  # vocab.txt.
    file_wins: bool = False  # A folder: its tokenizer.json is not rebuilt as transformers would.
    # A folder from the hub: the names of its repository's files, most of which were not downloaded.
    listing: tuple[str, ...] | None = None
    repository: str | None = None  # transformers reads some as written, by their name.
    # A folder: neither its own code nor sentence-transformers' files count.
    transformers_only: bool = False
    # A folder from the hub: its processor's files may exist although the cache does not have them.
    may_lack_processor: bool = False


@frozen
class ChatFormatSpec:
    """What a model's files say of its chat format. chat/formats/choice.py has the names, and chooses by this."""

    name: str = "jinja"
    model: str = ""  # "MODEL_TYPE/ARCHITECTURE", from config.json.
    has_custom_template: bool = False  # Whether the operator's template has taken the place of the model's own format.
    version: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)


class ForVllm(NamedTuple):
    """What takes the place of these fields of ModelFiles on vLLM's routes."""

    pipeline: Pipeline
    fingerprint: str
    limit: ContextLength | None


@frozen
class ForTei:
    """What TEI adds to a tokenizer.json."""

    prompts: Mapping[str, str] = field(default_factory=dict)
    end_token: tuple[int, str] | None = None  # Its id and its spelling.


@frozen
class ModelFiles:
    """All that a vocabulary's file, or a model's folder, says."""

    pipeline: Pipeline
    file_format: str
    file: Path
    fingerprint: str  # Of all that decides a text's ids. Chat templates are not part of it.
    limit: ContextLength | None = None
    config: Mapping[str, Any] = field(default_factory=dict)  # tokenizer_config.json, as transformers completes it.
    chat_templates: Mapping[str, str] = field(default_factory=dict)
    chat_format: ChatFormatSpec = ChatFormatSpec()
    # What a folder's tokenizer.json says on its own, where transformers would build something else from it.
    as_written: Callable[[], Pipeline] | None = None
    follows: str = ""  # The library, or the class of transformers, whose results it gives.
    paths: tuple[Path, ...] = ()  # Every file that was read.
    # Where sentence-transformers' files have settings that vLLM's tokenizer routes do not apply.
    for_vllm: ForVllm | None = None
    is_pooling: bool = False  # Whether vLLM would run it to embed or classify.
    for_tei: ForTei = ForTei()
    images: ImageSettings = field(default_factory=ImageSettings)  # It has a fingerprint of its own.
    sampling_defaults: SamplingDefaults = ()

    def has_same_tokenizer(self, other: "ModelFiles") -> bool:
        """Padding is in no fingerprint, since it changes no text's ids."""
        return (self.fingerprint, self.pipeline.padding) == (other.fingerprint, other.pipeline.padding)

    def stamps(self) -> list[Stamp | None]:
        """What changes when a file that was read is written, or when one is added beside it."""
        return [stamp_of(path) for path in (*self.paths, *dict.fromkeys(path.parent for path in self.paths))]


def variant_fingerprint(fingerprint: str, difference: str) -> str:
    """The fingerprint of the same files when they are read in a way that gives other ids."""
    return hashlib.sha256(f"{fingerprint} {difference}".encode()).hexdigest()


def with_config_names(digest: str, paths: Iterable[Path], vocabulary: Path) -> str:
    """The same content means one thing in config.json and another in tokenizer_config.json, so their names count."""
    names = [path.name for path in paths if path.suffix == ".json" and path != vocabulary]
    return variant_fingerprint(digest, " ".join(names)) if names else digest
