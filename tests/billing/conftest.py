import pytest

from tests.references import data_path
from tests.servers import serving

CONFIG = """
[prices.gpt2]
input = "1.5"
output = "6"
max_model_len = 20
tiers.batch = { input = "0.75" }

[prices."gpt-4.1"]
input = "7"
"""


@pytest.fixture(scope="package")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("billing") / "config.toml"
    path.write_text(CONFIG)
    return path


@pytest.fixture(scope="package")
def hosted(config):
    """A server with OpenAI's vocabularies, which the hub does not have."""
    data_path("vocabularies", "tiktoken-cache")
    vocabularies = ("o200k_base", "cl100k_base", "gpt2", "smollm2", "bert-base-uncased")
    with serving("--config", config, *(f"--vocabulary={name}" for name in vocabularies)) as server:
        yield server
