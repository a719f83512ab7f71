"""Times `tokenserve estimate` beside the release on logs of a million calls, and beside ccusage on transcripts.

python -m load.bills [--rows N] [--logs NAME...] [--runs N] [--ccusage COMMAND]
"""

import argparse
import csv
import json
import os
import random
import shlex
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from load.measures import run_measured, with_spread
from load.peers import RELEASE_PYTHON
from tests.servers import COMMAND

Json = dict[str, Any]

MODELS = ("gpt-4o", "gpt-5.4", "azure/gpt-4o-mini", "claude-sonnet-4-5", "claude-haiku-4-5", "gemini-2.5-pro")
NOVEMBER_FIRST = 1_793_491_200
CALLS_IN_A_SESSION = 200
LOGS = ("rows.jsonl", "rows.csv", "replies.jsonl")
OURS = "tokenserve"


def usage_rows(count: int) -> Iterator[Json]:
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


def as_reply(index: int, row: Json) -> Json:
    """Each has an id of its own, which the bill must remember."""
    usage = {name: row.pop(name) for name in ("prompt_tokens", "completion_tokens")}
    usage["prompt_tokens_details"] = {"cached_tokens": row.pop("cached_tokens")}
    reply = {"id": f"chatcmpl-{index:029}", "object": "chat.completion", "model": row.pop("model"), "usage": usage}
    return row | {"response": reply}


def write_log(path: Path, count: int) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            table = csv.DictWriter(file, list(next(usage_rows(1))))
            table.writeheader()
            table.writerows(usage_rows(count))
        else:
            rows = map(as_reply, range(count), usage_rows(count)) if path.stem == "replies" else usage_rows(count)
            file.writelines(json.dumps(row) + "\n" for row in rows)


def write_transcripts(folder: Path, count: int) -> None:
    """As Claude Code writes them: a line for each of a reply's two blocks, and one for a tool's result."""
    for index, row in enumerate(usage_rows(count)):
        session = f"00000000-0000-4000-8000-{index // CALLS_IN_A_SESSION:012}"
        (path := folder / "projects/-app" / f"{session}.jsonl").parent.mkdir(parents=True, exist_ok=True)
        line = {"cwd": "/app", "sessionId": session, "version": "2.1.0", "timestamp": row["timestamp"][:-1] + ".000Z"}
        usage = {"input_tokens": 3, "cache_read_input_tokens": row["cached_tokens"] // 2}
        usage |= {"cache_creation_input_tokens": 900, "output_tokens": row["completion_tokens"]}
        reply = {
            "id": f"msg_{index:024}",
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-4-5-20250929",
        }
        reply |= {"content": [{"type": "text", "text": "word " * 80}], "usage": usage}
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "line\n" * 400}]}
        lines = [{"type": "assistant", "message": reply, "requestId": f"req_{index:024}"}] * 2
        with path.open("a") as file:
            for part, each in enumerate([*lines, {"type": "user", "message": result}]):
                file.write(json.dumps(line | each | {"uuid": f"{index}-{part}"}) + "\n")


def compare(name: str, commands: dict[str, list[Any]], runs: int, result_of: Callable[[Json], object]) -> None:
    """The commands take turns, and must give the same result."""
    seconds: dict[str, list[float]] = {each: [] for each in commands}
    peaks, results = {}, {}
    for _ in range(runs):
        for each, command in commands.items():
            output, taken, peaks[each] = run_measured(command)
            seconds[each].append(taken)
            results[each] = result_of(json.loads(output))
    assert len(set(results.values())) == 1, results
    peer = next(each for each in commands if each != OURS)
    ratios = [theirs / ours for ours, theirs in zip(seconds[OURS], seconds[peer], strict=True)]
    times = [f"{each} {statistics.median(seconds[each]):.1f} s and {peaks[each]:.0f} MB" for each in commands]
    print(f"{name}: {'; '.join(times)}; {with_spread(ratios)} times as fast", flush=True)


def output_tokens_in(report: Json) -> int:
    return int(report["total"]["output_tokens"] if "total" in report else report["totals"]["outputTokens"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--logs", nargs="*", choices=LOGS, default=LOGS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--ccusage", help="the command that runs ccusage 18; the transcripts have a tenth of the calls")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        for name in arguments.logs:
            write_log(log := Path(folder, name), arguments.rows)
            options = ["estimate", "--by", "team", "--by", "day", "--json", log]
            commands = {OURS: [*COMMAND, *options], "the release": [RELEASE_PYTHON, "-P", "-m", "tokenserve", *options]}
            compare(name, commands, arguments.runs, lambda report: report["total"]["cost"])
        if arguments.ccusage:
            write_transcripts(home := Path(folder, ".claude"), arguments.rows // 10)
            os.environ["CLAUDE_CONFIG_DIR"] = str(home)
            commands = {
                OURS: [*COMMAND, "estimate", "--by", "day", "--json", home],
                "ccusage": [*shlex.split(arguments.ccusage), "daily", "--offline", "--json"],
            }
            compare("transcripts", commands, arguments.runs, output_tokens_in)


if __name__ == "__main__":
    main()
