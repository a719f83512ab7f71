"""People's own logs. gpt-4o costs $2.50 and $10 a million, so ROW costs $0.35."""

from decimal import Decimal

import pytest

from tests.billing.bills import ROW, groups, json_lines, notes

USAGE = {"prompt_tokens": 100_000, "completion_tokens": 10_000}
HEADER = "date,team,model,prompt_tokens,completion_tokens\n"
ADS, SHOP = "2026-11-02,ads,gpt-4o,100000,10000\n", "2026-11-03,shop,gpt-4o,60000,20000\n"
TABLES_WITH_TOTALS = {
    "a label for a team": ADS + SHOP + ",Gesamt,,160000,30000",
    "a label for a date": ADS + SHOP + "合計,,,160000,30000",
    "a label for a model": ADS + SHOP + "2026-11-30,,Итого,160000,30000",
    "no label": ADS + SHOP + ",,,160000,30000",
    "a date and a model": ADS + SHOP + "2026-11-30,Yhteensä,gpt-4o,160000,30000",
    "over the table": ",Razem,,160000,30000\n" + ADS + SHOP,
    "over the table, with a date and a model": "2026-11-30,Razem,gpt-4o,160000,30000\n" + ADS + SHOP,
    "under each group": ADS + ",ads Ergebnis,,100000,10000\n" + SHOP + ",shop Ergebnis,,60000,20000\n,,,160000,30000",
    "over each group": ",ads,,100000,10000\n" + ADS + ",shop,,60000,20000\n" + SHOP + ",Alle,,160000,30000",
    "of rows that were filtered out": ADS + SHOP + ",Total,,999000,30000",
}


@pytest.mark.parametrize("model", [None, "gpt-4o"])
@pytest.mark.parametrize("table", TABLES_WITH_TOTALS)
def test_a_row_of_totals_is_known_by_its_sums(bill, table, model):
    made = bill(HEADER + TABLES_WITH_TOTALS[table], model=model)
    assert (made.total.requests, made.total.cost, made.has_faults) == (2, Decimal("0.7"), False)


def test_a_row_of_totals_is_known_in_a_table_with_no_dates_or_models(bill):
    table = "team,input_tokens,output_tokens\nads,100000,10000\nshop,100000,10000\nGesamt,200000,20000"
    assert bill(table, model="gpt-4o").total.cost == Decimal("0.7")


def test_a_total_that_differs_from_its_rows_is_reported(bill):
    made = bill(HEADER + TABLES_WITH_TOTALS["of rows that were filtered out"])
    assert "it has 999,000 input and 30,000 output tokens, but the other rows have 160,000 and 30,000" in str(
        notes(made)
    )


@pytest.mark.parametrize(
    ("rows", "requests"),
    [
        (ADS * 2, 2),
        (ADS * 2 + "2026-11-03,shop,gpt-4o,200000,20000\n", 3),
        (ADS + SHOP + "2026-11-03,shop,gpt-4o,160000,30000\n" + ADS, 4),
        (ADS + ",shop,gpt-4o,5,7\n,shop,gpt-4o,11,13\n" + SHOP, 4),
    ],
)
def test_rows_that_are_calls_are_all_billed(bill, rows, requests):
    assert bill(HEADER + rows).total.requests == requests


def test_rows_without_a_providers_id_are_never_merged(bill):
    assert bill(*[ROW | {"id": "the-same-long-id-of-the-logs-own", "request_id": "r"}] * 3).total.requests == 3


def test_counts_in_an_unknown_place_are_refused_by_name(bill):
    line = {"model": "gpt-4o", "prompt": "Hi", "stats": {"so_far": USAGE}}
    made = bill(line)
    assert (made.total.requests, made.total.refused) == (0, 1)
    assert "'stats.so_far'" in str(notes(made))
    assert bill(line, usage_field="stats.so_far").total.cost == Decimal("0.35")


def test_naming_a_running_total_is_a_fault(bill):
    lines = [{"model": "gpt-4o", "total_usage": {"input_tokens": 9 * n, "output_tokens": n}} for n in (1, 2, 3)]
    assert bill(*lines, usage_field="total_usage").has_faults
    assert not bill(*lines[::-1], usage_field="total_usage").has_faults


def test_two_different_usages_in_a_line_are_refused(bill):
    line = {"model": "gpt-4o", "usage": USAGE, "session": {"usage": USAGE | {"prompt_tokens": 300_000}}}
    assert "'usage' and 'session.usage'" in str(notes(bill(line)))
    assert bill(line | {"session": {"usage": USAGE}}).total.cost == Decimal("0.35")


@pytest.mark.parametrize(
    ("tiers", "cost", "refused"),
    [
        (["priority", "free"], "0.7", 0),
        (["priority", "batch"], "0.77", 0),  # $4.25 and $17 a million, and half the standard price.
        (["priority", "standard"], "0.35", 1),
    ],
)
def test_a_column_named_tier_is_the_providers_only_if_its_values_show_that(bill, tiers, cost, refused):
    made = bill(*(ROW | {"tier": tier} for tier in tiers))
    assert (made.total.cost, made.total.refused) == (Decimal(cost), refused)


def test_a_logs_own_cost_is_set_beside_ours(bill):
    made = bill(ROW | {"cost": 0.3}, ROW | {"cost": "0.35"}, ROW | {"cost": None})
    assert [(each.name, each.requests, each.own_cost, each.our_cost) for each in made.formats] == [
        ("own", 3, Decimal("0.65"), Decimal("0.7"))
    ]
    assert notes(made) == {"the log's own cost for 'gpt-4o' is $0.65, and ours is $0.7, which is $0.05 more": 2}
    assert notes(bill(ROW | {"cost": 0.35})) == {}


def test_a_line_supplies_what_its_reply_lacks(bill):
    usage = {"input_tokens": 100_000, "output_tokens": 10_000}
    reply = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
    lines = [
        reply | {"date": "2026-11-02", "team": "a"},
        {"date": "2026-11-03", "team": "b", "got": reply | {"id": "2"}},
    ]
    made = bill(json_lines(*lines, *lines), by=["team", "day"], at=None)
    assert {key: row.cost for key, row in groups(made).items()} == {
        ("a", "2026-11-02"): Decimal("0.45"),
        ("b", "2026-11-03"): Decimal("0.45"),
    }


REQUEST = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}
REPLY = {"id": "chatcmpl-" + "a" * 29, "object": "chat.completion", "model": "gpt-4o", "choices": [], "usage": USAGE}
LAST_CHUNK = REPLY | {"object": "chat.completion.chunk"}
CHUNK = LAST_CHUNK | {"usage": None}


@pytest.mark.parametrize(
    ("line", "cost"),
    [
        ({"chunks": [CHUNK, LAST_CHUNK]}, "0.35"),
        ({"request": REQUEST, "response": [CHUNK, CHUNK, LAST_CHUNK]}, "0.35"),
        ({"request": REQUEST, "tries": [{"got": REPLY}, {"got": REPLY | {"id": "chatcmpl-" + "b" * 29}}]}, "0.7"),
        ({"response": REPLY, "steps": [REPLY | {"id": "chatcmpl-" + "b" * 29}, REPLY]}, "0.7"),
        ({"model": "gpt-4o", "usage": USAGE, "first_chunk": CHUNK}, "0.35"),
    ],
)
def test_a_line_may_keep_a_streams_chunks_or_a_list_of_replies(bill, line, cost):
    made = bill(line)
    assert (made.total.cost, made.has_faults) == (Decimal(cost), False)


@pytest.mark.parametrize(
    ("line", "place"),
    [
        (REQUEST | {"steps": [ROW, ROW]}, "'steps'"),
        ({"plan": ROW, "answer": ROW | {"prompt_tokens": 5}}, "'answer'"),
        (ROW | {"judge": ROW | {"prompt_tokens": 5}}, "'judge'"),
        ({"a": {"model": "gpt-4o", "usage": USAGE}, "response": REPLY | {"usage": {"prompt_tokens": 5}}}, "'a'"),
    ],
)
def test_a_line_with_several_calls_is_not_billed_as_one_in_silence(bill, line, place):
    made = bill(line)
    assert made.has_faults
    assert place in str(notes(made))


def test_a_repeat_of_one_call_is_no_total_for_lacking_a_date(bill):
    assert bill(HEADER + ADS + ",shop,gpt-4o,100000,10000\n" * 2).total.cost == Decimal("1.05")


@pytest.mark.parametrize("label", ["Total", "All"])
def test_a_labelled_subtotal_may_name_its_model(bill, label):
    group = f"gpt-4o,ads,100000,10000\ngpt-4o,shop,60000,20000\ngpt-4o,{label},160000,30000\n"
    assert bill("model,team,input_tokens,output_tokens\n" + group * 2).total.cost == Decimal("1.4")


def test_a_bad_row_of_a_page_counts_as_refused(bill):
    row = ROW | {"date": "2026-11-02", "model_permaslug": "openai/gpt-4o", "requests": 1}
    assert bill({"data": [row, row | {"prompt_tokens": "many"}]}).total.refused == 1


def test_a_row_with_a_providers_id_is_that_replys_call(bill):
    reply = {"id": "chatcmpl-" + "a" * 29, "object": "chat.completion", "model": "gpt-4o", "usage": USAGE}
    assert bill(reply, ROW | {"id": reply["id"]}, ROW | {"id": 7, "response_id": reply["id"]}).total.requests == 1


def test_a_request_among_an_agents_lines_is_counted(bill):
    agents = {"type": "user", "uuid": "u", "sessionId": "s", "message": {"role": "user", "content": "Hi"}}
    assert bill(agents, {"model": "smollm2", "messages": [{"role": "system", "content": "Hi"}]}).total.requests == 1


def test_a_model_that_the_logs_seller_lacks_has_its_makers_price(bill):
    assert bill(ROW | {"provider": "bedrock"}, model="gpt-4o").total.cost == Decimal("0.35")
