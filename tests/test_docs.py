"""The examples in the README and the manual print what they say."""

import doctest
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from decimal import Decimal
from pathlib import Path

import pytest
import tiktoken
import tokenizers
import tokenserve

from tests import smolvlm
from tests.references import data_path
from tests.servers import RedisServer, environment, free_port, serving

ROOT = Path(__file__).parent.parent
CHANGELOG = ROOT / "CHANGELOG.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their commonest jobs are to run a benchmark, to read the code and to build an image.
PAGES_WITHOUT_AN_OPENING_EXAMPLE = {"performance.md", "architecture.md", "deployment.md"}
OPENING_LINES = 20


def examples(page):
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL):
        yield from re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def shell(command, folder):
    variables = environment({"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "NO_PROXY": "127.0.0.1"})
    return subprocess.run(command, shell=True, capture_output=True, text=True, env=variables, cwd=folder, check=True)


def readme_job(word):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    return next(block for block in blocks if word in block).splitlines()


def served_reply(serve, curl, folder):
    arguments = shlex.split(re.sub(r"--port \d+", "", serve))[2:]
    with chdir(folder), serving(*arguments) as server:
        reply = shell(re.sub(r"localhost:\d+", server.url, curl), folder).stdout
        return json.loads(reply.splitlines()[-1]), server.log


def test_the_readme_prices_a_folder():
    data_path("vocabularies", "tiktoken-cache")
    (command,) = readme_job("--cost")
    encoding = tiktoken.encoding_for_model("gpt-4o")
    total = sum(len(encoding.encode_ordinary(page.read_text())) for page in PAGES[1:])
    count, cost, name = shell(command, ROOT).stdout.splitlines()[-1].split()
    assert (int(count), Decimal(cost.removeprefix("$")), name) == (total, total * Decimal("2.50") / 10**6, "total")


def test_the_readme_trains_and_serves(tmp_path):
    train, serve, curl = readme_job("train")
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shell(train, tmp_path)
    trained = tokenizers.Tokenizer.from_file(str(tmp_path / "mine" / "tokenizer.json"))
    assert served_reply(serve, curl, tmp_path)[0]["ids"] == trained.encode("hello world").ids


def test_the_readme_runs_a_sidecar(tmp_path):
    serve, curl = readme_job("--redis-url")
    with RedisServer() as redis:
        serve = serve.replace("redis://localhost:6379", redis.url).replace("50051", str(free_port()))
        reply, log = served_reply(serve, curl, tmp_path)
    assert reply["count"] == len(reply["tokens"]) > 1
    assert "Redis is in use" in log


def test_console_examples(tmp_path):
    found = [example for page in PAGES for example in examples(page)]
    assert len(found) >= 5
    names = ("gpt2", "bert-base-uncased", "t5-small", "smollm2", f"smolvlm={smolvlm.SOURCE}")
    with serving(*(f"--vocabulary={name}" for name in names)) as server:
        for command, expected in found:
            done = shell(command.replace("localhost:8000", server.url), tmp_path)
            assert done.stdout.strip() == expected.strip(), command


@pytest.mark.parametrize("page", [page for page in PAGES if ">>> " in page.read_text()], ids=lambda page: page.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if ">>> tokenserve.accelerate(" in page.read_text():  # That would patch the references of all the other tests.
        done = subprocess.run([sys.executable, "-m", "doctest", page], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
    else:
        assert doctest.testfile(str(page), module_relative=False).failed == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name not in PAGES_WITHOUT_AN_OPENING_EXAMPLE], ids=lambda page: page.name
)
def test_a_page_opens_with_an_example_that_is_run(page):
    opening = "".join(page.read_text().splitlines(keepends=True)[:OPENING_LINES])
    assert re.search(r"^(```console\n\$|>>>) ", opening, re.MULTILINE)


def test_the_changelog_starts_with_this_version():
    assert re.findall(r"^## (.*)", CHANGELOG.read_text(), re.MULTILINE)[0] == tokenserve.__version__


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [*PAGES, CHANGELOG]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
