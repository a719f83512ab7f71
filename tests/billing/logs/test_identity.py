"""One call is billed once, however its lines are arranged."""

import random
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenserve.base.spilling import SpillingDict
from tokenserve.billing.logs import ledger, reading

from tests.billing.bills import bill_of, groups, json_lines

SONNET = "claude-sonnet-4-5-20250929"


def transcript_line(number, day, input, output):
    usage = {"input_tokens": input, "output_tokens": output}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": SONNET, "usage": usage}
    return {"type": "assistant", "uuid": f"{number}-{output}", "sessionId": "s", "timestamp": day, "message": message}


def reply(number, day, input, output):
    usage = {"prompt_tokens": input, "completion_tokens": output}
    chunk = {"id": f"chatcmpl-{number:020}", "object": "chat.completion.chunk", "model": "gpt-4o", "choices": []}
    return {"date": day, "response": chunk | {"usage": usage}}


def gemini_chunk(number, day, input, output):
    usage = {"promptTokenCount": input, "candidatesTokenCount": output}
    return {
        "responseId": f"r{number:021}",
        "createTime": day,
        "modelVersion": "gemini-2.5-flash",
        "usageMetadata": usage,
    }


def span(number, day, input, output):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
    attributes |= {"gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output}
    context = {"trace_id": f"0x{number % 3 + 1:032x}", "span_id": f"0x{number:016x}"}
    return {"name": "chat", "context": context, "start_time": day, "attributes": attributes}


# Dollars for a million tokens of input and of output.
RATES = {transcript_line: ("3", "15"), reply: ("2.5", "10"), gemini_chunk: ("0.3", "2.5"), span: ("2.5", "10")}
DAYS = ["2026-11-02T23:59:59Z", "2026-11-03T00:00:01Z"]
CALLS = st.lists(
    st.tuples(
        st.sampled_from(list(RATES)), st.integers(1, 99_999), st.lists(st.integers(1, 9999), min_size=1, max_size=3)
    ),
    min_size=1,
    max_size=12,
)


@settings(max_examples=60)
@given(CALLS, st.randoms(use_true_random=False), st.booleans())
def test_shuffling_splitting_or_repeating_a_log_leaves_its_bill(tmp_path_factory, calls, chance, spills):
    lines, cost = [], Decimal(0)
    for number, (line_for, input, outputs) in enumerate(calls, 1):
        outputs = outputs[:1] if line_for is span else outputs
        lines += [line_for(number, chance.choice(DAYS), input, output) for output in outputs]
        cost += (input * Decimal(RATES[line_for][0]) + max(outputs) * Decimal(RATES[line_for][1])) / 10**6
    folder = tmp_path_factory.mktemp("logs")
    (plain := folder / "plain").write_text(json_lines(*lines))
    lines += chance.choices(lines, k=chance.randrange(10))
    chance.shuffle(lines)
    parts = [folder / f"part-{index}" for index in range(chance.randint(1, 4))]
    for index, part in enumerate(parts):
        part.write_text(json_lines(*lines[index :: len(parts)]))
    with pytest.MonkeyPatch.context() as patch:
        if spills:
            patch.setattr(ledger, "MOST_HELD_CALLS", 2)
            patch.setattr(ledger, "MOST_HELD_SUMS", 2)
            patch.setattr(reading, "MOST_HELD_PARTS", 2)
        made = bill_of(parts, by=["model", "day"], at=None)
    assert (made.total.requests, made.total.cost, made.has_faults) == (len(calls), cost, False)
    assert groups(made) == groups(bill_of(plain, by=["model", "day"], at=None))


def test_a_call_that_runs_past_midnight_is_billed_on_one_day(bill):
    lines = [transcript_line(1, DAYS[0], 1000, 1), transcript_line(1, DAYS[1], 1000, 500), reply(2, DAYS[0], 1, 1)]
    assert bill(*lines, until="2026-11-02", at=None).total.input_tokens == 1
    assert bill(*lines, since="2026-11-03", at=None).total.output_tokens == 500


def test_lines_are_listed_in_order_whether_or_not_they_have_ids(bill):
    made = bill(json_lines(reply(1, DAYS[0], 5, 5)) + "{oops\n" + json_lines(reply(2, DAYS[0], 5, 5)), by="line")
    assert list(groups(made)) == [(1,), (2,), (3,)]


def test_spilled_values_are_all_combined():
    chance, sums, expected = random.Random(0), SpillingDict(int.__add__, most_held=20), [0] * 3000
    for key in chance.choices(range(3000), k=9000):
        sums.add(str(key), 1)
        expected[key] += 1
    assert sorted(sums.take_values()) == sorted(filter(None, expected))


def test_a_batchs_requests_are_not_billed_beside_their_results(bill):
    body = {"model": "smollm2", "messages": [{"role": "system", "content": "Hi"}]}
    requests = [{"custom_id": name, "url": "/v1/chat/completions", "body": body} for name in "abc"]
    result = {"status_code": 200, "body": reply(1, None, 7, 5)["response"] | {"object": "chat.completion"}}
    failure = {"status_code": 400, "body": {}}
    made = bill(*requests, {"custom_id": "a", "response": result}, {"custom_id": "b", "response": failure})
    assert {key: row.requests for key, row in groups(made).items()} == {("gpt-4o",): 1, ("smollm2",): 1}
