"""The samples were written by Gemini CLI. Their counts are those that the mock in producers/ gave it."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from tests.billing.bills import bill_of, groups, json_lines, notes

SAMPLES = Path(__file__).parent / "samples"
CHAT, STREAM, OUTPUT = (SAMPLES / f"gemini-cli-{name}" for name in ("chat.jsonl", "stream.jsonl", "output.json"))
# 14,000 fresh tokens at $1.25 a million, 8,000 cached at $0.125, and 400 of output and 600 of thoughts at $10.
COST = Decimal("0.0285")


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json_lines(*records))
    return path


def reply(id, **tokens):
    """It costs $0.125."""
    tokens = {"input": 100_000, "output": 0, "cached": 0, "thoughts": 0, "tool": 0, "total": 100_000} | tokens
    return {"id": id, "timestamp": "2026-11-02T10:00Z", "type": "gemini", "tokens": tokens, "model": "gemini-2.5-pro"}


@pytest.mark.parametrize("paths", [[CHAT], [STREAM], [OUTPUT], [CHAT, STREAM], [STREAM, CHAT]])
def test_a_run_costs_the_same_in_each_of_its_logs(paths):
    bill = bill_of(paths)
    total = bill.total
    assert (total.cost, total.input_tokens, total.output_tokens, total.reasoning_tokens) == (COST, 22_000, 1000, 600)
    assert not notes(bill)


def test_a_chat_is_billed_once_in_any_layout_and_even_if_it_was_rewound(tmp_path):
    header, *lines = lines_of(CHAT)
    messages = list({line["id"]: line for line in lines if "id" in line}.values())
    changes = [{"$rewindTo": messages[0]["id"]}, {"$patch": {"removeIds": [messages[-1]["id"]]}}]
    (tmp_path / "old.json").write_text(json.dumps(header | {"messages": messages}, indent=2))
    write(tmp_path / "set.jsonl", header, {"$set": {"messages": messages}})
    write(tmp_path / "rewound.jsonl", header, *lines, *changes)
    write(tmp_path / "backwards.jsonl", *reversed(lines))
    for path in (*tmp_path.iterdir(), tmp_path):
        bill = bill_of([path])
        assert (bill.total.cost, bill.total.requests, notes(bill)) == (COST, 2, {})


def test_stats_add_only_the_calls_that_the_chat_lacks(tmp_path):
    *events, result = lines_of(STREAM)
    models = result["stats"]["models"]
    models["gemini-2.5-pro"] |= {"input_tokens": 122_000, "total_tokens": 123_000}
    models["gemini-2.5-flash-lite"] = {"total_tokens": 10_000, "input_tokens": 10_000, "output_tokens": 0}
    run = write(tmp_path / "run.jsonl", *events, result, result)
    assert bill_of([run, CHAT]).total.cost == bill_of([run]).total.cost == COST + Decimal("0.125") + Decimal("0.001")


def test_a_sum_is_not_priced_as_one_long_request(tmp_path):
    init, *_, result = lines_of(STREAM)
    result["stats"] = {"total_tokens": 400_000, "input_tokens": 400_000, "output_tokens": 0, "tool_calls": 9}
    bill = bill_of([write(tmp_path / "run.jsonl", init, result)])
    assert bill.total.cost == Decimal("0.5")
    assert all(words in str(notes(bill)) for words in ("not split by model", "long-context"))


def test_an_unknown_count_is_named(tmp_path):
    assert "holograms" in str(notes(bill_of([write(tmp_path / "chat.jsonl", reply("a", holograms=3))])))


def test_only_the_chats_in_its_folder_are_read(tmp_path):
    root = tmp_path / ".gemini"
    header = lines_of(CHAT)[0]
    write(root / "tmp/shop/chats/session-1.jsonl", *lines_of(CHAT))
    write(root / "tmp/shop/chats" / header["sessionId"] / "a.jsonl", header | {"sessionId": "a"}, reply("a"))
    write(root / "tmp/blog/chats/session-2.json", header | {"sessionId": "b", "messages": [reply("b")]})
    for other in ("oauth_creds.json", "tmp/shop/logs.json", "tmp/shop/chats/session-1.jsonl.tmp-7"):
        write(root / other, reply(other))
    shop = COST + Decimal("0.125")
    bill = bill_of([root], by=["project", "session"])
    costs = {group: row.cost for group, row in groups(bill).items()}
    assert (costs, notes(bill)) == ({("shop", header["sessionId"]): shop, ("blog", "b"): Decimal("0.125")}, {})
    assert bill_of([root / "tmp/shop"]).total.cost == shop
    assert bill_of([root.rename(tmp_path / "copy")]).total.requests == 4


def test_a_reply_that_an_old_version_saved_with_no_counts_is_reported(tmp_path):
    chat = write(tmp_path / "chat.jsonl", reply("a"), reply("b", input=0, total=0))
    assert "no counts" in str(notes(bill_of([chat])))
