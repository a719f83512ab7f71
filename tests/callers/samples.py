"""What the programs work on: prose with awkward characters mixed in."""

import random
import re

from tests.texts import FRAGMENTS, PROSE

_draw = random.Random(0)
_WORDS = PROSE.split(" ") * 4 + FRAGMENTS

TEXTS = [" ".join(_draw.choices(_WORDS, k=_draw.randint(3, 120))) for _ in range(48)]
DOCUMENT = "\n\n".join(TEXTS)
_WORD = "|".join(re.findall(r"\b[a-z]{4,}", PROSE))
PHRASE = re.compile(rf"\b(?:{_WORD}) (?:{_WORD})\b")  # It tells these samples from other text.
CHATS = [
    [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, TEXTS[at : at + 4], strict=True)]
    for at in range(0, len(TEXTS), 4)
]
