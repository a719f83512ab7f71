import json

import pytest

# pytest would load a module from its source to look for doctests, and compiled ones cannot inherit from that.
import tokenserve.serving.grpc.service  # noqa: F401

from tests.rpc_clients import serving_both

VOCABULARIES = ("smollm2", "bert-base-uncased", "tiny-unigram", "gpt2")


@pytest.fixture(scope="package")
def server():
    prices = json.dumps({"smollm2": {"input": 1, "output": 2}})
    options = [*(f"--vocabulary={name}" for name in VOCABULARIES), "--max-batch-items=8", "--max-body-bytes=5000000"]
    with serving_both(*options, env={"TOKENSERVE_PRICES": prices}) as running:
        yield running
