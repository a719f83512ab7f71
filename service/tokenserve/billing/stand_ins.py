"""Ways to count text for models whose vocabulary is not public."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from tokenserve.billing.conversation import Count
from tokenserve.billing.providers.anthropic import single_message_frame, version_of

# Tokens for each of o200k_base's, on English. Code takes up to 14% more, and other languages up to 30%.
CLAUDE, NEWER_CLAUDE, GEMINI = 1.12, 1.5, 1.04
# ctok manages about 0.3 MB a second and holds the GIL, so longer text is counted by even samples.
CTOK_CHARS, CTOK_SAMPLES = 200_000, 50


@dataclass(frozen=True, slots=True)
class TextCounter:
    name: str
    count: Count
    note: str | None = None  # What kind of estimate this is, and how to get a better one.


@cache
def _ctok() -> Any:
    try:
        return import_module("ctok")
    except (ImportError, SyntaxError):
        return None


def claude_by_ctok(model: str) -> TextCounter | None:
    if (ctok := _ctok()) is None:
        return None
    version = max(version_of(model), (3, 0))
    named, frame, left = "{}.{}".format(*version), single_message_frame(version), CTOK_CHARS

    def whole(text: str) -> int:
        return int(ctok.token_count(text, named)) - frame if text else 0

    def count(text: str) -> int:
        nonlocal left
        size = max(left, 200) // CTOK_SAMPLES + 1
        left = max(left - len(text), 0)
        if len(text) <= 2 * CTOK_SAMPLES * size:
            return whole(text)
        sample = "".join(text[start : start + size] for start in range(0, len(text), len(text) // CTOK_SAMPLES))
        return round(whole(sample) * len(text) / len(sample))

    return TextCounter("ctok", count, "Claude's vocabulary is not public; ctok reconstructs it")


def calibrated(provider: str, model: str, o200k: Count) -> TextCounter:
    if provider == "google":
        ratio, better = GEMINI, "load Gemma 3's vocabulary (--vocabulary gemma-3)"
    else:
        ratio, better = (
            CLAUDE if version_of(model) < (4, 7) else NEWER_CLAUDE,
            "install the claude extra, on Python 3.12 or later",
        )
    note = f"scaled from o200k_base by {ratio}, which suits English; for a better count, {better}"
    return TextCounter("o200k_base, scaled", lambda text: round(o200k(text) * ratio), note)
