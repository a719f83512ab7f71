import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests import forks

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
# No test may be helped or hindered by what another has loaded. tests/catalog/test_table_cache.py turns this on.
os.environ["TOKENSERVE_TABLE_CACHE_BYTES"] = "0"
if data := os.environ.get("TOKENSERVE_TEST_DATA"):
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", f"{data}/vocabularies/tiktoken-cache")

common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=100, derandomize=True, **common)
settings.register_profile("full", max_examples=3000, **common)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="use the whole corpus, every code point and more examples")


def pytest_configure(config):
    settings.load_profile("full" if config.getoption("--full") else "quick")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make most of a million lasting objects, which each full collection of garbage would go through."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
        forks.allow()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a module's fixtures go to one worker, so that those are made once."""
    for item in items:
        fixtures = item._fixtureinfo.name2fixturedefs.values()
        if not item.get_closest_marker("xdist_group") and any(each[-1].scope == "module" for each in fixtures):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("--full")
