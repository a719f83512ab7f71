import csv

import pytest

from tests.references import data_path, loaded


@pytest.mark.parametrize(
    ("name", "source"),
    [("bert-bge", "bert-base-uncased"), ("gpt-2", "gpt2"), ("roberta-bpe", "roberta-base"), ("llama-bpe", None)],
)
def test_llama_cpp(name, source):
    stem = data_path("vectors", "llama.cpp", f"ggml-vocab-{name}.gguf.inp")
    texts = stem.read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [list(map(int, line.split())) for line in stem.with_suffix(".out").read_text().splitlines()]
    tokenizer = loaded(source or data_path("vocabularies", "llama3"))
    assert len(texts) == 46
    assert [tokenizer.encode(text).tolist() for text in texts] == expected


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base"])
def test_jtokkit(name):
    with data_path("vectors", "jtokkit", f"{name}_encodings.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, skipinitialspace=True))
    tokenizer = loaded(name)
    assert len(rows) > 300
    for row in rows:
        ids, cut = (
            [int(id) for id in row[key].strip("[]").split(",") if id] for key in ("output", "outputMaxTokens10")
        )
        assert tokenizer.encode(row["input"]).tolist() == ids
        assert tokenizer.truncate(row["input"], 10).text == tokenizer.decode(cut)
