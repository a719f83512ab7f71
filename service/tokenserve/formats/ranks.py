"""Byte-level BPE given as ranks: tiktoken's files, Meta's, and Mistral's tekken.json."""

import hashlib
import re
from array import array
from binascii import a2b_base64
from collections.abc import Mapping, Sequence

from tokenserve.engine import Merges, Vocabulary
from tokenserve.engine.pipeline import AddedToken, Bpe, Pipeline
from tokenserve.engine.post_processor import surrounding
from tokenserve.engine.steps import Regex, Split
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary, excerpt
from tokenserve.formats.encodings import ENCODINGS, PublishedEncoding
from tokenserve.formats.fields import Json, checked_id, get
from tokenserve.formats.model_files import ReadOptions
from tokenserve.formats.rank_lines import tokens_by_rank

RANK_LINES = re.compile(r"\s*(?:[A-Za-z0-9+/=]{4,}[ \t]+\d+\s+){2}")
# Files from before version 7 do not list their special tokens.
EARLY_TEKKEN_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] "
    "[IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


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
    first = (
        [special[published.first_token]]
        if published and published.first_token and published.first_token in special
        else []
    )
    return _pipeline(Vocabulary(tokens_by_rank(data)), pattern, special, first)


def _published(name: str | None, data: bytes) -> PublishedEncoding | None:
    if name is not None and name not in ENCODINGS:
        raise InvalidVocabulary(f"the encoding {excerpt(name)} is not one of {', '.join(ENCODINGS)}")
    if name is not None:
        return ENCODINGS[name]
    digest = hashlib.sha256(data.strip().replace(b"\n\n", b"\n") + b"\n").hexdigest()
    return next((encoding for encoding in ENCODINGS.values() if encoding.sha256 == digest), None)


def read_tekken(document: Json) -> Pipeline:
    config = get(document, "config", dict)
    size, shift = (checked_id(get(config, key, int)) for key in ("default_vocab_size", "default_num_special_tokens"))
    entries = get(document, "vocab", list)[: max(size - shift, 0)]
    names = [get(token, "token_str", str) for token in get(document, "special_tokens", list, [])]
    names = names or EARLY_TEKKEN_TOKENS.split()
    if shift + len(entries) != size or len(names) > shift:
        raise InvalidVocabulary("the tokens listed do not match the sizes in config")
    if any(get(entry, "rank", int) != rank for rank, entry in enumerate(entries)):
        raise InvalidVocabulary("the ranks in vocab do not count up from 0")
    try:
        tokens = [a2b_base64(get(entry, "token_bytes", str), strict_mode=True) for entry in entries]
    except ValueError:
        raise InvalidVocabulary("a token's token_bytes is not Base64") from None
    special = {names[id] if id < len(names) else f"<SPECIAL_{id}>": id for id in range(shift)}
    first = [special["<s>"]] if "<s>" in special else []
    return _pipeline(Vocabulary([*[None] * shift, *tokens]), get(config, "pattern", str), special, first)


def _pipeline(vocabulary: Vocabulary, pattern: str, special: Mapping[str, int], first: Sequence[int]) -> Pipeline:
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
        template=surrounding(before=first),
    )
