import pytest

from tests.billing.bills import bill_of, json_lines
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


@pytest.fixture
def bill(tmp_path):
    """Makes the bill of a log, which is given as its text, its bytes or its records."""

    def make(*content, **options):
        log = json_lines(*content) if isinstance(content[0], dict) else content[0]
        (path := tmp_path / "log").write_bytes(log.encode() if isinstance(log, str) else log)
        return bill_of(path, **options)

    return make
