"""The published patterns that kernels/split/scanners.pyx runs without a regex engine."""

from functools import cache

from tokenserve.base.frozen import frozen
from tokenserve.engine import unicode
from tokenserve.engine.kernels.split import scanners
from tokenserve.engine.kernels.tables.char_classes import CharClasses
from tokenserve.engine.preprocessing import Regex

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_CAPITAL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_SMALL = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"


def _cased(contraction: str, digits: str, letters_are_in: str = "", slash: str = "/") -> str:
    capital, small = (letters.replace("]", f"{letters_are_in}]") for letters in (_CAPITAL, _SMALL))
    words = f"{_PREFIX}{capital}*{small}+{contraction}|{_PREFIX}{capital}+{small}*{contraction}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n{slash}]*|{_SPACES}"


GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
LLAMA3 = _CONTRACTION + "|" + _PREFIX + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
QWEN2 = LLAMA3.replace("{1,3}", "")
QWEN3_5 = _CONTRACTION + "|" + _PREFIX + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + _SPACES
O200K = _cased(_CONTRACTION + "?", r"\p{N}{1,3}")
TEKKEN = _cased("", r"\p{N}")
KIMI = r"[\p{Han}]+|" + _cased(_CONTRACTION + "?", r"\p{N}{1,3}", letters_are_in=r"&&[^\p{Han}]", slash="")
DEEPSEEK = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES
)
DEEPSEEK_DIGITS, DEEPSEEK_CJK = r"\p{N}{1,3}", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"


@frozen
class KnownPattern:
    family: str
    max_digits: int = 3
    contractions: bool = True
    marks_are_letters: bool = False
    whole_final_space: bool = False
    digits_first: bool = False
    leaves_gaps: bool = False
    slashes: bool = True
    han_apart: bool = False

    def scanner(self) -> scanners.Scanner:
        return scanners.Scanner(_classes(self.han_apart), self)


_IN_BOTH_DIALECTS = {
    GPT2: KnownPattern("gpt2"),
    LLAMA3: KnownPattern("cl100k"),
    QWEN2: KnownPattern("cl100k", max_digits=1),
    QWEN3_5: KnownPattern("cl100k", max_digits=1, marks_are_letters=True),
    O200K: KnownPattern("o200k"),
    TEKKEN: KnownPattern("o200k", max_digits=1, contractions=False),
    KIMI: KnownPattern("o200k", slashes=False, han_apart=True),
    DEEPSEEK: KnownPattern("deepseek", leaves_gaps=True),
}
_IN_RUST = {R50K: KnownPattern("gpt2"), CL100K: KnownPattern("cl100k", whole_final_space=True)}


def with_escapes(source: str) -> str:
    """Some files have the line breaks themselves where others have their escapes."""
    return source.replace("[\r\n", r"[\r\n").replace("[^\r\n", r"[^\r\n")


def recognize(pattern: Regex) -> KnownPattern | None:
    if pattern.dialect == "llama.cpp":
        return None
    source = with_escapes(pattern.source)
    return _IN_BOTH_DIALECTS.get(source) or (_IN_RUST.get(source) if pattern.dialect == "rust" else None)


@cache
def _classes(han_apart: bool) -> CharClasses:
    members = {
        "upper": unicode.category("Lu", "Lt"),
        "lower": unicode.category("Ll"),
        "caseless": unicode.category("Lm", "Lo"),
        "mark": unicode.category("M"),
        "number": unicode.category("N"),
        "symbol": unicode.category("P", "S"),
        "space": unicode.named("whitespace"),
        "newline": unicode.of_chars("\r\n"),
    }
    if han_apart:
        han = unicode.table("scripts")["han"]
        members["han symbol"] = han
        members["han"] = unicode.intersection(han, unicode.category("L"))
        members["han number"] = unicode.intersection(han, unicode.category("N"))
    return CharClasses((edges, scanners.CLASSES[name]) for name, edges in members.items())
