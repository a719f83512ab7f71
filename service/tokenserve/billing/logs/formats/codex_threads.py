"""Tells Codex's calls from their copies, and from the totals that hold them."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tokenserve.billing.logs.calls import Call, Part
from tokenserve.billing.logs.formats.agent_totals import Counts, counts_of, sum_like, tokens_in
from tokenserve.billing.logs.options import UNNAMED


class Sighting(NamedTuple):
    """Where a call's usage was seen."""

    thread: str
    ancestors: frozenset[str]  # The threads that it was forked or spawned from.
    seems_copied: bool  # Whether it was written as the thread began.
    total: str | None  # An event's running total. A record has its call's identity instead.


def originals(parts: list[Part]) -> list[Call]:
    """The calls among the sightings of one usage.

    A fork or a subagent copies its parent's events, under a new date. But two threads that are given one prompt may
    well have the same usage, so equal counts alone do not make a copy.
    """
    seen: list[tuple[Sighting, Call]] = [(details, call) for _, details, call in parts if call]
    if len(seen) == 1:
        return [seen[0][1]]
    threads = {sighting.thread for sighting, _ in seen}
    # Only a call with no identity has to be judged by whether an ancestor has its usage.
    seen = [(each, call) for each, call in seen if call.identity or each.ancestors.isdisjoint(threads)] or seen
    # With the parent's file gone, its forks' copies stand for one call.
    own = [each for each in seen if not each[0].seems_copied]
    with_records = {sighting.thread if own else "" for sighting, _ in own or seen if sighting.total is None}
    calls: dict[object, Call] = {}
    for sighting, call in sorted(own or seen, key=_preference):
        thread = sighting.thread if own else ""
        if sighting.total is None or thread not in with_records:
            calls.setdefault(call.identity or (thread, sighting.total), call)
    return list(calls.values())


def _preference(seen: tuple[Sighting, Call]) -> tuple[bool, float, str]:
    sighting, call = seen
    return call.served == UNNAMED, call.moment.timestamp() if call.moment else 0, sighting.thread


def turns(parts: list[Part]) -> Iterator[Call]:
    """What each total that `codex exec` printed for one thread adds. A part with no call is its rollout's total."""
    if not any(part.call for part in parts):
        return
    in_rollout = max((tokens_in(counts_of(part.details)) for part in parts if not part.call), default=0)
    before: Counts = Counter()
    totals = [(counts_of(usage), call) for _, usage, call in parts]
    for total, call in sorted(totals, key=lambda each: (tokens_in(each[0]), sorted(each[0].items()))):
        if call and tokens_in(total) > in_rollout and total != before:
            # A total that lacks some of an earlier one has started again from nothing.
            yield sum_like(call, total - before if before <= total else total)
        before = total
