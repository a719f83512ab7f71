"""What importing tokenserve, and accelerating a process, do to its imports."""

import subprocess
import sys

import pytest
import tokenserve


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def test_neither_library_is_imported_and_a_later_import_is_accelerated():
    run("""
import importlib.machinery, importlib.util, sys
finders = list(sys.meta_path)
import tokenserve
from tokenserve import *
assert sys.meta_path == finders
tokenserve.accelerate()
assert importlib.util.find_spec("tiktoken")
assert not {"tiktoken", "transformers", "tokenizers"} & set(sys.modules)

from tiktoken import Encoding
encoding = Encoding("bytes", pat_str=".", mergeable_ranks={bytes([n]): n for n in range(256)}, special_tokens={})
assert tokenserve.acceleration(encoding) and encoding.encode("a") == [97]
assert type(sys.modules["tiktoken"].__spec__.loader) is importlib.machinery.SourceFileLoader
assert "transformers" not in sys.modules
""")


def test_tiktoken_can_be_accelerated_again_after_it_is_reloaded():
    run("""
import importlib, tiktoken, tokenserve
tokenserve.accelerate()
importlib.reload(tiktoken.core), importlib.reload(tiktoken)
tokenserve.accelerate()
ranks = {bytes([n]): n for n in range(256)}
assert tokenserve.acceleration(tiktoken.Encoding("bytes", pat_str=".", mergeable_ranks=ranks, special_tokens={}))
""")


def test_importing_patches_nothing():
    run("""
import tiktoken
before = dict(vars(tiktoken.Encoding)), dict(vars(tiktoken.core))
import tokenserve
encoding = tiktoken.Encoding("a", pat_str=".", mergeable_ranks={b"a": 0}, special_tokens={})
assert not tokenserve.acceleration(encoding)
assert before == (vars(tiktoken.Encoding), vars(tiktoken.core))
""")


@pytest.mark.parametrize("function", [tokenserve.accelerate, tokenserve.acceleration])
@pytest.mark.parametrize("given", [None, "gpt2"])
def test_other_objects_are_refused(function, given):
    with pytest.raises(TypeError, match=f"or a transformers tokenizer, not {type(given).__name__}"):
        function(given)
