"""count on data sets of chats, and chats as batches, against transformers."""

import json

import pandas
import pyarrow.feather
import pyarrow.parquet
import pytest
import tokenserve
from tokenserve.base.records.data_sets import DataReader, ReadingOptions
from tokenserve.errors import InvalidField, UnreadableText

from tests.references import data_path, hub_file
from tests.servers import run

# It prints tools and calls whole, so a key that is added, lost or moved changes the ids.
TEMPLATE = (
    "{{ tools | tojson }}{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}"
    "{% for call in message.tool_calls %}{{ call.function | tojson }}{% endfor %}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
WEATHER = {
    "name": "weather",
    "description": "Tells.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}
ADD = {
    "name": "add",
    "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}},
}
CALLS = [(WEATHER, {"city": "Zürich"}), (ADD, {"a": 1})]


def openai_row(function, arguments):
    call = {"id": "c1", "type": "function", "function": {"name": function["name"], "arguments": arguments}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Well?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "21"},
        {"role": "assistant", "content": "It is 21.", "weight": 1},
    ]
    return {"messages": messages, "tools": [{"type": "function", "function": function}]}


def sharegpt_row(function, arguments):
    call = json.dumps({"name": function["name"], "arguments": arguments})
    turns = [("human", "Well?"), ("function_call", call), ("observation", "21"), ("gpt", "It is 21.")]
    conversations = [{"from": speaker, "value": value} for speaker, value in turns]
    return {"conversations": conversations, "system": "Be brief.", "tools": json.dumps([function])}


OPENAI, SHAREGPT = ([row(*each) for each in CALLS] for row in (openai_row, sharegpt_row))
FORMS = {
    "openai": OPENAI,
    "arguments as strings": [openai_row(function, json.dumps(arguments)) for function, arguments in CALLS],
    "sharegpt": SHAREGPT,
    "strings": [{key: json.dumps(value) for key, value in row.items()} for row in OPENAI],
}
WRITERS = {
    "rows.jsonl": lambda rows, path: path.write_text("".join(json.dumps(row) + "\n" for row in rows)),
    "rows.json": lambda rows, path: path.write_text(json.dumps(rows, indent=1)),
    "rows.csv": lambda rows, path: pandas.DataFrame(rows).to_csv(path, index=False),
    "rows.parquet": lambda rows, path: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path),
    "rows.feather": lambda rows, path: pandas.DataFrame(rows).to_feather(path),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "tokenizer.json").write_bytes(hub_file("smollm2").read_bytes())
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|im_end|>", "pad_token": "<|im_end|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"chat_template": TEMPLATE}))
    (folder / "config.json").write_text('{"max_position_embeddings": 4096}')
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    from transformers import PreTrainedTokenizerFast

    reference = PreTrainedTokenizerFast.from_pretrained(folder)
    return [
        reference.apply_chat_template(
            [{"content": ""} | message for message in row["messages"]], tools=row["tools"], return_dict=False
        )
        for row in OPENAI
    ]


@pytest.fixture(scope="module")
def model(folder):
    return tokenserve.load(folder)


def ids_in(model, path, *fields):
    reader = DataReader(ReadingOptions(fields=fields, chats=True), print)
    parts = reader.content(next(reader.files([path]))).parts
    return [ids for part in parts for ids in model.encode_chat_batch(part).tolist()]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_in_every_file_gives_the_ids_of_transformers(model, expected, tmp_path, form, name):
    WRITERS[name](FORMS[form], tmp_path / name)
    assert ids_in(model, tmp_path / name) == expected


@pytest.mark.skipif(not hasattr(pyarrow, "json_"), reason="this pyarrow has no type for JSON")
def test_messages_that_are_stored_as_json_values(model, expected, tmp_path):
    """datasets stores a list of unlike objects in this way."""
    kind = pyarrow.list_(pyarrow.json_())
    columns = {key: pyarrow.array([list(map(json.dumps, row[key])) for row in OPENAI]).cast(kind) for key in OPENAI[0]}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "rows.parquet")
    assert ids_in(model, tmp_path / "rows.parquet") == expected


@pytest.mark.parametrize(
    ("name", "place"), [("rows.jsonl", "line 3"), ("rows.json", "row 3"), ("rows.parquet", "row 3")]
)
@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"from": "bing", "value": "Hi"}, "unknown role 'bing'"),
        ({"from": "gpt", "text": "Hi"}, "no content or value"),
        ({"from": "function_call", "value": "weather()"}, "calls in message 1"),
        ({"from": "function_call", "value": '{"name": "a", "arguments": "{"}'}, "not a JSON object"),
    ],
)
def test_a_faulty_row_is_named(model, tmp_path, name, place, message, cause):
    WRITERS[name]([{"conversations": None}, SHAREGPT[0], {"conversations": [message]}], tmp_path / name)
    with pytest.raises(UnreadableText, match=f"^{place}: .*{cause}"):
        ids_in(model, tmp_path / name, "conversations")


def test_a_document_that_is_the_json_of_a_chat_stays_a_text(tmp_path):
    WRITERS["rows.jsonl"]([{"text": (text := json.dumps(OPENAI[0]["messages"]))}], path := tmp_path / "rows.jsonl")
    reader = DataReader(ReadingOptions(chats=True), print)
    assert list(reader.content(next(reader.files([path]))).parts) == [[text]]


@pytest.mark.parametrize("layout", ["```json\n{0}\n{0}\n```\n", "{0}\n{0},}}\n", "// Chats\n[{0}]"])
def test_damaged_chats_with_no_file_name_are_not_taken_for_a_text(model, tmp_path, layout):
    (tmp_path / "rows").write_text(layout.format(json.dumps(SHAREGPT[0])))
    with pytest.raises(UnreadableText, match="starts like a data set of chats"):
        ids_in(model, tmp_path / "rows")


@pytest.mark.parametrize("key", ["reasoning_content", "thinking", "reasoning"])
def test_reasoning_reaches_a_template_under_the_names_that_transformers_gives(folder, tmp_path, key):
    (template := tmp_path / "template.jinja").write_text(
        "{{ messages[0].thinking }} {{ messages[0].reasoning_content }}"
    )
    model = tokenserve.load(folder, chat_template=str(template))
    assert model.decode(model.encode_chat_batch([[{"role": "assistant", "content": "", key: "hm"}]])[0]) == "hm hm"


@pytest.mark.parametrize("role", ["system", "user", "assistant"])
def test_a_template_gets_the_keys_of_a_message_in_the_order_of_the_data(folder, tmp_path, role):
    (template := tmp_path / "template.jinja").write_text("{{ messages | tojson }}")
    model, chat = tokenserve.load(folder, chat_template=str(template)), [{"content": "Hi", "role": role}]
    assert model.decode(model.encode_chat_batch([chat])[0]) == json.dumps(chat)


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_the_columns_beside_a_chat_are_found_in_any_letter_case(model, expected, tmp_path, name):
    WRITERS[name]([{key.title(): value for key, value in row.items()} for row in SHAREGPT], tmp_path / name)
    assert ids_in(model, tmp_path / name) == expected


def test_a_table_of_chats_is_never_read_as_texts(model, tmp_path):
    (tmp_path / "rows").write_text("My export\n\n" + pandas.DataFrame(FORMS["strings"]).to_csv(index=False))
    WRITERS["rows.csv"]([row | {"messages": ""} for row in FORMS["strings"]], tmp_path / "rows.csv")
    for name in ("rows", "rows.csv"):
        with pytest.raises(UnreadableText, match="it looks like a"):
            ids_in(model, tmp_path / name)


def test_batches_in_python(model, expected):
    for chats in (OPENAI, SHAREGPT, pyarrow.array(OPENAI)):
        assert model.encode_chat_batch(chats).tolist() == expected
    assert model.count_chat_batch([OPENAI[0]["messages"], None], OPENAI[0]["tools"]) == [len(expected[0]), None]
    cut = model.encode_chat_batch(OPENAI, max_tokens=7, truncation_side="left", assistant_mask=True)
    assert (cut.tolist(), cut.encoding(0).truncated) == ([ids[-7:] for ids in expected], True)
    assert cut.padded(8, side="right")["assistant_masks"].tolist() == [[1, 1, 1, 1, 1, 1, 0, 0]] * 2
    with pytest.raises(InvalidField, match=r"chats\[1\]: the chat has no messages"):
        model.count_chat_batch([OPENAI[0], []])


def test_count_gives_lengths_and_goes_on_after_a_faulty_file(folder, expected, tmp_path):
    WRITERS["rows.jsonl"]([{"messages": [{"role": "bot", "content": "Hi"}]}], tmp_path / "bad.jsonl")
    WRITERS["rows.jsonl"](SHAREGPT, tmp_path / "good.jsonl")
    done = run("count", "-m", folder, "--stats", "--json", tmp_path)
    report, (least, most) = json.loads(done.stdout), sorted(map(len, expected))
    assert (done.returncode, "bad.jsonl: line 1: " in done.stderr, report["total"]) == (1, True, least + most)
    assert [report["stats"][key] for key in ("min", "median", "p95", "max", "over_limit")] == [
        least,
        least,
        most,
        most,
        0,
    ]


def test_a_hosted_model_counts_by_its_provider_s_rules():
    """OpenAI's cookbook: 3 tokens for each message and 1 for its role, and 3 that prompt the reply."""
    data_path("vocabularies", "tiktoken-cache")
    row = {"conversations": [{"from": "human", "value": "hello world"}, {"from": "gpt", "value": "hi", "weight": 0}]}
    done = run("count", "-m", "gpt-4o", input=json.dumps(row).encode())
    assert (done.returncode, done.stdout) == (0, f"{4 + 2 + 4 + 1 + 3}\n")
