"""Codex's rollout files, and what `codex exec --json` prints."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from tokenserve.base.fields import Json, object_in
from tokenserve.billing.logs.calls import STANDARD_PRICE, Call, Note, Part, identity_of
from tokenserve.billing.logs.formats import codex_threads
from tokenserve.billing.logs.formats.agent_folders import AgentFolder
from tokenserve.billing.logs.formats.agent_totals import model_or_unnamed, text_in
from tokenserve.billing.logs.formats.base import Found, Log, LogFormat
from tokenserve.billing.logs.formats.codex_threads import Sighting
from tokenserve.billing.logs.options import UNNAMED
from tokenserve.billing.logs.usage import RecordedUsage, UsageFields
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.errors import InvalidLog

USAGE = UsageFields(
    {
        "input_tokens": "input_tokens",
        "cached_input_tokens": "cache_read_tokens",
        "cache_write_input_tokens": "cache_write_tokens",
        "output_tokens": "output_tokens",
        "reasoning_output_tokens": "output_reasoning_tokens",
    },
    # After a compaction or an overflow, total_tokens is the size of the context and no sum of the others.
    free=["total_tokens"],
)
FOLDER = AgentFolder(
    ".codex",
    log_folders=("sessions", "archived_sessions"),
    log_names=("*.jsonl", "*.jsonl.zst", "*.jsonl.gz"),
    usual_log="2???/??/??/rollout-*",
    other_entries=("auth.json", "config.toml", "history.jsonl", "version.json"),
)
ROLLOUT_TYPES = ("session_meta", "turn_context", "event_msg", "response_item", "token_usage_record", "compacted")
EXEC_TYPES = ("thread.started", "turn.completed", "item.started", "item.updated", "item.completed")
OLD_EXEC_TYPES = ("session_configured", "task_started", "token_count")
TIERS = {"fast": "priority"}
# A fork writes the history that it inherits all at once.
LONGEST_PAUSE_IN_A_COPY = timedelta(seconds=1)
MOST_ANCESTORS = 64
MOST_UNNAMED_CALLS = 5000

NO_USAGE = InvalidLog("this version of Codex recorded no usage, so the session is not in the bill")
SEARCH_FEE = InvalidLog("the cost leaves out any fee for a web search, which Codex does not count")
CALLS_MISSING = InvalidLog("the running total has more tokens than the calls that the file shows")


class Codex(LogFormat):
    """A call is a `token_count` event's `last_token_usage`, or a `token_usage_record`, which newer versions write too.

    A record has its response's id. An event has none, and codex_threads.py tells it from its copies. The model, seller
    and tier are on earlier lines. `codex exec` prints only the thread's running total after each turn, and no model.

    Written from codex-rs/protocol/src/protocol.rs, codex-rs/rollout/src/policy.rs and exec's JSON event processor, the
    output of Codex 0.177.4, and rollout files of 0.142 and 0.145.
    """

    name = "codex"
    markers = (
        *("type payload", "type thread_id", "type usage", "type item"),
        *("id msg", "model provider workdir sandbox", "id timestamp instructions", "record_type", "type role content"),
    )
    has_other_lines = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._thread = self._project = self._model = self._seller = ""
        self._price_options = STANDARD_PRICE
        self._ancestors: frozenset[str] = frozenset()
        self._copied_at: datetime | None = None  # The time of the last line, while a fork's are still copies.
        self._total: Json = {}
        self._is_rollout = self._is_old_exec = self._has_no_usage = False
        # Of input tokens: the running total before the first call and after the last, and the sum of the calls.
        self._first, self._last, self._shown = float("inf"), 0, 0
        self._reached: Json = {}
        self._unnamed: list[Part] = []  # They came before any line that names a model.
        self._has_changed_model = False

    def recognizes(self, record: Json) -> bool:
        kind = record.get("type")
        if "payload" in record:
            return type(record["payload"]) is dict and (self._is_rollout or kind in ROLLOUT_TYPES)
        if "msg" in record:
            return self._is_old_exec or object_in(record["msg"]).get("type") in OLD_EXEC_TYPES
        if "instructions" in record or "record_type" in record:
            return record.keys() <= {"id", "timestamp", "instructions", "git"} or record == {"record_type": "state"}
        return kind in EXEC_TYPES or self._has_no_usage or ("workdir" in record and "approval" in record)

    def read(self, record: Json) -> Iterable[Found]:
        kind, payload = record.get("type"), record.get("payload")
        if type(payload) is not dict:
            return self._without_payload(record)
        self._is_rollout = True
        if self._copied_at:
            now = _time_of(record)
            is_copy = now is not None and now - self._copied_at <= LONGEST_PAUSE_IN_A_COPY
            self._copied_at = max(now, self._copied_at) if now and is_copy else None
        if kind == "event_msg":
            if (event := payload.get("type")) == "token_count":
                return self._counted(object_in(payload.get("info")), record)
            if event == "thread_settings_applied":
                self._take_settings({"service_tier": None, **object_in(payload.get("thread_settings"))})
        elif kind == "response_item":
            return (Note(SEARCH_FEE),) if payload.get("type") == "web_search_call" else ()
        elif kind == "token_usage_record":
            return self._recorded(payload, record)
        elif kind == "turn_context":
            self._take_settings(payload)
        elif kind == "session_meta":
            self._take_session(payload, record)
        return ()

    def finish(self) -> Iterator[Found]:
        for part in self._unnamed:
            if part.call and self._model and not self._has_changed_model:
                part.call.served = self._model
            yield part
        if self._last - self._first > self._shown:
            yield Note(CALLS_MISSING)
        with suppress(InvalidLog):
            if self._thread and (total := USAGE.read(self._reached)):
                yield Part(self._thread, total.usage)

    @classmethod
    def settle(cls, parts: list[Part]) -> Iterable[Call | Note]:
        is_one_usage = type(parts[0].details) is Sighting
        return codex_threads.originals(parts) if is_one_usage else codex_threads.turns(parts)

    @classmethod
    def logs_in(cls, folder: Path) -> list[Path] | None:
        return FOLDER.logs_in(folder)

    def _take_session(self, session: Json, line: Json) -> None:
        """The first is the file's own. Any others are part of the history that it inherits."""
        spawn = object_in(object_in(object_in(session.get("source")).get("subagent")).get("thread_spawn"))
        names = [session.get(key) for key in ("id", "session_id", "forked_from_id", "parent_thread_id")]
        threads = {*map(text_in, names), text_in(spawn.get("parent_thread_id"))} - {""}
        if not self._thread:
            self._thread = _thread_named(session.get("id"))
            self._take_settings(session)
            self._copied_at = _time_of(line) if len(threads) > 1 else None
        if len(self._ancestors) < MOST_ANCESTORS:
            self._ancestors = (self._ancestors | set(map(_thread_named, threads))) - {self._thread}

    def _take_settings(self, settings: Json) -> None:
        self._project = self._project or text_in(settings.get("cwd") or settings.get("workdir"))
        if model := text_in(settings.get("model")):
            self._has_changed_model |= self._model not in ("", model)
            self._model = model
        seller = settings.get("model_provider_id") or settings.get("model_provider") or settings.get("provider")
        self._seller = text_in(seller) or self._seller
        if "service_tier" in settings:
            self._price_options = _price_options_of(settings)

    def _counted(self, info: Json, line: Json) -> Iterable[Found]:
        """The event comes again, with the same total, whenever the rate limits or the context's size change."""
        total, before = object_in(info.get("total_token_usage")), self._total
        if not info or (total and total == before):
            return ()
        if type(last := info.get("last_token_usage")) is not dict:
            raise InvalidLog("the token_count event has no last_token_usage")
        self._total = total
        if not (recorded := _usage_in(last)):
            return ()
        if type(reached := total.get("input_tokens")) is int:
            self._shown += recorded.usage["input_tokens"]
            self._first = min(self._first, reached - recorded.usage["input_tokens"])
            if reached > self._last:
                self._last, self._reached = reached, total
        call = self._call(recorded, line)
        if self._is_old_exec:
            return (call,)
        return self._sighting(call, f"{reached} {total.get('output_tokens')}" if total else str(call.time))

    def _recorded(self, payload: Json, line: Json) -> Iterable[Found]:
        if not (recorded := _usage_in(object_in(payload.get("usage")))):
            return ()
        call = self._call(recorded, line)
        call.served = text_in(payload.get("model")) or call.served
        if payload.get("service_tier"):
            call.price_options = _price_options_of(payload)
        response, turn = text_in(payload.get("response_id")), text_in(payload.get("turn_id"))
        call.identity = identity_of(response or (turn and "turn"), turn, repr(payload.get("thread_token_usage"))[:300])
        return self._sighting(call, None)

    def _sighting(self, call: Call, total: str | None) -> Iterable[Part]:
        assert call.recorded
        usage = call.recorded.usage
        scope = f"{usage['input_tokens']} {usage.get('cache_read_tokens')} {usage.get('output_tokens')}"
        part = Part(scope, Sighting(self._thread, self._ancestors, self._copied_at is not None, total), call)
        if call.served != UNNAMED or len(self._unnamed) >= MOST_UNNAMED_CALLS:
            return (part,)
        call.line = self.log.line
        self._unnamed.append(part)
        return ()

    def _without_payload(self, line: Json) -> Iterable[Found]:
        kind = line.get("type")
        if kind == "thread.started":
            self._thread = _thread_named(line.get("thread_id"))
        elif kind == "turn.completed" and (recorded := _usage_in(object_in(line.get("usage")))):
            thread = self._thread or _thread_named(f"{self.log.path}:{self.log.line}")
            return (Part(thread, recorded.usage, self._call(recorded, line)),)
        elif kind == "item.completed" and object_in(line.get("item")).get("type") == "web_search":
            return (Note(SEARCH_FEE),)
        elif "msg" in line or "workdir" in line:
            return self._old_event(object_in(line.get("msg", line)), line)
        elif "instructions" in line and not self._has_no_usage:
            self._has_no_usage = True
            return (Note(NO_USAGE),)
        return ()

    def _old_event(self, event: Json, line: Json) -> Iterable[Found]:
        """`codex exec` once printed its settings and then each event. The first of those had no running total."""
        self._is_old_exec = True
        if event is line or event.get("type") == "session_configured":
            self._total = {}
            self._take_settings(event)
        elif event.get("type") == "token_count":
            return self._counted(object_in(event["info"]) if "info" in event else {"last_token_usage": event}, line)
        return ()

    def _call(self, recorded: RecordedUsage, line: Json) -> Call:
        return Call(
            recorded,
            served=model_or_unnamed(self._model, self.log.options),
            seller=self._seller or None,
            time=line.get("timestamp"),
            price_options=self._price_options,
            record={**line, "project": self._project, "session": self._thread[1:]},
        )


def _thread_named(name: object) -> str:
    """The mark keeps a thread's scope apart from that of a usage."""
    return f"#{name}" if type(name) is str and name else ""


def _usage_in(given: Json) -> RecordedUsage | None:
    recorded = USAGE.read(given)
    return recorded if recorded and (recorded.unknown or any(recorded.usage.values())) else None


def _price_options_of(settings: Json) -> PriceOptions:
    tier = tier_named(settings["service_tier"])
    return PriceOptions(tier and TIERS.get(tier, tier))


def _time_of(line: Json) -> datetime | None:
    try:
        return datetime.fromisoformat(text_in(line.get("timestamp"))).replace(tzinfo=None)
    except ValueError:
        return None
