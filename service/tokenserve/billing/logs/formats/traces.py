"""Tells the calls in a trace from the spans around them, which repeat their usage."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from tokenserve.base.fields import Json
from tokenserve.billing.logs.calls import FAILED, Call, NotBilled, Note, Part
from tokenserve.billing.logs.formats.base import Found, LogFormat
from tokenserve.billing.logs.usage import RecordedUsage
from tokenserve.billing.logs.values import NULLS, moment_of
from tokenserve.errors import InvalidLog, TokenserveError

NO_USAGE = "it is a call to a model, but has no usage"
NO_MODEL = "it names no model"
HAS_FAILED = Note(InvalidLog(f"left out, since {FAILED}"))
HAS_MORE = InvalidLog("its total has more tokens than the calls under it, so the log lacks some of them")
HAS_FEWER = InvalidLog("its total has fewer tokens than the calls under it, which are what is billed")
CALLS_ELSEWHERE = InvalidLog("left out, since it sums calls that have spans of their own, but none is in its trace")
NO_TRACE = ""

Counts = tuple[int, int]  # Of input and output tokens.


class Span(NamedTuple):
    id: str | None
    parent: str | None
    start: Any = None
    end: Any = None
    is_wrapper: bool = False  # Whether it is of a kind that stands around calls, as an agent's span does.
    is_never_a_call: bool = False
    has_a_total: bool = True  # Whether its usage is meant to be the sum of the calls under it.
    counts: Counts | None = None
    problem: str | None = None  # Why it cannot be billed, should it turn out to be a call.


class TraceFormat(LogFormat):
    """A span with usage is a call, unless another with usage is under it."""

    _has_calls_without_a_trace = False

    def placed(self, trace: str | None, span: Span, call: Call | None) -> Iterator[Found]:
        """`call` is what the span would be billed as."""
        if call is None:
            if trace and span.id:
                yield Part(trace, span)
            return
        if call.identity is None or span.is_wrapper:
            call.identity = f"span {trace} {span.id}" if trace and span.id else None
        call.may_be_a_sum = span.is_wrapper
        counts, problem, options = counts_of(call), None, self.log.options
        if not (counts or call.request):
            problem, call.recorded = NO_USAGE, RecordedUsage({"input_tokens": 0, "output_tokens": 0})
        if not (call.asked or call.served or options.model or options.as_model):
            problem, call.asked = problem or NO_MODEL, "unnamed"
        if trace or span.is_wrapper:
            yield Part(trace or NO_TRACE, span._replace(counts=counts, problem=problem), call)
            return
        if problem:
            raise _refusal(problem)
        if not self._has_calls_without_a_trace:
            self._has_calls_without_a_trace = True
            yield Part(NO_TRACE, Span(None, None))
        yield call

    @classmethod
    def settle(cls, parts: list[Part]) -> Iterator[Call | Note]:
        if parts[0].scope == NO_TRACE and not all(part.call for part in parts):
            yield from (Note(CALLS_ELSEWHERE, call=part.call) for part in parts if part.call)
        elif len(parts) == 1 or parts[0].scope == NO_TRACE or _is_plain(parts):
            for part in parts:
                yield from _as_a_call(part)
        else:
            yield from _Trace(parts).settled()


class _Trace:
    def __init__(self, parts: list[Part]) -> None:
        # Of the lines of one span, the one with the largest usage stays.
        parts = sorted(parts, key=lambda part: (part.details.counts or (), part.call is not None))
        self._parts = {part.details.id or number: part for number, part in enumerate(parts)}
        self._spans: dict[Any, Span] = {key: part.details for key, part in self._parts.items()}
        self._has_parents = any(span.parent for span in self._spans.values())
        self._paths = {key: self._path(key) for key, part in self._parts.items() if part.call or part.details.counts}
        self._wrappers = [key for key in self._paths if self._spans[key].is_wrapper]
        self._periods: dict[Any, tuple[datetime, datetime] | None] = {}

    def settled(self) -> Iterator[Call | Note]:
        above = {key: {*path[1:], *self._wrappers_around(key)} for key, path in self._paths.items()}
        measured = {key: counts for key in above if (counts := self._spans[key].counts)}
        repeating = {each for key in measured for each in above[key]}
        calls = measured.keys() - repeating
        under: dict[Any, list[Counts]] = {}
        for key in above:
            if key in calls:
                for each in above[key] & measured.keys():
                    under.setdefault(each, []).append(measured[key])
            # A span with no usage is accounted for by any call above or below it.
            if key in calls or (key not in repeating and calls.isdisjoint(above[key])):
                yield from _as_a_call(self._parts[key])
            elif key in measured and key in repeating and self._is_in_a_circle(key):
                yield Note(InvalidLog("it is among its own ancestors"), True, self._parts[key].call)
        # Where nothing says which of several wrappers a call is under, they are compared together.
        together = _sum(measured[key] for key in under if self._spans[key].is_wrapper)
        for key, below in under.items():
            own, theirs = measured[key], _sum(below)
            if self._spans[key].has_a_total and theirs not in (own, together):
                has_more = sum(own) > sum(theirs)
                yield Note(HAS_MORE if has_more else HAS_FEWER, has_more, self._parts[key].call)

    def _path(self, key: Any) -> list[Any]:
        """A span and its ancestors, the last of which the log may lack."""
        path = {key: None}
        while (span := self._spans.get(key)) and (key := span.parent) and key not in path:
            path[key] = None
        return list(path)

    def _is_in_a_circle(self, key: Any) -> bool:
        last = self._spans.get(self._paths[key][-1])
        return last is not None and last.parent == key

    def _wrappers_around(self, key: Any) -> list[Any]:
        """Where the ids do not lead to the root, a span is taken to be under the wrappers that were open for it."""
        top = self._paths[key][-1]
        if self._has_parents and top in self._spans:
            return []
        return [each for each in self._wrappers if self._paths[each][-1] != top and self._encloses(each, key)]

    def _encloses(self, wrapper: Any, key: Any) -> bool:
        outer, inner, is_wrapper = self._period(wrapper), self._period(key), self._spans[key].is_wrapper
        if not (outer and inner):
            return not is_wrapper
        if is_wrapper:
            return outer != inner and outer[0] <= inner[0] and inner[1] <= outer[1]
        return outer[0] <= inner[0] <= outer[1]

    def _period(self, key: Any) -> tuple[datetime, datetime] | None:
        if key not in self._periods:
            try:
                self._periods[key] = moment_of(self._spans[key].start, "start"), moment_of(self._spans[key].end, "end")
            except TokenserveError:
                self._periods[key] = None
        return self._periods[key]


def _is_plain(parts: list[Part]) -> bool:
    """In most traces no span comes twice, and none that has a call can have another under it."""
    parents = {part.details.parent for part in parts}
    is_nested = any(call and (span.is_wrapper or span.id in parents) for _, span, call in parts)
    return not is_nested and len({part.details.id for part in parts}) == len(parts)


def _as_a_call(part: Part) -> Iterator[Call | Note]:
    if part.call is None:
        return
    if part.details.is_never_a_call:
        yield Note(CALLS_ELSEWHERE, call=part.call)
    elif part.details.problem:
        yield Note(_refusal(part.details.problem), True, part.call)
    else:
        yield part.call


def _refusal(problem: str) -> InvalidLog:
    return InvalidLog(problem, remedy="give one with --model") if problem == NO_MODEL else InvalidLog(problem)


def _sum(counts: Iterable[Counts]) -> Counts:
    inputs, outputs = zip((0, 0), *counts, strict=True)
    return sum(inputs), sum(outputs)


def counts_of(call: Call) -> Counts | None:
    return call.recorded and (call.recorded.usage["input_tokens"], call.recorded.usage.get("output_tokens", 0))


def each_apart(readings: Iterable[Iterable[Found]]) -> Iterator[Found]:
    """For a line with many calls, so that one that is not billed does not take the others with it."""
    for reading in readings:
        try:
            yield from reading
        except NotBilled as reason:
            yield Note(InvalidLog(f"left out, since {reason}"))
        except TokenserveError as error:
            yield Note(error, True)


def first_text(fields: Json, *names: str) -> str | None:
    for name in names:
        if type(value := fields.get(name)) is str and value not in NULLS:
            return value
    return None
