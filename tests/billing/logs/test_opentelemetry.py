"""Which spans are calls. test_gateways.py has the spans that real instrumentations wrote."""

from decimal import Decimal
from itertools import permutations

import pytest

from tests.billing.bills import ROW, bill_of, groups, json_lines, notes

CALL = Decimal("0.35")  # 100,000 tokens at $2.50 a million, and 10,000 at $10.


def span(name, parent=None, calls=1, kind="chat", seconds=None, trace="t", model="gpt-4o"):
    attributes = {"gen_ai.operation.name": kind, "gen_ai.request.model": model} if kind else {}
    if calls:
        attributes |= {"gen_ai.usage.input_tokens": 100_000 * calls, "gen_ai.usage.output_tokens": 10_000 * calls}
    times = {key: 1794736800 + each for key, each in zip(("start_time", "end_time"), seconds or (), strict=False)}
    return {"context": {"trace_id": trace, "span_id": name}, "parent_id": parent, "attributes": attributes} | times


def agent(name, parent=None, calls=1, **more):
    return span(name, parent, calls, "invoke_agent", **more)


def plain(name, parent=None):
    return span(name, parent, 0, None)


TRACES = {
    "an agent around a step around a call": ([agent("a"), plain("s", "a"), span("c", "s")], 1),
    "a framework's call around the client's": ([span("a"), span("c", "a")], 1),
    "an agent with no model": ([agent("a", model=None), span("c", "a")], 1),
    "a missing step": ([agent("a", calls=2), span("c", "s"), span("d", "a")], 2),
    "no parent ids": ([agent("a", calls=2), span("c"), span("d")], 2),
    "two agents and no parent ids": ([agent("a"), agent("b"), span("c"), span("d")], 2),
    "an agent in an agent, by their times": ([agent("a", seconds=(0, 9)), agent("b", seconds=(1, 2))], 1),
    "a call after an agent": ([agent("a", seconds=(0, 2)), span("c", "s", seconds=(3, 4))], 2),
    "a lone agent beside a call": ([agent("a", "r"), span("c", "r")], 2),
    "a call in another trace": ([agent("a"), span("c", trace="u")], 2),
    "a call with no usage under an agent": ([agent("a"), span("c", "a", calls=0)], 1),
    "a span twice": ([agent("a"), span("c", "a"), span("c", "a")], 1),
}


@pytest.mark.parametrize("name", TRACES)
def test_each_call_is_billed_once_in_any_order(bill, name):
    spans, calls = TRACES[name]
    for order in (spans, spans[::-1]):
        made = bill(*order)
        assert (made.total.cost, notes(made)) == (calls * CALL, {})


def test_a_trace_may_be_in_several_files(tmp_path):
    paths = [tmp_path / name for name in "abc"]
    for path, each in zip(paths, [agent("a"), plain("s", "a"), span("c", "s")], strict=True):
        path.write_text(json_lines(each))
    assert {bill_of(list(order)).total.cost for order in permutations(paths)} == {CALL}


def test_an_agent_with_more_than_its_calls_is_a_fault(bill):
    made = bill(agent("a", calls=3), span("c", "a"))
    assert (made.total.cost, made.has_faults) == (CALL, True)
    assert "more tokens than the calls under it" in str(notes(made))


def test_spans_that_are_each_others_parents_are_reported(bill):
    assert bill(span("a", "b"), span("b", "a"), span("c", trace="u")).has_faults


@pytest.mark.parametrize("lacking", [span("a", calls=0), agent("a", model=None)])
def test_a_call_that_cannot_be_billed_is_a_fault(bill, lacking):
    made = bill(lacking, span("c", trace="u"))
    assert (made.total.cost, made.has_faults) == (CALL, True)


def test_an_unknown_count_is_named(bill):
    call = span("c")
    call["attributes"]["gen_ai.usage.hologram.input_tokens"] = 5
    assert "hologram" in str(notes(bill(call)))


def test_a_table_of_spans(bill):
    names = "operation.name", "request.model", "usage.input_tokens", "usage.output_tokens"
    header = "context.trace_id,context.span_id,parent_id,team," + ",".join(f"attributes.gen_ai.{n}" for n in names)
    rows = "t,a,,x,invoke_agent,gpt-4o,100000,10000\nt,s,a,x,,,,\nt,c,s,ads,chat,gpt-4o,100000.0,10000.0\n"
    made = bill(f"{header}\n{rows}", by=("team",))
    assert ({key: row.cost for key, row in groups(made).items()}, notes(made)) == ({("ads",): CALL}, {})


def test_a_line_of_ones_own_with_a_spans_id_is_no_span(bill):
    assert bill(ROW | {"trace_id": "t", "span_id": "s", "attributes": {"team": "a"}}).total.cost == CALL
