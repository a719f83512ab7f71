"""GPT-5 costs $1.25 a million for input, $0.125 for cached input, and $10 for output."""

from decimal import Decimal
from pathlib import Path

import pytest

from tests.billing.bills import bill_of, groups, json_lines

SAMPLES = Path(__file__).parent / "samples"
COST = Decimal("0.0035")  # Of usage(1), which is also the usage of the samples' first call.


def usage(times):
    return {"input_tokens": 11_000 * times, "cached_input_tokens": 10_000 * times, "output_tokens": 100 * times}


def line(kind, at="02T09:00:00", **payload):
    return {"timestamp": f"2026-11-{at}Z", "type": kind, "payload": payload}


def count(last, total, at="02T09:01:00"):
    info = {"last_token_usage": usage(last), "total_token_usage": usage(total)}
    return line("event_msg", at, type="token_count", info=info)


def start(thread, at="02T09:00:00", **fields):
    return [line("session_meta", at, id=thread, cwd="/shop", **fields), line("turn_context", at, model="gpt-5")]


def written(folder, **logs):
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in logs.items():
        (folder / f"rollout-{name}.jsonl").write_text(json_lines(*lines))
    return folder


@pytest.mark.parametrize(
    ("names", "requests", "times"),
    [([""], 2, 3), (["-fork"], 1, 3), (["-exec"], 2, 3), (["", "-fork", "-exec", "-exec-fork"], 3, 6)],
)
def test_the_bill_is_what_the_server_told_codex(names, requests, times):
    made = bill_of([SAMPLES / f"codex{name}.jsonl" for name in names], model="gpt-5" if names == ["-exec"] else None)
    assert (made.total.requests, made.total.cost, made.findings) == (requests, times * COST, [])


def test_repeats_and_resets_of_the_total_change_nothing(bill):
    limits = line("event_msg", type="token_count", info=None)
    made = bill(*start("a"), limits, count(1, 1), count(1, 1), count(1, 2), count(0, 2), count(0, 0), count(3, 3))
    assert (made.total.requests, made.total.cost, made.findings) == (3, 5 * COST, [])
    assert "running total has more" in bill(*start("a"), count(1, 1), count(2, 9)).findings[0].message


def test_the_model_and_tier_are_those_last_set(bill):
    def settings(**more):
        return line("event_msg", type="thread_settings_applied", thread_settings={"model": "gpt-5", **more})

    mini = line("turn_context", model="gpt-5-mini")
    made = bill(*start("a"), settings(service_tier="priority"), count(1, 1), settings(), mini, count(2, 3))
    assert {key: row.cost for key, row in groups(made).items()} == {("gpt-5",): 2 * COST, ("gpt-5-mini",): 2 * COST / 5}


def test_a_compaction_has_only_a_record(bill):
    def record(times):
        return line("token_usage_record", response_id=f"resp_{times:024}", usage=usage(times))

    assert (
        bill(*start("a"), record(1), count(1, 1), record(5), count(1, 1), record(2), count(2, 3)).total.cost == 8 * COST
    )


@pytest.mark.parametrize("has_parent", [True, False])
def test_inherited_history_is_billed_once_and_twins_twice(tmp_path, has_parent):
    def child(name, **origin):
        session, context = start(name, "03T09:00:00", **origin)
        return [session, context, count(1, 1, "03T09:00:00"), count(2, 3, "03T09:00:09")]

    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "z"}}}
    parent = {"z": [*start("z"), count(1, 1)]} if has_parent else {}
    written(tmp_path, a=child("a", forked_from_id="z"), b=child("b", source=spawned), **parent)
    days = {day: row.cost / COST for (day,), row in groups(bill_of(tmp_path, by=["day"])).items()}
    assert days == ({"2026-11-02": 1, "2026-11-03": 4} if has_parent else {"2026-11-03": 5})


def test_unrelated_threads_with_the_same_usage_are_both_billed(tmp_path):
    written(tmp_path, a=[*start("a"), count(1, 1)], b=[*start("b"), count(1, 1)], copy=[*start("b"), count(1, 1)])
    assert bill_of(tmp_path).total.cost == 2 * COST


def test_no_model_is_guessed():
    made = bill_of(SAMPLES / "codex-exec.jsonl")
    assert made.has_faults and made.total.input_tokens == 33_000
    assert [finding.message for finding in made.findings] == ["it names no model"]


def test_execs_older_events_are_each_a_call(bill):
    event = {"id": "1", "msg": {"type": "token_count", **usage(1)}}
    made = bill({"id": "1", "msg": {"type": "task_started"}}, event, event, model="gpt-5")
    assert (made.total.cost, made.findings) == (2 * COST, [])


@pytest.mark.parametrize("name", [".codex", "elsewhere"])
def test_of_its_folder_only_the_rollouts_are_read(tmp_path, name):
    pyarrow = pytest.importorskip("pyarrow")
    home = tmp_path / name
    oldest = [{"id": "c", "timestamp": "2025-08-20T13:20:47Z", "instructions": None}, {"record_type": "state"}]
    oldest.append({"type": "message", "id": None, "role": "user", "content": []})
    day = written(home / "sessions/2026/11/02", a=[*start("a"), count(1, 1)], c=oldest)
    with pyarrow.output_stream(written(home / "archived_sessions") / "rollout-b.jsonl.zst") as packed:
        packed.write(json_lines(*start("b"), count(2, 2)).encode())
    for other in ("auth.json", "history.jsonl"):
        (home / other).write_text("not a log")
    made = bill_of(home, by=["project", "session"])
    assert {key: row.cost for key, row in groups(made).items()} == {("/shop", "a"): COST, ("/shop", "b"): 2 * COST}
    assert ["recorded no usage" in finding.message for finding in made.findings] == [True]
    assert bill_of(day.parent).total.cost == COST


def test_a_call_before_the_model_is_named_has_the_files_only_model(bill):
    session, context = start("a")
    assert bill(session, count(1, 1), context, count(2, 3)).total.cost == 3 * COST
    assert bill(session, count(1, 1), context, line("turn_context", model="gpt-5-mini"), count(2, 3)).has_faults


def test_a_fork_whose_own_response_has_its_parents_usage_is_billed_too(tmp_path):
    def call(number, at):
        return [line("token_usage_record", at, response_id=f"resp_{number:024}", usage=usage(1)), count(1, number, at)]

    fork = [*start("b", "03T09:00:00", forked_from_id="a"), *call(1, "03T09:00:00"), *call(2, "03T09:00:09")]
    written(tmp_path, a=[*start("a"), *call(1, "02T09:01:00")], b=fork)
    days = {day: row.cost for (day,), row in groups(bill_of(tmp_path, by=["day"])).items()}
    assert days == {"2026-11-02": COST, "2026-11-03": COST}
