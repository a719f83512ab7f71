"""The CPU time of a chat's ids and assistant's mask, against transformers. The two take turns, on chats that are new.

transformers needs a template with {% generation %} tags. tokenserve is timed with that one, and with its tags removed.
"""

import argparse
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import tokenserve
from transformers import AutoTokenizer

from load.chats import Json
from load.measures import with_spread

TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation")
# For each kind of chat: its exchanges, and the characters of a question and of an answer.
SHAPES = {
    "1 exchange, 1 KB": (1, 200, 800),
    "4 exchanges, 5 KB": (4, 250, 1000),
    "40 exchanges, 50 KB": (40, 250, 1000),
}


def chats_in(text: str, exchanges: int, asked: int, answered: int) -> Iterator[list[Json]]:
    size = asked + answered
    for start in range(0, len(text) - size * exchanges + 1, size * exchanges):
        messages = []
        for at in range(start, start + size * exchanges, size):
            messages.append({"role": "user", "content": text[at : at + asked]})
            messages.append({"role": "assistant", "content": text[at + asked : at + size]})
        yield messages


def seconds_for(work: Callable[[list[Json]], Any], chats: list[list[Json]]) -> float:
    started = process_time()
    for chat in chats:
        work(chat)
    return (process_time() - started) / len(chats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model's folder")
    parser.add_argument("template", type=Path, help="a chat template that has generation tags")
    parser.add_argument("text", type=Path, help="a file of prose")
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    source, text = arguments.template.read_text(), arguments.text.read_text()
    reference = AutoTokenizer.from_pretrained(arguments.model)
    theirs = partial(
        reference.apply_chat_template, chat_template=source, return_assistant_tokens_mask=True, return_dict=True
    )
    with tempfile.TemporaryDirectory() as folder:
        (untagged := Path(folder, "untagged.jinja")).write_text(TAG.sub(r"\1with", source))
        templates = {"with tags": arguments.template, "without": untagged}
        models = {name: tokenserve.load(arguments.model, chat_template=path) for name, path in templates.items()}
    sample = next(chats_in(text, 2, 50, 50))
    assert list(models["with tags"].tokenize_chat(sample).assistant_mask or ()) == theirs(sample)["assistant_masks"]
    models["without"].tokenize_chat(sample)
    size = min(len(text) // (len(SHAPES) * len(models) * arguments.runs), 300_000)
    portions = (text[start : start + size] for start in range(0, len(text), size))
    for shape, sizes in SHAPES.items():
        for name, model in models.items():
            runs = [list(chats_in(next(portions), *sizes)) for _ in range(arguments.runs)]
            pairs = [(seconds_for(model.tokenize_chat, chats), seconds_for(theirs, chats)) for chats in runs]
            our_time, their_time = (1e6 * statistics.median(times) for times in zip(*pairs, strict=True))
            ratio = with_spread(slow / fast for fast, slow in pairs)
            print(f"{shape}, {name}: {our_time:,.0f} µs against {their_time:,.0f}; {ratio} times as fast")


if __name__ == "__main__":
    main()
