"""zstd and Arrow's own files, as their usual writers make them."""

import json
import sys

import pyarrow.ipc
import pytest
from tokenserve.base.compression import ZSTD_MODULE
from tokenserve.base.records.columns import strings_in
from tokenserve.base.records.data_sets import DataReader, ReadingOptions
from tokenserve.base.records.reading import records_in
from tokenserve.errors import MissingExtra, UnreadableText

TEXTS = [f"Größe {number}" for number in range(300)]
LINES = [json.dumps({"text": text}).encode() + b"\n" for text in TEXTS]
TABLE = pyarrow.table({"id": range(len(TEXTS)), "text": TEXTS})


def zstd(data):
    return pyarrow.compress(data, "zstd", asbytes=True)


def arrow(new, table=TABLE, **options):
    sink = pyarrow.BufferOutputStream()
    with new(sink, table.schema, options=pyarrow.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=100)
    return sink.getvalue().to_pybytes()


FILES = {
    "one.jsonl.zst": zstd(b"".join(LINES)),
    "frames.jsonl.zstd": b"".join(map(zstd, LINES)),
    "skippable": b"\x50\x2a\x4d\x18\4\0\0\0abcd" + zstd(b"".join(LINES)),
    "file.arrow": arrow(pyarrow.ipc.new_file),
    "stream": arrow(pyarrow.ipc.new_stream),
    "stream.arrow.zst": zstd(arrow(pyarrow.ipc.new_stream)),
    "lz4.feather": arrow(pyarrow.ipc.new_file, compression="lz4"),
    "categories.arrow": arrow(pyarrow.ipc.new_file, pyarrow.table({"text": TABLE["text"].dictionary_encode()})),
}


def texts_in(path, *fields):
    reader = DataReader(ReadingOptions(fields=fields), print)
    return [text for file in reader.files([path]) for text in strings_in(reader.content(file).parts)]


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_whole_or_is_an_error(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name])
    assert texts_in(path) == texts_in(path, "text") == TEXTS
    assert [record["text"] for _, record in records_in(path, len)] == TEXTS
    path.write_bytes(FILES[name][:-8])
    with pytest.raises(UnreadableText):
        texts_in(path, "text")


def test_a_long_window(tmp_path):
    module = pytest.importorskip(ZSTD_MODULE)
    packer = module.ZstdCompressor(options={module.CompressionParameter.window_log: 28})
    (path := tmp_path / "rows.jsonl.zst").write_bytes(packed := packer.compress(b"".join(LINES)) + packer.flush())
    assert texts_in(path) == TEXTS
    path.write_bytes(packed[:-8])
    with pytest.raises(UnreadableText):
        texts_in(path)


def test_a_folder_that_datasets_saved(tmp_path):
    import datasets

    datasets.DatasetDict(train=datasets.Dataset(TABLE)).save_to_disk(tmp_path, num_shards={"train": 2})
    datasets.load_from_disk(tmp_path).map(lambda row: row)
    assert list(tmp_path.glob("train/cache-*"))
    assert texts_in(tmp_path) == texts_in(tmp_path, "text") == TEXTS
    next(tmp_path.glob("train/data-00001*")).unlink()
    with pytest.raises(UnreadableText):
        texts_in(tmp_path)


@pytest.mark.parametrize("name", ["one.jsonl.zst", "file.arrow"])
def test_the_missing_extra_is_named(tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes(FILES[name])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingExtra, match="the data extra"):
        texts_in(tmp_path)
