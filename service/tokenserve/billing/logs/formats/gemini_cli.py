"""Gemini CLI's saved chats, and what it prints when it runs headless."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenserve.base.fields import Json
from tokenserve.billing.logs.calls import Call, Note, Part, identity_of
from tokenserve.billing.logs.formats.agent_folders import logs_within
from tokenserve.billing.logs.formats.agent_totals import Counts, counts_of, sum_like, text_in, tokens_in
from tokenserve.billing.logs.formats.base import Found, Log, LogFormat
from tokenserve.billing.logs.usage import UsageFields, is_some_number
from tokenserve.billing.logs.values import count_of
from tokenserve.errors import InvalidLog

_SHARED = {
    "cached": "cache_read_tokens",
    "tool": "input_tokens input_tool_tokens",
    "thoughts": "output_tokens output_reasoning_tokens",
    "total": "total_tokens",
}
MESSAGE_USAGE = UsageFields(_SHARED | {"input": "input_tokens", "output": "output_tokens"})
# In stats, `input` is the part of the prompt that was not cached.
JSON_USAGE = UsageFields(_SHARED | {"prompt": "input_tokens", "candidates": "output_tokens"}, free=["input"])
STREAM_USAGE = UsageFields(
    _SHARED | {"input_tokens": "input_tokens", "output_tokens": "output_tokens"},
    free=["input", "total_tokens", "duration_ms", "tool_calls"],
)
INIT_KEYS = {"type", "timestamp", "session_id", "model"}
# A subagent's is in a folder that is named for its parent's session.
CHATS = ("tmp/*/chats/*.json", "tmp/*/chats/*.jsonl", "tmp/*/chats/*/*.json", "tmp/*/chats/*/*.jsonl")
OWN_FILES = ("installation_id", "oauth_creds.json", "projects.json", "settings.json")
LONGEST_SHORT_REQUEST = 200_000

NO_COUNTS = InvalidLog("the chat has no counts for a reply, so the bill may be too low")
MAY_BE_LONG = InvalidLog(
    "a run's stats do not give each request's size, so any long-context rate may be misjudged",
    remedy="bill its saved chat too",
)
NOT_BY_MODEL = InvalidLog(
    "these stats are not split by model, so all of the run is priced as one", remedy="bill its saved chat instead"
)


class GeminiCli(LogFormat):
    """Written from the source of @google/gemini-cli 0.72.0, the logs that it writes, and real files of older versions.

    A chat is one JSON document, or a header and then a line for each message and each change. A message with `tokens`
    is a call, which its id identifies. It is written again when it changes, and was paid for even if it is rewound.

    A headless run's `stats` sum its calls for each model. Only what its chat lacks is billed from them.
    """

    name = "gemini-cli"
    markers = ("sessionId projectHash", "type tokens", "$set", "stats", "type timestamp session_id model")
    has_other_lines = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._session = self._parent_session = self._folder = self._project_hash = self._model = ""
        names = log.path.absolute().parts
        if names[-2:-1] == ("chats",):
            self._folder = names[-3]
        elif names[-3:-2] == ("chats",):
            self._folder, self._parent_session = names[-4], names[-2]

    def recognizes(self, record: Json) -> bool:
        kind = record.get("type")
        if type(stats := record.get("stats")) is dict:
            if kind == "result":
                return "total_tokens" in stats and "tool_calls" in stats
            return "models" in stats and "tools" in stats
        if kind == "gemini":
            return type(tokens := record.get("tokens")) is dict and "thoughts" in tokens
        if kind == "init":
            return record.keys() == INIT_KEYS
        return ("projectHash" in record and "startTime" in record) or (len(record) == 1 and "$set" in record)

    def read(self, record: Json) -> Iterator[Found]:
        if record.get("type") == "init":
            self._session, self._model = text_in(record.get("session_id")), text_in(record.get("model"))
        elif "stats" in record:
            yield from self._run(record, _object(record["stats"], "stats"))
        elif "tokens" in record:
            yield from self._message(record)
        else:
            chat = _object(record.get("$set", record), "$set")
            self._session = text_in(chat.get("sessionId")) or self._session
            self._project_hash = text_in(chat.get("projectHash")) or self._project_hash
            if type(messages := chat.get("messages", [])) is not list:
                raise InvalidLog("its messages are not a list")
            for message in messages:
                yield from self._message(_object(message, "a message"))

    def _message(self, message: Json) -> Iterator[Found]:
        tokens = _object(message.get("tokens") or {}, "tokens")
        if tokens and not any(tokens.values()):
            yield Note(NO_COUNTS)
        elif recorded := MESSAGE_USAGE.read(tokens):
            time = message.get("timestamp")
            identity = identity_of(message.get("id"), time)
            call = Call(recorded, served=text_in(message.get("model")) or None, identity=identity, time=time)
            yield self._in_session(call, message, self._parent_session or self._session, is_sum=False)

    def _run(self, record: Json, stats: Json) -> Iterator[Found]:
        session, time = text_in(record.get("session_id")) or self._session, record.get("timestamp")
        is_split = "models" in stats
        for model, given in (_object(stats["models"], "models") if is_split else {self._model: stats}).items():
            given = _object(given, "a model's stats")
            if not (call := _summed_call(given)):
                continue
            call.served, call.time = model or None, time
            # A session may be run again, but not with the same counts to the same millisecond.
            if time or session:
                call.identity = f"gemini-cli {(time or session, model, given.get('api'), call.recorded)}"
            if not is_split:
                yield Note(NOT_BY_MODEL)
            yield self._in_session(call, record, session, is_sum=True)

    def _in_session(self, call: Call, record: Json, session: str, is_sum: bool) -> Call | Part:
        call.record = record | {"project": self._folder or self._project_hash, "session": session}
        return Part(session or call.identity, is_sum, call) if call.identity else call

    @classmethod
    def settle(cls, parts: list[Part]) -> Iterable[Call | Note]:
        messages = [part.call for part in parts if part.call and not part.details]
        yield from messages
        sums = {part.call.identity: part.call for part in parts if part.call and part.details}
        for model in {call.served for call in sums.values()}:
            runs = [sums[key] for key in sorted(sums, key=str) if sums[key].served == model]
            saved = {call.identity: call for call in messages if call.served == model}
            for call in _rest_of(runs, list(saved.values())) if saved else runs:
                is_one = call.requests == 1 and call.is_long is None
                if not is_one and call.recorded and call.recorded.usage["input_tokens"] > LONGEST_SHORT_REQUEST:
                    yield Note(MAY_BE_LONG, call=call)
                yield call

    @classmethod
    def logs_in(cls, folder: Path) -> list[Path] | None:
        return logs_within(folder, _is_its_folder, CHATS)


def _is_its_folder(folder: Path) -> bool:
    """Or a copy of it under another name."""
    if folder.name == ".gemini":
        return True
    return any((folder / name).exists() for name in OWN_FILES) and any(folder.glob("tmp/*/chats/session-*"))


def _summed_call(stats: Json) -> Call | None:
    if "tokens" in stats:
        tokens, api = _object(stats["tokens"], "tokens"), _object(stats.get("api", {}), "api")
        made, failed = (count_of(api.get(name, 0), name) for name in ("totalRequests", "totalErrors"))
        recorded = JSON_USAGE.read(tokens) if any(tokens.values()) else None
        return recorded and Call(recorded, requests=max(made - failed, 1))
    # A stream's stats have no count of requests, and have thoughts only in their total.
    whole, *parts = (count_of(stats.get(name, 0), name) for name in ("total_tokens", "input_tokens", "output_tokens"))
    if not any(is_some_number(value) for name, value in stats.items() if name != "duration_ms"):
        return None
    return Call(STREAM_USAGE.read(stats | {"thoughts": max(whole - sum(parts), 0)}), is_long=False)


def _rest_of(runs: list[Call], saved: list[Call]) -> list[Call]:
    """The calls that choose a model or compress the history are in a run's stats, and not in its chat."""
    rest = _counts_of(runs) - _counts_of(saved)
    if not tokens_in(rest):
        return []
    return [replace(sum_like(runs[0], rest), requests=max(sum(run.requests for run in runs) - len(saved), 1))]


def _counts_of(calls: list[Call]) -> Counts:
    return sum((counts_of(call.recorded.usage) for call in calls if call.recorded), Counts())


def _object(value: Any, name: str) -> Json:
    if type(value) is not dict:
        raise InvalidLog(f"{name} is not a JSON object")
    return value
