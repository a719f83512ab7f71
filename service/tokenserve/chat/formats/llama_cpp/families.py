"""The templates that llama.cpp has code for, in its common/parsers. It tells them by pieces of their source."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import groupby

from tokenserve.base.fields import Json
from tokenserve.base.frozen import frozen

HARMONY_CHANNEL = "<|channel|>"
TRANSLATION_LANGUAGES = {"source_lang_code": "en-GB", "target_lang_code": "en-GB"}


@frozen
class Family:
    """An answer that is left open is `turn + reasoning_start + reasoning + reasoning_end + content`."""

    turn: str | None = None  # None stands for the template's own generation prompt.
    reasoning_start: str = ""  # If this is empty, the reasoning is left out.
    reasoning_end: str = ""
    cuts_turn: bool = False  # The generation prompt is taken only up to its own `reasoning_start`.
    without_reasoning: str | None = None  # What follows `turn` if there is none, where that is not the two marks.
    reasoning_by_effort: Mapping[str, tuple[str, str]] | None = None
    thinks: bool = True  # The default of enable_thinking.
    adjusted: Callable[[list[Json], Json], list[Json]] | None = None  # The messages, given the template's variables.
    last_ending: tuple[str, str] | None = None  # Without a generation prompt, the last of the first becomes the second.
    turn_follows: str | None = None  # The template may stop at this, and only then is `turn` written.
    shows_schema: bool = False
    efforts: Mapping[str, str | None] | None = None  # What the template is given in place of these efforts.
    keeps_other_fields: bool = False
    takes_any_content: bool = False


def _with_thinking(messages: list[Json], variables: Json) -> list[Json]:
    return [
        each | {"thinking": each["reasoning_content"]} if "reasoning_content" in each else each for each in messages
    ]


def _for_harmony(messages: list[Json], variables: Json) -> list[Json]:
    """Its template refuses a call that has both reasoning and content."""
    messages = _with_thinking(messages, variables)
    for message in messages:
        if "thinking" in message and "tool_calls" in message:
            del message["content"]
    return messages


def _with_reasoning_as_part(messages: list[Json], variables: Json) -> list[Json]:
    for message in messages:
        if message["role"] in ("system", "assistant"):
            content, reasoning = message["content"], message.pop("reasoning_content", None)
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
            message["content"] = [{"type": "thinking", "thinking": reasoning}, *parts] if reasoning else parts
    return messages


def _with_empty_reasoning(messages: list[Json], variables: Json) -> list[Json]:
    return [{"reasoning_content": ""} | each if each["role"] == "assistant" else each for each in messages]


def _with_results_in_order(messages: list[Json], variables: Json) -> list[Json]:
    """The results of tools that stand together, perhaps among a user's messages, take the order of their calls."""
    ordered, place_of = [], dict[object, int]()
    for is_reply, group in groupby(messages, lambda message: message["role"] in ("user", "tool")):
        run = list(group)
        for message in run:
            if message["role"] == "assistant" and "tool_calls" in message:
                place_of = {call["id"]: at for at, call in enumerate(message["tool_calls"]) if "id" in call}
        results = [message for message in run if is_reply and message["role"] == "tool"]
        in_order = iter(sorted(results, key=lambda result: place_of.get(result.get("tool_call_id"), 0)))
        ordered += [next(in_order) if message["role"] == "tool" else message for message in run]
    return ordered


def _with_languages(messages: list[Json], variables: Json) -> list[Json]:
    languages = {name: variables.get(name, default) for name, default in TRANSLATION_LANGUAGES.items()}
    for message in messages:
        if message["role"] == "user":
            content = message["content"]
            text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
            message["content"] = [{"type": "text", "text": text, **languages}]
    return messages


HARMONY_XML = Family(
    "<|start|>assistant", "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"
)
HARMONY = replace(HARMONY_XML, adjusted=_for_harmony, last_ending=("<|return|>", "<|end|>"))
MUSE = Family("<|start|>assistant", " to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>")
CHATML_THINKING = Family("<|im_start|>assistant\n", "<think>\n", "\n</think>\n\n")
LFM_2 = Family("<|im_start|>assistant\n", "<think>", "</think>", adjusted=_with_thinking)
DEEPSEEK_3_2 = Family("<｜Assistant｜>", "<think>", "</think>")
DEEPSEEK_4 = replace(DEEPSEEK_3_2, without_reasoning="</think>", adjusted=_with_results_in_order, shows_schema=True)
DEEPSEEK_4_1 = replace(DEEPSEEK_4, efforts={"minimal": "low", "medium": None, "xhigh": "max"}, keeps_other_fields=True)
K2_HORIZON = Family(
    "<|ifm|im_start|>assistant\n",
    "<ifm|think>\n",
    "</ifm|think>",
    reasoning_by_effort={
        "medium": ("<ifm|think_fast>\n", "</ifm|think_fast>"),
        "low": ("<ifm|think_faster>\n", "</ifm|think_faster>"),
    },
    adjusted=_with_empty_reasoning,
)
INKLING = Family(
    "<|message_model|>",
    "<|content_thinking|>",
    "<|end_message|><|message_model|><|content_text|>",
    without_reasoning="<|content_text|>",
)
QWEN_CODER_TAGS = ("<tool_call>", "<function=", "<parameter=")
QWEN_CODER_ON_ONE_LINE = ("'<tool_call><function=' ~ tool_call.name ~ '>'",)

# The first family wins whose source has all of the first pieces and none of the second.
FAMILIES: tuple[tuple[tuple[str, ...], tuple[str, ...], Family], ...] = (
    (
        ("[SYSTEM_PROMPT]", "[TOOL_CALLS]", "[ARGS]"),
        ("[CALL_ID]",),
        Family("", "[THINK]", "[/THINK]", adjusted=_with_reasoning_as_part),
    ),
    (("chat_format=llm-jp-harmony-v1",), (), HARMONY),
    ((HARMONY_CHANNEL, "<|constrain|>xml", "rfl:parameter"), (), HARMONY_XML),
    ((HARMONY_CHANNEL,), (), HARMONY),
    (("to=commentary", "<|eom|>"), (), MUSE),
    (("<atem:function_calls>", "<|eom|>"), (), MUSE),
    (
        (">>>all", ">>>${recipient}"),
        (),
        Family("<|start_header_id|>assistant<|end_header_id|>\n\n>>>all\n", thinks=False),
    ),
    (
        ("<|tool_calls_section_begin|>", "<|tool_call_begin|>"),
        (),
        Family("<|im_assistant|>assistant<|im_middle|>", "<think>", "</think>"),
    ),
    (
        ("<|open|>", "<|close|>", "<|end_of_msg|>"),
        (),
        Family(
            '<|open|>message role="assistant"<|sep|>',
            "<|open|>think<|sep|>",
            "<|close|>think<|sep|><|open|>response<|sep|>",
        ),
    ),
    (("<|ifm|im_start|>", "<ifm|tool_calls>"), (), K2_HORIZON),
    (("<role>ASSISTANT</role>", "<arg_key>"), (), Family("<role>ASSISTANT</role>\n", "<think>", "</think>")),
    (
        ("<|START_TEXT|>", "<|START_ACTION|>"),
        (),
        Family("<|START_OF_TURN_TOKEN|><|CHATBOT_TOKEN|>", "<|START_THINKING|>", "<|END_THINKING|><|START_TEXT|>"),
    ),
    (("<|tool_list_start|>", "<|tool_list_end|>"), (), LFM_2),
    (("List of tools: ",), ("<|tool_list_start|>",), LFM_2),
    (("<|role_sep|>", "<|message_sep|>"), ("<|function_call|>",), Family("assistant<|role_sep|>\n", thinks=False)),
    (("]<]minimax[>[", "<tool_call>", "<invoke name="), (), Family(None, "<mm:think>", "</mm:think>")),
    (("dsml_token", "DSML", "function_calls"), (), DEEPSEEK_3_2),
    (("｜DSML｜ calls>",), (), DEEPSEEK_4_1),
    (("dsml_token", "DSML", "tool_calls"), (), DEEPSEEK_4),
    (
        ("'<|tool_call>call:'",),
        (),
        Family("<|turn>model\n", "<|channel>thought\n", "<channel|>", turn_follows="<turn|>\n"),
    ),
    (("Tool usage guidelines:", '<function name="', '<param name="'), (), CHATML_THINKING),
    (
        ("[source_lang_code]", "[target_lang_code]"),
        (),
        Family("<start_of_turn>model\n", thinks=False, adjusted=_with_languages, takes_any_content=True),
    ),
    ((*QWEN_CODER_TAGS, "<think>"), QWEN_CODER_ON_ONE_LINE, CHATML_THINKING),
    (QWEN_CODER_TAGS, QWEN_CODER_ON_ONE_LINE, Family("<|im_start|>assistant\n", thinks=False)),
    (("<|message_user|>", "<|content_image|>"), (), INKLING),
)


def family_of(source: str) -> Family | None:
    for needed, barred, family in FAMILIES:
        if all(piece in source for piece in needed) and not any(piece in source for piece in barred):
            return family
    return None
