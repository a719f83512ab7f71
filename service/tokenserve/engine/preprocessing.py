"""The normalizers and word splitters of a pipeline, as plain values. planner.py makes them run."""

from dataclasses import dataclass
from typing import Literal

Behavior = Literal["Removed", "Isolated", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
Dialect = Literal["oniguruma", "rust", "llama.cpp"]  # The last is the first with llama.cpp's character classes.
PrependScheme = Literal["always", "first", "never"]

SPACE_MARKER = "▁"


@dataclass(frozen=True, slots=True)
class Regex:
    source: str
    dialect: Dialect = "oniguruma"


Pattern = str | Regex


@dataclass(frozen=True, slots=True)
class NormalForm:
    form: Literal["NFC", "NFD", "NFKC", "NFKD"]


@dataclass(frozen=True, slots=True)
class Lowercase:
    """Character by character, so there is no final sigma."""


@dataclass(frozen=True, slots=True)
class StripAccents:
    """Drops combining marks; it does not decompose first."""


@dataclass(frozen=True, slots=True)
class Nmt:
    """Drops control characters, and makes unusual spaces plain."""


@dataclass(frozen=True, slots=True)
class SpellBytes:
    """Writes each byte as its character of the byte-level alphabet."""


@dataclass(frozen=True, slots=True)
class BertNormalizer:
    clean_text: bool = True
    space_chinese: bool = True
    strip_accents: bool = True
    lowercase: bool = True


@dataclass(frozen=True, slots=True)
class FoldChars:
    """As in llama.cpp, each character becomes one. To strip accents, it keeps the first of a decomposition."""

    lowercase: bool
    strip_accents: bool


@dataclass(frozen=True, slots=True)
class Strip:
    left: bool
    right: bool


@dataclass(frozen=True, slots=True)
class Replace:
    pattern: Pattern
    content: str


@dataclass(frozen=True, slots=True)
class Prepend:
    prefix: str


@dataclass(frozen=True, slots=True)
class Precompiled:
    """SentencePiece's rules, as tokenizers applies them."""

    charsmap: bytes


@dataclass(frozen=True, slots=True)
class SentencePieceNormalizer:
    charsmap: bytes
    protected: tuple[str, ...]
    space: str
    dummy_prefix: bool
    dummy_suffix: bool
    collapse_spaces: bool


@dataclass(frozen=True, slots=True)
class Split:
    pattern: Pattern
    behavior: Behavior = "Isolated"
    invert: bool = False


@dataclass(frozen=True, slots=True)
class ByteLevel:
    add_prefix_space: bool = False
    use_regex: bool = True


@dataclass(frozen=True, slots=True)
class Metaspace:
    marker: str = SPACE_MARKER
    prepend: PrependScheme = "always"
    split: bool = True


@dataclass(frozen=True, slots=True)
class MarkWords:
    """Puts the marker before every word, even one that starts with it."""

    marker: str


@dataclass(frozen=True, slots=True)
class BertSplit:
    """Drops whitespace, and sets each punctuation mark apart."""


@dataclass(frozen=True, slots=True)
class WordsAndSymbols:
    """Runs of word characters, and runs of whatever else is not whitespace."""


@dataclass(frozen=True, slots=True)
class WhitespaceSplit:
    """Drops whitespace."""


@dataclass(frozen=True, slots=True)
class ScriptSplit:
    """Cuts where the script changes."""


@dataclass(frozen=True, slots=True)
class Punctuation:
    behavior: Behavior


@dataclass(frozen=True, slots=True)
class Digits:
    individual: bool


@dataclass(frozen=True, slots=True)
class FixedLength:
    length: int


@dataclass(frozen=True, slots=True)
class LongRuns:
    """Cuts after this many characters in a row of space, or of what is not space, as Python tells the two apart."""

    length: int


Normalizer = (
    NormalForm | Lowercase | StripAccents | Nmt | SpellBytes | BertNormalizer | Strip | Replace | Prepend
    | Precompiled | SentencePieceNormalizer | FoldChars
)  # fmt: skip
Splitter = (
    Split | ByteLevel | Metaspace | BertSplit | WordsAndSymbols | WhitespaceSplit | ScriptSplit | Punctuation
    | Digits | FixedLength | MarkWords | LongRuns
)  # fmt: skip
