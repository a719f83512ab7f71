"""Times `tokenserve estimate` on logs of a million usage rows, and takes its peak memory.

python -m load.bills [--rows N]
"""

import argparse
import csv
import json
import random
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from load.measures import run_command

MODELS = ("gpt-4o", "gpt-5.4", "azure/gpt-4o-mini", "claude-sonnet-4-5", "claude-haiku-4-5", "gemini-2.5-pro")
NOVEMBER_FIRST = 1_793_491_200


def usage_rows(count: int) -> Iterator[dict[str, Any]]:
    """Hardly any two are alike, so that no cache of whole rows could help."""
    chance = random.Random(0)
    for index in range(count):
        tokens = chance.randrange(10, 250_000)
        yield {
            "timestamp": time.strftime("%FT%TZ", time.gmtime(NOVEMBER_FIRST + index * 30 * 86_400 // count)),
            "team": f"team-{chance.randrange(40)}",
            "model": chance.choice(MODELS),
            "prompt_tokens": tokens,
            "cached_tokens": chance.randrange(tokens),
            "completion_tokens": chance.randrange(4000),
        }


def as_reply(row: dict[str, Any]) -> dict[str, Any]:
    usage = {name: row.pop(name) for name in ("prompt_tokens", "completion_tokens")}
    usage["prompt_tokens_details"] = {"cached_tokens": row.pop("cached_tokens")}
    return row | {"response": {"object": "chat.completion", "model": row.pop("model"), "usage": usage}}


def write_log(path: Path, count: int) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            table = csv.DictWriter(file, list(next(usage_rows(1))))
            table.writeheader()
            table.writerows(usage_rows(count))
        else:
            rows = map(as_reply, usage_rows(count)) if path.stem == "replies" else usage_rows(count)
            file.writelines(json.dumps(row) + "\n" for row in rows)


def measure(log: Path) -> str:
    output, seconds, peak = run_command("estimate", "--by", "team", "--by", "day", "--json", log)
    total = json.loads(output)["total"]
    return f"{total['requests']:,} requests, ${total['cost']}: {seconds:.1f} s, {peak:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with TemporaryDirectory() as folder:
        for name in ("rows.jsonl", "rows.csv", "replies.jsonl"):
            write_log(log := Path(folder, name), rows)
            print(f"{name}: {measure(log)}", flush=True)


if __name__ == "__main__":
    main()
