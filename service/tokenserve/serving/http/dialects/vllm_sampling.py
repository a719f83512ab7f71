"""The part of a render reply that comes from a request's options and a model's defaults, and not from the prompt."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from tokenserve.base.fields import Json
from tokenserve.errors import InvalidField
from tokenserve.formats.generation_config import GENERATION_FILE
from tokenserve.formats.model_files import SamplingDefaults
from tokenserve.serving.http.dialects.vllm_options import COMPLETIONS, FROM_PARSERS, RESPONSES, Api

# vLLM writes these even when they have the values that the engine would assume.
ALWAYS_WRITTEN: Json = {
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "repetition_penalty": 1.0,
    "temperature": 1.0,
    "top_p": 1.0,
    "min_p": 0.0,
    "stop": [],
    "stop_token_ids": [],
    "bad_words": [],
    "output_kind": 2,  # The whole output at its end.
    "skip_clone": True,
    "skip_reading_prefix_cache": False,
}
STREAMED_OUTPUT = 1
# The options that go into sampling_params as they are, each with the value at which it is left out.
COPIED: Json = dict.fromkeys(
    (
        *("presence_penalty", "frequency_penalty", "repetition_penalty", "temperature", "top_p", "min_p"),
        *("watermarking", "logprobs", "prompt_logprobs", "allowed_token_ids", "stream_interval"),
    )
) | {
    "n": 1,
    "top_k": 0,
    "seed": -1,
    "ignore_eos": False,
    "min_tokens": 0,
    "logprob_token_ids": [],
    "skip_special_tokens": True,
    "spaces_between_special_tokens": True,
    "include_stop_str_in_output": False,
    "thinking_token_budget": -1,
    "routed_experts_prompt_start": 0,
}
CONSTRAINTS = ("json", "regex", "choice", "grammar", "json_object", "structural_tag")
NO_STRUCTURE: Json = dict.fromkeys((*CONSTRAINTS, "whitespace_pattern", "_backend")) | dict.fromkeys(
    ("disable_any_whitespace", "disable_additional_properties", "_backend_was_auto"), False
)
NO_DETECTION = {"max_pattern_size": 0, "min_pattern_size": 0, "min_count": 0}
LEAST_TEMPERATURE = 0.01
GREATEST_BIAS = 100.0

BESIDE_SAMPLING: Json = {
    "content_parts": None,
    "return_token_ids": None,
    "output_mode": "tokens",
    "stream": False,
    "stream_options": None,
    "cache_salt": None,
    "priority": 0,
    "kv_transfer_params": None,
    "ec_transfer_params": None,
}
REPLY_START = (b'{"request_id":', b',"token_ids":', b',"token_offsets":', b',"features":')
REPLY_END = BESIDE_SAMPLING | dict.fromkeys(FROM_PARSERS)
TRANSFERS = ("kv_transfer_params", "ec_transfer_params")
USAGE_OFF = {"include_usage": False, "continuous_usage_stats": False}

GRAMMAR, SPECIAL_TOKENS = "sampling_params.structured_outputs", "sampling_params.skip_special_tokens"


class Sampling(NamedTuple):
    # The reply as JSON, without the values of request_id, token_ids, token_offsets, features, max_tokens and model.
    outline: tuple[bytes, ...]
    outline_in_list: tuple[bytes, ...]  # The same, as the only item of a list.
    default_output: int | None


@lru_cache(maxsize=256)
def usual_sampling(api: Api, defaults: SamplingDefaults, may_call_tools: bool, given: bytes) -> Sampling:
    """`given` has a request's options as JSON, not yet checked. All of them are among the usual ones."""
    return sampling_for(api, defaults, may_call_tools, api.checked(json.loads(given)))


def sampling_for(
    api: Api, defaults: SamplingDefaults, may_call_tools: bool, options: Json, wraps_grammars: bool = False
) -> Sampling:
    """`wraps_grammars` says that vLLM's parser for the chat format rewrites a constraint in the format's syntax."""
    options = dict(defaults or (), **options)
    params, fields, lacking = ALWAYS_WRITTEN.copy(), REPLY_END.copy(), [*api.not_rendered]
    if api is RESPONSES:
        params["extra_args"] = {}
    for name, value in options.items():
        if name in COPIED:
            if value != COPIED[name]:
                params[name] = value
        elif name in CONVERTED:
            params[name] = CONVERTED[name](value)
        elif name in BESIDE_SAMPLING:
            fields[name] = value
    _add_consequences(params, fields)
    if "vllm_xargs" in options or "kv_transfer_params" in options or "ec_transfer_params" in options:
        _add_extra_arguments(params, fields, options)
    if options.get("include_reasoning") is False:
        fields["reasoning_ended"] = True
        lacking.remove("reasoning_ended")
    if may_call_tools or (wraps_grammars and "structured_outputs" in params):
        lacking.append(GRAMMAR)
    if api is not COMPLETIONS and "skip_special_tokens" not in params:  # Parsers turn it off even with no tools.
        lacking.append(SPECIAL_TOKENS)
    if defaults is None:
        lacking.append(GENERATION_FILE)
    fields["not_rendered"] = lacking
    output: Any = options.get("max_new_tokens")
    opening = b',"sampling_params":%b,"max_tokens":' % as_json(params)[:-1]
    first, *between, last = *REPLY_START, opening, b'},"model":', b"," + as_json(fields)[1:]
    return Sampling((first, *between, last), (b"[" + first, *between, last + b"]"), output)


def as_json(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # A schema may have an integer of over 64 bits.
        return json.dumps(value).encode()


def _add_consequences(params: Json, fields: Json) -> None:
    if (temperature := params["temperature"]) == 0:
        del params["top_p"], params["min_p"]
        params.pop("top_k", None)
    elif 0 < temperature < LEAST_TEMPERATURE:
        params["temperature"] = LEAST_TEMPERATURE
    if params["stop"] and "include_stop_str_in_output" not in params and (held := max(map(len, params["stop"])) - 1):
        params["output_text_buffer_length"] = held
    if "prompt_logprobs" in params:
        params["skip_reading_prefix_cache"] = True
    if fields["stream"]:
        params["output_kind"] = STREAMED_OUTPUT
    if (given := fields["stream_options"]) is not None:
        fields["stream_options"] = USAGE_OFF | given if fields["stream"] else None


def _add_extra_arguments(params: Json, fields: Json, options: Json) -> None:
    """vLLM puts the transfer parameters among the extra arguments, and then takes whichever are there back out."""
    extra = {name: _without_booleans(value) for name, value in options.get("vllm_xargs", {}).items()}
    if extra := extra | {name: options[name] for name in TRANSFERS if options.get(name)}:
        params.pop("extra_args", None)
    for name in TRANSFERS:
        fields[name] = extra.pop(name, None)
    if extra:
        params["extra_args"] = extra


def _without_booleans(value: object) -> object:
    if isinstance(value, list):
        return [int(each) if isinstance(each, bool) else each for each in value]
    return int(value) if isinstance(value, bool) else value


def _distinct(given: str | list[Any]) -> list[Any]:
    return [given] if isinstance(given, str) else [*dict.fromkeys(given)]


def _biases(given: Json) -> dict[str, float]:
    try:
        return {str(int(id)): min(GREATEST_BIAS, max(-GREATEST_BIAS, float(bias))) for id, bias in given.items()}
    except (TypeError, ValueError):
        raise InvalidField("logit_bias must map token ids to numbers", param="logit_bias") from None


def _structure(given: Json) -> Json:
    structure = NO_STRUCTURE | given
    if isinstance(tag := structure["structural_tag"], dict):
        structure["structural_tag"] = json.dumps(tag)
    return structure


CONVERTED: dict[str, Callable[[Any], object]] = {
    "stop": _distinct,
    "stop_token_ids": _distinct,
    "bad_words": _distinct,
    "logit_bias": _biases,
    "structured_outputs": _structure,
    "repetition_detection": NO_DETECTION.__or__,
}
