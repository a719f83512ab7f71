"""The samples were written by OpenCode. Their counts are those that the mock in producers/ gave it."""

import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from tests.billing.bills import bill_of, groups, json_lines, notes

SAMPLES = Path(__file__).parent / "samples"
EXPORT, RUN = SAMPLES / "opencode-export.json", SAMPLES / "opencode-run.jsonl"
# 14,000 fresh tokens at $1.25 a million, 8,000 cached at $0.125, and 400 of output and 600 of reasoning at $10.
COST = Decimal("0.0285")
OCTOBER_2025, JANUARY_2026, JUNE_2026 = 1_760_000_000_000, 1_768_000_000_000, 1_781_000_000_000
TABLES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE project (id);
    CREATE TABLE session (id, directory, version);
    CREATE TABLE message (id, session_id, data);
    CREATE TABLE part (id, message_id, data);
    CREATE TABLE session_message (id, session_id, type, data);
"""


@pytest.fixture
def export():
    return json.loads(EXPORT.read_text())


def write(path, record):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record, indent=2))
    return path


def stored(record):
    return json.dumps({key: value for key, value in record.items() if key not in ("id", "sessionID", "messageID")})


def insert(database, session, messages, suffix=""):
    database.execute("INSERT INTO session VALUES (?, '/home/ada/shop', '1.19.5')", (session,))
    for message in messages:
        id = message["info"]["id"] + suffix
        database.execute("INSERT INTO message VALUES (?, ?, ?)", (id, session, stored(message["info"])))
        database.executemany("INSERT INTO part VALUES (?, ?, ?)", [(p["id"], id, stored(p)) for p in message["parts"]])
    database.commit()


@pytest.mark.parametrize(("paths", "model"), [([EXPORT], None), ([RUN], "gemini-2.5-pro"), ([RUN, EXPORT], None)])
def test_a_run_costs_the_same_in_each_of_its_logs(paths, model):
    bill = bill_of(paths, model=model)
    total = bill.total
    assert (total.cost, total.input_tokens, total.output_tokens, total.reasoning_tokens) == (COST, 22_000, 1000, 600)
    assert not notes(bill)


def test_a_database_in_use_is_read_to_its_last_row_and_a_fork_is_not_billed_again(tmp_path, export):
    root = tmp_path / "opencode"
    write(root / "auth.json", {"model": "gpt-4o", "input_tokens": 5})
    with closing(sqlite3.connect(root / "opencode.db")) as database:
        database.executescript(TABLES)
        insert(database, "ses_fork", export["messages"], suffix="z")
        insert(database, "ses_first", export["messages"])
        last = export["messages"][-1]["info"]
        newer = {"model": {"id": "gemini-2.5-pro", "providerID": "google"}, "tokens": last["tokens"]}
        for id, time in ((last["id"], last["time"]), ("msg_new", {"created": JUNE_2026})):
            row = (id, json.dumps(newer | {"time": time}))
            database.execute("INSERT INTO session_message VALUES (?, 'ses_first', 'assistant', ?)", row)
        database.commit()
        while_open = bill_of([root], by=["project", "session"])
    for bill in (while_open, bill_of([root], by=["project", "session"])):
        costs = {group: row.cost for group, row in groups(bill).items()}
        assert (costs, notes(bill)) == ({("/home/ada/shop", "ses_first"): COST + Decimal("0.011")}, {})
    assert {path.name for path in root.iterdir()} == {"auth.json", "opencode.db"}


def test_a_damaged_database_is_reported(tmp_path):
    (tmp_path / "opencode.db").write_bytes(b"SQLite format 3\0" + b"x" * 5000)
    assert "OpenCode's database" in str(notes(bill_of([tmp_path / "opencode.db", EXPORT])))


@pytest.mark.parametrize(
    ("messages", "parts"),
    [
        ("storage/message", "storage/part"),
        ("project/a/storage/session/message", "project/a/storage/session/part/ses_1"),
    ],
)
def test_each_step_of_a_stored_message_is_billed(tmp_path, export, messages, parts):
    root, last = tmp_path / "opencode", export["messages"][-1]["info"]
    write(root / "auth.json", {"model": "gpt-4o", "input_tokens": 5})
    write(root / messages / "ses_1/msg_0.json", export["messages"][0]["info"])
    write(root / messages / "ses_1/msg_1.json", last)
    for part in (part for message in export["messages"] for part in message["parts"]):
        write(root / parts / "msg_1" / f"{part['id']}.json", part)
    for folder in (root, root / messages, root / messages / "ses_1"):
        bill = bill_of([folder], by=["project"])
        assert (groups(bill)["/home/ada/shop",].cost, notes(bill)) == (COST, {})


@pytest.mark.parametrize(
    ("model", "time", "version", "total", "expected"),
    [
        ("openai/gpt-5", OCTOBER_2025, None, None, (1000, 50)),
        ("openai/gpt-5", JANUARY_2026, "1.0.61", None, (1000, 50)),
        ("openai/gpt-5", JANUARY_2026, "1.1.20", None, (1400, 50)),
        ("openai/gpt-5", JUNE_2026, None, 1450, (1400, 50)),
        ("openai/gpt-5", JUNE_2026, "1.3.15", 1470, (1400, 70)),
        ("openai/gpt-5", JUNE_2026, "2.1.1", None, (1400, 70)),
        ("google/gemini-2.5-pro", OCTOBER_2025, None, None, (1000, 70)),
        ("anthropic/claude-sonnet-4-5", OCTOBER_2025, None, None, (1400, 50)),
    ],
)
def test_counts_mean_what_they_did_in_the_version_that_wrote_them(tmp_path, model, time, version, total, expected):
    tokens = {"total": total, "input": 1000, "output": 50, "reasoning": 20, "cache": {"read": 400, "write": 0}}
    message = {"id": "msg_1", "sessionID": "ses_1", "role": "assistant", "time": {"created": time}, "tokens": tokens}
    message["providerID"], message["modelID"] = model.split("/")
    write(tmp_path / "opencode/storage/session/global/ses_1.json", {"id": "ses_1", "version": version})
    write(tmp_path / "opencode/storage/message/ses_1/msg_1.json", message)
    billed = bill_of([tmp_path / "opencode"]).total
    assert (billed.input_tokens, billed.output_tokens) == expected


def test_calls_with_the_same_counts_are_each_billed(tmp_path):
    last = json.loads(RUN.read_text().splitlines()[-1])
    other = last | {"part": last["part"] | {"id": "prt_2", "messageID": "msg_2"}}
    (tmp_path / "run.jsonl").write_text(json_lines(last, other, last))
    assert bill_of([tmp_path], model="gemini-2.5-pro").total.requests == 2


def test_its_own_cost_and_total_are_checked(tmp_path, export):
    del export["messages"][1]
    export["messages"][-1]["parts"][-1]["cost"] = 0.5
    found = str(notes(bill_of([write(tmp_path / "export.json", export)])))
    assert all(words in found for words in ("is $0.5, and ours is $0.011", "own count of tokens"))
