"""Scores the estimates against recorded bills, by API, way of counting text, and kind of request.

A record is a JSON line with api, request, prompt_tokens and source. Repeated requests count once, and a request that
is refused counts as an error of 100%.
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import tokenserve.billing
from tokenserve.billing.counting.accuracy import measurable_family, row_name, undated
from tokenserve.billing.counting.requests import count_request
from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.errors import TokenserveError

# This recorder sorts keys and normalizes text, so its records may not be the requests that were billed.
UNSOUND = ("pydantic/",)
ENOUGH_RECORDS = 20
ALL, REFUSED = "all", "refused"


@dataclass(frozen=True)
class Scored:
    api: str
    counter: str
    kind: str
    model: str
    family: str | None  # None if the record says nothing about a family's rules.
    source: str
    error: float

    @property
    def is_sound(self) -> bool:
        return not self.source.startswith(UNSOUND)


def score(records: Iterable[str], sources: list[str]) -> list[Scored]:
    models = LazyResolver()
    for source in sources:
        models.add(source)
    scored, refused = {}, {}
    for number, record in enumerate(map(json.loads, filter(str.strip, records)), 1):
        api, request, billed = record["api"], record["request"], record["prompt_tokens"]
        name, source = request["model"], record.get("source", "")
        try:
            model = models.any_model(name)
            counted = count_request(model, request, api)
        except TokenserveError as error:
            print(f"record {number} is refused: {error}", file=sys.stderr)
            refused[json.dumps(request), billed] = Scored(api, "nothing", REFUSED, name, None, source, 1.0)
            continue
        read, identity = counted.conversation, model.identity
        family = None if identity.is_open else measurable_family(read, identity.provider, identity.name)
        miss = abs(counted.breakdown.total - billed) / billed
        scored[name, repr(read), billed] = Scored(
            api, model.vocabulary, read.kind, undated(identity.name), family, source, miss
        )
    # A refused record has no counter of its own, and must weigh on the same total as the rest of its API.
    counters = {each.api: each.counter for each in scored.values()}
    return [*scored.values(), *(replace(each, counter=counters.get(each.api, "nothing")) for each in refused.values())]


def by_row(scored: list[Scored]) -> dict[str, list[Scored]]:
    rows = defaultdict(list)
    for each in scored:
        for kind in (each.kind, ALL):
            rows[row_name(each.api, each.counter, kind)].append(each)
    return dict(sorted(rows.items()))


def cells(scored: list[Scored]) -> str:
    errors = sorted(each.error for each in scored)
    exact, p95 = errors.count(0) / len(errors), errors[int(0.95 * len(errors))]
    return f"{len(errors)} | {exact:.1%} | {statistics.mean(errors):.2%} | {p95:.1%}"


def evidence(scored: list[Scored]) -> dict[str, dict[str, dict[str, object]]]:
    """These records' rows of accuracy.json."""
    rows = by_row([each for each in scored if each.family])
    return {name: _by_family(row) for name, row in rows.items() if not name.endswith(f"| {ALL}")}


def _by_family(row: list[Scored]) -> dict[str, dict[str, object]]:
    found: dict[str, dict[str, object]] = {}
    for family in {each.family for each in row if each.family and each.is_sound}:
        own = [each for each in row if each.family == family]
        error = statistics.mean(each.error for each in own)
        if len(own) < ENOUGH_RECORDS:
            # A few records may match by luck.
            error = max(error, statistics.mean(each.error for each in row))
        found[family] = {"typical_error": round(error, 4), "exact_for": _exact_models(own)}
    return found


def _exact_models(family: list[Scored]) -> list[str]:
    sound = [each for each in family if each.is_sound]
    # No set of records covers every schema, and only OpenAI's vocabularies are the models' own.
    can_be_exact = family[0].kind == "plain" and family[0].api.startswith("openai")
    if not can_be_exact or len(sound) < ENOUGH_RECORDS or any(each.error for each in sound):
        return []
    return sorted({each.model for each in sound})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    parser.add_argument("--vocabulary", action="append", default=[], help="such as Gemma 3's, for Gemini")
    parser.add_argument("--write", action="store_true", help="update these rows of the table that the service goes by")
    arguments = parser.parse_args()
    scored = score(arguments.records.read_text(encoding="utf-8-sig").split("\n"), arguments.vocabulary)
    print("| API | Text counted by | Kind | Records | Exact | Mean error | 95th percentile |")
    print("|---" * 7 + "|")
    for name, row in by_row(scored).items():
        print(f"| {name} | {cells(row)} |")
    if arguments.write:
        path = Path(tokenserve.billing.counting.__file__).with_name("accuracy.json")
        table = json.loads(path.read_text()) | evidence(scored)
        path.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
