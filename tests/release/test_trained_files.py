"""A vocabulary that the release trained opens whole in the working tree."""

from pathlib import Path

import pytest

from tests.release.comparing import assert_kept
from tests.release.versions import NEW, OLD, PROGRAMS, on_both


def train(version, corpus, folder):
    return version.python_output(PROGRAMS / "train_vocabularies.py", corpus, folder)


@pytest.fixture(scope="module")
def released_files(corpus, tmp_path_factory):
    return train(OLD, corpus, tmp_path_factory.mktemp("trained"))


def test_released_files_give_the_same_tokens_and_ids(released_files):
    folders = [Path(path).parent for path in released_files.values()]
    assert_kept(*on_both(lambda version: version.python_output(PROGRAMS / "use_library.py", *folders)))


def test_the_released_bundled_vocabularies_give_the_same_ids():
    names = ("tiny-bpe", "tiny-wordpiece", "tiny-unigram")
    assert_kept(*on_both(lambda version: version.python_output(PROGRAMS / "use_library.py", *names)))


def test_the_released_training_options_give_the_same_file(released_files, corpus, tmp_path):
    assert train(NEW, corpus, tmp_path) == {name: str(tmp_path / name / "tokenizer.json") for name in released_files}
    for name, path in released_files.items():
        assert (tmp_path / name / "tokenizer.json").read_bytes() == Path(path).read_bytes(), name
