"""How a model's files say that its batches are padded and truncated.

Only the sides and the pad token are taken. A stored length would cut every text that is counted, so a call gives that,
as it does in transformers and TEI.
"""

from dataclasses import replace
from typing import Literal

from tokenserve.engine.batches.padding import Padding, Side
from tokenserve.engine.pipeline import Pipeline
from tokenserve.formats.fields import Json, checked_id, get, get_choice, get_optional

SIDE_KEYS = {"padding": "padding_side", "truncation": "truncation_side"}
# The settings of transformers' base class, which a class may change.
BASE_SETTINGS = {
    "padding_side": "right",
    "truncation_side": "right",
    "model_input_names": ["input_ids", "attention_mask"],
}


def stored_sides(document: Json) -> dict[str, Side]:
    """The directions in a tokenizer.json, under the names that transformers gives them.

    >>> stored_sides({"truncation": {"direction": "Left"}, "padding": None})
    {'truncation_side': 'left'}
    """
    stored = {setting: get_optional(document, key, dict) for key, setting in SIDE_KEYS.items()}
    return {
        setting: get_choice(fields, "direction", Literal["Left", "Right"], "Right").lower()
        for setting, fields in stored.items()
        if fields is not None
    }


def with_stored_padding(pipeline: Pipeline, document: Json) -> Pipeline:
    """As tokenizers reads a tokenizer.json."""
    if (stored := get_optional(document, "padding", dict)) is not None:
        padding = Padding(checked_id(get(stored, "pad_id", int, 0)), type_id=get(stored, "pad_type_id", int, 0))
        pipeline = replace(pipeline, padding=padding)
    return with_padding_settings(pipeline, stored_sides(document))


def with_padding_settings(pipeline: Pipeline, settings: Json) -> Pipeline:
    """Applies those of BASE_SETTINGS that `settings` has."""
    padding = replace(pipeline.padding, side=get_choice(settings, "padding_side", Side, pipeline.padding.side))
    if (names := get_optional(settings, "model_input_names", list)) is not None:
        padding = replace(padding, has_mask="attention_mask" in names, has_type_ids="token_type_ids" in names)
    side = get_choice(settings, "truncation_side", Side, pipeline.truncation_side)
    return replace(pipeline, padding=padding, truncation_side=side)
