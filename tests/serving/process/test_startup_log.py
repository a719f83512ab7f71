import sys

import pytest
from tokenserve.billing.pricing.prices import PriceList
from tokenserve.billing.resolver import Resolver
from tokenserve.serving.process.startup_log import log_startup
from tokenserve.serving.runner.tracing import EXPORTERS, tracer_from_environment
from tokenserve.serving.settings import Settings


@pytest.mark.parametrize(
    ("fields", "is_warned"),
    [
        ({"host": "0.0.0.0"}, True),
        ({"host": "::"}, True),
        ({"host": "0.0.0.0", "uds": "socket", "grpc_port": 50051}, True),
        ({"host": "0.0.0.0", "uds": "socket"}, False),
        ({"host": "0.0.0.0", "api_keys": ["key"]}, False),
        ({"host": "localhost"}, False),
        ({"host": "::1"}, False),
    ],
)
def test_listening_beyond_loopback_without_keys_is_a_warning(fields, is_warned, caplog):
    log_startup(Settings(**fields), Resolver(PriceList({})), "here")
    assert ("anyone who can reach" in caplog.text) == is_warned


def test_tracing_without_its_extra_names_the_command_and_the_server_goes_on(monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318")
    monkeypatch.setitem(sys.modules, EXPORTERS["http/protobuf"], None)
    log_startup(Settings(), Resolver(PriceList({})), "here")
    assert "pip install '.[tracing]'" in caplog.text
    assert tracer_from_environment() is None
