"""Writes the engine's Unicode tables by asking tokenizers 0.23.3 about every code point.

That library mixes Unicode 8, 9, 16 and 17, so no single database gives its answers.
It needs regex 2026.5.9 (Unicode 17) for the grapheme classes, and takes about two minutes.
"""

import json
import sys
import unicodedata
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import regex
from regex import _regex_core
from tokenizers import Regex, normalizers, pre_tokenizers

OUTPUT = Path(__file__).parent.parent / "service" / "tokenserve" / "engine" / "unicode"
CHARS = [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]
EVERYTHING = "".join(CHARS)
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
POSIX_CLASSES = "alnum alpha ascii blank cntrl digit graph lower print punct space upper xdigit word"
GRAPHEME_CLASSES = "CR LF Control Extend ZWJ Regional_Indicator Prepend SpacingMark L V T LV LVT"


def edges(chars: Iterable[str]) -> list[int]:
    """The code points at which membership changes: [start, stop, start, stop, ...]."""
    found: list[int] = []
    for code in sorted(map(ord, chars)):
        if found and found[-1] == code:
            found[-1] += 1
        else:
            found += [code, code + 1]
    return found


def matching(pattern: str) -> list[int]:
    return edges(normalizers.Replace(Regex(f"(?:(?!{pattern})(?m:.)){{1,999}}"), "").normalize_str(EVERYTHING))


def changes(normalizer: normalizers.Normalizer) -> dict[str, str]:
    return {char: result for char in CHARS if (result := normalizer.normalize_str(char)) != char}


def dropped(changed: dict[str, str]) -> list[int]:
    return edges(char for char, result in changed.items() if not result)


def splitting(splitter: pre_tokenizers.PreTokenizer, words: int) -> list[int]:
    """The characters that, between two letters, leave this many words."""
    return edges(char for char in CHARS if len(splitter.pre_tokenize_str(f"a{char}a")) == words)


def bert(**step: bool) -> normalizers.Normalizer:
    off = {"clean_text": False, "handle_chinese_chars": False, "strip_accents": False, "lowercase": False}
    return normalizers.BertNormalizer(**off | step)


def classes() -> dict[str, list[int]]:
    return {
        "whitespace": splitting(pre_tokenizers.WhitespaceSplit(), 2),
        "numeric": splitting(pre_tokenizers.Digits(), 3),
        "punctuation": splitting(pre_tokenizers.Punctuation(), 3),
        "word": splitting(pre_tokenizers.Whitespace(), 1),
        "combining_mark": dropped(changes(normalizers.StripAccents())),
        "bert_control": dropped(changes(bert(clean_text=True))),
        "bert_chinese": edges(changes(bert(handle_chinese_chars=True))),
        "bert_accent": dropped(changes(bert(strip_accents=True))),
        "oniguruma_word": matching(r"\w"),
        **{f"posix_{name}": matching(f"[[:{name}:]]") for name in POSIX_CLASSES.split()},
    }


def scripts() -> dict[str, list[int]]:
    names: dict[int, str] = {}
    for name, number in _regex_core.PROPERTIES["SCRIPT"][1].items():
        names.setdefault(number, name.lower())
    found = {}
    for name in sorted(names.values()):
        try:
            found[name] = matching(rf"\p{{{name}}}")
        except Exception:  # tokenizers has no narrower type for a script that it does not know.
            print(f"not in the reference: {name}", file=sys.stderr)
    return found


def script_groups() -> dict[str, list[int]]:
    """The groups that the UnicodeScripts pre-tokenizer keeps together, each named by its first member."""
    split = pre_tokenizers.UnicodeScripts().pre_tokenize_str
    groups: dict[str, list[str]] = {}
    for run, _ in split("".join(char for char in CHARS if split(char))):
        first = next((first for first in groups if len(split(first + run[0])) == 1), run[0])
        groups.setdefault(first, []).extend(run)
    return {f"{ord(first):04X}": edges(members) for first, members in groups.items()}


def graphemes() -> dict[str, list[int]]:
    """tokenizers cannot be asked for these; the tests compare their effect on every code point."""
    properties = {name: f"GCB={name}" for name in GRAPHEME_CLASSES.split()}
    properties |= {"Pictographic": "Extended_Pictographic"}
    properties |= {f"Indic{name}": f"InCB={name}" for name in ("Consonant", "Linker", "Extend")}
    return {name: edges(regex.findall(rf"\p{{{query}}}", EVERYTHING)) for name, query in properties.items()}


def normal_forms() -> dict[str, dict[str, object]]:
    def without_hangul(changed: dict[str, str]) -> dict[str, str]:
        return {char: parts for char, parts in changed.items() if ord(char) not in HANGUL_SYLLABLES}

    def reorders(char: str) -> bool:
        return any(normalizers.NFD().normalize_str(pair) != pair for pair in ("\u0345" + char, char + "\u0334"))

    canonical = without_hangul(changes(normalizers.NFD()))
    compatible = without_hangul(changes(normalizers.NFKD()))
    pairs = {
        "".join(chr(int(code, 16)) for code in unicodedata.decomposition(char).split()): char for char in canonical
    }
    compose = normalizers.NFC().normalize_str
    return {
        "canonical": canonical,
        "compatible": {char: parts for char, parts in compatible.items() if parts != canonical.get(char)},
        "composed": {pair: char for pair, char in pairs.items() if len(pair) == 2 and compose(pair) == char},
        "combining_class": {c: unicodedata.combining(c) for c in CHARS if unicodedata.combining(c) and reorders(c)},
    }


def write(name: str, table: dict[str, object]) -> None:
    rows = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in table.items())
    (OUTPUT / f"{name}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    if (version("tokenizers"), version("regex")) != ("0.23.3", "2026.5.9"):
        sys.exit("first: pip install tokenizers==0.23.3 regex==2026.5.9")
    write("classes", classes())
    write("categories", {name: matching(rf"\p{{{name}}}") for name in CATEGORIES.split()})
    write("scripts", scripts())
    write("script_groups", script_groups())
    write("graphemes", graphemes())
    write("normal_forms", normal_forms())
    write("mappings", {"lowercase": changes(normalizers.Lowercase()), "nmt": changes(normalizers.Nmt())})
