import pytest

from tests.release.versions import OLD, RELEASE_VENV


@pytest.fixture(scope="session", autouse=True)
def release_is_installed():
    if not RELEASE_VENV.exists():
        pytest.exit("The released commit is not installed. Run `make release-guard`, which installs it.", returncode=1)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A file of text to train on, with enough distinct words for a vocabulary of a few hundred tokens."""
    stems = ("token", "Serv", "größ", "count", "encod", "привет", "train", "merg", "split", "東京", "hello", "ﬁnd")
    endings = ("", "s", "ed", "ing", "er", "ers", "able", "ization", "ly", "ness", "42", "'s")
    lines = [" ".join(stem + ending for stem in stems[start:]) + "." for ending in endings for start in range(6)]
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def trained_folder(corpus, tmp_path_factory):
    """A vocabulary that the release's command line trained."""
    folder = tmp_path_factory.mktemp("trained")
    assert OLD.run("train", "--algorithm=bpe", "--vocab-size=300", "--output", folder, corpus).returncode == 0
    return folder
