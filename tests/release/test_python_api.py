"""A program that follows the release's manual still runs and gets the same results, and its pickles still open."""

import doctest
import re
import subprocess

import pytest

from tests.release.comparing import assert_kept
from tests.release.http_requests import BERT, SMOL, T5
from tests.release.versions import NEW, OLD, PROGRAMS, ROOT, need_openai_vocabularies, on_both

RELEASE = re.findall(r"(?m)^RELEASE := (\w+)", (ROOT / "Makefile").read_text())[0]
PAGES_WITH_EXAMPLES = ["README.md", "docs/data-sets.md", "docs/python.md", "docs/training.md", "docs/vocabularies.md"]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8", check=True).stdout


def test_every_released_page_with_examples_is_listed_here():
    found = git("grep", "--name-only", "^>>> ", RELEASE, "--", "*.md").split()
    assert [name.removeprefix(f"{RELEASE}:") for name in found] == PAGES_WITH_EXAMPLES


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES)
def test_the_released_examples_print_what_they_show(page):
    examples = doctest.DocTestParser().get_doctest(git("show", f"{RELEASE}:{page}"), {}, page, page, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


def test_results_are_kept():
    assert_kept(*on_both(lambda version: version.python_output(PROGRAMS / "use_library.py", "gpt2", BERT, T5)))


def test_results_for_hosted_models_are_kept():
    need_openai_vocabularies()
    assert_kept(*on_both(lambda version: version.python_output(PROGRAMS / "use_hosted_models.py")))


def test_models_that_the_release_pickled_open(trained_folder, tmp_path):
    sources = ("gpt2", BERT, SMOL, "tiny-unigram", trained_folder, trained_folder / "tokenizer.json")
    old = OLD.python_output(PROGRAMS / "pickle_models.py", tmp_path / "models.pickle", *sources)
    assert len(old) == len(sources)
    assert_kept(old, NEW.python_output(PROGRAMS / "pickle_models.py", tmp_path / "models.pickle"))


def test_results_that_the_release_pickled_open(tmp_path):
    command = (PROGRAMS / "pickle_results.py", tmp_path / "results.pickle")
    assert_kept(OLD.python_output(*command), NEW.python_output(*command))
