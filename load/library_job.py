"""Times one library on one vocabulary. It runs in that library's environment, so it imports nothing of ours."""

import json
import os
import sys
import time
import zlib
from array import array
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WARM_UP = "a " * 500


@dataclass
class Contender:
    encode: Callable[[str], Any]  # The library's fastest call for one text, whatever it returns.
    to_list: Callable[[Any], list[int]]
    decode: Callable[[Any], Any]
    offsets: Callable[[str], Any] | None = None
    decodable: Callable[[list[int]], Any] = list  # Ids in the form that it decodes fastest.
    batch: Callable[[list[str]], Any] | None = None  # Its fastest call for many texts.


def tokenserve(files: dict[str, str], threads: int | None = None) -> Contender:
    from tokenserve import load

    ours = load(files["source"])
    return Contender(
        ours.encode,
        list,
        ours.decode,
        lambda text: ours.tokenize(text, offsets="char"),
        lambda ids: array("I", ids),
        batch=lambda texts: ours.encode_batch(texts, threads=threads),
    )


def tokenserve_on_one_thread(files: dict[str, str]) -> Contender:
    return tokenserve(files, threads=1)


release = tokenserve  # The same calls, in the environment that `make release-guard` installs.


def tokenizers_0_23(files: dict[str, str]) -> Contender:
    from tokenizers import Tokenizer

    peer = Tokenizer.from_file(files["json"])
    return Contender(
        lambda text: peer.encode_batch_fast([text], add_special_tokens=False),
        lambda found: found[0].ids,
        peer.decode,
        lambda text: peer.encode(text, add_special_tokens=False),
        batch=lambda texts: peer.encode_batch_fast(texts, add_special_tokens=False),
    )


def tokenizers_1_0(files: dict[str, str]) -> Contender:
    from tokenizers import Tokenizer

    peer = Tokenizer.from_file(files["json"]).compile()
    return Contender(
        lambda text: peer.encode(text, add_special_tokens=False),
        lambda found: list(found.ids),
        peer.decode,
        batch=lambda texts: peer.encode_batch(texts, add_special_tokens=False),
    )


def tiktoken(files: dict[str, str]) -> Contender:
    from tiktoken import Encoding, get_encoding

    if "pattern" in files:
        lines = map(bytes.split, Path(files["pattern_ranks"]).read_bytes().splitlines())
        ranks = {b64decode(token): int(rank) for token, rank in lines}
        peer = Encoding("other", pat_str=files["pattern"], mergeable_ranks=ranks, special_tokens={})
    else:
        peer = get_encoding(files["encoding"])
    encode = peer._core_bpe.encode_to_tiktoken_buffer
    return Contender(
        lambda text: encode(text, set()),
        lambda found: array("I", bytes(found)).tolist(),
        peer.decode,
        batch=lambda texts: peer.encode_ordinary_batch(texts, num_threads=os.cpu_count() or 1),
    )


def sentencepiece(files: dict[str, str]) -> Contender:
    from sentencepiece import SentencePieceProcessor

    peer = SentencePieceProcessor(files["model"])
    return Contender(peer.encode, list, peer.decode, batch=peer.encode)


def fastokens(files: dict[str, str]) -> Contender:
    from fastokens import Tokenizer

    peer = (
        Tokenizer.from_tiktoken(files["ranks"], encoding=files["encoding"])
        if "ranks" in files
        else Tokenizer.from_file(files["json"])
    )
    return Contender(
        lambda text: peer.encode_batch_flat([text]),
        lambda found: array("I", bytes(found[0])).tolist(),
        peer.decode,
        batch=peer.encode_batch_flat,
    )


def gigatoken(files: dict[str, str]) -> Contender:
    import numpy
    from gigatoken import Tokenizer

    if "model" in files:
        peer = Tokenizer.from_sentencepiece(files["model"])
    elif "ranks" in files:
        peer = Tokenizer.from_tiktoken(files["ranks"], pretokenizer=files["encoding"].removesuffix("_base"))
    else:
        peer = Tokenizer.from_json(Path(files["json"]).read_bytes())
    return Contender(
        peer.encode,
        lambda found: found.tolist(),
        lambda ids: peer.decode(ids).decode(errors="replace"),
        decodable=lambda ids: numpy.array(ids, numpy.uint32),
        batch=peer.encode_batch,
    )


def splintr(files: dict[str, str]) -> Contender:
    from splintr import from_json_bytes

    # Its quickest call adds the template's tokens, so it gets the file without them.
    document = json.loads(Path(files["json"]).read_bytes()) | {"post_processor": None}
    peer = from_json_bytes(json.dumps(document).encode())
    return Contender(
        peer.encode_flat, lambda found: array("I", found).tolist(), peer.decode_lossy, batch=peer.encode_batch_flat
    )


def seconds_for(call: Callable[[Any], Any], inputs: list[Any]) -> float:
    started = time.perf_counter()
    for given in inputs:
        call(given)
    return time.perf_counter() - started


def measure(job: dict[str, Any]) -> dict[str, Any]:
    contender = globals()[job["library"].replace("-", "_").replace(".", "_")](job["files"])
    texts: dict[str, list[str]] = json.loads(Path(job["texts"]).read_bytes())
    if job.get("check"):
        return {"ids": [zlib.crc32(array("I", contender.to_list(contender.encode(text)))) for text in texts["check"]]}
    speeds = {}
    contender.encode(WARM_UP)  # Some libraries finish loading in their first call, which is no part of a pass.
    for row in job["rows"]:
        kind, _, name = row.partition("/")
        documents = texts[row] if row in texts else texts[f"first/{name}"]
        # A new string each time, as a server gets: Python keeps a string's UTF-8 once a library asks for it.
        inputs: list[Any] = [document.encode().decode() for document in documents]
        call = {"decode": contender.decode, "offsets": contender.offsets, "batch": contender.batch}.get(
            kind, contender.encode
        )
        try:
            if kind == "decode":
                inputs = [contender.decodable(contender.to_list(contender.encode(text))) for text in inputs]
            if call and kind == "batch":
                call([WARM_UP] * 100)  # This lets a library import what it needs and start its threads.
                inputs = [inputs]
            if call:
                speeds[row] = sum(len(document.encode()) for document in documents) / seconds_for(call, inputs) / 1e6
        except BaseException as error:  # A Rust panic is not an Exception.
            if job["library"] == "tokenserve" or isinstance(error, KeyboardInterrupt):
                raise
    return speeds


if __name__ == "__main__":
    print(json.dumps(measure(json.load(sys.stdin))))
