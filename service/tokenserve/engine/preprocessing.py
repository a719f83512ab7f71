"""The normalizers and word splitters of a pipeline, as plain values. planner.py makes them run."""

from typing import Literal

from tokenserve.base.frozen import frozen

Behavior = Literal["Removed", "Isolated", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
Dialect = Literal["oniguruma", "rust", "llama.cpp"]  # The last is the first with llama.cpp's character classes.
PrependScheme = Literal["always", "first", "never"]

SPACE_MARKER = "▁"


@frozen
class Regex:
    source: str
    dialect: Dialect = "oniguruma"


Pattern = str | Regex


@frozen
class NormalForm:
    form: Literal["NFC", "NFD", "NFKC", "NFKD"]


@frozen
class Lowercase:
    """Character by character, so there is no final sigma."""


@frozen
class StripAccents:
    """Drops combining marks; it does not decompose first."""


@frozen
class Nmt:
    """Drops control characters, and makes unusual spaces plain."""


@frozen
class SpellBytes:
    """Writes each byte as its character of the byte-level alphabet."""


@frozen
class BertNormalizer:
    clean_text: bool = True
    space_chinese: bool = True
    strip_accents: bool = True
    lowercase: bool = True


@frozen
class FoldChars:
    """As in llama.cpp, each character becomes one. To strip accents, it keeps the first of a decomposition."""

    lowercase: bool
    strip_accents: bool


@frozen
class Strip:
    left: bool
    right: bool


@frozen
class Replace:
    pattern: Pattern
    content: str


@frozen
class Prepend:
    prefix: str


@frozen
class Precompiled:
    """SentencePiece's rules, as tokenizers applies them."""

    charsmap: bytes


@frozen
class SentencePieceNormalizer:
    charsmap: bytes
    protected: tuple[str, ...]
    space: str
    dummy_prefix: bool
    dummy_suffix: bool
    collapse_spaces: bool


@frozen
class Split:
    pattern: Pattern
    behavior: Behavior = "Isolated"
    invert: bool = False


@frozen
class ByteLevel:
    add_prefix_space: bool = False
    use_regex: bool = True


@frozen
class Metaspace:
    marker: str = SPACE_MARKER
    prepend: PrependScheme = "always"
    split: bool = True


@frozen
class MarkWords:
    """Puts the marker before every word, even one that starts with it."""

    marker: str


@frozen
class BertSplit:
    """Drops whitespace, and sets each punctuation mark apart."""


@frozen
class WordsAndSymbols:
    """Runs of word characters, and runs of whatever else is not whitespace."""


@frozen
class WhitespaceSplit:
    """Drops whitespace."""


@frozen
class ScriptSplit:
    """Cuts where the script changes."""


@frozen
class Punctuation:
    behavior: Behavior


@frozen
class Digits:
    individual: bool


@frozen
class FixedLength:
    length: int


@frozen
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
