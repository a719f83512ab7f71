import pytest

from tests.servers import serving


@pytest.fixture(scope="session")
def server():
    with serving(*(f"--vocabulary={name}" for name in ("gpt2", "bert-base-uncased", "t5-small", "smollm2"))) as running:
        yield running
