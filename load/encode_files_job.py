"""One peer's way from a file of JSON Lines to ids. It keeps them in memory, or drops them, and writes nothing."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import Any

BATCH_ROWS = 4096


def gigatoken(job: dict[str, Any]) -> int:
    import awkward
    from gigatoken import JsonlFileSource, Tokenizer

    if ranks := job.get("ranks"):
        peer = Tokenizer.from_tiktoken(ranks, pretokenizer=job["vocabulary"].removesuffix("_base"))
    else:
        peer = Tokenizer.from_json(Path(job["json"]).read_bytes())
    ids = peer.encode_files(JsonlFileSource([job["file"]], field="text"))
    return int(awkward.sum(awkward.num(ids)))


def fastokens(job: dict[str, Any]) -> int:
    """It has no reader of files."""
    from fastokens import Tokenizer

    ranks = job.get("ranks")
    peer = Tokenizer.from_tiktoken(ranks, encoding=job["vocabulary"]) if ranks else Tokenizer.from_file(job["json"])
    tokens = 0
    with Path(job["file"]).open("rb") as file:
        while texts := [json.loads(line)["text"] for line in islice(file, BATCH_ROWS)]:
            tokens += memoryview(peer.encode_batch_flat(texts)[0]).nbytes // 4
    return tokens


if __name__ == "__main__":
    given = json.load(sys.stdin)
    count = {"gigatoken": gigatoken, "fastokens": fastokens}[given["library"]](given)
    print(json.dumps({"tokens": count}))
