"""Trains one vocabulary with one library, and counts held-out text with it. It runs in that library's environment."""

import io
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Counter = Callable[[str], int]


def tokenserve(path: str, size: int, options: dict[str, Any]) -> Callable[[], Counter]:
    import tokenserve.training.trainer

    return lambda: tokenserve.train(path, vocab_size=size, **options).tokenizer.count


def tokenizers(path: str, size: int, options: dict[str, Any]) -> Callable[[], Counter]:
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

    common = {"vocab_size": size, "show_progress": False}
    if options["algorithm"] == "bpe":
        peer = Tokenizer(models.BPE())
        peer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **common)
    else:
        peer = Tokenizer(models.WordPiece())
        peer.normalizer = normalizers.BertNormalizer(lowercase=False)
        peer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(special_tokens=["[UNK]"], **common)

    def train() -> Counter:
        peer.train([path], trainer)
        return lambda text: len(peer.encode(text))

    return train


def rustbpe(path: str, size: int, options: dict[str, Any]) -> Callable[[], Counter]:
    from rustbpe import Tokenizer

    def train() -> Counter:
        peer = Tokenizer()
        with Path(path).open(encoding="utf-8") as file:
            peer.train_from_iterator(iter(lambda: "".join(file.readlines(1 << 16)), ""), size)
        return lambda text: len(peer.encode(text))

    return train


def sentencepiece(path: str, size: int, options: dict[str, Any]) -> Callable[[], Counter]:
    from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

    def train() -> Counter:
        model = io.BytesIO()
        keeps_spaces: dict[str, Any] = {
            "allow_whitespace_only_pieces": True,
            "remove_extra_whitespaces": False,
            "normalization_rule_name": "identity",
        }
        SentencePieceTrainer.train(
            input=path,
            model_writer=model,
            model_type=options["algorithm"],
            vocab_size=size,
            byte_fallback=options["algorithm"] == "bpe" or options.get("byte_fallback", False),
            character_coverage=1,
            split_by_unicode_script=False,
            split_by_number=False,
            num_threads=1,
            minloglevel=2,
            **(keeps_spaces if options.get("whitespace_pieces") else {}),
        )
        peer = SentencePieceProcessor(model_proto=model.getvalue())
        return lambda text: len(peer.encode(text))

    return train


if __name__ == "__main__":
    job = json.load(sys.stdin)
    ready = globals()[job["library"]](job["training"], job["size"], job["options"])
    started = time.perf_counter()
    count = ready()
    seconds = time.perf_counter() - started
    held_out = Path(job["held_out"]).read_text(encoding="utf-8")
    print(json.dumps({"seconds": seconds, "bytes": len(held_out.encode()) / count(held_out)}))
