"""Mutation fuzzing of the readers, the kernels or gRPC's framing: `make fuzz` runs each under the sanitizers.

A damaged file must load or be refused, and whatever loads must survive any text. The seed that is
printed on failure repeats the case.
"""

import argparse
import base64
import io
import json
import random
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import sentencepiece
import tokenserve
from hypothesis import HealthCheck, Phase, given, seed, settings
from tokenserve import Sample
from tokenserve.base.budget import Budget
from tokenserve.base.json.id_arrays import write_array
from tokenserve.base.json.scanner import measure
from tokenserve.engine.byte_level import ALPHABET
from tokenserve.errors import InvalidField, LimitExceeded, VocabularyError

from tests import gguf_files
from tests.engine.test_generated_pipelines import pipeline
from tests.formats.test_files import RANKS, rank_file
from tests.mutations import mutated_bytes
from tests.rpc_clients import serving_both
from tests.servers import wait_for
from tests.serving.grpc.fuzzing import fuzz_connection
from tests.texts import FRAGMENTS, PROSE

ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    255,
    2**21,
    2**32,
    1e308,
    -1e29,
    "",
    "a",
    "▁" * 3000,
    "\0",
    "(",
    [],
    {},
    [[]],
    ["a", 1],
]


def generated_pipelines(number, count):
    documents = []

    @seed(number)
    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(pipeline())
    def collect(document):
        documents.append({"tokenizer.json": document.encode()})

    collect()
    return documents


def other_formats():
    folders = []
    for model_type in ("bpe", "unigram"):
        for options in (
            {"byte_fallback": True, "normalization_rule_name": "identity"},
            {"user_defined_symbols": ["<x>"]},
        ):
            model = io.BytesIO()
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(PROSE.split(".")),
                model_writer=model,
                model_type=model_type,
                vocab_size=340,
                hard_vocab_limit=False,
                minloglevel=2,
                **options,
            )
            folders.append({"tokenizer.model": model.getvalue()})
    ranks = [{"rank": rank, "token_bytes": base64.b64encode(token).decode()} for rank, token in enumerate(RANKS)]
    tekken = {
        "config": {"pattern": r"\w+|\W", "default_vocab_size": 280, "default_num_special_tokens": 20},
        "vocab": ranks,
    }
    bert = {"tokenizer_class": "BertTokenizer", "added_tokens_decoder": {"9": {"content": "<x>"}}, "unk_token": "[UNK]"}
    ids = {token: id for id, token in enumerate([*ALPHABET, "th", "the", "<|endoftext|>"])}
    return [
        *folders,
        *gguf_folders(),
        folders[0] | {"tokenizer_config.json": b'{"tokenizer_class": "LlamaTokenizer", "add_bos_token": true}'},
        {"tokenizer.model": rank_file().encode()},
        {"tekken.json": json.dumps(tekken).encode()},
        {"vocab.txt": b"[UNK]\n[CLS]\n[SEP]\na\n##a\nthe\n", "tokenizer_config.json": json.dumps(bert).encode()},
        {"vocab.json": json.dumps(ids).encode(), "merges.txt": b"#version: 0.2\nt h\nth e\n", "config.json": b"{}"},
    ]


def gguf_folders():
    pieces = {
        "tokens": ["<unk>", "<s>", "</s>", "▁", "a", "▁a", "\n", "<0x0B>"],
        "token_type": [2, 3, 3, 1, 1, 1, 4, 6],
    }
    pieces |= {"scores": [-float(id) for id in range(8)], "bos_token_id": 1, "seperator_token_id": 2}
    kinds = [pieces | {"model": kind, "unknown_token_id": 0} for kind in ("llama", "t5", "bert")]
    kinds.append(pieces | {"model": "gemma4", "merges": ["▁ a"], "general.name": "Phi-3"})
    kinds.append({"model": "gpt2", "pre": "falcon", "tokens": [*ALPHABET, "th"], "merges": ["t h"]})
    with tempfile.TemporaryDirectory() as scratch:
        return [{"model.gguf": gguf_files.write(Path(scratch, "model"), fields).read_bytes()} for fields in kinds]


def mutated_json(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.93:
        key = chance.choice(list(value)) if isinstance(value, dict) else chance.randrange(len(value))
        value[key] = mutated_json(value[key], chance)
        return value
    if isinstance(value, str) and len(value) > 10_000:
        charsmap = bytearray(base64.b64decode(value))
        for _ in range(chance.choice([20, 2000])):
            charsmap[chance.randrange(chance.choice([4000, 170_000]))] = chance.randrange(256)
        return base64.b64encode(charsmap).decode()
    return chance.choice([*ODD_VALUES, chance.choice(FRAGMENTS)])


def random_text(chance):
    parts = [*FRAGMENTS, "<s>", "\ud800", "\udc00", chr(chance.randrange(0x110000)), chr(chance.randrange(0x3000))]
    size = chance.choice([0, 1, 2, 5, 15, 16, 64, 65, 257, 600, 3000])
    return "".join(chance.choices(chance.sample(parts, chance.choice([1, 2, 5, 40])), k=size))


def exercise(tokenizer, chance):
    text, parse = random_text(chance), chance.random() < 0.5
    sample = Sample(dropout=chance.random())
    if tokenizer.algorithm == "unigram":
        sample = Sample(alpha=chance.random(), nbest=chance.choice([None, 3]))
    with suppress(InvalidField, LimitExceeded):
        ids = tokenizer.encode(
            text, parse_special_tokens=parse, budget=Budget(100_000, chance.choice([50, 1 << 18, 1 << 18]))
        )
        tracked = tokenizer.tokenize(text, parse_special_tokens=parse, offsets=chance.choice(["char", "byte", "utf16"]))
        assert tracked.ids == ids
        assert tokenizer.count(text, parse_special_tokens=parse) == len(ids)
        assert json.loads(write_array(ids)) == ids.tolist()
        measure(text.encode(errors="replace"))
        tokenizer.decode(ids)
        tokenizer.decode(chance.choices(range(min(tokenizer.vocab_size, 300)), k=30))
        tokenizer.truncate(text, 9, keep=chance.choice(["start", "end"]))
        list(tokenizer.chunks(text[:300], 40, overlap=chance.randrange(9)))
        tokenizer.explain(text[:12])
        tokenizer.tokenize(text, sample=sample, offsets="char")


def fuzz_once(files, target, chance):
    if target == "readers":
        name = chance.choice(list(files))
        as_json = name.endswith(".json") and chance.random() < 0.8
        damaged = json.dumps(mutated_json(json.loads(files[name]), chance)).encode() if as_json else None
        files = files | {name: damaged or mutated_bytes(files[name], chance)}
    with tempfile.TemporaryDirectory() as folder, suppress(VocabularyError):
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        tokenizer = tokenserve.load(folder, pattern=r"\S+|\s" if len(files) == 1 else None)
        for _ in range(3 if target == "readers" else 40):
            exercise(tokenizer, chance)
        return True
    return False


def fuzz(target, seconds, first_seed):
    deadline, cases, loaded, number = time.monotonic() + seconds, 0, 0, first_seed
    others = other_formats()
    while time.monotonic() < deadline:
        chance = random.Random(number)
        try:
            for files in (generated_pipelines(number, 25) + others) * (8 if target == "readers" else 1):
                if time.monotonic() < deadline:
                    cases, loaded = cases + 1, loaded + fuzz_once(files, target, chance)
        except BaseException:
            print(f"failed; repeat it with --seed {number}")
            raise
        print(f"{target}: seed {number} passed; {cases} vocabularies, {loaded} of them loaded", flush=True)
        number += 1


def fuzz_grpc(seconds, first_seed):
    deadline, number = time.monotonic() + seconds, first_seed
    with serving_both("-v", "gpt2") as server, server.log_path.open() as log:
        while time.monotonic() < deadline:
            try:
                fuzz_connection(server.grpc_port, random.Random(number))
                assert "Traceback" not in log.read(), server.log[-5000:]
            except BaseException:
                print(f"failed; repeat it with --seed {number}, or else with the seed before")
                raise
            number += 1
        wait_for(lambda: server.metric("requests_in_flight") == server.metric("bytes_in_flight") == 0)
    print(f"grpc: seeds {first_seed} to {number - 1} passed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["readers", "kernels", "grpc"])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    arguments = parser.parse_args()
    if arguments.target == "grpc":
        fuzz_grpc(arguments.seconds, arguments.seed)
    else:
        fuzz(arguments.target, arguments.seconds, arguments.seed)
