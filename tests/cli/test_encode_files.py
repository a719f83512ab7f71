"""encode --output. tests/trainers reads the same files with Megatron and TRL."""

import json
import os
import signal
import subprocess
from functools import cache
from itertools import chain
from pathlib import Path

import numpy
import pyarrow.parquet
import pytest
import tokenizers
from tokenserve.base.atomic_files import replacing_together
from tokenserve.base.records import line_blocks
from tokenserve.base.records.data_sets import DataReader, ReadingOptions
from tokenserve.datasets import encoding

from tests.data_files import write_texts
from tests.references import hub_file, loaded
from tests.servers import COMMAND, run, wait_for
from tests.texts import PROSE

EOS = 50256
TEXTS = [PROSE, None, "", ' "quoted"\r\n\\ Größe 中文 🦊', "last"]


@cache
def reference(name):
    return tokenizers.Tokenizer.from_file(str(hub_file(name)))


def ids_of(texts):
    return [[*reference("gpt2").encode(text).ids, EOS] for text in texts if text is not None]


def encode(*arguments, **options):
    return run("encode", "-v", "gpt2", "--field", "text", "--append-eos", *arguments, **options)


def encoded_here(paths, name="gpt2", fields=(), **options):
    """Each document's ids, without starting a process."""
    reader, found = DataReader(ReadingOptions(fields=fields), print), [[]]

    def take(documents):
        ids, start = documents.ids.tolist(), 0
        for length in documents.lengths:
            found[-1] += ids[start : (start := start + length)]
            found.extend([] if documents.goes_on else [[]])

    how = encoding.EncodeOptions(**options)
    with encoding.DataEncoder(loaded(name), how, reader, take, with_masks=False, threads=3) as encoder:
        for file in reader.files(paths):
            encoder.add(file)
    return found[:-1]


def test_each_output_has_the_ids_and_a_record(tmp_path):
    rows, expected = write_texts(tmp_path / "rows.jsonl", TEXTS), ids_of(TEXTS)
    flat = list(chain(*expected))
    for suffix, dtype in (("bin", "uint16"), ("npy", "uint16"), ("parquet", "int32")):
        done = encode("-o", tmp_path / f"out.{suffix}", rows)
        assert (done.returncode, done.stderr) == (0, "tokenserve: skipped 1 null cell\n")
        record = json.loads((tmp_path / f"out.{suffix}.json").read_text())
        totals = {"dtype": dtype, "documents": 4, "tokens": len(flat), "skipped_nulls": 1}
        assert record.items() >= (totals | {"fingerprint": loaded("gpt2").fingerprint}).items()
    assert numpy.memmap(tmp_path / "out.bin", "<u2", "r").tolist() == flat
    assert numpy.fromfile(tmp_path / "out.idx", "<i4", 4, offset=34).tolist() == list(map(len, expected))
    assert numpy.load(tmp_path / "out.npy", mmap_mode="r").tolist() == flat
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict() == {"input_ids": expected}


def test_without_an_output_each_cell_has_a_line():
    assert encode(input=b'{"text": "hello world"}\n{"text": "hi"}\n').stdout == f"31373 995 {EOS}\n5303 {EOS}\n"


@pytest.mark.parametrize("unusual", ["", '{"Text": "odd"}\n'])
def test_rows_keep_their_order_when_the_full_reader_takes_over(tmp_path, monkeypatch, unusual):
    monkeypatch.setattr(line_blocks, "BLOCK_BYTES", 100)
    texts = [None if row % 7 == 0 else f"row {row} " * (row % 30) for row in range(200)]
    lines = [json.dumps({"text": text}) + "\n" for text in texts]
    (path := tmp_path / "rows.jsonl").write_text("".join([*lines[:150], unusual, *lines[150:]]).rstrip())
    expected = ids_of([*texts[:150], "odd" if unusual else None, *texts[150:]])
    assert encoded_here([path, path], fields=["text"], append_eos=True) == expected * 2


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small"])
def test_a_long_text_has_the_ids_that_it_has_whole(tmp_path, monkeypatch, name):
    monkeypatch.setattr(encoding, "TASK_CHARS", 61)
    texts = ["short", (PROSE + " aaa aaa aaa aaa aaa aaa aaa aaa aaa\n\n") * 5, "", "end"]
    for index, text in enumerate(texts):
        (tmp_path / f"{index}.txt").write_bytes(text.encode())
    # t5-small's own tokens end with its EOS, which must not be doubled.
    found = encoded_here([tmp_path], name, add_special_tokens=True, append_eos=name == "t5-small")
    assert found == [reference(name).encode(text).ids for text in texts]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def earlier(tmp_path):
    (folder := tmp_path / "out").mkdir()
    for name in ("a.bin", "a.idx", "a.bin.json"):
        (folder / name).write_text("old")
    return folder


def test_a_failed_run_names_the_line_and_changes_nothing(tmp_path, earlier):
    before = contents(earlier)
    (tmp_path / "rows.jsonl").write_text('{"text": "a"}\n{"text": "b"}\n{"text": "c\n')
    done = encode("-o", earlier / "a.bin", tmp_path / "rows.jsonl")
    assert done.returncode == 1
    assert "rows.jsonl: line 3" in done.stderr
    assert contents(earlier) == before


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_changes_nothing(earlier, stop):
    before = contents(earlier)
    command = [*COMMAND, "encode", "-v", "gpt2", "--field", "text", "-o", earlier / "a.bin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write((json.dumps({"text": "word " * 1000}) + "\n").encode() * 2000)
        process.stdin.flush()
        wait_for(lambda: any(path.stat().st_size for path in earlier.glob(".*.partial")))
        process.send_signal(stop)
        process.stdin.close()  # Ctrl-C also ends the program that writes to the pipe.
        assert process.wait(30) != 0
    for draft in earlier.glob(".*.partial") if stop == signal.SIGKILL else ():
        draft.unlink()
    assert contents(earlier) == before


def test_old_and_new_files_are_never_side_by_side(earlier, monkeypatch):
    targets, seen = [earlier / name for name in ("a.bin", "a.idx", "a.bin.json")], []

    def replace(draft, target):
        os.rename(draft, target)  # noqa: PTH104
        seen.append([path.read_text() for path in targets if path.exists()])

    monkeypatch.setattr(Path, "replace", replace)
    with replacing_together(targets) as drafts:
        for draft in drafts:
            draft.write_text("new")
    assert seen == [["new"], ["new"] * 2, ["new"] * 3]


def test_an_input_is_not_written_over(tmp_path):
    before = (rows := write_texts(tmp_path / "rows.parquet", TEXTS)).read_bytes()
    assert "would write over it" in encode("-o", rows, tmp_path).stderr
    assert rows.read_bytes() == before


@pytest.mark.parametrize("spelled", [pytest.param(list, marks=pytest.mark.slow), json.dumps])
def test_chats_have_masks_in_parquet(tmp_path, spelled):
    chat = [{"role": role, "content": "Hi"} for role in ("system", "user", "assistant")]
    (rows := tmp_path / "rows.jsonl").write_text('{"messages": null}\n' + json.dumps({"messages": spelled(chat)}))
    done = run("encode", "-v", "smollm2", "--field", "messages", "--append-eos", "-o", tmp_path / "a.parquet", rows)
    assert done.returncode == 0, done.stderr
    (row,) = pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pylist()
    turns = "".join(f"<|im_start|>{message['role']}\nHi<|im_end|>\n" for message in chat)
    assert row["input_ids"] == reference("smollm2").encode(f"{turns}<|im_end|>").ids
    printed = run("encode", "-v", "smollm2", "--field", "messages", "--append-eos", rows).stdout
    assert list(map(int, printed.split())) == row["input_ids"]
    written = [id for id, is_own in zip(row["input_ids"], row["assistant_masks"], strict=True) if is_own]
    assert reference("smollm2").decode(written, skip_special_tokens=False) == "Hi<|im_end|>"
    assert [label for label in row["labels"] if label != -100] == written


def test_an_input_is_not_taken_for_an_output_because_of_a_file_beside_it(tmp_path):
    before = (rows := write_texts(tmp_path / "rows.parquet", TEXTS)).read_bytes()
    (tmp_path / "rows.parquet.json").write_text('{"source": "mine"}')
    (tmp_path / "more.jsonl").write_text('{"text": "a"}\n')
    assert "would write over it" in encode("-o", rows, tmp_path).stderr
    assert rows.read_bytes() == before


def test_another_runs_output_in_the_folder_is_no_input(tmp_path):
    (tmp_path / "a.txt").write_text("!")  # Its id is 0, so the first output is skipped as binary, but not its record.
    for name in ("first.bin", "second.npy"):
        done = run("encode", "-v", "gpt2", "-o", tmp_path / name, tmp_path)
    assert numpy.load(tmp_path / "second.npy").tolist() == [0]
    assert "left out what an earlier run wrote: 'first.bin'" in done.stderr
