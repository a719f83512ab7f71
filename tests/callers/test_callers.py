"""Programs that use other libraries, and know nothing of tokenserve, give the same results when they are accelerated.

`make callers` installs those libraries, and runs these tests.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.callers.samples import DOCUMENT, PHRASE

HERE = Path(__file__).parent
# Nothing but the hub is contacted.
QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
# T5 shows an unknown token as the normalized text that it stands for, which only tokenizers has.
MOST_LEFT_TO_THE_ORIGINAL = {"langchain_transformers": 1 / 3}


def run(program, folder, *options):
    """The program's results, and how many phrases the libraries' own engines were given."""
    folder.mkdir()
    command = [sys.executable, "-m", "tests.callers.observed", program, folder, *options]
    subprocess.run(command, check=True, cwd=HERE.parents[1], env=os.environ | QUIET, timeout=900)
    return json.loads((folder / "results.json").read_text()), sum(map(int, (folder / "calls").read_text().split()))


@pytest.mark.parametrize("program", sorted((HERE / "programs").glob("*.py")), ids=lambda path: path.stem)
def test_the_results_are_the_same_and_come_from_our_engine(program, tmp_path):
    expected, plain = run(program, tmp_path / "plain")
    found, left_to_the_original = run(program, tmp_path / "accelerated", "accelerated")
    assert all(expected.values())
    assert found == expected
    assert plain >= len(PHRASE.findall(DOCUMENT))
    assert left_to_the_original <= plain * MOST_LEFT_TO_THE_ORIGINAL.get(program.stem, 0)
