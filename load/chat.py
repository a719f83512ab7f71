"""A long chat rendered and encoded over HTTP, against transformers doing it in process. Each chat is unseen text."""

import argparse
import http.client
import json
import statistics
import time
from pathlib import Path

from tokenserve.catalog.sources import resolve
from transformers import AutoTokenizer

from load.measures import text_of, with_spread
from tests.servers import serving

MESSAGES, MESSAGE_CHARS = 100, 2700


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file or folder with some megabytes of text")
    parser.add_argument("--runs", type=int, default=15)
    arguments = parser.parse_args()
    text, reference = text_of(arguments.text), AutoTokenizer.from_pretrained(resolve("smollm2").fetch())
    runs = []
    with serving("-v", "smollm2", "--cache-policy=off") as server:
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        for run in range(arguments.runs):
            starts = [(run * MESSAGES + turn) * MESSAGE_CHARS for turn in range(MESSAGES)]
            messages = [
                {"role": ("user", "assistant")[turn % 2], "content": text[at : at + MESSAGE_CHARS]}
                for turn, at in enumerate(starts)
            ]
            body, started = json.dumps({"messages": messages}).encode(), time.perf_counter()
            connection.request("POST", "/tokenize", body)
            reply, answered = connection.getresponse().read(), time.perf_counter()
            expected = reference.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
            runs.append((len(expected), answered - started, time.perf_counter() - answered))
            assert json.loads(reply)["tokens"] == expected
    tokens, ours, theirs = map(statistics.median, zip(*runs, strict=True))
    print(f"{tokens:,.0f} tokens: {1000 * ours:.1f} ms over HTTP, {1000 * theirs:.0f} ms in transformers")
    print(f"{with_spread(slow / fast for _, fast, slow in runs)} times as fast")


if __name__ == "__main__":
    main()
