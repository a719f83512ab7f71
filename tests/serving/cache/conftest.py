import pytest

from tests.servers import redis_cluster


@pytest.fixture(scope="session")
def cluster():
    """A cluster takes two seconds to form. Its tests are in one xdist group, so that they share it."""
    with redis_cluster() as nodes:
        yield nodes
