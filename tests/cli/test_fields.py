"""Which texts of a file are read when no --field says, and how a table's quotes are read."""

import csv
import gzip
import io
import json

import pandas
import pytest
import tokenserve
from hypothesis import given
from hypothesis import strategies as st
from tokenserve.base.records.columns import strings_in
from tokenserve.base.records.data_sets import DataReader, ReadingOptions
from tokenserve.errors import InvalidCorpus, UnreadableText

from tests.cli.test_data_sets import WRITERS, tokens_in
from tests.servers import run

TEXTS = ["Hello, world. The café opens at nine.", 'She said "no"; it is over', "A last line"]
FRAME = pandas.DataFrame({"id": [1, 2, 3], "author": ["Ann Lee", "Bob", "Zoë"], "text": TEXTS})
STYLE = "Title, body, footer\nFirst we write the title, then the main part, then the end.\nThen, we rest, and sleep.\n"
NUMBERS = ["1e-05", "2.5E+3", "NaN", "N/A", "-inf"]
ALERT = json.dumps({"text": "New alert", "blocks": [{"text": "The disk is full. " * 50}]})
JSON_LINES = FRAME.to_json(orient="records", lines=True)


@pytest.fixture
def read(tmp_path):
    def texts(name, content=None, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode())
        reader, found = DataReader(ReadingOptions(**options), lambda note: None), []
        for file in reader.files([path]):
            is_column, parts = reader.content(file)
            found += strings_in(parts) if is_column else ["".join(parts)]
        return found

    return texts


@pytest.mark.parametrize("name", WRITERS)
def test_the_texts_are_read_whatever_the_file_is_called(read, tmp_path, name):
    WRITERS[name](FRAME, tmp_path / name)
    assert read(name) == TEXTS
    (tmp_path / name).rename(tmp_path / "export")
    assert read("export") == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.jsonl", '{"title": "A b", "Body": "c"}', ["c"]),
        ("a.jsonl", '{"content": "a b c", "text": null}\n{"content": "d", "text": "e"}', ["e"]),
        ("a.jsonl", '{"stars": 5, "review": "A good film but far too long"}', ["A good film but far too long"]),
        ("a.jsonl", '"one"\n"two"\n', ["one", "two"]),
        ("a.json", '["one",\n "two"]', ["one", "two"]),
        ("a.json", '{\n"id": 1,\n"text": "one"\n}', ["one"]),
        ("a.csv", "Reviews\n\nstars;review\n5;A good film but far too long\n", ["A good film but far too long"]),
        ("a.tsv", "text\none, two\n", ["one, two"]),
        ("long", json.dumps([{"text": "a" * 3_000_000}]), ["a" * 3_000_000]),
        ("a.csv", "p,review\n" + "".join(f"{p},{TEXTS[1][14:] * 3}\n" for p in NUMBERS), [TEXTS[1][14:] * 3] * 5),
        ("a.jsonl", json.dumps({"text": "Hi", "id": "f" * 64, "embedding": [0.25] * 300}), ["Hi"]),
    ],
    ids=range(11),
)
def test_one_field_is_plainly_the_text(read, name, content, texts):
    assert read(name, content) == texts


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"prompt": "Is it so?", "completion": "yes"}', "'prompt', 'completion'"),
        ("a", '{"system": "Be brief", "messages": [{"role": "user"}]}\n' * 2, "'system', 'messages'"),
        ("a.json", '{"data": [{"text": "one"}]}', "'data'"),
        ("a.json", FRAME.to_json(), "'id', 'author', 'text'"),
        ("a.csv", "model,tokens\ngpt-4o,5\n", "'model', 'tokens'"),
        ("a.csv", "id,author\n1,Ann Lee\n", "'id', 'author'"),
        ("a", "question\tanswer\nWhy?\tSo.\nWho?\tMe.\n", "'question', 'answer'"),
        ("no_header.csv", "1,good\n2,A bad film that goes on for ever\n", "'1', 'good'"),
        ("no_header.csv", "The first row\nThe second row\n", "'The first row'"),
        ("a.json", f"```json\n{FRAME.to_json(orient='records')}\n```", "not JSON"),
        ("a", f"```json\n{FRAME.to_json(orient='records')}\n```", "'id', 'author', 'text'"),
        ("a", "// An export\n" + JSON_LINES, "line 1: it is not JSON"),
        ("a.jsonl", f"{ALERT}\n" * 2, "'text', 'blocks'"),
        ("a.csv", f"body,answer\nHi,{'So it is. ' * 50}\n", "'body', 'answer'"),
    ],
    ids=range(14),
)
def test_otherwise_the_error_names_the_fields(read, name, content, cause):
    with pytest.raises(UnreadableText, match=cause):
        read(name, content)
    assert read(name, plain=True) == [content]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Hello, world\nGoodbye, all\nYes, sir\n"),
        ("a.txt", "text\nand more text\nand more\n"),
        ("a.txt", "1,2\n3,4\n5,6\n"),
        ("a", "[1] A footnote\n"),
        ("a", "{{ greeting }}\n{{ name }}\n"),
        ("a", "| text | more |\n|---|---|\n| a | b |\n"),
        ("a", "import os;\nimport re;\nimport io;\n"),
        ("package.json", '{"name": "a", "description": "A small tool"}'),
        ("vocab.json", '{"a": 0, "text": 100}'),
        ("tokenizer.json", '{"added_tokens": [{"content": "<s>"}], "model": {"type": "BPE", "vocab": {"a": 0}}}'),
        ("a.md", JSON_LINES),
        ("a.txt", STYLE),
        ("a", STYLE),
        ("a.txt", "id,text\n1,one\n2,two\n"),
        ("a.json", ALERT),
        ("a.json", '{"text": "New alert", "to": "the team", "from": "a robot"}'),
    ],
    ids=range(16),
)
def test_other_text_stays_as_it_is(read, name, content):
    assert read(name, content) == [content]


def test_a_folder_of_data_is_read_for_its_texts_and_a_folder_of_code_as_it_is(read, tmp_path):
    (tmp_path / "a.txt").write_text("Notes")
    (tmp_path / "rows.jsonl").write_text(JSON_LINES)
    assert read(".") == ["Notes", *TEXTS]
    (tmp_path / "z.py").write_text("pass")
    assert read(".") == ["Notes", JSON_LINES, "pass"]


def test_count_and_compare_read_the_texts_of_a_pipe_or_a_file_and_say_so(tmp_path):
    total = sum(map(tokens_in, TEXTS))
    (tmp_path / "rows.jsonl").write_text(JSON_LINES)
    (tmp_path / "pairs.csv").write_text("question,answer\nWhy so?,Just so\n")
    done = run("count", "-v", "gpt2", "-", "rows.jsonl", "pairs.csv", input=FRAME.to_parquet(), cwd=tmp_path)
    assert (done.stdout, done.returncode) == (f"{total} -\n{total} rows.jsonl\n{2 * total} total\n", 1)
    assert all(words in done.stderr for words in ("field 'text'", "'question', 'answer'", "--field", "--plain"))
    assert run("count", "-v", "gpt2", "--plain", input=JSON_LINES.encode()).stdout == f"{tokens_in(JSON_LINES)}\n"
    done = run("compare", "-v", "gpt2", "--json", input=gzip.compress(FRAME.to_csv().encode()))
    assert json.loads(done.stdout)["results"][0]["count"] == total


@pytest.mark.filterwarnings("ignore::tokenserve.training.corpus.TrainingWarning")
def test_training_learns_the_texts_and_not_the_keys(tmp_path):
    options = {"algorithm": "bpe", "vocab_size": 270}
    FRAME.to_csv(path := tmp_path / "rows.csv", encoding="cp1252")
    assert tokenserve.train(path, charset="cp1252", **options).json == tokenserve.train(texts=TEXTS, **options).json
    path.write_text("question,answer\nWhy so?,Just so\n")
    with pytest.raises(InvalidCorpus, match=r"'question', 'answer'.*field=.*plain="):
        tokenserve.train(path, **options)


def test_training_takes_all_json_lines_as_data_even_among_code(tmp_path):
    options = {"algorithm": "bpe", "vocab_size": 270}
    (tmp_path / "prep.py").write_text("pass")
    FRAME.rename(columns={"text": "content"}).to_json(tmp_path / "d.jsonl", orient="records", lines=True)
    with pytest.warns(UserWarning, match="read only the field 'content'"):
        assert tokenserve.train(tmp_path, **options).json == tokenserve.train(texts=[*TEXTS, "pass"], **options).json
    (tmp_path / "d.jsonl").write_text(ALERT)
    with pytest.raises(InvalidCorpus, match="'text', 'blocks'"):
        tokenserve.train(tmp_path, **options)


def tsv(texts):
    return "id\ttext\n" + "".join(f"{number}\t{text}\n" for number, text in enumerate(texts))


@pytest.mark.parametrize(
    "texts", [['"Hello" she said', "b"], ['"Hello"', 'a 5" disk'], ['"It began', "b"], ['"a', 'b"', '"c" d']], ids=str
)
def test_a_tsv_with_no_quoting(read, texts):
    assert read("a.tsv", tsv(texts), fields=["text"]) == texts


@pytest.mark.parametrize("texts", [['"It began', "and went on", 'and ended."', "d"], ['"Hello"', "b"]], ids=str)
def test_a_tsv_that_can_be_read_both_ways_is_refused_until_an_option_says(read, texts):
    with pytest.raises(UnreadableText, match="quotes on line 2"):
        read("a.tsv", tsv(texts), fields=["text"])
    assert read("a.tsv", quotes=False) == texts
    assert read("a.tsv", quotes=True) == list(pandas.read_csv(io.StringIO(tsv(texts)), sep="\t")["text"])


def test_two_quotes_together_do_not_show_that_whole_rows_are_one_cell(read):
    texts = ['"Stop it', 'He said "" and left', 'end"', "last"]
    with pytest.raises(UnreadableText, match="quotes on line 2"):
        read("a.tsv", tsv(texts))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@given(texts=st.lists(st.text('a" \t\n', min_size=1, max_size=5), min_size=1, max_size=4))
def test_a_tsv_that_has_quoting_is_never_misread(tmp_path_factory, quoting, texts):
    path = tmp_path_factory.getbasetemp() / "quoted.tsv"
    with path.open("w") as file:
        csv.writer(file, delimiter="\t", quoting=quoting).writerows([("id", "text"), *enumerate(texts)])
    reader = DataReader(ReadingOptions(fields=["text"]), print)
    try:
        assert list(strings_in(reader.content(next(reader.files([path]))).parts)) == texts
    except UnreadableText as error:
        assert (quoting, "may be" in error.cause) == (csv.QUOTE_MINIMAL, True)


def test_a_small_text_beside_a_long_chat_is_refused_in_parquet_too(read, tmp_path):
    pandas.DataFrame([json.loads(ALERT)]).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(UnreadableText, match="'text', 'blocks'"):
        read("a.parquet")
