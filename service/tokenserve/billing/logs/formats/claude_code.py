"""Claude Code's transcripts, and what it prints with --output-format json or stream-json."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokenserve.base.fields import Json, object_in
from tokenserve.billing.logs.calls import FAILED, Call, NotBilled, Note, Part, identity_of
from tokenserve.billing.logs.formats import anthropic, claude_sessions
from tokenserve.billing.logs.formats.agent_folders import AgentFolder
from tokenserve.billing.logs.formats.agent_totals import model_or_unnamed, text_in
from tokenserve.billing.logs.formats.base import Found, Log, LogFormat

FOLDER = AgentFolder(
    ".claude",
    log_folders=("projects",),
    log_names=("*.jsonl", "*.jsonl.gz", "*.jsonl.zst"),
    usual_log="*/????????-????-????-????-????????????.jsonl",
    other_entries=(".credentials.json", "file-history", "session-env", "shell-snapshots", "statsig"),
    not_logs=frozenset({"journal.jsonl", "tool-results", "memory"}),
)
# Each type of line, and the keys of which it has one. A transcript's messages have parentUuid, whatever their type.
LINE_KEYS = {
    "assistant": ("message",),
    "user": ("parent_tool_use_id", "uuid"),
    "result": ("total_cost_usd", "cost_usd", "modelUsage"),
    "system": ("subtype",),
    "stream_event": ("event",),
    "progress": ("data",),
    "cost-state": ("sessionId",),
    "summary": ("leafUuid",),
    "file-history-snapshot": ("snapshot",),
    "queue-operation": ("operation",),
    "last-prompt": ("sessionId",),
    "permission-mode": ("sessionId",),
    "custom-title": ("sessionId",),
    "api-request": ("shapeHash",),
    "api-request-shape": ("shapeHash",),
    "api-request-blob": ("hash",),
}
SYNTHETIC = "<synthetic>"  # The model of a message that Claude Code wrote itself.
NOT_IN_A_FOLDER_NAME = re.compile("[^a-zA-Z0-9]")


class ClaudeCode(LogFormat):
    """A call is an `assistant` line, or one inside a subagent's `progress` line, and its message's id identifies it.

    A reply has a line for each block, and a forked session repeats them all. `result` and `cost-state` lines have
    totals, which claude_sessions.py holds against the replies. The usage in a tool's result repeats a subagent's reply.

    Written from the types of @anthropic-ai/claude-agent-sdk 0.3.358, the output of Claude Code 2.1.358, and
    transcripts of 2.0.37 to 2.0.55.
    """

    name = "claude-code"
    markers = ("type sessionId", "type leafUuid", "type messageId snapshot", "type total_cost_usd")
    has_other_lines = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._folders = log.path.absolute().parent.parts
        self._is_in_its_folder = FOLDER.name in self._folders and FOLDER.log_folders[0] in self._folders
        # Headless output has these on some of its lines only.
        self._directory = self._model = self._session = ""
        self._time: Any = None

    def recognizes(self, record: Json) -> bool:
        if "parentUuid" in record:
            return True
        kind = text_in(record.get("type"))
        if kind in ("assistant", "user"):
            message = record.get("message")
            return type(message) is dict and ("usage" in message or ("usage" not in record and "uuid" in record))
        if kind == "result" and "subtype" not in record and "modelUsage" not in record:
            return False
        if any(key in record for key in LINE_KEYS.get(kind, ())):
            return True
        # Each version adds types of line. One that has usage is left to be read or refused.
        is_of_this_session = self._session and self._session == _session_of(record)
        return bool(is_of_this_session or self._is_in_its_folder) and "usage" not in record

    def read(self, record: Json) -> Iterable[Found]:
        kind = record.get("type")
        self._session = _session_of(record) or self._session
        self._directory = text_in(record.get("cwd")) or self._directory
        self._time = record.get("timestamp") or record.get("written_at") or self._time
        if kind == "assistant":
            return self._reply(record, record)
        if kind == "progress" and (inner := object_in(object_in(record.get("data")).get("message"))):
            return self._reply(inner, record) if inner.get("type") == "assistant" else ()
        if kind in ("result", "cost-state"):
            return self._totals(record)
        if kind == "system" and record.get("subtype") == "init":
            self._model = text_in(record.get("model"))
        return ()

    @classmethod
    def settle(cls, parts: list[Part]) -> Iterable[Call | Note]:
        return claude_sessions.settled(parts)

    @classmethod
    def logs_in(cls, folder: Path) -> list[Path] | None:
        return FOLDER.logs_in(folder)

    def _reply(self, reply: Json, line: Json) -> Iterable[Found]:
        message = object_in(reply.get("message"))
        if message.get("model") == SYNTHETIC:
            if reply.get("isApiErrorMessage") or reply.get("error"):
                raise NotBilled(FAILED)
            return ()
        call = anthropic.call_of(message)
        call.record = record = self._labelled(line)
        session = record["session"]
        if call.identity is None or call.identity != message.get("id"):
            # A gateway may give its replies short ids, or none.
            request = reply.get("requestId") or reply.get("request_id")
            call.identity = identity_of(request or message.get("id") or reply.get("uuid"), session, call.identity)
        call.time, call.own_cost = reply.get("timestamp") or self._time, reply.get("costUSD")
        assert call.recorded
        is_inherited = line.get("requestSessionId", session) != session or "forkedFrom" in line
        # A plain tuple is the quickest to hold and to spill, and most are never looked at again.
        shown = (call.identity, call.served, call.recorded.usage, is_inherited)
        if "sessionId" in line or not session:
            return (call, Part(session, shown)) if session else (call,)
        return (Part(session, shown, call),)

    def _totals(self, line: Json) -> Iterator[Part]:
        record = self._labelled(line)
        if found := claude_sessions.totals_in(line, model_or_unnamed(self._model, self.log.options)):
            totals, call = found
            call.record, call.time = record, self._time or line.get("startTime")
            yield Part(record["session"] or f"{self.log.path}:{self.log.line}", totals, call)

    def _labelled(self, line: Json) -> Json:
        return {**line, "project": _project_of(self._directory[:4096], self._folders), "session": _session_of(line)}


def _session_of(line: Json) -> str:
    return text_in(line.get("sessionId") or line.get("session_id"))


@lru_cache(maxsize=256)
def _project_of(directory: str, folders: tuple[str, ...]) -> str:
    """A session's directory changes as it works. Its transcript's folder is named for the one where it began.

    >>> _project_of("/src/my_shop/tests", ("projects", "-src-my-shop")), _project_of("/src/app", ("logs",))
    ('/src/my_shop', '/src/app')
    """
    spelled = NOT_IN_A_FOLDER_NAME.sub("-", directory)
    for name in folders:
        if "-" in name and spelled.startswith(name) and directory[len(name) : len(name) + 1] in ("/", "\\"):
            return directory[: len(name)]
    return directory
