"""Clients that are generated with their generators' default settings compile strictly, and run every JSON example."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.examples import calls_of
from tests.servers import default_server

HERE = Path(__file__).parent
PACKAGES = HERE.parents[1] / "build" / "typescript" / "node_modules"
COMPILE = ["tsc", "--strict", "--target", "es2022", "--module", "commonjs", "--esModuleInterop", "main.ts"]
MAIN = """
import {{ api, useAsACallerWould }} from "./caller";

async function main(): Promise<void> {{
  await useAsACallerWould();
  console.log(JSON.stringify([{statuses}]));
}}
main();
"""


@pytest.fixture(scope="module")
def server():
    with default_server() as running:
        yield running


def parameters_of(call):
    return {place: values for place, values in (("path", call.in_path), ("query", call.in_query)) if values}


def body_of(call):
    return {} if call.body is None else {"body": call.body}


def with_hey_api(call):
    options = parameters_of(call) | body_of(call)
    return f"api.{call.operation['operationId']}({json.dumps(options)})"


def with_openapi_fetch(call):
    options = {"params": parameters_of(call)} | body_of(call)
    if "application/json" not in call.operation["responses"]["200"]["content"]:
        options["parseAs"] = "text"
    return f"api.{call.method.upper()}({json.dumps(call.path)}, {json.dumps(options)})"


def run(command, folder):
    quiet = {"PATH": f"{PACKAGES / '.bin'}{os.pathsep}{os.environ['PATH']}", "REDOCLY_TELEMETRY": "off"}
    done = subprocess.run(command, cwd=folder, env=os.environ | quiet, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("caller", "generate", "write_call"),
    [
        ("hey_api.ts", ["openapi-ts", "--input", "./openapi.json", "--output", "generated"], with_hey_api),
        ("openapi_fetch.ts", ["openapi-typescript", "openapi.json", "--output", "generated.ts"], with_openapi_fetch),
    ],
    ids=["hey-api", "openapi-fetch"],
)
def test_a_generated_client_compiles_and_runs(server, tmp_path, caller, generate, write_call):
    document = server.client.get("/openapi.json").json()
    calls = [call for call in calls_of(document) if call.media_type == "application/json"]
    statuses = ",\n".join(f"(await {write_call(call)}).response.status" for call in calls)
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    (tmp_path / "main.ts").write_text(MAIN.format(statuses=statuses))
    (tmp_path / "node_modules").symlink_to(PACKAGES)
    shutil.copy(HERE / caller, tmp_path / "caller.ts")

    run(generate, tmp_path)
    run(COMPILE, tmp_path)
    answered = json.loads(run(["node", "main.js", server.url], tmp_path))
    assert [(str(call), status) for call, status in zip(calls, answered, strict=True) if status != 200] == []
