"""Saves a folder for every tokenizer class of transformers 4.57 and 5, and holds each to AutoTokenizer.

Each is compared as it was saved, and again with each setting that chooses how to pad and truncate.
It exits with 1 if any folder loads and differs. `make classes` installs transformers 4.57 and runs it.

    python -m load.classes PYTHON_WITH_TRANSFORMERS_4
"""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import tokenserve
import transformers
from tokenserve.errors import VocabularyError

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="A Python that has transformers 4.57, sentencepiece and protobuf.")
    parser.add_argument("--texts", type=int, default=300, help="For each folder.")
    parser.add_argument("--keep", type=Path, help="Where to keep the folders. If it exists, they are not saved again.")
    options, names = parser.parse_args(), defaultdict[str, list[str]](list)
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch, "folders")
        for python in () if root.exists() else (options.python, sys.executable):
            subprocess.run([python, class_folders.__file__, root], check=True)
        for folder in sorted(root.iterdir()):
            outcome, reason = outcome_of(folder, options.texts)
            names[outcome].append(folder.name)
            if reason:
                print(f"{folder.name}, {outcome}: {reason.replace(str(folder), '')[:400]}")
    for outcome, found in names.items():
        print(f"\n{len(found)} {outcome}:", *found)
    sys.exit("differs" in names or "exact" not in names)


if __name__ == "__main__":
    main()
