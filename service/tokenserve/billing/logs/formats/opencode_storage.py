"""Finds OpenCode's messages in its database and its folder of files, and gives each as its export would."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from tokenserve.base.records.json_values import LONGEST_RECORD, Damaged, parsed
from tokenserve.billing.logs.formats.agent_folders import logs_within
from tokenserve.errors import InvalidLog

SQLITE_HEADER = b"SQLite format 3\0"
DATABASES = "opencode*.db"
# It has had a database, before that one storage folder, and before that one for each project.
LOGS = (DATABASES, "storage/message/*/msg_*.json", "project/*/storage/session/message/*/msg_*.json")
# OpenCode 2 writes to session_message, and leaves the older table as it was. Other tables hold credentials.
MESSAGE_TABLES = ("message", "session_message")
SESSION_TABLES = ("session_v2", "session")
STEPS = "SELECT data FROM part WHERE message_id = ? AND instr(data, '\"step-finish\"') ORDER BY id"


def logs_in(folder: Path) -> list[Path] | None:
    return logs_within(folder, _is_its_folder, LOGS)


def _is_its_folder(folder: Path) -> bool:
    if folder.parts[-3:] == (".local", "share", "opencode"):
        return True
    may_be = folder.name == "opencode" or any((folder / name).exists() for name in ("auth.json", "storage/migration"))
    return may_be and any(any(folder.glob(pattern)) for pattern in LOGS)


def records_in(path: Path) -> Iterator[tuple[int, Any]] | None:
    if path.name.startswith("msg_") and path.suffix == ".json":
        path = path.absolute()
        return _message_file(path) if path.parent.parent.name == "message" else None
    if path.match(f"{DATABASES}-wal") or path.match(f"{DATABASES}-shm"):
        # They are read with their database.
        return iter(()) if path.with_name(path.name[:-4]).exists() else None
    try:
        with path.open("rb") as file:
            if file.read(len(SQLITE_HEADER)) != SQLITE_HEADER:
                return None
        with closing(_connect(path)) as database:
            is_its = {"project", "session_message"} <= (tables := _tables(database)) or {"project", "part"} <= tables
    except (OSError, sqlite3.Error):
        is_its = False
    return _rows(path) if is_its or path.match(DATABASES) else None


def _message_file(path: Path) -> Iterator[tuple[int, Any]]:
    message = _document(path)
    if type(message) is not dict:
        yield 1, message
        return
    if message.get("role") == "user":
        return
    storage, session = path.parents[2], path.parent.name
    folder = storage / "part" / session / path.stem if storage.name == "session" else storage / "part" / path.stem
    parts = map(_document, sorted(folder.glob("*.json")))
    steps = [part for part in parts if type(part) is not dict or part.get("type") == "step-finish"]
    yield 1, _as_exported({"id": session, "version": _version_of(storage, session)}, message, steps)


def _version_of(storage: Path, session: str) -> Any:
    paths = (project / f"{session}.json" for project in storage.glob("session/*"))
    about = next((_document(path) for path in paths if path.is_file()), None)
    return about.get("version") if type(about) is dict else None


def _document(path: Path) -> Any:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return parsed(file.read(LONGEST_RECORD))
    except OSError as error:
        return Damaged(f"it cannot be read ({error.strerror})")


def _connect(path: Path) -> sqlite3.Connection:
    # The latest rows may be only in the write-ahead log. If there is none, even a reader would leave one behind.
    path = path.resolve()
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    database = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)
    database.row_factory = sqlite3.Row
    return database


def _tables(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _rows(path: Path) -> Iterator[tuple[int, Any]]:
    try:
        with closing(_connect(path)) as database:
            yield from enumerate(_messages(database), 1)
    except sqlite3.Error as error:
        raise InvalidLog(f"it cannot be read as OpenCode's database ({error})") from None


def _messages(database: sqlite3.Connection) -> Iterator[Any]:
    tables = _tables(database)
    if tables.isdisjoint(MESSAGE_TABLES):
        raise InvalidLog("the database has no table of OpenCode's messages")
    lookups = [
        f"SELECT id, directory, version FROM {table} WHERE id = ?" for table in SESSION_TABLES if table in tables
    ]
    for table in filter(tables.__contains__, MESSAGE_TABLES):
        for id, session, data in database.execute(f"SELECT id, session_id, data FROM {table}"):
            if type(message := parsed(str(data))) is not dict:
                yield message
                continue
            about = next((dict(row) for query in lookups for row in database.execute(query, (session,))), {})
            has_steps = table == "message" and "tokens" in message
            steps = [parsed(str(part)) for (part,) in database.execute(STEPS, (id,))] if has_steps else []
            yield _as_exported(about | {"id": session}, message | {"id": id}, steps)


def _as_exported(session: dict[str, Any], message: dict[str, Any], parts: list[Any]) -> dict[str, Any]:
    return {"info": session | {"projectID": None}, "messages": [{"info": message, "parts": parts}]}
