"""Generates the options of a render request that change no ids, and compares what two replies say of them."""

from load.random_chats import Dice, Json

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer", "maximum": 3}}, "required": ["a"]}
TAGGED = {"end": "</f>", "begin": "<f>"}
RESPONSE_FORMATS = (
    {"type": "text"},
    {"type": "json_object"},
    {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA, "strict": True}},
    {"type": "structural_tag", "triggers": ["<f"], "structures": [TAGGED | {"schema": SCHEMA}]},
    {"format": {"type": "const_string", "value": "é"}, "type": "structural_tag"},
)
STRUCTURES = (
    {"json": SCHEMA, "disable_any_whitespace": True},
    {"json": '{"type": "object"}', "whitespace_pattern": " ?"},
    {"regex": "a+"},
    {"choice": ["yes", "no"]},
    {"grammar": 'root ::= "a"'},
    {"json_object": True},
)
SWITCH = (True, False, None)
# Each option has the values that it is drawn from. All routes get all of them, since each ignores some.
VALUES: dict[str, tuple[object, ...]] = {
    "temperature": (0, 0.001, 0.7, 1, "0.5", None),
    "top_p": (0.5, 1, None),
    "top_k": (-1, 0, 40, 7.0, None),
    "min_p": (0, 0.05),
    "presence_penalty": (0, -1.5, None),
    "frequency_penalty": (0, 2),
    "repetition_penalty": (1, 1.1),
    "n": (1, 3),
    "seed": (-1, 0, 2**63 - 1, None),
    "stop": ("\n", "終わり", ["a", "END", "a"], [], None),
    "stop_sequences": (["\n\nHuman:", "x"], []),
    "stop_token_ids": ([5, 2, 5], []),
    "bad_words": (["no", "never", "no"], []),
    "allowed_token_ids": ([3, 1, 3], []),
    "logit_bias": ({"5": 200, "07": -1.5, "9": -101}, {}),
    "min_tokens": (0, 1),
    "thinking_token_budget": (-1, 0, 100),
    "prompt_logprobs": (0, 2),
    "repetition_detection": ({}, {"max_pattern_size": 4, "min_count": 2}),
    "routed_experts_prompt_start": (0, 1),
    "stream_interval": (1, 4),
    "priority": (0, -3),
    "cache_salt": ("salt", None),
    "request_id": ("mine", "é 1"),
    "vllm_xargs": ({}, {"a": 1, "b": ["x", 0.5, True], "c": False}),
    "kv_transfer_params": ({}, {"do_remote_decode": True, "remote_host": None}),
    "ec_transfer_params": ({}, {"items": [{"a": 1}]}),
    **dict.fromkeys(("watermarking", "skip_special_tokens", "return_token_ids", "stream"), SWITCH),
    **dict.fromkeys(("ignore_eos", "spaces_between_special_tokens", "include_stop_str_in_output"), SWITCH[:2]),
    **dict.fromkeys(("echo", "include_reasoning"), SWITCH[:2]),
}
COMPARED_ELSEWHERE = ("token_ids", "token_offsets", "features", "model", "not_rendered")
# The fields that the manual lists as coming from vLLM's parsers.
MAY_BE_MISSING = {
    "parse_context", "reasoning_ended", "reasoning_parser_kwargs", "sampling_params.structured_outputs",
    "sampling_params.skip_special_tokens",
}  # fmt: skip


def with_options(route: str, seed: int, request: Json) -> Json:
    """The request's own fields stay as they are."""
    dice = Dice(f"options {route} {seed}")
    if not route.endswith("/render") or dice.chance(0.2):
        return request
    often = dice.choice((0.05, 0.3))
    options = dice.some(often, **{name: dice.choice(values) for name, values in VALUES.items()})
    if options.get("stream"):
        options |= dice.some(0.5, stream_options=dice.choice(({}, {"include_usage": True, "other": 1})))
    if dice.chance(often):
        options |= _logprobs(dice, route)
    if request.keys().isdisjoint(("response_format", "text")):
        forms = {
            "structured_outputs": dice.choice(STRUCTURES),
            "response_format": dice.choice(RESPONSE_FORMATS),
            "text": {"format": {"type": dice.choice(("text", "json_object"))}},
        }
        options |= dice.some(often / 2, **forms)
    limits = {name: dice.choice((1, 16, 5000)) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens")}
    return options | dice.some(often, **limits) | request


def _logprobs(dice: Dice, route: str) -> Json:
    count, chosen = dice.choice((-1, 0, 3)), dice.some(0.3, logprob_token_ids=dice.choice(([], [4, 2])))
    if route == "/v1/completions/render":
        return {"logprobs": count} | chosen
    asked = {"logprobs": True, "include": ["message.output_text.logprobs"]}
    return asked | dice.some(0.7, top_logprobs=count) | chosen


def option_differences(request: Json, theirs: Json, ours: Json) -> list[str]:
    """A field may differ only if both the manual and our reply say that it is not rendered."""
    skipped = {*COMPARED_ELSEWHERE, *MAY_BE_MISSING.intersection(ours.get("not_rendered", ()))}
    expected, given = _flat(theirs), _flat(ours)
    if str(request.get("request_id")) not in expected.get("request_id", ""):  # Each server has made up its own.
        skipped.add("request_id")
    return [
        f"  {name}: vLLM has {expected.get(name, 'nothing')!r}, and tokenserve {given.get(name, 'nothing')!r}"
        for name in sorted((expected.keys() | given.keys()) - skipped)
        if expected.get(name, ...) != given.get(name, ...)
    ]


def _flat(reply: Json) -> Json:
    inner = {f"sampling_params.{name}": value for name, value in reply.get("sampling_params", {}).items()}
    return {name: value for name, value in reply.items() if name != "sampling_params"} | inner
