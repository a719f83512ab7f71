"""Seeded requests to each of vLLM's render routes."""

import json
from collections.abc import Callable
from itertools import groupby
from typing import Any

from load.random_chats import NAMES, Call, Dice, Json, Turn

EFFORTS = ("none", "minimal", "low", "low", "medium", "medium", "high", "high", "xhigh", "max")
TASKS = ("action", "query", "authority", "domain", "title", "read_url")
EPHEMERAL = {"type": "ephemeral"}


def completion(dice: Dice) -> Json:
    prompt = dice.choice((dice.text(), dice.text(), dice.texts(), [5, 300, 1200], [[7], [8, 9]]))
    return {"prompt": prompt} | dice.some(0.2, add_special_tokens=False, suffix=dice.text()) | _truncation(dice, 0.3)


def chat_completion(dice: Dice) -> Json:
    conversation = dice.conversation()
    request: Json = {"messages": [_chat_message(dice, turn) for turn in conversation.turns]}
    if conversation.functions or dice.oddly(0.1):
        request["tools"] = [_chat_tool(dice, function) for function in conversation.functions]
    if request.get("tools"):
        request |= dice.some(0.2, tool_choice=dice.choice(("auto", "none", "required")))
    if conversation.turns[-1].role == "assistant" and dice.chance(0.6):
        request |= {"continue_final_message": True, "add_generation_prompt": False}
    request |= dice.some(0.07, add_generation_prompt=False, add_special_tokens=True, documents=[{"text": dice.text()}])
    request |= dice.some(0.05, response_format=_response_format(dice))
    request |= dice.some(0.15, reasoning_effort=dice.choice(EFFORTS))
    return request | _template_arguments(dice) | _truncation(dice, 0.04)


def messages(dice: Dice) -> Json:
    conversation = dice.conversation()
    turns, request = conversation.turns, {"max_tokens": 2000, "messages": []}
    if turns[0].role in ("system", "developer") and dice.chance(0.8):
        request["system"] = _content(dice, turns.pop(0).texts, "text")
    for is_result, group in groupby(turns, lambda turn: turn.role == "tool"):
        if is_result:
            blocks = [_result_block(dice, turn) for turn in group]
            if dice.chance(0.2):
                blocks.insert(dice.randint(0, len(blocks)), {"type": "text", "text": dice.text()})
            request["messages"].append({"role": "assistant" if dice.oddly(0.05) else "user", "content": blocks})
        else:
            request["messages"] += [_anthropic_message(dice, turn) for turn in group]
    if conversation.functions or dice.oddly(0.1):
        request["tools"] = [_anthropic_tool(function) for function in conversation.functions]
    if request.get("tools"):
        request |= dice.some(0.2, tool_choice={"type": dice.choice(("auto", "any", "none"))})
    thinking = dice.choice(({"type": "enabled", "budget_tokens": 1024}, {"type": "disabled"}, {"type": "adaptive"}))
    output = {"effort": dice.choice(EFFORTS[2:])} | dice.some(
        0.3, format={"type": "json_schema", "schema": _schema(dice)}
    )
    return request | dice.some(0.15, thinking=thinking, output_config=output) | _template_arguments(dice)


def responses(dice: Dice) -> Json:
    conversation = dice.conversation()
    items = [item for turn in conversation.turns for item in _items(dice, turn)]
    if items and dice.chance(0.1):
        items[-1]["status"] = dice.choice(("in_progress", "incomplete", "completed"))
    if dice.oddly(0.1):
        added = {"type": "additional_tools", "role": "developer", "tools": [_responses_tool(dice, dice.function("f"))]}
        items.insert(dice.randint(0, len(items)), added)
    request: Json = {"input": dice.text() if dice.chance(0.03) else items} | dice.some(0.3, instructions=dice.text())
    if conversation.functions or dice.oddly(0.1):
        request["tools"] = [_responses_tool(dice, function) for function in conversation.functions]
    if request.get("tools"):
        request |= dice.some(0.2, tool_choice=dice.choice(("auto", "none", "required")))
    answer = {"format": {"type": "json_schema", "name": "answer", "schema": _schema(dice)}}
    request |= dice.some(0.05, truncation="auto", max_output_tokens=100, text=answer)
    return request | dice.some(0.15, reasoning={"effort": dice.choice(EFFORTS)}) | _template_arguments(dice)


ROUTES: dict[str, Callable[[Dice], Json]] = {
    "/v1/chat/completions/render": chat_completion,
    "/v1/messages/render": messages,
    "/v1/responses/render": responses,
    "/tokenize": chat_completion,
    "/v1/completions/render": completion,
}


def request_for(route: str, seed: int) -> Json:
    return ROUTES[route](Dice(f"{route} {seed}"))


def _truncation(dice: Dice, probability: float) -> Json:
    if not dice.chance(probability):
        return {}
    kept = dice.choice((-1, 1, 2, 3, 20))
    return {"truncate_prompt_tokens": kept} | dice.some(0.4, truncation_side=dice.choice(("left", "right")))


def _template_arguments(dice: Dice) -> Json:
    switches = {name: dice.choice((True, False, None, "auto")) for name in ("enable_thinking", "thinking")}
    arguments = dice.some(0.4, **switches) | dice.some(0.15, drop_thinking=False, reasoning_effort=dice.choice(EFFORTS))
    return {"chat_template_kwargs": arguments} if dice.richly(0.3) else {}


def _schema(dice: Dice) -> Json:
    return {"type": "object", "properties": {key: {"type": "string"} for key in dice.sample(("b", "é", "a"), 2)}}


def _response_format(dice: Dice) -> Json:
    with_schema = {"type": "json_schema", "json_schema": {"name": "answer", "schema": _schema(dice)}}
    return dice.choice(({"type": "text"}, {"type": "json_object"}, with_schema))


def _content(dice: Dice, texts: list[str], kind: str, **more: Any) -> str | list[Json]:
    if len(texts) == 1 and not dice.richly(0.4):
        return texts[0]
    return [{"type": kind, "text": text, **more} | dice.some(0.05, cache_control=EPHEMERAL) for text in texts]


def _arguments(dice: Dice, call: Call) -> str:
    if dice.oddly(0.1):
        return dice.choice(("", "{", "[1, 2]", "null", '"text"', '{"a": NaN}'))
    return json.dumps(call.arguments, ensure_ascii=dice.chance(0.3), indent=dice.choice((None, None, 1)))


def _chat_tool(dice: Dice, function: Json) -> Json:
    return dice.shuffled({"type": "function", "function": function} | dice.some(0.1, defer_loading=dice.chance(0.5)))


def _chat_message(dice: Dice, turn: Turn) -> Json:
    content: Any = _content(dice, turn.texts, "text")
    nothing = dice.choice((None, "", content)) if turn.role == "assistant" else content
    message = {"role": turn.role, "content": content if turn.texts else nothing}
    if isinstance(content, list) and dice.oddly(0.2):
        reference = {"type": "tool_reference", "name": dice.choice(NAMES)}
        odd_parts = {"assistant": {"type": "thinking", "thinking": dice.text()}, "tool": reference}
        content.insert(dice.randint(0, len(content)), odd_parts.get(turn.role, {"type": "input_text", "text": "and"}))
    if turn.reasoning is not None:
        message[dice.choice(("reasoning", "reasoning_content"))] = turn.reasoning
    if turn.calls:
        message["tool_calls"] = [_chat_call(dice, call) for call in turn.calls]
    if turn.answers:
        message |= {"tool_call_id": turn.answers.id} | dice.some(0.2, name=turn.answers.name)
    if turn.role == "developer" and dice.oddly(0.3):
        message["tools"] = [_chat_tool(dice, dice.function("own"))]
    if dice.oddly(0.06):
        message |= dice.some(0.5, name="ann", task=dice.choice(TASKS))
    return dice.shuffled(message)


def _chat_call(dice: Dice, call: Call) -> Json:
    function = dice.shuffled({"name": call.name, "arguments": _arguments(dice, call)})
    return dice.shuffled({"id": call.id, "type": "function", "function": function} | dice.some(0.05, index=0))


def _anthropic_tool(function: Json) -> Json:
    rest = {key: value for key, value in function.items() if key != "parameters"}
    return rest | {"input_schema": function.get("parameters", {})}


def _anthropic_message(dice: Dice, turn: Turn) -> Json:
    role = "system" if turn.role == "developer" else turn.role
    if turn.reasoning is None and not turn.calls:
        content = _content(dice, turn.texts, "text")
        if role == "system" and isinstance(content, list) and dice.chance(0.2):
            content.append(_tool_change(dice))
        return {"role": role, "content": content}
    blocks: list[Json] = [{"type": "redacted_thinking", "data": "abc"}] if dice.chance(0.1) else []
    if turn.reasoning is not None:
        blocks += [{"type": "thinking", "thinking": turn.reasoning, "signature": "s"}] * dice.choice((1, 1, 2))
    blocks += [{"type": "text", "text": text} for text in turn.texts]
    blocks += [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in turn.calls]
    return {"role": role, "content": blocks}


def _tool_change(dice: Dice) -> Json:
    name = dice.choice(NAMES)
    if dice.chance(0.5):
        defined = {"type": "tool_definition", "definition": _anthropic_tool(dice.function(name))}
        return {"type": "tool_addition", "tool": defined}
    return {"type": dice.choice(("tool_addition", "tool_removal")), "tool": {"type": "tool_reference", "name": name}}


def _result_block(dice: Dice, turn: Turn) -> Json:
    assert turn.answers
    content = _content(dice, turn.texts, "text")
    if isinstance(content, list) and dice.chance(0.15):
        content.insert(dice.randint(0, len(content)), {"type": "tool_reference", "tool_name": dice.choice(NAMES)})
    if isinstance(content, list) and dice.oddly(0.1):
        content.append({"type": "search_result", "title": "Found", "content": [{"type": "text", "text": "Here"}]})
    block = {"type": "tool_result", "tool_use_id": turn.answers.id} | dice.some(0.1, is_error=True)
    return block | dice.some(0.97, content=content)


def _responses_tool(dice: Dice, function: Json) -> Json:
    tool = {"type": "function", **function}
    if not dice.oddly(0.2):
        return tool
    custom = {"type": "custom", "name": function["name"]} | dice.some(0.5, description=dice.text())
    namespace = {"type": "namespace", "name": "files", "description": dice.text(), "tools": [tool]}
    return dice.choice((custom, namespace, {"type": "tool_search", "execution": "client"}))


def _items(dice: Dice, turn: Turn) -> list[Json]:
    if turn.answers:
        kind = "custom_tool_call_output" if dice.oddly(0.05) else "function_call_output"
        return [{"type": kind, "call_id": turn.answers.id, "output": _content(dice, turn.texts, "input_text")}]
    if turn.role != "assistant":
        message = {"role": turn.role, "content": _content(dice, turn.texts, "input_text")}
        return [message | dice.some(0.5, type="message")]
    items: list[Json] = []
    if turn.reasoning is not None:
        summary = [{"type": "summary_text", "text": dice.text()}] * dice.randrange(3)
        content = [{"type": "reasoning_text", "text": turn.reasoning}] * dice.choice((1, 1, 2))
        items.append({"type": "reasoning", "id": "rs_1", "summary": summary} | dice.some(0.8, content=content))
    if turn.texts or not turn.calls:
        message = {"role": "assistant", "content": _content(dice, turn.texts, "output_text", annotations=[])}
        as_replied = {"type": "message", "id": "msg_1", "status": "completed"}
        items.append(message | (as_replied if isinstance(message["content"], list) else dice.some(0.2, type="message")))
    return items + [_call_item(dice, call) for call in turn.calls]


def _call_item(dice: Dice, call: Call) -> Json:
    item = {"call_id": call.id, "name": call.name} | dice.some(0.05, namespace="files") | dice.some(0.5, id="fc_1")
    if dice.oddly(0.05):
        return item | {"type": "custom_tool_call", "input": dice.text()}
    return item | {"type": "function_call", "arguments": _arguments(dice, call)}
