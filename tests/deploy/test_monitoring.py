"""The shipped Prometheus config and alerts, in the real Prometheus."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tests.servers import free_port, program, serving, wait_for

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "deploy" / "prometheus.yml"
COMPOSED = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["tokenserve"]
TARGET = f"tokenserve:{COMPOSED['environment']['TOKENSERVE_METRICS_PORT']}"


def test_prometheus_scrapes_the_metrics_port_of_the_compose_file():
    (job,) = yaml.safe_load(CONFIG.read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [TARGET]}]


@pytest.mark.slow
def test_promtool_accepts_the_config_and_the_alerts_fire_when_they_should():
    subprocess.run([program("promtool"), "check", "config", CONFIG], check=True)
    subprocess.run([program("promtool"), "test", "rules", Path(__file__).with_name("alert_cases.yml")], check=True)


@contextmanager
def prometheus(folder, metrics_port):
    """Runs the shipped config, with a target on loopback and a quicker pace. Gives a function for PromQL."""
    config = folder / "prometheus.yml"
    config.write_text(CONFIG.read_text().replace(TARGET, f"127.0.0.1:{metrics_port}").replace("15s", "1s"))
    shutil.copy(CONFIG.with_name("alerts.yml"), folder)
    address = f"127.0.0.1:{free_port()}"
    options = [f"--config.file={config}", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]

    def query(expression):
        with suppress(httpx.TransportError):
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
            return reply.is_success and [series["metric"] for series in reply.json()["data"]["result"]]

    with subprocess.Popen([program("prometheus"), *options]) as process:
        try:
            yield query
        finally:
            process.kill()


@pytest.mark.slow
def test_with_keys_on_no_alert_fires_until_something_breaks(tmp_path):
    (config := tmp_path / "config.toml").write_text('vocabulary = ["tiny-bpe"]\napi_keys = ["key"]\nworkers = 2')
    port = free_port()
    with serving("--config", config, "--metrics-port", port) as server, prometheus(tmp_path, port) as query:
        assert server.post("/v1/count", text="hello").status_code == 401
        server.client.headers["x-api-key"] = "key"
        server.ok("/v1/count", text="hello")
        wait_for(lambda: query("count_over_time(tokenserve_requests_total[1m]) >= 4"))
        assert query("ALERTS") == []  # This has those that are only pending, too.

        config.write_text("not TOML")
        workers = subprocess.check_output([program("pgrep"), "-P", str(server.process.pid)]).split()
        os.kill(int(workers[-1]), signal.SIGKILL)
        expected = {"TokenserveReloadFailed", "TokenserveWorkersDying"}
        wait_for(lambda: {alert["alertname"] for alert in query("ALERTS")} == expected)
