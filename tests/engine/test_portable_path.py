"""The portable code, which TOKENSERVE_PORTABLE=1 runs in place of AVX2 or NEON."""

import os
import random
import subprocess
import sys
import zlib
from array import array
from pathlib import Path

import pytest

from load import neon
from tests.references import TokenizersReference, hub_file
from tests.texts import FRAGMENTS


@pytest.mark.slow
def test_each_kind_of_pipeline_is_exact_without_vectors():
    chosen = "gpt2 or o200k_base or bert-base-uncased or t5-small or mistral-v1"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--quiet", "-k", chosen, "test_exactness.py"],
        cwd=Path(__file__).parent,
        env=os.environ | {"TOKENSERVE_PORTABLE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(not neon.PLUGIN, reason="it counts the instructions of an emulated CPU; see `make aarch64`")
def test_neon_is_what_runs_on_arm_and_both_paths_are_exact():
    """The two paths give the same ids, so only the count of instructions can show which one ran."""
    seeded, sources = random.Random(0), [str(hub_file(name)) for name in ("gpt2", "bert-base-uncased", "t5-small")]
    texts = {
        "plain": ["The quick brown fox, it's said, jumps over 12 lazy dogs.\n" * 300],
        "awkward": ["".join(seeded.choices(seeded.sample(FRAGMENTS, 12), k=200)) for _ in range(100)],
    }
    default, portable = (neon.count_instructions(sources, texts, portable=forced) for forced in (False, True))
    for source in sources:
        reference = TokenizersReference(source)
        for name, documents in texts.items():
            expected = [zlib.crc32(array("I", reference.encode(document, False)[0])) for document in documents]
            assert default[source][name]["checksums"] == portable[source][name]["checksums"] == expected
        assert default[source]["plain"]["second"] < 0.8 * portable[source]["plain"]["second"]
