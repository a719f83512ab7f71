"""The trainers' own readers, on the files that `encode` writes. `make trainers` installs them, and runs these tests."""

import json
from array import array
from contextlib import ExitStack
from functools import cache
from itertools import chain

import datasets
import numpy
import pytest
import tiktoken
from megatron.core.datasets.indexed_dataset import IndexedDataset, IndexedDatasetBuilder
from tokenserve.datasets.documents import Documents
from tokenserve.datasets.writers import MegatronWriter
from transformers import AutoTokenizer
from trl.trainer.sft_trainer import DataCollatorForLanguageModeling

from tests.data_files import WRITERS, write_texts
from tests.references import corpus, hub_file
from tests.servers import run

DTYPES = {"gpt2": numpy.uint16, "o200k_base": numpy.int32}


@cache
def texts():
    wholes = [corpus(name) for name in ("english", "code", "multilingual")]
    return [whole[at : at + 2500] for whole in wholes for at in range(0, 500_000, 2500)]


@cache
def reference(name):
    if name == "o200k_base":
        encoding = tiktoken.get_encoding(name)
        return lambda text: [*encoding.encode_ordinary(text), encoding.eot_token]
    tokenizer = pretrained(name)
    return lambda text: [*tokenizer.encode(text, split_special_tokens=True), tokenizer.eos_token_id]


def pretrained(name):
    hub_file(name)
    return AutoTokenizer.from_pretrained(hub_file(name, "tokenizer_config.json").parent)


@cache
def expected(name):
    return list(map(reference(name), texts()))


def encode(vocabulary, output, *arguments):
    done = run("encode", "-v", vocabulary, "-o", output, *arguments)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("vocabulary", DTYPES)
@pytest.mark.parametrize("name", WRITERS)
def test_megatron_and_numpy_read_each_format(tmp_path, name, vocabulary):
    encode(vocabulary, tmp_path / "out.bin", "--append-eos", "--field", "text", write_texts(tmp_path / name, texts()))
    read = IndexedDataset(str(tmp_path / "out"))  # It unmaps its arrays when it is collected.
    assert [ids.tolist() for ids in read[:]] == expected(vocabulary)
    assert numpy.memmap(tmp_path / "out.bin", DTYPES[vocabulary], "r").tolist() == list(chain(*expected(vocabulary)))


@pytest.mark.parametrize("vocabulary", DTYPES)
def test_plain_files_give_the_bytes_that_megatron_writes(tmp_path, vocabulary):
    builder = IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), DTYPES[vocabulary])
    (folder := tmp_path / "texts").mkdir()
    for index, text in enumerate([texts()[0], "".join(texts()), texts()[1]]):
        (folder / f"{index}.txt").write_bytes(text.encode())
        builder.add_document(ids := reference(vocabulary)(text), [len(ids)])
    builder.finalize(str(tmp_path / "theirs.idx"))
    encode(vocabulary, tmp_path / "ours.bin", "--append-eos", folder)
    for suffix in ("bin", "idx"):
        assert (tmp_path / f"ours.{suffix}").read_bytes() == (tmp_path / f"theirs.{suffix}").read_bytes()


def test_a_document_too_long_for_a_sequence_has_several(tmp_path, monkeypatch):
    monkeypatch.setattr(MegatronWriter, "LONGEST_SEQUENCE", 3)
    with ExitStack() as stack:
        writer = MegatronWriter([tmp_path / "out.bin", tmp_path / "out.idx"], 2, stack)
        for ids, goes_on in (([1], False), ([2, 3], True), ([4, 5, 6, 7, 8], False), ([9], False)):
            writer.write(Documents.stretch(memoryview(array("H", ids)), goes_on))
        writer.finish()
    read = IndexedDataset(str(tmp_path / "out"))
    assert [ids.tolist() for ids in read[:]] == [[1], [2, 3, 4], [5, 6, 7], [8], [9]]
    assert read.document_indices.tolist() == [0, 1, 4, 5]


def collated(path, rows):
    data = datasets.Dataset.from_parquet(str(path), cache_dir=str(path.parent / "cache"))
    return DataCollatorForLanguageModeling(pad_token_id=0)([data[row] for row in range(rows)])


def test_trl_collates_texts(tmp_path):
    encode("gpt2", tmp_path / "out.parquet", "--append-eos", write_texts(tmp_path / "rows.jsonl", texts()))
    for labels, ids in zip(collated(tmp_path / "out.parquet", 8)["labels"], expected("gpt2")[:8], strict=True):
        assert labels[labels != -100].tolist() == ids


def test_trl_trains_on_the_assistant_alone(tmp_path):
    answers = ["Paris.", "It is 4, as 2 and 2 make 4."]
    chats = [[{"role": "user", "content": "Well?"}, {"role": "assistant", "content": answer}] for answer in answers]
    (tmp_path / "chats.jsonl").write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    encode("smollm2", tmp_path / "out.parquet", "--field", "messages", tmp_path / "chats.jsonl")
    batch, tokenizer = collated(tmp_path / "out.parquet", 2), pretrained("smollm2")
    for chat, answer, ids, labels in zip(chats, answers, batch["input_ids"], batch["labels"], strict=True):
        rendered = tokenizer.apply_chat_template(chat)["input_ids"]
        assert ids[: len(rendered)].tolist() == rendered
        assert tokenizer.decode(labels[labels != -100]) == f"{answer}<|im_end|>"
