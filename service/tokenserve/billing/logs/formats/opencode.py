"""OpenCode's sessions: stored, exported, or printed by `opencode run --format json`."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from tokenserve.base.fields import Json
from tokenserve.billing.logs.calls import Call, Note, Part
from tokenserve.billing.logs.formats import opencode_storage
from tokenserve.billing.logs.formats.agent_totals import model_or_unnamed, text_in
from tokenserve.billing.logs.formats.base import Found, LogFormat
from tokenserve.billing.logs.usage import UsageFields, flattened
from tokenserve.billing.logs.values import count_of
from tokenserve.errors import InvalidLog

USAGE = UsageFields(
    {
        "input": "input_tokens",
        "cache.read": "input_tokens cache_read_tokens",
        "cache.write": "input_tokens cache_write_tokens",
        "output": "output_tokens",
        "reasoning": "output_tokens output_reasoning_tokens",
        "total": "total_tokens",
    }
)
SELLERS = {"google-vertex-anthropic": "google-vertex", "fireworks-ai": "fireworks", "togetherai": "together"}
VERSION = re.compile(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})")

NO_USAGE = InvalidLog("left out, since the reply failed or was cut short, and has no recorded usage")
OTHER_TOTAL = InvalidLog("the session's own count of tokens is not the sum of the messages that the export has")


class Counts(NamedTuple):
    input: int
    read: int
    write: int
    output: int
    reasoning: int

    @classmethod
    def of(cls, values: Json) -> "Counts":
        names = ("input", "cache.read", "cache.write", "output", "reasoning")
        return cls(*[count_of(values.get(name, 0), name) for name in names])


class Change(NamedTuple):
    """The release that changed what a count means."""

    version: tuple[int, int, int]
    day: datetime

    def came_after(self, time: Any, version: Any) -> bool:
        if type(time) in (int, float) and time < self.day.timestamp() * 1000:
            return True
        # A build that is no release has the version 0.0.0.
        numbers = VERSION.fullmatch(version) if type(version) is str else None
        return bool(numbers and (0, 0, 0) < tuple(map(int, numbers.groups())) < self.version)


# Before these, it passed on what the provider said.
INPUT_WITHOUT_CACHE = Change((1, 0, 62), datetime(2025, 11, 12, 12, tzinfo=UTC))
OUTPUT_WITHOUT_REASONING = Change((1, 3, 16), datetime(2026, 4, 6, tzinfo=UTC))
REASONING_ALWAYS_APART = ("gemini", "grok")


class Copy(NamedTuple):
    """What tells one call from another with the same counts. Of a call's copies, the one that sorts first is billed."""

    lacks_model: bool
    lacks_total: bool
    message: str  # Ids ascend, so an original comes before its forks.
    step: int  # Among its message's steps with these counts.
    start: str  # A fork gives each message a new id, and keeps its time.


class OpenCode(LogFormat):
    """Written from the source of opencode-ai 1.0.61 and 1.19.5, the logs that the latter writes, and real files.

    Each step-finish part is a call. A message has the cost of all its steps, but the tokens of only the last, so it is
    read as a call only if it has no such part. A call is identified by its counts, with its message's id or time.
    """

    name = "opencode"
    markers = ("info messages", "info parts", "sessionID role time", "type sessionID part")
    has_other_lines = True

    def recognizes(self, record: Json) -> bool:
        if type(info := record.get("info")) is dict:
            return "projectID" in info or "sessionID" in info or str(info.get("id")).startswith("ses_")
        has_details = type(record.get("part", record.get("time"))) is dict
        return has_details and str(record.get("sessionID")).startswith("ses_")

    def read(self, record: Json) -> Iterator[Found]:
        if "messages" in record:
            yield from self._session(_object(record, "info"), _objects(record, "messages"))
        elif "info" in record:
            yield from self._message(_object(record, "info"), _objects(record, "parts"), {})
        elif part := _object(record, "part"):
            # An event names no model.
            message = {"id": part.get("messageID"), "sessionID": record.get("sessionID")}
            yield from self._calls(message, [part], {}, record.get("timestamp"))
        else:
            yield from self._message(record, [], {})

    def _session(self, session: Json, messages: list[Json]) -> Iterator[Found]:
        counts = []
        for message in messages:
            for found in self._message(_object(message, "info") or message, _objects(message, "parts"), session):
                counts += [found.details[1]] if isinstance(found, Part) else []
                yield found
        own = Counts.of(flattened(_object(session, "tokens")))
        if any(own) and own != tuple(map(sum, zip(*counts, strict=True))):
            yield Note(OTHER_TOTAL)

    def _message(self, message: Json, parts: list[Json], session: Json) -> Iterator[Found]:
        if early := _object(message, "metadata") if "role" in message else None:
            message = message | early | _object(early, "assistant")
        steps = [part for part in parts if part.get("type") == "step-finish" and "tokens" in part]
        found = list(self._calls(message, steps or [message], session, _object(message, "time").get("created")))
        yield from found or [Note(NO_USAGE)] * bool(message.get("error"))

    def _calls(self, message: Json, steps: list[Json], session: Json, time: Any) -> Iterator[Found]:
        named = _object(message, "model")
        model = text_in(message.get("modelID", named.get("id")))
        seller = text_in(message.get("providerID", named.get("providerID")))
        served = model_or_unnamed(model, self.log.options)
        name, seller = f"{seller}/{served}".lower(), SELLERS.get(seller, seller)
        labels = {
            "project": session.get("directory") or _object(message, "path").get("cwd"),
            "session": message.get("sessionID") or session.get("id"),
        }
        seen: dict[Counts, int] = {}
        for step in steps:
            values = flattened(_object(step, "tokens"))
            if not any(values.values()):
                continue
            counts = Counts.of(values)
            recorded = USAGE.read_flat(values | _apart(counts, values.get("total"), name, time, session.get("version")))
            call = Call(recorded, served=served, seller=seller or None, time=time, own_cost=step.get("cost"))
            call.record = message | labels
            seen[counts] = seen.get(counts, 0) + 1
            start = f"{time} {model}" if time and model else ""
            copy = Copy(not model, "total" not in values, str(message.get("id") or ""), seen[counts], start)
            yield Part(str(tuple(counts)), (copy, counts), call)

    @classmethod
    def settle(cls, parts: list[Part]) -> Iterable[Call | Note]:
        return _originals(parts)

    @classmethod
    def logs_in(cls, folder: Path) -> list[Path] | None:
        return opencode_storage.logs_in(folder)

    @classmethod
    def records_in(cls, path: Path) -> Iterator[tuple[int, Any]] | None:
        return opencode_storage.records_in(path)


def _originals(parts: list[Part]) -> Iterator[Call]:
    seen: set[tuple[str, int]] = set()
    for part in sorted(parts, key=lambda part: part.details):
        copy = part.details[0]
        names = {(name, copy.step) for name in (copy.message, copy.start) if name}
        if part.call and seen.isdisjoint(names):
            yield part.call
        seen |= names


def _apart(counts: Counts, total: Any, name: str, time: Any, version: Any) -> Json:
    """The input without the cached tokens and the output without the reasoning, as today's versions give them.

    `name` is provider/model. A total settles it, and the versions that wrote none are told by their age.
    """
    if total:
        has_cache, has_reasoning = False, count_of(total, "total") == sum(counts) - counts.reasoning
    else:
        is_apart = "claude" in name or "bedrock" in name or name.startswith("anthropic/")
        has_cache = not is_apart and INPUT_WITHOUT_CACHE.came_after(time, version)
        is_apart = name.partition("/")[2].startswith(REASONING_ALWAYS_APART)
        has_reasoning = not is_apart and OUTPUT_WITHOUT_REASONING.came_after(time, version)
    apart = {}
    if has_cache and counts.input >= counts.read:
        apart["input"] = counts.input - counts.read
    if has_reasoning and counts.output >= counts.reasoning:
        apart["output"] = counts.output - counts.reasoning
    return apart


def _object(record: Json, key: str) -> Json:
    if type(value := record.get(key) or {}) is not dict:
        raise InvalidLog(f"{key} is not a JSON object")
    return value


def _objects(record: Json, key: str) -> list[Json]:
    if type(values := record.get(key) or []) is not list or any(type(value) is not dict for value in values):
        raise InvalidLog(f"one of its {key} is not a JSON object")
    return values
