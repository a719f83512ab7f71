"""The examples in the README and the manual print what they say."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import environment, serving

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL):
        yield from re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def test_console_examples(tmp_path):
    variables = environment({"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "NO_PROXY": "127.0.0.1"})
    found = [example for page in PAGES for example in examples(page)]
    assert len(found) >= 5
    with serving(*(f"--vocabulary={name}" for name in ("gpt2", "bert-base-uncased", "t5-small", "smollm2"))) as server:
        for command, expected in found:
            local = command.replace("localhost:8000", server.url)
            done = subprocess.run(local, shell=True, capture_output=True, text=True, env=variables, cwd=tmp_path)
            assert done.stdout.strip() == expected.strip(), command


@pytest.mark.parametrize("page", [page for page in PAGES if ">>> " in page.read_text()], ids=lambda page: page.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testfile(str(page), module_relative=False).failed == 0


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
