"""Sonnet costs $3 a million for input, $0.30 for cache reads, $6 for writes that last an hour, and $15 for output."""

import shutil
from decimal import Decimal
from pathlib import Path

import pytest
import tokenserve

from tests.billing.bills import bill_of, groups, json_lines, notes

SAMPLES = Path(__file__).parent / "samples"
SONNET, HAIKU = "claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001"
SESSION = "0a1b2c3d-0000-4000-8000-000000000001"
USAGE = {"input_tokens": 1000, "cache_read_input_tokens": 100_000, "output_tokens": 1000}
COST = Decimal("0.048")


def reply(number=1, model=SONNET, usage=USAGE, **fields):
    message = {"id": f"msg_{number:024}", "type": "message", "model": model, "usage": usage}
    return {"type": "assistant", "uuid": f"u{number}", "message": message, **(fields or {"sessionId": SESSION})}


def totals(times=1):
    return {"inputTokens": 1000 * times, "cacheReadInputTokens": 100_000 * times, "outputTokens": 1000 * times}


def result(by_model, uuid="r", usage=USAGE):
    return {"type": "result", "subtype": "success", "session_id": SESSION, "uuid": uuid, "usage": usage} | {
        "total_cost_usd": 0,
        "modelUsage": by_model,
    }


@pytest.mark.parametrize(
    ("names", "requests", "cost"),
    [
        ([""], 2, "0.0225"),
        (["", "-fork"], 3, "0.045"),
        (["-stream"], 2, "0.0225"),
        (["-stream", "-stream-fork"], 3, "0.045"),
        (["", "-fork", "-stream", "-stream-fork"], 3, "0.045"),
    ],
)
def test_the_bill_is_the_cost_that_claude_code_itself_gave(names, requests, cost):
    made = bill_of([SAMPLES / f"claude-code{name}.jsonl" for name in names])
    assert (made.total.requests, made.total.cost, made.findings) == (requests, Decimal(cost), [])
    assert [format.name for format in made.formats] == ["claude-code"]


def test_a_subagents_reply_is_billed_once_wherever_it_shows(bill):
    progress = {"type": "progress", "sessionId": SESSION, "data": {"type": "agent_progress", "message": reply(2)}}
    returned = {"type": "user", "parentUuid": "u1", "sessionId": SESSION, "toolUseResult": {"usage": USAGE}}
    assert bill(reply(), progress, returned).total.cost == 2 * COST
    made = bill(reply(), progress, returned, reply(2), {"type": "summary", "summary": "Tests", "leafUuid": "u1"})
    assert (made.total.cost, made.findings) == (2 * COST, [])


def test_claude_codes_own_messages_cost_nothing(bill):
    made = bill(reply(), reply(2, "<synthetic>"), reply(3, "<synthetic>", sessionId=SESSION, isApiErrorMessage=True))
    assert made.total.cost == COST
    assert notes(made) == {"left out, since the request failed, and so was not billed": 1}


def test_a_result_adds_the_calls_that_no_reply_shows(bill):
    started = reply(usage=USAGE | {"output_tokens": 1}, session_id=SESSION)
    last = result(
        {"claude-sonnet-4-5[1m]": totals() | {"costUSD": 0.048}, HAIKU: {"inputTokens": 2000, "outputTokens": 0}}
    )
    for lines in ([started, started, last], [last, started, last]):
        made = bill(*lines)
        assert {key: (row.requests, row.cost) for key, row in groups(made).items()} == {
            (SONNET,): (1, COST),
            (HAIKU,): (1, Decimal("0.002")),
        }
        assert (made.findings, made.formats[0].own_cost) == ([], COST)
    assert "no result line" in bill(started).findings[0].message


def test_a_result_alone_is_a_sum_with_the_lifetime_of_its_cache(bill):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 300_000, "output_tokens": 0}
    usage |= {"cache_creation": {"ephemeral_1h_input_tokens": 300_000}}
    made = bill(result({SONNET: {"inputTokens": 0, "cacheCreationInputTokens": 300_000, "costUSD": 2}}, usage=usage))
    assert made.total.cost == Decimal("1.8")
    assert "is $2, and ours is $1.8" in made.findings[0].message


@pytest.mark.parametrize("second", [1, 2], ids=["starts again", "goes on"])
def test_a_resumed_sessions_results_are_each_billed_once(bill, second):
    assert bill(result({SONNET: totals(second)}, "b"), result({SONNET: totals()}, "a")).total.cost == 2 * COST


def test_what_the_bill_lacks_is_reported(bill):
    made = bill(reply(), {"type": "cost-state", "sessionId": SESSION, "modelUsage": {SONNET: totals(2)}})
    assert made.total.cost == COST and "up to 50% of the tokens" in made.findings[0].message
    assert "holograms" in bill(result({SONNET: totals() | {"holograms": 3}})).findings[0].message


def test_a_users_own_row_is_not_taken_for_a_transcripts(bill):
    row = {"type": "assistant", "session_id": "s", "model": SONNET, "message": "Hi", "usage": USAGE}
    assert [format.name for format in bill(row).formats] != ["claude-code"]


@pytest.mark.parametrize("name", [".claude", "elsewhere"])
def test_of_its_folder_only_the_transcripts_are_read(tmp_path, name):
    project = tmp_path / name / "projects" / "-home-ann-shop"
    (subagents := project / SESSION / "subagents").mkdir(parents=True)
    shutil.copy(SAMPLES / "claude-code.jsonl", project / f"{SESSION}.jsonl")
    (subagents / "agent-a1.jsonl").write_text(json_lines(reply(9, sessionId=SESSION, cwd="/home/ann/shop/tests")))
    for other in ("../../.credentials.json", "../../history.jsonl", "sessions-index.json", f"{SESSION}/journal.jsonl"):
        (project / other).write_text("not a log")
    for folder in (tmp_path / name, project.parent, project):
        made = bill_of(folder, by=["project"])
        assert (groups(made)["/home/ann/shop",].cost, made.findings) == (COST + Decimal("0.0225"), [])
    assert list(groups(bill_of(subagents, by=["session"]))) == [(SESSION,)]


def test_a_folder_inside_its_own_is_not_left_out_in_silence(tmp_path):
    (runs := tmp_path / ".claude" / "runs").mkdir(parents=True)
    shutil.copy(SAMPLES / "claude-code-stream-fork.jsonl", runs)
    with pytest.warns(tokenserve.BillWarning, match="runs: left out, since"):
        tokenserve.bill([runs, SAMPLES / "claude-code.jsonl"])
