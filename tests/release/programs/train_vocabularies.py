"""Trains with every algorithm and option of the release, saves each result, and prints where it went."""

import json
import sys
from pathlib import Path

import tokenserve

OPTIONS = {
    "bpe": {"algorithm": "bpe"},
    "bpe-gpt2": {"algorithm": "bpe", "split": "gpt2", "min_frequency": 2, "special_tokens": ["<|mine|>"]},
    "bpe-o200k": {"algorithm": "bpe", "split": "o200k", "nfkc": True},
    "bpe-characters": {"algorithm": "bpe", "style": "characters", "lowercase": True},
    "bpe-sentencepiece": {"algorithm": "bpe", "style": "sentencepiece", "byte_fallback": True},
    "wordpiece": {"algorithm": "wordpiece", "score": "ratio"},
    "wordpiece-likelihood": {"algorithm": "wordpiece", "score": "likelihood", "lowercase": True},
    "unigram": {"algorithm": "unigram", "collapse_whitespace": True, "nfkc": True},
    "unigram-bytes": {"algorithm": "unigram", "byte_fallback": True, "drop_share": 0.3, "max_piece_chars": 8},
}

if __name__ == "__main__":
    corpus, folder = sys.argv[1:]
    saved = {
        name: str(tokenserve.train(corpus, vocab_size=350, **options).save(Path(folder, name)))
        for name, options in OPTIONS.items()
    }
    print(json.dumps(saved))
