"""Saves a folder for every tokenizer class of transformers 4.57 and 5, and holds each to AutoTokenizer.

Each is compared as it was saved, and again with each setting that chooses how to pad and truncate. Then generated calls
and changes are made on an accelerated AutoTokenizer and on a plain one, and the results are compared.
It exits with 1 if any folder loads and differs. `make classes` installs transformers 4.57 and runs it.

    python -m load.classes PYTHON_WITH_TRANSFORMERS_4
"""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import tokenserve
import transformers
from tokenserve.errors import VocabularyError

from tests.accelerating.transformers_twins import Twins, counting_backend_calls
from tests.formats import class_folders
from tests.formats.comparing import SIDE_SETTINGS, assert_agrees, assert_batches_agree, with_sides


def outcome_of(folder: Path, texts: int) -> tuple[str, str]:
    try:
        tokenserve.load(folder)
    except VocabularyError as error:
        return "refused", error.cause
    try:
        transformers.AutoTokenizer.from_pretrained(folder)
    except Exception as error:
        return "AutoTokenizer fails", repr(error)
    setting = "as saved"
    try:
        assert_agrees(folder, texts)
        with tempfile.TemporaryDirectory() as scratch:
            for setting in SIDE_SETTINGS:
                copy = with_sides(folder, Path(scratch, setting), setting)
                assert_batches_agree(tokenserve.load(copy), transformers.AutoTokenizer.from_pretrained(copy))
    except Exception as error:
        return "differs", f"{setting}: {error!r}"
    return "exact", ""


def acceleration_of(folder: Path, calls: int) -> tuple[str, str]:
    load = partial(transformers.AutoTokenizer.from_pretrained, folder)
    try:
        tokenizer = load()
    except Exception:
        return "not accelerated: AutoTokenizer fails", ""
    reason = tokenserve.acceleration(tokenserve.accelerate(tokenizer)).reason
    try:
        # A class that is written in Python has no backend, and nothing of it is patched.
        counts = Twins(load, seed=0).run(calls, change_rate=0) if tokenizer.is_fast else {}
        for seed in () if reason else (1, 2):
            Twins(load, seed).run(calls // 4, change_rate=0.2)
    except AssertionError as error:
        return "differs when accelerated", repr(error)
    if reason:
        return f"not accelerated: {reason.replace(type(tokenizer).__name__, 'class')}", ""
    with counting_backend_calls() as backend_calls:
        tokenizer(["one two", "three"], truncation=True, max_length=16)
    if backend_calls or not counts["on the engine"]:
        return "differs when accelerated", f"it is said to be accelerated, but its calls were {dict(counts)}"
    return "accelerated", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="A Python that has transformers 4.57, sentencepiece and protobuf.")
    parser.add_argument("--texts", type=int, default=300, help="For each folder.")
    parser.add_argument("--calls", type=int, default=200, help="For each accelerated tokenizer.")
    parser.add_argument("--keep", type=Path, help="Where to keep the folders. If it exists, they are not saved again.")
    options, names = parser.parse_args(), defaultdict[str, list[str]](list)
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch, "folders")
        for python in () if root.exists() else (options.python, sys.executable):
            subprocess.run([python, class_folders.__file__, root], check=True)
        for folder in sorted(root.iterdir()):
            for outcome, reason in (outcome_of(folder, options.texts), acceleration_of(folder, options.calls)):
                names[outcome].append(folder.name)
                if reason:
                    print(f"{folder.name}, {outcome}: {reason.replace(str(folder), '')[:400]}")
    for outcome, found in names.items():
        print(f"\n{len(found)} {outcome}:", *found)
    sys.exit(any(name.startswith("differs") for name in names) or not {"exact", "accelerated"} <= names.keys())


if __name__ == "__main__":
    main()
