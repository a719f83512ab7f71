"""Holds the totals that Claude Code gives for a session against the replies that its logs show.

A `result` line has calls that no other line does, and the final output of replies that a stream shows only the start
of. So what it has beyond the replies is billed. A transcript's `cost-state` line is only checked, since a fork's has
all of its parent's calls, and does not say which those are.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from tokenserve.base.fields import Json, object_in
from tokenserve.billing.logs.calls import Call, Note, Part
from tokenserve.billing.logs.formats import anthropic
from tokenserve.billing.logs.formats.agent_totals import Counts, counts_of, sum_like, text_in, tokens_in
from tokenserve.billing.logs.options import UNNAMED
from tokenserve.billing.logs.usage import RecordedUsage, UsageFields
from tokenserve.billing.logs.values import dollars_in
from tokenserve.billing.pricing.price_options import PriceOptions, price_options_of
from tokenserve.errors import InvalidLog

MODEL_USAGE = UsageFields(
    {
        "inputTokens": "input_tokens",
        "cacheReadInputTokens": "input_tokens cache_read_tokens",
        "cacheCreationInputTokens": "input_tokens cache_write_tokens",
        "cacheCreationEphemeral1hInputTokens": "cache_write_1h_tokens",
        "outputTokens": "output_tokens",
        "thinkingTokens": "output_reasoning_tokens",
        "webSearchRequests": "web_searches",
    },
    free=["cache_creation_ephemeral5m*", "cost_*", "context_window", "max_output_tokens", "*_model", "provider"],
)
HOUR = "cache_write_1h_tokens"
ALWAYS_TOTALLED = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
CONTEXT_SUFFIX = re.compile(r"\[\w+\]$")  # As in claude-opus-4-6[1m].
# A total is under the name that was asked for, which may lack a reply's date, or have a cloud's prefix and version.
FAMILY = re.compile(r"claude(?:-(?:[a-z]{3,}|\d\d?)\b)+")
MOST_OPEN_RUNS = 64
PERCENTS = (1, 5, 20, 50, 100)
NO_RESULT = InvalidLog("the stream has no result line, so its replies may have more output than it shows")

ByModel = dict[str, Counts]


class Totals(NamedTuple):
    """Of a `result` or `cost-state` line."""

    kind: str
    uuid: str
    by_model: ByModel
    costs: dict[str, Decimal]
    is_running: bool  # Whether it has the earlier turns too.
    turn: Counts  # The main agent's usage in the last turn.

    @property
    def counts(self) -> Counts:
        return sum(self.by_model.values(), Counter())


def totals_in(line: Json, model: str) -> tuple[Totals, Call] | None:
    """With a call that has the line's terms. `model` is for the versions that give no totals by model."""
    usage = object_in(line.get("usage"))
    turn = anthropic.USAGE.read(usage) or RecordedUsage({})
    since_last = line.get("model_usage_since_last_result")
    given = since_last if type(since_last) is dict else object_in(line.get("modelUsage"))
    by_model: ByModel = defaultdict(Counter)
    costs: dict[str, Decimal] = defaultdict(Decimal)
    unknown = turn.unknown
    for key, fields in given.items():
        if recorded := MODEL_USAGE.read(object_in(fields)):
            name = CONTEXT_SUFFIX.sub("", key[:200])
            by_model[name] += counts_of(recorded.usage)
            costs[name] += dollars_in(fields.get("costUSD")) or 0
            unknown += recorded.unknown
    is_running = bool(by_model) and given is not since_last
    if not by_model:
        by_model[model] = counts_of(turn.usage)
        costs[model] += dollars_in(line.get("total_cost_usd") or line.get("cost_usd")) or 0
    if not (unknown or any(by_model.values())):
        return None
    totals = Totals(line["type"], text_in(line.get("uuid")), by_model, costs, is_running, counts_of(turn.usage))
    recorded = RecordedUsage({"input_tokens": 0, "output_tokens": 0}, tuple(dict.fromkeys(unknown)))
    return totals, Call(recorded, served=model, price_options=price_options_of(usage))


def settled(parts: list[Part]) -> Iterator[Call | Note]:
    """A reply's part has its identity, model, usage and whether a fork inherited it. A stream's has its call too."""
    with_calls = [part for part in parts if part.call]
    streamed = [call for _, details, call in with_calls if call and type(details) is not Totals]
    totals = [(details, call) for _, details, call in with_calls if call and type(details) is Totals]
    totals.sort(key=lambda each: (tokens_in(each[0].counts), each[0].uuid))
    if not totals:
        yield from streamed
        yield from (Note(NO_RESULT, call=call) for call in streamed[:1] if len(streamed) == len(parts))
        return
    replies = [part.details for part in parts if type(part.details) is not Totals]
    if results := [each for each in totals if each[0].kind == "result"]:
        yield from _billed(results, replies, streamed)
        return
    yield from streamed
    state, call = totals[-1]
    own, shown = tokens_in(state.counts), sum(tokens_in(counts) for _, counts in _final(replies))
    if own > shown:
        percent = next(each for each in PERCENTS if 100 * (own - shown) <= each * own)
        cause = f"up to {percent}% of the tokens in the session's own total are in no reply, and so not in the bill"
        yield Note(InvalidLog(cause, remedy="name its whole folder, if it has subagents"), call=call)


def _billed(results: list[tuple[Totals, Call]], replies: list[Any], streamed: list[Call]) -> list[Call]:
    used, costs = _summed([totals for totals, _ in results])
    main = max(sorted(used), key=lambda name: tokens_in(used[name]))
    families = {_family(name): name for name in sorted(used)}

    def total_of(model: str | None) -> str:
        return model if model and model in used else families.get(_family(model or ""), main)

    has_inherited = any(totals.is_running for totals, _ in results)
    shown: ByModel = defaultdict(Counter)
    served: dict[str, str] = {}
    for model, counts in sorted(
        _final(each for each in replies if has_inherited or not each[3]), key=lambda each: each[0]
    ):
        shown[total_of(model)] += counts
        served[total_of(model)] = model
    last = results[-1][1]
    moment = max(filter(None, (call.moment for call in (*streamed, *(call for _, call in results)))), default=None)
    unknown = sorted({name for _, call in results if call.recorded for name in call.recorded.unknown})
    like = replace(last, moment=moment, recorded=RecordedUsage({}, tuple(unknown)))
    is_only_a_stream = len(streamed) == len(replies)
    by_total: dict[str, dict[str, Call]] = defaultdict(dict)
    for call in sorted(streamed, key=lambda call: _rank(call.recorded.usage if call.recorded else {})):
        by_total[total_of(call.served)][call.identity or f"{call.file}:{call.line}"] = call
    billed: list[Call] = []
    for name, counts in used.items():
        calls = [call for _, call in sorted(by_total[name].items())]
        rest = counts - shown[name]
        if calls and is_only_a_stream and tokens_in(rest) == rest["output_tokens"] and not unknown:
            calls[-1] = _with_more(calls[-1], rest)
        elif tokens_in(rest) or rest["web_searches"] or unknown:
            # The result's speed and tier are the main agent's.
            options = last.price_options if name == main else PriceOptions(None, last.price_options.in_us_only)
            calls.append(
                replace(sum_like(like, rest), served=served.get(name) or name or UNNAMED, price_options=options)
            )
        if is_only_a_stream and costs[name] > 0:
            # The log has one cost for them all. One call bears it, so that the bill compares it with their sum.
            for call in calls:
                call.own_cost = costs[name] if call is calls[-1] else Decimal(0)
        billed += calls
    return billed


def _with_more(reply: Call, counts: Counts) -> Call:
    assert reply.recorded
    return replace(reply, recorded=sum_like(reply, counts_of(reply.recorded.usage) + counts).recorded)


def _rank(usage: dict[str, int]) -> tuple[int, ...]:
    return usage.get("output_tokens", 0), usage.get("input_tokens", 0), len(usage)


def _summed(results: list[Totals]) -> tuple[ByModel, dict[str, Decimal]]:
    """They come from the smallest. A resumed session's totals go on from its last only in some versions."""
    used: ByModel = defaultdict(Counter)
    costs: dict[str, Decimal] = defaultdict(Decimal)
    runs: list[Totals] = []  # The last result of each.
    for result in {each.uuid or repr(each): each for each in results}.values():
        earlier = next((each for each in reversed(runs) if result.is_running and _goes_on_from(each, result)), None)
        runs = [*(each for each in runs[-MOST_OPEN_RUNS:] if each is not earlier), result]
        before, paid = (earlier.by_model, earlier.costs) if earlier else ({}, {})
        added = {name: counts - before.get(name, Counter()) for name, counts in result.by_model.items()}
        # Older versions give the cache's lifetime only for the main agent.
        main = max(added.values(), key=lambda counts: (counts & result.turn).total())
        main[HOUR] = max(main[HOUR], result.turn[HOUR])
        for name, counts in added.items():
            used[name] += counts
            costs[name] += result.costs[name] - paid.get(name, 0)
    return used, costs


def _goes_on_from(earlier: Totals, result: Totals) -> bool:
    """Whether the result has room for all of the earlier one, besides its own turn."""
    room, needed = result.counts - result.turn, earlier.counts
    has_each_model = all(counts <= result.by_model.get(name, Counter()) for name, counts in earlier.by_model.items())
    return has_each_model and all(room[unit] >= needed[unit] for unit in ALWAYS_TOTALLED)


def _final(replies: Iterable[Any]) -> list[tuple[str, Counts]]:
    """The model and the largest usage of each reply."""
    in_order = sorted(replies, key=lambda each: _rank(each[2]))
    final = {identity or at: (model, usage) for at, (identity, model, usage, _) in enumerate(in_order)}
    return [(model or "", counts_of(usage)) for model, usage in final.values()]


def _family(model: str) -> str:
    """
    >>> _family("us.anthropic.claude-sonnet-4-5-20250929-v1:0"), _family("claude-sonnet-4-5")
    ('claude-sonnet-4-5', 'claude-sonnet-4-5')
    """
    return found[0] if (found := FAMILY.search(model[:200])) else model
