"""The released commit and the working tree, each run in processes of its own.

The guard reaches the working tree only through public surfaces, so rearranging its internals needs no change here.
It may read the release's internals, because those never change.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests import servers

ROOT = Path(__file__).resolve().parents[2]
RELEASE_VENV = ROOT / "build" / "release" / "venv"
PROGRAMS = Path(__file__).parent / "programs"


@dataclass(frozen=True)
class Version:
    name: str
    python: tuple[str, ...]

    @property
    def command(self):
        return [*self.python, "-m", "tokenserve"]

    def run(self, *arguments, **options):
        return servers.run(*arguments, command=self.command, **options)

    def serving(self, *arguments, **options):
        return servers.serving(*arguments, command=self.command, **options)

    def python_output(self, *arguments, env=None, cwd=None):
        """Runs this version's Python, and returns the JSON that it prints."""
        command = [*self.python, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, env=servers.environment(env), cwd=cwd, timeout=120)
        assert done.returncode == 0, f"The {self.name} version failed:\n{done.stderr.decode()}"
        return json.loads(done.stdout)


# With -I, Python ignores PYTHONPATH and the working folder, either of which could lead it to the working tree.
OLD = Version("old", (str(RELEASE_VENV / "bin" / "python"), "-I"))
NEW = Version("new", (sys.executable,))


def on_both(action):
    """Calls the action with each version at the same time, and returns the old result and the new one."""
    with ThreadPoolExecutor(2) as pool:
        return tuple(pool.map(action, (OLD, NEW)))


@contextmanager
def both_running(start):
    """Enters the context manager that `start` returns for each version."""
    with ExitStack() as stack:
        yield on_both(lambda version: stack.enter_context(start(version)))


def need_openai_vocabularies():
    if not os.environ.get("TOKENSERVE_TEST_DATA"):
        pytest.skip("TOKENSERVE_TEST_DATA is not set")
