"""Byte-level BPE given as ranks: tiktoken's files and Meta's."""

import hashlib
import re
from array import array
from collections.abc import Mapping, Sequence

from tokenserve.engine import Merges, Vocabulary
from tokenserve.engine.pipeline import AddedToken, Bpe, Pipeline
from tokenserve.engine.post_processor import surrounding
from tokenserve.engine.preprocessing import Regex, Split
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary, excerpt
from tokenserve.formats.encodings import ENCODINGS, PublishedEncoding
from tokenserve.formats.fields import checked_id
from tokenserve.formats.file_set import VocabularyFile
from tokenserve.formats.model_files import ModelFiles, ReadOptions
from tokenserve.formats.rank_lines import tokens_by_rank

RANK_LINES = re.compile(r"\s*(?:[A-Za-z0-9+/=]{4,}[ \t]+\d+\s+){2}")


def matches(file: VocabularyFile) -> bool:
    return bool(RANK_LINES.match(file.text))


def load(file: VocabularyFile) -> ModelFiles:
    config = file.folder_config()
    return file.describe("tiktoken", read_rank_file(file.text, file.files.options), "tiktoken", config)


def read_rank_file(text: str, options: ReadOptions) -> Pipeline:
    data = text.replace("\r", "\n").encode()
    published = _published(options.encoding, data)
    pattern = options.pattern or (published and published.pattern)
    if not pattern:
        raise UnsupportedVocabulary(
            "this rank file is not a published one, and a rank file does not say how to split text",
            remedy="give its `pattern` (and `special_tokens`) in the config file, or to tokenserve.load",
        )
    special = options.special_tokens
    if special is None:
        special = published.special_tokens() if published else {}
    first = [id for token, id in special.items() if published and token == published.first_token]
    return ranked_pipeline(Vocabulary(tokens_by_rank(data)), pattern, special, first)


def _published(name: str | None, data: bytes) -> PublishedEncoding | None:
    if name is not None and name not in ENCODINGS:
        raise InvalidVocabulary(f"the encoding {excerpt(name)} is not one of {', '.join(ENCODINGS)}")
    if name is not None:
        return ENCODINGS[name]
    digest = hashlib.sha256(data.strip().replace(b"\n\n", b"\n") + b"\n").hexdigest()
    return next((encoding for encoding in ENCODINGS.values() if encoding.sha256 == digest), None)


def ranked_pipeline(vocabulary: Vocabulary, pattern: str, special: Mapping[str, int], first: Sequence[int]) -> Pipeline:
    for byte in range(256):
        if vocabulary.id_of(bytes([byte])) is None:
            raise InvalidVocabulary(f"byte {byte} has no rank; the file may be cut short")
    for content, id in special.items():
        if not content or vocabulary.token(checked_id(id)) is not None:
            raise InvalidVocabulary(f"the special token {excerpt(content)} is empty, or has an ordinary token's id")
    merges = Merges.ranked(vocabulary, array("i", range(len(vocabulary))))
    return Pipeline(
        Bpe(vocabulary, merges, raw_bytes=True, whole_words=True),
        added_tokens=tuple(AddedToken(content, id) for content, id in special.items()),
        splitters=(Split(Regex(pattern, "rust"), "Removed", invert=True),),
        post_processor=surrounding(before=first),
    )
