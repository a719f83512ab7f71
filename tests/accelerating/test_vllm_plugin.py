"""The plugin, loaded from its entry point as vLLM loads it. load/vllm_plugin.py tries it in a real vLLM."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from tokenserve.accelerating.vllm_plugin import VARIABLE
from tokenserve.serving.process.misspelt_variables import misspelt_variables
from tokenserve.serving.settings import Settings

GROUP = "vllm.general_plugins"
PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
TARGET = PROJECT["entry-points"][GROUP]["tokenserve"]


def after_the_plugin(value, code, before=""):
    program = f"{before}\nimport pkgutil, sys, tokenserve; pkgutil.resolve_name({TARGET!r})()\n{code}"
    env = os.environ | {VARIABLE: value}
    return subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("value", ["", "0"])
def test_it_loads_nothing_unless_it_is_asked_for(value):
    modules = set(after_the_plugin(value, "print(*sys.modules)").stdout.split())
    assert not modules & {"tokenserve.accelerating.libraries", "tokenserve.engine", "transformers", "tiktoken"}


@pytest.mark.slow
@pytest.mark.parametrize("is_tested", [True, False])
def test_it_accelerates_the_process_or_says_why_not(is_tested):
    code = """from transformers import AutoTokenizer
print(bool(tokenserve.acceleration(AutoTokenizer.from_pretrained("openai-community/gpt2"))))"""
    done = after_the_plugin("1", code, "" if is_tested else "import tokenizers; tokenizers.__version__ = '0.23.99'")
    assert (done.stdout.strip(), "0.23.99 has not been tested" in done.stderr) == (str(is_tested), not is_tested)


def test_a_value_that_is_neither_on_nor_off_is_an_error(monkeypatch):
    monkeypatch.setenv(VARIABLE, "maybe")
    with pytest.raises(ValueError, match=f"{VARIABLE} should be 1 or 0"):
        EntryPoint("tokenserve", TARGET, GROUP).load()()


def test_our_server_does_not_take_the_variable_for_a_misspelt_setting(monkeypatch):
    monkeypatch.setenv(VARIABLE, "1")
    assert not [warning for warning in misspelt_variables(Settings()) if VARIABLE in warning]
