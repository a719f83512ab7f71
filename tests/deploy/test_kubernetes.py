"""The manifests agree with the server and with each other. scripts/check_manifests checks their schemas."""

import re
from pathlib import Path

import pytest
import yaml
from tokenserve.serving.settings import read_config, settings_from

FOLDER = Path(__file__).parents[2] / "deploy" / "kubernetes"
POD = yaml.safe_load((FOLDER / "deployment.yaml").read_text())["spec"]["template"]
(CONTAINER,) = POD["spec"]["containers"]


@pytest.fixture
def settings():
    return settings_from({}, read_config(FOLDER / "tokenserve.toml"))


def test_the_pod_has_the_ports_of_its_config(settings):
    ports = {port["name"]: port["containerPort"] for port in CONTAINER["ports"]}
    assert ports == {"http": settings.port, "grpc": settings.grpc_port, "metrics": settings.metrics_port}
    assert POD["metadata"]["annotations"]["prometheus.io/port"] == str(settings.metrics_port)


def test_the_grace_period_outlasts_a_shutdown(settings):
    assert POD["spec"]["terminationGracePeriodSeconds"] > settings.drain_seconds + settings.shutdown_timeout


def test_the_config_and_the_keys_are_mounted_as_folders(settings):
    folders = {mount["name"]: Path(mount["mountPath"]) for mount in CONTAINER["volumeMounts"] if "subPath" not in mount}
    assert Path(CONTAINER["args"][-1]) == folders["config"] / "tokenserve.toml"
    assert settings.api_keys_file.parent == folders["keys"]


def test_the_example_in_the_configs_comment_is_accepted(tmp_path):
    text = re.sub("(?m)^# (?=vocabulary =)", "", (FOLDER / "tokenserve.toml").read_text())
    (config := tmp_path / "tokenserve.toml").write_text(text)
    assert [spec.source for spec in settings_from({}, read_config(config)).vocabulary] == ["o200k_base", "/models/mine"]
