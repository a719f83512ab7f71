"""The CPU time of rendering a chat, against transformers' Jinja on the same chat. The two take turns in one process.

Our time includes preparing the messages. Jinja's does not, since it is handed them prepared.
"""

import argparse
import json
import random
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import thread_time

from tokenserve.chat.jinja_format import JinjaFormat
from tokenserve.chat.limits import Limits
from tokenserve.chat.messages import prepare_messages
from tokenserve.chat.template import ChatTemplate
from tokenserve.chat.value import Chat, Json
from transformers.utils.chat_template_utils import _compile_jinja_template

from load.measures import with_spread

TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
WORDS = ("the", "file", "returns", "a", "value", "when", "each", "request", "has", "been", "read,", "and", "stops.")
MAX_CHARS = 1 << 26
SECONDS_PER_TURN = 0.02


def prose(chars: int) -> str:
    return " ".join(random.choices(WORDS, k=chars))[:chars]


def short_chat() -> Chat:
    return Chat([{"role": role, "content": prose(200)} for role in ("system", "user", "assistant", "user")])


def tool(number: int) -> Json:
    properties = {f"field_{at}": {"type": "string", "description": prose(80)} for at in range(5)}
    parameters = {"type": "object", "properties": properties, "required": ["field_0"]}
    function = {"name": f"tool_{number}", "description": prose(300), "parameters": parameters}
    return {"type": "function", "function": function}


def agent_chat() -> Chat:
    """20 tools, and 60 calls with their results: about 158 KB as JSON."""
    messages: list[Json] = [{"role": "system", "content": prose(2000)}, {"role": "user", "content": prose(400)}]
    for step in range(60):
        arguments = json.dumps({"field_0": prose(40), "field_1": f'"{prose(60)}"\n'})
        function = {"name": f"tool_{step % 20}", "arguments": arguments}
        call = {"id": f"call{step:05}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": prose(100), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": prose(1780)})
    return Chat(messages, [tool(number) for number in range(20)])


def seconds_per_call(work: Callable[[], object]) -> float:
    calls, started = 0, thread_time()
    while (seconds := thread_time() - started) < SECONDS_PER_TURN:
        for _ in range(10):
            work()
        calls += 10
    return seconds / calls


def compare(source: str, chat: Chat, runs: int) -> str:
    template = ChatTemplate(source)
    messages = prepare_messages(chat, template.wants_parts, template.knows_developer, Limits(MAX_CHARS, None))
    variables = {"messages": messages, "tools": chat.tools, "documents": None, "add_generation_prompt": True, **TOKENS}
    ours = partial(JinjaFormat({"default": source}, TOKENS).render, chat, MAX_CHARS)
    theirs = partial(_compile_jinja_template(source).render, variables)
    try:
        expected = theirs()
    except Exception:
        return "the template refuses this chat"
    assert ours().segments[0].text == expected
    pairs = [(seconds_per_call(ours), seconds_per_call(theirs)) for _ in range(runs)]
    our_time, their_time = (1e6 * statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = with_spread(slow / fast for fast, slow in pairs)
    return f"{our_time:,.1f} µs against {their_time:,.1f}; {ratio} times as fast"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", type=Path, nargs="+", help="files that each hold a chat template")
    parser.add_argument("--runs", type=int, default=15)
    arguments = parser.parse_args()
    random.seed(0)
    chats = {"four messages": short_chat(), "an agent's chat": agent_chat()}
    for path in arguments.templates:
        for name, chat in chats.items():
            print(f"{path.stem}, {name}: {compare(path.read_text(), chat, arguments.runs)}")


if __name__ == "__main__":
    main()
