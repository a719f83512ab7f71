"""The options of a generation request that change no ids, and that vLLM's render routes hand on to its engine.

They are not fields of the routes' schemas, because pydantic charges for each declared field, sent or not. Only their
types are checked. Their ranges are left to the engine, which refuses a reply that holds a bad value.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic takes the standard library's only from Python 3.12.

from tokenserve.base.fields import Json, optional, required
from tokenserve.base.validation_errors import first_problem
from tokenserve.errors import InvalidField
from tokenserve.serving.operations.requests import Object, Objects, Texts

Integer = Annotated[int, Field(ge=-(1 << 63), lt=1 << 63)]
Integers = Annotated[list[Integer], Field(fail_fast=True)]


class StructuredOutputs(TypedDict, total=False):
    json: str | Object | None
    regex: str | None
    choice: Texts | None
    grammar: str | None
    json_object: bool | None
    disable_any_whitespace: bool
    disable_additional_properties: bool
    whitespace_pattern: str | None
    structural_tag: str | None


class RepetitionDetection(TypedDict, total=False):
    max_pattern_size: Integer
    min_pattern_size: Integer
    min_count: Integer


class ResponseFormat(TypedDict):
    type: Literal["text", "json_object", "json_schema", "structural_tag"]
    json_schema: NotRequired[Object | None]
    structures: NotRequired[Objects]
    triggers: NotRequired[Texts]
    format: NotRequired[Any]


EVERY_API: Json = {
    "temperature": float,
    "top_p": float,
    "top_k": Integer,
    "watermarking": bool,
    "stream": bool,
    "tool_choice": Any,
    "cache_salt": str,
    "kv_transfer_params": Object,
    "ec_transfer_params": Object,
    "vllm_xargs": Object,
}
OPENAI_APIS = EVERY_API | {
    "min_p": float,
    "presence_penalty": float,
    "frequency_penalty": float,
    "repetition_penalty": float,
    "seed": Integer,
    "stop": str | Texts,
    "stop_token_ids": Integers,
    "ignore_eos": bool,
    "logit_bias": Object,
    "skip_special_tokens": bool,
    "spaces_between_special_tokens": bool,
    "include_stop_str_in_output": bool,
    "thinking_token_budget": Integer,
    "structured_outputs": StructuredOutputs,
    "priority": Integer,
    "request_id": str,
}
COMPLETION_APIS = OPENAI_APIS | {
    "n": Integer,
    "min_tokens": Integer,
    "bad_words": Texts,
    "allowed_token_ids": Integers,
    "prompt_logprobs": Integer,
    "logprob_token_ids": Integers,
    "echo": bool,
    "response_format": ResponseFormat,
    "repetition_detection": RepetitionDetection,
    "routed_experts_prompt_start": Integer,
    "stream_interval": Integer,
    "stream_options": Object,
    "return_token_ids": bool,
}

# A client sends the same values for these again and again, and none of them holds a user's text or a secret.
USUAL = frozenset({
    "temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "repetition_penalty", "n",
    "min_tokens", "ignore_eos", "logprobs", "top_logprobs", "priority", "stream", "stream_options", "tool_choice",
})  # fmt: skip


class Api:
    """The options of one render route."""

    def __init__(
        self, types: Json, rename: Callable[[Json], None], id_prefix: str, not_rendered: tuple[str, ...] = ()
    ) -> None:
        """`rename` gives options the names that the reply has. No reply of the route has the fields `not_rendered`."""
        self.types, self._rename, self.id_prefix, self.not_rendered = types, rename, id_prefix, not_rendered
        self.names = frozenset(types)

    def given_in(self, fields: Json) -> Json:
        """An option that is null counts as left out."""
        names = self.names
        return {name: value for name, value in fields.items() if name in names and value is not None}

    def checked(self, given: Json) -> Json:
        try:
            options: Json = self._validate(given)
        except ValidationError as error:
            raise first_problem(error, given) from None
        self._rename(options)
        return options

    @cached_property
    def _validate(self) -> Callable[[Json], Any]:
        schema = TypedDict("Options", self.types, total=False)  # type: ignore[misc]
        return TypeAdapter(with_config(ConfigDict(allow_inf_nan=False))(schema)).validator.validate_python


def _from_completion(options: Json) -> None:
    if options.get("echo") and "logprobs" in options:
        options.setdefault("prompt_logprobs", options["logprobs"])
    if options.get("logprob_token_ids"):
        options.pop("logprobs", None)
    if "response_format" in options:
        _constrain(options, _constraint_in(options["response_format"]))


def _from_chat(options: Json) -> None:
    top = options.get("top_logprobs", 0)
    if options.pop("logprobs", False):
        options["logprobs"] = top
    if options.get("echo"):
        options.setdefault("prompt_logprobs", top)
    _from_completion(options)


def _from_messages(options: Json) -> None:
    if "stop_sequences" in options:
        options["stop"] = options["stop_sequences"]
    if options.get("stream"):
        options["stream_options"] = {"include_usage": True, "continuous_usage_stats": True}
    if "thinking" in options and options["thinking"].get("type") == "enabled":
        options["thinking_token_budget"] = options["thinking"].get("budget_tokens")
    if "output_config" in options:
        output = optional(options["output_config"], "format", dict, "output_config") or {}
        if schema := output.get("schema"):
            _constrain(options, {"json": schema})


def _from_responses(options: Json) -> None:
    if "message.output_text.logprobs" in options.get("include", ()):
        options["logprobs"] = options.get("top_logprobs", 0)
    if "text" in options and (output := optional(options["text"], "format", dict, "text")):
        if "structured_outputs" in options:
            raise InvalidField("structured_outputs cannot be given with text.format", param="structured_outputs")
        if output.get("type") == "json_object":
            _constrain(options, {"json_object": True})
        elif output.get("type") == "json_schema":
            _constrain(options, {"json": required(output, "schema", dict, "text.format")})


def _constrain(options: Json, constraint: Json) -> None:
    if constraint:
        options["structured_outputs"] = options.get("structured_outputs", {}) | constraint


def _constraint_in(given: Json) -> Json:
    match given["type"]:
        case "json_object":
            return {"json_object": True}
        case "json_schema":
            return {"json": required(given, "json_schema", dict, "response_format").get("schema")}
        case "structural_tag":
            return {"structural_tag": _structural_tag(given)}
    return {}


def _structural_tag(given: Json) -> Json:
    """In either of its two forms, with the keys in vLLM's order, since the reply has it as a text."""
    if "structures" not in given:
        return {"type": given["type"], "format": required(given, "format", dict, "response_format")}
    structures = [dict.fromkeys(("begin", "schema", "end")) | each for each in given["structures"]]
    triggers = required(given, "triggers", list, "response_format")
    return {"type": given["type"], "structures": structures, "triggers": triggers}


FROM_PARSERS = ("parse_context", "reasoning_ended", "reasoning_parser_kwargs")

COMPLETIONS = Api(COMPLETION_APIS | {"logprobs": Integer}, _from_completion, "cmpl-")
CHAT_COMPLETIONS = Api(
    COMPLETION_APIS | {"logprobs": bool, "top_logprobs": Integer, "include_reasoning": bool},
    _from_chat,
    "chatcmpl-",
    FROM_PARSERS,
)
MESSAGES = Api(
    EVERY_API | {"min_tokens": Integer, "stop_sequences": Texts, "thinking": Object, "output_config": Object},
    _from_messages,
    "chatcmpl-",
    FROM_PARSERS,
)
RESPONSES = Api(
    OPENAI_APIS | {"include": Texts, "top_logprobs": Integer, "text": Object},
    _from_responses,
    "resp_",
    ("reasoning_parser_kwargs",),
)
