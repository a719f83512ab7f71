"""The CPU time of rendering a chat, against transformers' Jinja on the same chat. The two take turns in one process.

Our time includes preparing the messages. Jinja's does not, since it is handed them prepared.
"""

import argparse
import random
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import thread_time

from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.jinja.format import JinjaFormat
from tokenserve.chat.formats.jinja.messages import prepare_messages
from tokenserve.chat.formats.jinja.template import ChatTemplate
from tokenserve.chat.wire.completions import read_chat_completion
from transformers.utils.chat_template_utils import _compile_jinja_template

from load.chats import agent_chat, short_chat
from load.measures import with_spread

TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
WORDS = ("the", "file", "returns", "a", "value", "when", "each", "request", "has", "been", "read,", "and", "stops.")
MAX_CHARS = 1 << 26
SECONDS_PER_TURN = 0.02


def prose(chars: int) -> str:
    return " ".join(random.choices(WORDS, k=chars))[:chars]


def seconds_per_call(work: Callable[[], object]) -> float:
    calls, started = 0, thread_time()
    while (seconds := thread_time() - started) < SECONDS_PER_TURN:
        for _ in range(10):
            work()
        calls += 10
    return seconds / calls


def compare(source: str, chat: Chat, runs: int) -> str:
    template = ChatTemplate(source)
    messages = prepare_messages(chat, template.wants_parts, template.knows_developer, Budget(max_bytes=MAX_CHARS))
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
    chats = {"four messages": short_chat(prose), "an agent's chat": agent_chat(prose)}
    for path in arguments.templates:
        for name, chat in chats.items():
            print(f"{path.stem}, {name}: {compare(path.read_text(), read_chat_completion(chat), arguments.runs)}")


if __name__ == "__main__":
    main()
