"""Scores the estimates against recorded bills, by API, way of counting text, and kind of request.

A record is a JSON line with api, request, prompt_tokens and source. Repeated requests count once.
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import tokenserve.billing
from tokenserve.billing.accuracy import row_name, undated
from tokenserve.errors import TokenserveError
from tokenserve.library.estimates import count_request
from tokenserve.library.on_demand import ModelsOnDemand

# The rules were fitted without these sources.
HELD_OUT = ("traceloop/", "Arize-ai/", "open-telemetry/", "simonw/", "crmne/")
# This recorder sorts keys and normalizes text, so a miss there may be the record's.
UNSOUND = ("pydantic/",)
MATCHES_FOR_EXACT = 20
THIN = 20


@dataclass(frozen=True)
class Scored:
    row: str
    model: str
    source: str
    error: float
    complete: bool


def score(records: Iterable[str], sources: list[str]) -> list[Scored]:
    models = ModelsOnDemand()
    for source in sources:
        models.add(source)
    scored = {}
    for number, record in enumerate(map(json.loads, filter(str.strip, records)), 1):
        request, billed = record["request"], record["prompt_tokens"]
        try:
            model = models.countable(request["model"])
            counted = count_request(model, request, record["api"])
        except TokenserveError as error:
            print(f"record {number} is refused: {error}", file=sys.stderr)
            continue
        read = counted.conversation
        scored[request["model"], repr(read), billed] = Scored(
            row_name(record["api"], model.vocabulary, read.kind),
            undated(model.listing.name),
            record.get("source", ""),
            abs(counted.tally.total - billed) / billed,
            not read.not_counted,
        )
    return list(scored.values())


def by_row(scored: list[Scored]) -> dict[str, list[Scored]]:
    rows = defaultdict(list)
    for each in scored:
        rows[each.row].append(each)
        rows[each.row.rpartition("| ")[0] + "| all"].append(each)
    return dict(sorted(rows.items()))


def cells(scored: list[Scored]) -> str:
    if not (errors := sorted(each.error for each in scored)):
        return "0 | | | |"
    shares = (
        errors.count(0) / len(errors),
        statistics.mean(errors),
        statistics.median(errors),
        errors[int(0.95 * len(errors))],
    )
    return " | ".join([f"{len(errors)}{' (thin)' * (len(errors) < THIN)}", *(f"{share:.1%}" for share in shares)])


def evidence(scored: list[Scored]) -> dict[str, object]:
    complete = [each for each in scored if each.complete]
    held_out = [each for each in complete if each.source.startswith(HELD_OUT)]
    missed = {each.model for each in complete if each.error}
    is_exact = sum(not each.error for each in held_out) >= MATCHES_FOR_EXACT and not any(
        each.error and not each.source.startswith(UNSOUND) for each in complete
    )
    matched = [each.model for each in complete if not each.error]
    # A model whose few records include a miss gets no benefit of the doubt.
    models = {model for model in matched if model not in missed or matched.count(model) >= MATCHES_FOR_EXACT}
    errors = [
        each.error for each in (held_out if len(held_out) >= THIN and any(e.error for e in held_out) else complete)
    ]
    return {
        "typical_error": round(statistics.mean(errors), 4) if errors else None,
        "exact_for": sorted(models) * is_exact,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    parser.add_argument("--vocabulary", action="append", default=[], help="such as Gemma 3's, for Gemini")
    parser.add_argument("--write", action="store_true", help="update these rows of the table that the service goes by")
    arguments = parser.parse_args()
    rows = by_row(score(arguments.records.read_text(encoding="utf-8-sig").split("\n"), arguments.vocabulary))
    print(
        "| API | Text counted by | Kind | Held out | Exact | Mean | Median | p95 | All | Exact | Mean | Median | p95 |"
    )
    print("|---" * 13 + "|")
    for row, scored in rows.items():
        print(f"| {row} | {cells([each for each in scored if each.source.startswith(HELD_OUT)])} | {cells(scored)} |")
    if arguments.write:
        path = Path(tokenserve.billing.__file__).with_name("accuracy.json")
        table = json.loads(path.read_text()) | {
            row: evidence(scored) for row, scored in rows.items() if not row.endswith("| all")
        }
        path.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
