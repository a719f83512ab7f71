import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
if data := os.environ.get("TOKENSERVE_TEST_DATA"):
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", f"{data}/vocabularies/tiktoken-cache")

common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=100, derandomize=True, **common)
settings.register_profile("full", max_examples=3000, **common)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="use the whole corpus, every code point and more examples")


def pytest_configure(config):
    settings.load_profile("full" if config.getoption("--full") else "quick")


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("--full")
