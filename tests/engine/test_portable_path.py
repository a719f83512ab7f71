import os
import subprocess
import sys
from pathlib import Path

import pytest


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
