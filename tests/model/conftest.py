import pytest

from tests.thinker import model_folder


@pytest.fixture
def own_folder(tmp_path):
    """A model's folder that the test may change."""
    return model_folder(tmp_path / "thinker")


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return model_folder(tmp_path_factory.mktemp("models") / "thinker")
