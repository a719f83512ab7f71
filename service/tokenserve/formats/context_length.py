"""The most tokens that a model takes, derived from its config files as vLLM 0.35 derives it."""

from collections.abc import Iterator
from typing import NamedTuple

from tokenserve.base.fields import Json

MISTRAL_FILE = "params.json"
LENGTH_KEYS = (
    "max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "max_target_positions",
    "max_sequence_length", "max_seq_length", "seq_len",
)  # fmt: skip
# With these kinds of position scaling, the config's length is already the scaled one.
ALREADY_SCALED = ("llama3", "yarn", "deepseek_yarn", "deepseek_llama_scaling")
# With these, vLLM keeps to the length that the model was first trained on, unless it is told otherwise.
SCALED_ON_REQUEST = ("longrope", "su")
# These use two of their positions for padding, so only the tokenizer's config has the true limit.
PADDED_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet")
# Gemma 3's configs leave out the values that are transformers' defaults.
GEMMA_3_POSITIONS = 131_072
MISTRAL_POSITIONS = 128_000
# transformers writes 1e30 for "no limit".
LARGEST_REAL_LIMIT = 10**9


class ContextLength(NamedTuple):
    tokens: int
    source: str  # The file and the key that say so.


def context_length(model: Json, tokenizer: Json) -> ContextLength | None:
    """`model` is config.json, and `tokenizer` is tokenizer_config.json.

    >>> model = {"max_position_embeddings": 4096, "rope_scaling": {"type": "linear", "factor": 4.0}}
    >>> context_length(model, {"model_max_length": 2048})
    ContextLength(tokens=16384, source='config.json max_position_embeddings, scaled by 4')
    """
    text = text if isinstance(text := model.get("text_config"), dict) else model
    key = "model_max_length" if "model_max_length" in tokenizer else "max_len"  # The second is its older name.
    of_tokenizer = stated(tokenizer, "tokenizer_config.json", key)
    positions = stated(text, "config.json", "model_max_length") or stated(text, "config.json", *LENGTH_KEYS)
    if "gemma3" in str(model.get("model_type")):
        return positions or ContextLength(GEMMA_3_POSITIONS, "Gemma 3's default")
    if positions is None:
        return of_tokenizer
    if text.get("position_embedding_type") == "absolute" or text.get("model_type") in PADDED_POSITIONS:
        return min(positions, of_tokenizer or positions, key=lambda limit: (limit.tokens, limit is positions))
    return _scaled(positions, text)


def mistral_length(settings: Json, of_config: ContextLength | None) -> ContextLength | None:
    """For a folder in Mistral's own format. `settings` is its params.json, or {}."""
    if not settings:
        return of_config
    positions = stated(settings, MISTRAL_FILE, "max_position_embeddings") or of_config
    positions = positions or ContextLength(MISTRAL_POSITIONS, "vLLM's default for Mistral")
    return min(positions, stated(settings, MISTRAL_FILE, "max_seq_len") or positions)


def stated(config: Json, file: str, *keys: str) -> ContextLength | None:
    """The least of the limits that a file gives under these keys."""
    limits = [ContextLength(config[key], f"{file} {key}") for key in keys if type(config.get(key)) is int]
    return min((limit for limit in limits if 0 < limit.tokens < LARGEST_REAL_LIMIT), default=None)


def _scaled(positions: ContextLength, config: Json) -> ContextLength:
    factor = 1.0
    for scaling in _scalings(config):
        kind = scaling.get("rope_type") or scaling.get("type")
        if kind in SCALED_ON_REQUEST:
            return stated(config, "config.json", "original_max_position_embeddings") or positions
        if kind not in ALREADY_SCALED and isinstance(given := scaling.get("factor"), int | float):
            factor = given if 1 <= positions.tokens * given < LARGEST_REAL_LIMIT else factor
    if factor == 1:
        return positions
    return ContextLength(int(positions.tokens * factor), f"{positions.source}, scaled by {factor:g}")


def _scalings(config: Json) -> Iterator[Json]:
    """A model has one scaling, or one for each kind of layer."""
    if isinstance(given := config.get("rope_scaling") or config.get("rope_parameters"), dict):
        yield from [each for each in given.values() if isinstance(each, dict)] or [given]
