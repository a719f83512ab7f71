"""The texts that token weights are fitted to and measured on, each with its language and whether it is held out."""

import base64
import gettext
import json
import random
import unicodedata
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import regex

PASSAGE = 3000
TRANSLATIONS = "translations"
# The corpus does not say what language a paragraph is in. The first pattern that is found twice in it does.
LANGUAGES = {
    "Japanese": r"\p{Hiragana}",
    "Korean": r"\p{Hangul}",
    "Chinese, traditional": r"[這個們為會來說統檔體]",
    "Chinese": r"\p{Han}",
    "Russian": r"\p{Cyrillic}",
    "Arabic": r"\p{Arabic}",
    "Hindi": r"\p{Devanagari}",
    "German": r"\b(?:der|das|und|ist|nicht|ein|ich|zu|sie)\b",
    "French": r"\b(?:les|des|est|et|pour|dans|une|du)\b",
    "Italian": r"\b(?:che|di|non|per|è|il|sono)\b",
    "Spanish": r"\b(?:el|los|que|y|las|es|por)\b",
}
# Only the Universal Declaration of Human Rights is laid out with lines of spaces.
DECLARATION = regex.compile(r"\n +\n")


@dataclass(frozen=True)
class Sample:
    group: str
    text: str
    is_held_out: bool
    is_unseen: bool = False  # Whether a trial fit leaves its whole language out.


def samples(corpus: Path, locales: Path) -> list[Sample]:
    chance = random.Random(0)
    english, code, multilingual = (
        (corpus / f"{name}.txt").read_text(encoding="utf-8") for name in ("english", "code", "multilingual")
    )
    by_language, declarations = _by_language(multilingual)
    found = [*_passages("English", english, 200), *_passages("code", code, 200)]
    for language, text in by_language.items():
        found += _passages(language, text, 50)
    for at, sample in enumerate(_passages("UDHR", declarations, len(declarations))):
        # A declaration is about four passages long, so a run of eight leaves whole languages out of the trial fit.
        found.append(Sample(f"UDHR: passage {at}", sample.text, sample.is_held_out, at // 8 % 6 == 5))
    for locale, text in _translations(locales):
        found += _passages(f"{TRANSLATIONS}: {locale}", text, 6)
    for kind, text in _generated(regex.findall(r"\b[a-z]{3,}\b", english[:2_000_000]), chance):
        found += _passages(kind, text, 40)
    found += _random_letters(chance)
    return found


def pieces(text: str, chance: random.Random) -> Iterator[str]:
    """The text cut before spaces into pieces from a word to a paragraph long."""
    start = 0
    while start < len(text):
        least = start + chance.choice((4, 15, 40, 100, 250, 600))
        end = space if (space := text.find(" ", least, least + 20)) > 0 else least
        if piece := text[start:end].strip():
            yield piece
        start = end


def _passages(group: str, text: str, most: int) -> list[Sample]:
    """Evenly spaced passages, of which every second one is held out."""
    starts = range(0, len(text) - PASSAGE + 1, max(PASSAGE, len(text) // most))
    return [Sample(group, text[start : start + PASSAGE].strip(), at % 2 == 1) for at, start in enumerate(starts)]


def _by_language(multilingual: str) -> tuple[dict[str, str], str]:
    patterns = {language: regex.compile(pattern) for language, pattern in LANGUAGES.items()}
    found, declarations = defaultdict(list), []
    for paragraph in multilingual.split("\n\n"):
        if DECLARATION.search(paragraph):
            # What follows a block's last indented line belongs to the next block.
            declarations.append(paragraph[: paragraph.rfind("\n    ")])
        elif language := next((name for name, each in patterns.items() if len(each.findall(paragraph)) > 1), None):
            found[language].append(paragraph)
    # The indentation would otherwise be a tenth of the tokens, and the easiest tenth.
    unindented = regex.sub(r"\s*\n\s*", "\n", "\n".join(declarations))
    return {language: "\n\n".join(paragraphs) for language, paragraphs in found.items()}, unindented


def _translations(locales: Path) -> Iterator[tuple[str, str]]:
    """Programs' translated messages, which cover many scripts that the corpus has little of."""
    for folder in sorted(locales.glob("*/LC_MESSAGES")):
        messages: dict[str, None] = {}
        for path in sorted(folder.glob("*.mo"))[:25]:
            if not path.name.startswith("iso_"):
                with path.open("rb") as file, suppress(ValueError, IndexError):  # Some have a malformed header.
                    catalog = gettext.GNUTranslations(file)._catalog  # type: ignore[attr-defined]
                    messages |= {text: None for key, text in catalog.items() if key and len(text) > 20}
        if len(text := "\n".join(messages)) >= 4 * PASSAGE:
            yield folder.parent.name, text


def _generated(words: list[str], chance: random.Random) -> Iterator[tuple[str, str]]:
    """Data of the kinds that tools take and return."""

    def phrase(most: int) -> str:
        start = chance.randrange(len(words))
        return " ".join(words[start : start + chance.randint(1, most)])

    def number() -> float:
        return round(chance.random() * 10 ** chance.randint(1, 7), chance.choice((None, None, 2, 4)))

    def schema() -> dict[str, str]:
        described = {"description": phrase(10).capitalize()} if chance.random() < 0.5 else {}
        return described | {"type": chance.choice(("string", "string", "integer", "number", "boolean"))}

    def value() -> object:
        return chance.choice((phrase(3), phrase(8), number(), True, None, schema(), [phrase(1), phrase(1)]))

    def record() -> str:
        fields = {phrase(2).replace(" ", "_"): value() for _ in range(chance.randint(1, 5))}
        indent, separators = chance.choice(((None, None), (2, None), (None, (",", ":"))))
        return json.dumps(fields, indent=indent, separators=separators)

    def tool() -> str:
        names = [phrase(2).replace(" ", "_") for _ in range(chance.randint(1, 3))]
        properties = {name: schema() for name in names}
        parameters = {"additionalProperties": False, "properties": properties, "required": names, "type": "object"}
        fields = {"description": f"{phrase(12).capitalize()}.", "name": f"get_{phrase(1)}", "parameters": parameters}
        return f"<function>{json.dumps(fields)}</function>"

    def identifier() -> str:
        data = chance.randbytes(16)
        return chance.choice((data.hex(), str(uuid.UUID(bytes=data)), base64.b64encode(data * 3).decode()))

    def emoji() -> str:
        return "".join(chr(chance.randrange(0x1F300, 0x1F650)) for _ in range(chance.randint(1, 3)))

    yield "JSON", "\n".join(record() for _ in range(800))
    yield "tools", "\n".join(tool() for _ in range(400))
    yield "numbers", "\n".join(chance.choice((",", " ", " | ")).join(str(number()) for _ in "row") for _ in range(1500))
    yield "identifiers", "\n".join(identifier() for _ in range(700))
    yield "emoji", " ".join(f"{phrase(8)} {emoji()}" for _ in range(700))


def _random_letters(chance: random.Random) -> Iterator[Sample]:
    """Words of random letters from each block of Unicode, so that a script without real text has weights too."""
    codes = (*range(0x700, 0x3400), *range(0xA000, 0xAC00), *range(0xFB00, 0x12000), *range(0x1D400, 0x1F000))
    for _, block in groupby(codes, lambda code: code >> 7):
        if letters := [chr(code) for code in block if unicodedata.category(chr(code))[0] in "LS"]:
            words = ("".join(chance.choices(letters, k=chance.randint(2, 7))) for _ in range(25))
            yield Sample("random letters", " ".join(words), False)
