"""Ways to count text for models whose vocabulary is not public."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from importlib import import_module
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.base.frozen import frozen
from tokenserve.billing.counting.conversation import TextCounter
from tokenserve.billing.counting.providers.anthropic import version_of
from tokenserve.billing.counting.token_weights import CLAUDE, GEMINI, NEWER_CLAUDE, WeightedCounter, weights_for
from tokenserve.billing.model_identity import ModelIdentity
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import ModelUnavailable

# ctok manages about 0.3 MB a second and holds the GIL, so longer text is counted by even samples.
CTOK_CHARS, CTOK_SAMPLES = 200_000, 50
# Each cut adds about half a token, so samples of a few characters would make a count far too high.
CTOK_SHORTEST_SAMPLE = 200
# A budget is charged for that slowness, so that a small one runs out within milliseconds. The charge has a ceiling,
# so that a larger budget refuses no text that it would take for another model.
CTOK_CALL_BYTES, CTOK_CHAR_BYTES, CTOK_MAX_CHARGE = 2048, 384, 1 << 20
GEMMA_3_SIZES = range(262_144, 262_400)


@frozen
class Approximation:
    name: str
    counter: Callable[[Budget | None], TextCounter]  # Makes a counter for the texts of one request.
    note: str  # What kind of estimate this is, and how to get a better one.


def best_approximation(
    identity: ModelIdentity, loaded: Iterable[Tokenizer], tokenizer_named: Callable[[str], Tokenizer]
) -> Approximation:
    if identity.provider == "anthropic" and (by_ctok := claude_by_ctok(identity.name)):
        return by_ctok
    if identity.provider == "google" and (gemma := next(filter(_is_gemma_3, loaded), None)):
        note = "counted with Gemma 3's vocabulary, which Gemini uses from 2.0 to the 3 previews"
        return Approximation("gemma-3", lambda budget: partial(gemma.count, budget=budget), note)
    try:
        o200k = tokenizer_named("o200k_base")
    except ModelUnavailable as error:
        raise error.prefixed(f"{identity.name} is estimated from o200k_base, and ") from None
    if identity.provider != "openai":
        return _scaled_from_o200k(identity, o200k)
    note = "counted with o200k_base, which OpenAI's recent models use, but which it has not confirmed for this one"
    return Approximation("o200k_base", lambda budget: partial(o200k.count, budget=budget), note)


@cache
def _ctok() -> Any:
    try:
        return import_module("ctok")
    except (ImportError, SyntaxError):
        return None


def claude_by_ctok(model: str) -> Approximation | None:
    if _ctok() is None:
        return None
    version = max(version_of(model), (3, 0))
    note = "Claude's vocabulary is not public; ctok reconstructs it"
    return Approximation(
        "ctok", lambda budget: _ctok_counter(version, budget.renewed(timed=False) if budget else Budget()), note
    )


@lru_cache(maxsize=64)
def _ctok_frame(version: str) -> int:
    """ctok counts a text as a whole request of one message. "a" is one token, and the rest is that request's frame."""
    return int(_ctok().token_count("a", version)) - 1


def _ctok_counter(version: tuple[int, int], budget: Budget) -> TextCounter:
    named, left, charged = "{}.{}".format(*version), CTOK_CHARS, 0
    frame = _ctok_frame(named)

    def whole(text: str) -> int:
        nonlocal charged
        if not text:
            return 0
        charge = min(CTOK_CALL_BYTES + CTOK_CHAR_BYTES * len(text), CTOK_MAX_CHARGE - charged)
        charged += charge
        budget.charge(charge)
        budget.checkpoint()
        return int(_ctok().token_count(text, named)) - frame

    def count(text: str) -> int:
        nonlocal left
        allowed = max(left, CTOK_SHORTEST_SAMPLE)
        left = max(left - len(text), 0)
        if len(text) <= 2 * allowed:
            return whole(text)
        samples = min(allowed // CTOK_SHORTEST_SAMPLE, CTOK_SAMPLES)
        size, step = allowed // samples, len(text) // samples
        sample = "".join(text[start : start + size] for start in range((step - size) // 2, samples * step, step))
        return round(whole(sample) * len(text) / len(sample))

    return count


def _is_gemma_3(tokenizer: Tokenizer) -> bool:
    return tokenizer.vocab_size in GEMMA_3_SIZES and tokenizer.pieces([2]) == ["<bos>"]


def _scaled_from_o200k(identity: ModelIdentity, o200k: Tokenizer) -> Approximation:
    if identity.provider == "google":
        target, better = GEMINI, "name gemma-3 as a vocabulary, in the config or on the command line"
    else:
        target = CLAUDE if version_of(identity.name) < (4, 7) else NEWER_CLAUDE
        better = "run pip install '.[claude]' in tokenserve's folder, on Python 3.12 or later"
    note = (
        "scaled from o200k_base token by token, which is usually within 5% on a page of text, "
        f"but further off on a few words or in a less common script; for a better count, {better}"
    )
    return Approximation("o200k_base, scaled", partial(WeightedCounter, weights_for(target, o200k), o200k), note)
