"""How vLLM fits a prompt, and the output that is asked for, into a model's context window."""

from tokenserve.billing.models import added_to_a_text
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.post_processor import Encoding
from tokenserve.errors import InvalidField
from tokenserve.model.model import Model

ALL_THAT_FITS = -1


def tokens_to_keep(model: Model, truncate_prompt_tokens: int | None) -> int | None:
    """None if there is no limit."""
    if truncate_prompt_tokens == ALL_THAT_FITS:
        return model.max_model_len and model.max_model_len - 1
    check_fits(model, "truncate_prompt_tokens", truncate_prompt_tokens)
    return truncate_prompt_tokens


def keeps_start(model: Model, side: Side | None) -> bool:
    """vLLM sets the model's own truncation_side aside, and chooses by what the model is for."""
    return side == "right" if side else model.loaded.info.files.is_pooling


def truncated(
    model: Model, encodings: list[Encoding], kept: int | None, side: Side | None = None, add_special: bool = False
) -> list[Encoding]:
    """`add_special` asks for the special tokens, which the encodings must then lack."""
    cut = Encoding.first if keeps_start(model, side) else Encoding.last
    if add_special and side is None and kept is not None:
        # With no side, vLLM leaves the cut to the tokenizer, which spares the tokens that it adds.
        room = max(kept - added_to_a_text(model), 0)
        return [model.compiled.with_special_tokens(cut(encoding, room)) for encoding in encodings]
    if add_special:
        encodings = [*map(model.compiled.with_special_tokens, encodings)]
    return encodings if kept is None else [cut(encoding, kept) for encoding in encodings]


def check_fits(model: Model, param: str, tokens: int | None) -> None:
    if tokens and model.max_model_len is not None and tokens > model.max_model_len:
        raise InvalidField(_over_the_limit(model, param, tokens), param=param)


def no_room_for_output(model: Model, prompt_tokens: int) -> InvalidField:
    cause = _over_the_limit(model, "prompt", prompt_tokens)
    return InvalidField(cause, remedy="leave room for some output", param="prompt")


def _over_the_limit(model: Model, param: str, tokens: int) -> str:
    return f"{param} is {tokens:,} tokens, and this model's max_model_len is {model.max_model_len:,}"
