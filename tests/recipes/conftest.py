"""The manual's recipes for other libraries. `make recipes` installs those, and runs these tests."""

import os
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
# The second keeps Ray's nodes on loopback, where it would otherwise take the machine's own address.
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "LANGSMITH_TRACING": "false"}


@pytest.fixture(scope="session")
def recipe():
    """Runs the example that has a word in it, and gives what that defines."""

    def run(word, page="data-sets.md", **names):
        text = (DOCS / page).read_text()
        (code,) = [code for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL) if word in code]
        exec(code, names)
        return names

    return run
