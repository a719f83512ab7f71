"""Writes which code points llama.cpp's Unicode tables know: those of version 15.1. Run it with Python 3.13."""

import json
import sys
import unicodedata
from itertools import pairwise
from pathlib import Path

OUTPUT = Path(__file__).parent.parent / "service" / "tokenserve" / "engine" / "unicode" / "llama_cpp.json"

if __name__ == "__main__":
    if unicodedata.unidata_version != "15.1.0":
        sys.exit("This needs a Python with Unicode 15.1, such as 3.13.")
    is_assigned = [unicodedata.category(chr(code)) != "Cn" for code in range(0x110000)]
    edges = [code for code, (before, after) in enumerate(pairwise([False, *is_assigned, False])) if before != after]
    OUTPUT.write_text(json.dumps({"assigned": edges}, separators=(",", ":")) + "\n")
