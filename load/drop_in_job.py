"""One contender of load.drop_ins, in a process of its own: how it loads a tokenizer, and the calls that are timed."""

import os
import sys
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

ORIGINAL, OURS = "original", "tokenserve"
EVERY_CORPUS = None


@dataclass(frozen=True)
class Row:
    call: Callable[[Any, Any], Any]  # Of a tokenizer and an input.
    chars: int  # In each text.
    calls: int  # In each run.
    batch: int | None = None  # If given, an input is a list of this many texts.
    corpora: int | None = 1
    prepare: Callable[[Any, Any], Any] = lambda _, given: given  # It is not timed.


def ids_of(tokenizer: Any, text: str) -> list[int]:
    return list(tokenizer.encode(text))


def padded(**options: Any) -> Callable[[Any, Any], Any]:
    return lambda tokenizer, texts: tokenizer(texts, padding=True, **options)


def pairs(tokenizer: Any, texts: list[str]) -> Any:
    options = {"truncation": "only_second", "max_length": 128, "stride": 32, "return_overflowing_tokens": True}
    return tokenizer([text[:20] for text in texts], texts, padding=True, **options)


UNKNOWN_SPECIAL = {"<|not a token|>"}
ROWS = {
    "tiktoken": {
        "encode, 4 KB": Row(lambda t, text: t.encode(text), 4096, 60, corpora=EVERY_CORPUS),
        "encode, 200 characters": Row(lambda t, text: t.encode(text), 200, 500),
        "encode, 1 character": Row(lambda t, text: t.encode(text), 1, 2000),
        "encode_ordinary, empty": Row(lambda t, text: t.encode_ordinary(text), 0, 20_000),
        "encode, 4 KB, all allowed": Row(lambda t, text: t.encode(text, allowed_special="all"), 4096, 30),
        "encode_batch, 32 of 1,000": Row(lambda t, texts: t.encode_batch(texts, num_threads=1), 1000, 4, batch=32),
        "left to it: an unknown allowed token, 1 character": Row(
            lambda t, text: t.encode(text, allowed_special=UNKNOWN_SPECIAL), 1, 2000
        ),
        "left to it: decode, 1 character": Row(lambda t, ids: t.decode(ids), 1, 20_000, prepare=ids_of),
    },
    "transformers": {
        "padded, 32 of 1,000": Row(padded(), 1000, 3, batch=32, corpora=EVERY_CORPUS),
        "padded, 32 of 1,000, NumPy": Row(padded(return_tensors="np"), 1000, 3, batch=32),
        "padded, 32 of 1,000, offsets": Row(padded(return_offsets_mapping=True), 1000, 3, batch=32),
        "padded, 32 of 100": Row(padded(), 100, 10, batch=32),
        "pairs with overflow, 32 of 1,000": Row(pairs, 1000, 1, batch=32),
        "one text, 4 KB": Row(lambda t, text: t(text), 4096, 15),
        "one text, 1 character": Row(lambda t, text: t(text), 1, 1000),
        "encode, empty": Row(lambda t, text: t.encode(text), 0, 1000),
        "tokenize, 200 characters": Row(lambda t, text: t.tokenize(text), 200, 200),
        "word_ids, 200 characters": Row(lambda t, text: t(text).word_ids(), 200, 200),
        "left to it: encodings, 1 character": Row(lambda t, text: t(text).encodings[0].ids, 1, 1000),
        "left to it: encodings, 1,000": Row(lambda t, text: t(text).encodings[0].ids, 1000, 60),
        "left to it: decode, 1 character": Row(lambda t, ids: t.decode(ids), 1, 2000, prepare=ids_of),
    },
}
tokenizer: Any = None


def start(contender: str, library: str, files: dict[str, Any], packages: list[str], core: int) -> tuple[float, float]:
    """Loads the tokenizer and makes one call. Gives the seconds and MB that this adds to importing the library."""
    global tokenizer
    os.sched_setaffinity(0, {core})
    sys.path += packages
    import_module("tiktoken" if library == "tiktoken" else "transformers.models.auto.tokenization_auto")
    seconds, memory = time.process_time(), _megabytes()
    tokenizer = _encoding(contender, files) if library == "tiktoken" else _transformers_tokenizer(contender, files)
    tokenizer.encode("a")
    cost = time.process_time() - seconds, _megabytes() - memory
    if contender == OURS and not (result := import_module("tokenserve").acceleration(tokenizer)):
        raise RuntimeError(result.reason)
    return cost


def _encoding(contender: str, files: dict[str, Any]) -> Any:
    if contender == "gigatoken":
        scheme = files["name"].partition("_")[0]
        special = files["special_tokens"]
        return import_module("gigatoken").Tokenizer.from_tiktoken(files["ranks"], scheme, special).as_tiktoken()
    if contender == OURS:
        import_module("tokenserve").accelerate()
    return import_module("tiktoken").get_encoding(files["name"])


def _transformers_tokenizer(contender: str, files: dict[str, Any]) -> Any:
    if contender == OURS:
        import_module("tokenserve").accelerate()
    if contender == "fastokens":
        import_module("fastokens").patch_transformers()
    loaded = import_module("transformers").AutoTokenizer.from_pretrained(
        files["repository"], revision=files["revision"]
    )
    loaded.pad_token = loaded.pad_token or loaded.eos_token
    return import_module("gigatoken").Tokenizer(loaded).as_hf() if contender == "gigatoken" else loaded


def _megabytes() -> float:
    """load.measures has the like, but importing it would import tokenserve before that is timed."""
    with open("/proc/self/statm") as pages:  # noqa: PTH123
        return int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(library: str, label: str, inputs: list[Any]) -> tuple[float, int]:
    """The CPU time of one call, and a checksum of all the results, which come from a second pass that is not timed."""
    row = ROWS[library][label]
    call, inputs = row.call, [row.prepare(tokenizer, given) for given in inputs]
    started = time.process_time()
    for given in inputs:
        call(tokenizer, given)
    seconds = time.process_time() - started
    return seconds / len(inputs), zlib.crc32(repr([_plain(call(tokenizer, given)) for given in inputs]).encode())


def _plain(result: Any) -> Any:
    if isinstance(result, Mapping):
        return sorted((key, _plain(value)) for key, value in result.items())
    return result.tolist() if hasattr(result, "tolist") else result
