import os
import subprocess
import sys
from pathlib import Path


def test_the_vocabularies_with_a_vector_scanner_are_exact_without_it():
    chosen = "gpt2 or qwen or o200k_base"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--quiet", "-k", chosen, "test_exactness.py"],
        cwd=Path(__file__).parent,
        env=os.environ | {"TOKENSERVE_PORTABLE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
