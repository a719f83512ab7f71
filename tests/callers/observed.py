"""Runs a program, and notes how much text reaches tiktoken's and tokenizers' own engines.

    python -m tests.callers.observed PROGRAM FOLDER [accelerated]

The program's `results` go to FOLDER/results.json. FOLDER/calls gets a line for each call of those engines, from
whichever process makes it, with how many of the samples' phrases it was given. Other text is not counted,
since tokenserve tries a few texts of its own on an original before it stands in for it.
"""

import json
import os
import runpy
import sys
from pathlib import Path

import tokenizers
from tiktoken._tiktoken import CoreBPE

from tests.callers.samples import PHRASE

ENGINE_CALLS = {
    CoreBPE: ("encode", "encode_ordinary", "encode_to_tiktoken_buffer"),
    tokenizers.Tokenizer: ("encode", "encode_batch", "encode_batch_fast"),
}


def phrases_in(texts):
    return len(PHRASE.findall(texts)) if isinstance(texts, str) else sum(map(phrases_in, texts))


def noting(call, log):
    def noted(self, texts, *arguments, **options):
        os.write(log, b"%d\n" % phrases_in(texts))
        return call(self, texts, *arguments, **options)

    return noted


def main(program, folder, accelerated=None):
    log = os.open(Path(folder, "calls"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for engine, names in ENGINE_CALLS.items():
        for name in names:
            setattr(engine, name, noting(getattr(engine, name), log))
    if accelerated:
        import tokenserve

        tokenserve.accelerate()
    results = runpy.run_path(program, run_name="__main__")["results"]
    Path(folder, "results.json").write_text(json.dumps(results, default=lambda tensor: tensor.tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
