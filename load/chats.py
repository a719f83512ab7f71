"""The chats that the benchmarks send, as Chat Completions requests. `prose` gives so many bytes of new text."""

import json
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Prose = Callable[[int], str]


def short_chat(prose: Prose) -> Json:
    return {"messages": [{"role": role, "content": prose(200)} for role in ("system", "user", "assistant", "user")]}


def agent_chat(prose: Prose) -> Json:
    """20 tools, and 60 calls with their results: about 158 KB as JSON."""
    messages: list[Json] = [{"role": "system", "content": prose(2000)}, {"role": "user", "content": prose(400)}]
    for step in range(60):
        arguments = json.dumps({"field_0": prose(40), "field_1": f'"{prose(60)}"\n'}, ensure_ascii=False)
        function = {"name": f"tool_{step % 20}", "arguments": arguments}
        call = {"id": f"call{step:05}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": prose(100), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": prose(1780)})
    return {"messages": messages, "tools": [_tool(number, prose) for number in range(20)]}


def silent_agent_chat(prose: Prose) -> Json:
    """The same with no text beside a call, for which Mistral's formats before version 7 have no place."""
    chat = agent_chat(prose)
    return chat | {
        "messages": [each | {"content": None} if "tool_calls" in each else each for each in chat["messages"]]
    }


def _tool(number: int, prose: Prose) -> Json:
    properties = {f"field_{at}": {"type": "string", "description": prose(80)} for at in range(5)}
    parameters = {"type": "object", "properties": properties, "required": ["field_0"]}
    function = {"name": f"tool_{number}", "description": prose(300), "parameters": parameters}
    return {"type": "function", "function": function}
