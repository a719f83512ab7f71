"""Real processes for the tests to talk to."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

COMMAND = [sys.executable, "-m", "tokenserve"]


def environment(extra=None):
    kept = ("TOKENSERVE_CACHE_DIR",)
    return {k: v for k, v in os.environ.items() if not k.startswith("TOKENSERVE_") or k in kept} | (extra or {})


def run(*arguments, input=b"", env=None, cwd=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=input, capture_output=True, env=environment(env), cwd=cwd, timeout=120
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


@dataclass
class Server:
    process: subprocess.Popen
    log_path: Path
    url: str = ""
    client: httpx.Client = None

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def port(self):
        return int(self.url.rsplit(":", 1)[1])

    def post(self, path, **fields):
        return self.client.post(path, json=fields)

    def ok(self, path, **fields):
        reply = self.post(path, **fields)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def metric(self, name, **labels):
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == f"tokenserve_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def serving(*arguments, env=None, **client_options):
    with tempfile.NamedTemporaryFile() as log:
        command = [*COMMAND, "serve", "--port", "0", *map(str, arguments)]
        process = subprocess.Popen(command, stderr=log, env=environment(env), start_new_session=True)
        server = Server(process, Path(log.name))

        def address():
            assert process.poll() is None, server.log
            return re.search(r" at (https?://[\d.:]+|unix:)", server.log)

        try:
            server.url = wait_for(address)[1].replace("unix:", "http://localhost")
            with httpx.Client(base_url=server.url, timeout=60, trust_env=False, **client_options) as server.client:
                assert server.client.get("/health").status_code == 200
                yield server
            assert "Traceback" not in server.log, server.log
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
