import pytest
from tokenserve.errors import InvalidSettings
from tokenserve.serving.process.misspelt_variables import misspelt_variables
from tokenserve.serving.settings import Settings, settings_from

from tests.servers import run

# What Kubernetes sets for services named tokenserve, tokenserve-grpc, tokenserve-metrics and tokenserve-api.
KUBERNETES = {
    "TOKENSERVE_SERVICE_HOST": "10.0.0.11",
    "TOKENSERVE_SERVICE_PORT": "8000",
    "TOKENSERVE_SERVICE_PORT_GRPC": "50051",
    "TOKENSERVE_PORT": "tcp://10.0.0.11:8000",
    "TOKENSERVE_PORT_8000_TCP_PORT": "8000",
    "TOKENSERVE_PORT_8000_TCP_PROTO": "tcp",
    "TOKENSERVE_GRPC_PORT": "tcp://10.0.0.12:50051",
    "TOKENSERVE_GRPC_SERVICE_PORT": "50051",
    "TOKENSERVE_METRICS_PORT": "tcp://10.0.0.13:9000",
    "TOKENSERVE_METRICS_SERVICE_PORT": "9000",
    "TOKENSERVE_API_PORT": "tcp://10.0.0.14:80",
}


@pytest.mark.parametrize(
    "name",
    [
        "TOKENSERVE_API_KEY",
        "TOKENSERVE_APIKEYS",
        "TOKENSERVE_KEYS",
        "TOKENSERVE_API_KYES",
        "TOKENSERVE_API_TOKEN",
        "TOKENSERVE_API_KEY_FILE",
        "TOKENSERVER_API_KEYS",
        "TOKENSEVRE_API_KEYS",
        "tokenserve_api_key",
    ],
)
def test_a_near_miss_of_the_keys_is_an_error_unless_it_holds_one_of_them(name, monkeypatch):
    monkeypatch.setenv(name, "secret")
    with pytest.raises(InvalidSettings, match=f"^{name} is not a setting; did you mean TOKENSERVE_API_KEYS"):
        misspelt_variables(Settings(api_keys=["other"]))
    assert misspelt_variables(Settings(api_keys=["secret"])) == []


def test_that_error_stops_the_start():
    done = run("serve", "--port=0", "-v", "tiny-bpe", env={"TOKENSERVE_API_KEY": "secret"})
    assert (done.returncode, "TOKENSERVE_API_KEYS?" in done.stderr, "secret" in done.stderr) == (1, True, False)


def test_other_near_misses_are_named_but_not_the_variables_of_kubernetes(monkeypatch):
    for name, value in (
        KUBERNETES
        | dict.fromkeys(["TOKENSERVE_REDIS_ULR", "TOKENSERVE_VOCAB", "TOKENSERVE_API_BASE", "TOKENIZERS_KEY"], "x")
    ).items():
        monkeypatch.setenv(name, value)
    settings = settings_from({}, {})
    assert (settings.port, settings.grpc_port, settings.metrics_port) == (8000, None, None)
    assert misspelt_variables(settings) == [
        "TOKENSERVE_REDIS_ULR is not a setting; did you mean TOKENSERVE_REDIS_URL?",
        "TOKENSERVE_VOCAB is not a setting; did you mean TOKENSERVE_VOCABULARY?",
    ]
