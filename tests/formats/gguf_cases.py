"""Small GGUF files whose ids change with any change of rule, and what today's llama.cpp made of them.

The llama.cpp that can be installed is older than the one that we follow, so the newer one's answers are recorded:

    make llama-cpp-current
    export LLAMA_CPP_LIBRARY=build/llama.cpp-current/bin/libllama.so
    python -m tests.formats.gguf_cases build/llama.cpp-current/source
"""

import json
import random
import re
import sys
import tempfile
from functools import cache
from itertools import pairwise
from pathlib import Path
from zlib import crc32

from tokenserve.engine.byte_level import ALPHABET, spell

from tests import gguf_files
from tests.formats.llama_cpp import LlamaCpp
from tests.texts import FRAGMENTS

RECORD = Path(__file__).with_name("gguf_answers.json")
# U+10D4A is a letter since Unicode 16, which llama.cpp does not know.
MORE_FRAGMENTS = [
    *("~", " ~~", "\U00010d4a", "\u2003", "ÉÉé", "ПРИвет", " 's", " ' ", " .", " n't", "\n" * 35, " " * 35, "12345"),
    *("[\u200c", "<\u200c", "a\u200cb", "<sentinel:12>", "IMGIMGABZ", "ㄅㄆ", "ㄱ", "，", "“", "เก", "ა", "Ⴀ", "٣٣٣"),
]
# llama.cpp makes control tokens of some of these, whatever the file says.
SPELLED = ["<|eot|>", "[e~[", "<|ifm|im_end|>", "<|user|>", "<|plamo:fim_prefix|>", "</s>", '<rfl:parameter name="']
WHOLE_WORDS = ["the", " the", "The", "123"]
MARKED = ("gemma4", "granite-embed-multi-311m", "mmbert", "sarvam-moe", "domyn-small")
PLAIN = ("soprano", "whitespace")
VARIANTS = {
    "whitespace": {"pre": "whitespace", "model": "whitespace"},
    "whitespace in lower case": {"pre": "whitespace", "model": "whitespace", "normalizer.lowercase": True},
    "a marker at the start": {"pre": "domyn-small", "metaspace.prepend_scheme": "first"},
    "NFC, which a BPE ignores": {"pre": "qwen2", "normalizer.nfc": True},
}


@cache
def recorded():
    return json.loads(RECORD.read_text())


def fields_of(case, texts, spelled=SPELLED):
    """Any two neighbours in the texts merge, so that a cut in another place changes the ids."""
    fields = {"model": "gpt2", "unknown_token_id": 0} | VARIANTS.get(case, {"pre": case})
    spelling = "marked" if fields["pre"] in MARKED else "plain" if fields["pre"] in PLAIN else "bytes"
    return fields | _vocabulary(tuple(texts), spelling, tuple(spelled))


@cache
def _vocabulary(texts, spelling, spelled):
    text = "".join(texts)
    if spelling == "bytes":
        respell, singles = lambda text: spell(text.encode()), list(ALPHABET)
    else:
        respell = lambda text: text.replace(" ", "▁") if spelling == "marked" else text.replace("▁", "")  # noqa: E731
        text += text.lower()
        singles = sorted(set(respell(text)) - set("\0文"))
    known, space = set(singles), respell(" ")
    pairs = {pair for pair in pairwise(respell(text)) if known.issuperset(pair)} | {(space, space), ("\n", "\n")}
    pairs = sorted(filter(known.issuperset, pairs), key=lambda pair: (crc32("".join(pair).encode()), pair))
    pairs += [(space * size, space * 2) for size in (2, 4) if spelling != "plain"]
    fallback = [f"<0x{byte:02X}>" for byte in range(256)] * (spelling == "marked")
    normal = dict.fromkeys([*singles, *map("".join, pairs), *map(respell, WHOLE_WORDS), *spelled])
    return {
        "tokens": ["<unk>", "<mask>", *normal, *fallback],
        "token_type": [2, 3, *[1] * len(normal), *[6] * len(fallback)],
        "merges": [*map(" ".join, pairs)],
    }


def answer(encode, decode, texts, only_ids):
    """The number of ids, and checksums of them and of their text. A comparison with the library shows more."""
    ids = [encode(text, switch, switch) for text in texts for switch in (False, True)]
    decoded = [] if only_ids else [decode(each, skip) for each in ids[1::2] for skip in (False, True)]
    return f"{sum(map(len, ids))} {crc32(json.dumps(ids).encode()):08x} {crc32(json.dumps(decoded).encode()):08x}"


def answer_of(model, case):
    return answer(
        lambda text, add, parse: model.encode(text, add_special_tokens=add, parse_special_tokens=parse).tolist(),
        lambda ids, skip: model.decode(ids, skip_special_tokens=skip),
        recorded()["texts"],
        garbles(case),
    )


def garbles(case):
    """Whether llama.cpp decodes a token such as 中 to an error mark, [UNK_BYTE_0xe4b8ad中], where we give its text."""
    return case.startswith("whitespace")


def _record(source):
    listing = (source / "src" / "llama-vocab.cpp").read_text()
    seeded, fragments = random.Random(0), [*FRAGMENTS, *MORE_FRAGMENTS, *SPELLED, "<mask>", *" " * 12]
    texts = ["".join(seeded.choices(fragments, k=size)) for size in (1, 2, 4, 12, 60) * 12]
    texts += ["".join(fragments), " ".join(fragments), " " * 603 + "a", *WHOLE_WORDS]
    answers = {}
    with tempfile.TemporaryDirectory() as scratch:
        for case in sorted({*re.findall(r'tokenizer_pre == "(.+?)"', listing), *VARIANTS}):
            with LlamaCpp(gguf_files.write(Path(scratch, "model.gguf"), fields_of(case, texts))) as reference:
                answers[case] = answer(reference.encode, reference.decode, texts, garbles(case))
    RECORD.write_text(json.dumps({"answers": answers, "texts": texts}, indent=0) + "\n")


if __name__ == "__main__":
    _record(Path(sys.argv[1]))
