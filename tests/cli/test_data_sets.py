"""count, compare and train on columns of files that pandas and pyarrow wrote."""

import json
from decimal import Decimal
from functools import cache

import pandas
import pyarrow.parquet
import pytest
import tokenizers
from tokenserve.base.records.columns import strings_in
from tokenserve.base.records.data_sets import DataReader, ReadingOptions

from tests.references import hub_file
from tests.servers import run
from tests.texts import PROSE

TEXTS = [PROSE, '  spaces, "quotes"; and\r\na line end ', None, "   ", '{"a": 1}\n{"b": 2}', "Größe 中文 🦊", "007"]
WRITERS = {
    "rows.csv": lambda frame, path: frame.to_csv(path, index=False),
    "excel.csv": lambda frame, path: frame.to_csv(path, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
    "rows.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "rows.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, force_ascii=False),
    "rows.json": lambda frame, path: frame.to_json(path, orient="records"),
    "rows.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=3),
    "categories.parquet": lambda frame, path: frame.astype("category").to_parquet(path),
}


@cache
def tokens_in(text):
    return len(tokenizers.Tokenizer.from_file(str(hub_file("gpt2"))).encode(text).ids)


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for name, write in WRITERS.items():
        write(pandas.DataFrame({"id": range(len(TEXTS)), "text": TEXTS}), folder / name)
    return folder


def count(*arguments, **options):
    done = run("count", "-v", "gpt2", "--json", *arguments, **options)
    return done, json.loads(done.stdout or "null")


def test_every_format_gives_the_same_total(data):
    (data / "README.md").write_text("# A data set\n\n| id | text |\n|---|---|\n| 1 | an example |\n")
    (data / "_temporary").mkdir()
    (data / "_temporary" / "rows.csv").write_text("text\nleft by a failed job\n")
    (data / "_SUCCESS").touch()
    done, report = count("--field", "text", data)
    assert [file["count"] for file in report["files"]] == [sum(map(tokens_in, filter(None, TEXTS)))] * len(WRITERS)
    assert (done.returncode, "README.md: skipped" in done.stderr) == (0, True)


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
def test_several_fields_and_a_dotted_path(tmp_path, name):
    WRITERS[name](
        pandas.DataFrame({"title": ["a", None], "meta": [None, {"body": "b"}]}).dropna(subset="meta"), tmp_path / name
    )
    reader = DataReader(ReadingOptions(fields=["title", "meta.body"]), print)
    assert list(strings_in(reader.content(next(reader.files([tmp_path / name]))).parts)) == ["b"]


@pytest.mark.skipif(not hasattr(pyarrow.MemoryPool, "total_bytes_allocated"), reason="this pyarrow keeps no total")
def test_categories_in_parquet_take_no_more_work_than_their_rows(tmp_path):
    """Arrow counts every byte that it allocates, which measures work without a clock."""
    column = pyarrow.array(map(str, range(200_000)))
    pyarrow.parquet.write_table(pyarrow.table({"text": column.dictionary_encode()}), tmp_path / "rows.parquet")
    reader, pool = DataReader(ReadingOptions(fields=["text"]), print), pyarrow.default_memory_pool()
    before = pool.total_bytes_allocated()
    assert list(strings_in(reader.content(next(reader.files([tmp_path]))).parts)) == column.to_pylist()
    assert pool.total_bytes_allocated() - before < 20 * column.nbytes


def test_a_wrong_field_or_a_column_of_numbers_is_an_error(data):
    done, report = count("--field", "body", data)
    assert (done.returncode, report, done.stderr.count("'id', 'text'")) == (1, None, len(WRITERS))
    done, _ = count("--field", "id", data / "rows.parquet", data / "rows.jsonl")
    assert (done.returncode, done.stderr.count("'id' is not text")) == (1, 2)


@pytest.mark.parametrize("name", ["more.arrow", "more.csv.bz2", "more.parquet"])
def test_data_that_cannot_be_read_is_not_passed_over(data, name):
    (data / name).touch()
    done, _ = count("--field", "text", data)
    assert (done.returncode, name in done.stderr) == (1, True)


def test_an_input_with_nothing_to_count_is_an_error(tmp_path):
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\0\0\1")
    done, report = count("--cost", tmp_path)
    assert (done.returncode, report, "no text to count" in done.stderr) == (1, None, True)


def test_rows_are_priced_on_their_tier_and_held_to_the_limit(data, tmp_path):
    (config := tmp_path / "config.toml").write_text(
        '[prices.gpt2]\ninput = "8"\nmax_model_len = 50\ntiers.batch.input = "2"'
    )
    done, report = count("--field", "text", "--cost", "--tier", "batch", "--config", config, data / "rows.parquet")
    assert (Decimal(report["cost"]), report["rows"], report["over_limit"]) == (report["total"] * Decimal("2e-6"), 6, 1)
    assert "1 of the 6 rows is over gpt2's limit of 50 tokens" in done.stderr


def test_a_text_of_many_blocks_is_counted_as_one(tmp_path):
    """The reference would take seconds, but this text's count follows from that of its parts."""
    copies, part = 20_000, PROSE.strip() + "\n"
    (tmp_path / "long.txt").write_text(part * copies)
    assert count("--jobs", "2", tmp_path / "long.txt")[1]["total"] == tokens_in(part) * copies


def test_compare_and_train_read_the_same_columns(data, tmp_path):
    done = run("compare", "-v", "gpt2", "--field", "text", "--json", data / "rows.parquet")
    assert json.loads(done.stdout)["results"][0]["count"] == sum(map(tokens_in, filter(None, TEXTS)))
    for name in ("rows.csv", "rows.parquet"):
        run("train", "--algorithm=bpe", "--vocab-size=280", "--field", "text", "-o", tmp_path / name, data / name)
    assert len({path.read_bytes() for path in tmp_path.glob("rows.*/tokenizer.json")}) == 1
