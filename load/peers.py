"""The other libraries, each in an environment of its own, and how to run a script in one."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
ENVIRONMENTS = HERE / ".peers"
RELEASE_PYTHON = HERE.parent / "build" / "release" / "venv" / "bin" / "python"
REQUIREMENTS = {
    "fastokens": ["fastokens==0.3.5"],
    "gigatoken": ["gigatoken==0.10.0"],
    "splintr": ["splintr-rs==0.22.0"],
    "tokenizers-1.0": ["tokenizers==1.0.0"],
    "locust": ["locust"],
    "matplotlib": ["matplotlib"],
    "rustbpe": ["rustbpe==0.1.0"],
}
ONE_THREAD = {"RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false", "OMP_NUM_THREADS": "1"}


@cache
def python_for(library: str) -> Path:
    """tokenserve and the reference libraries are in the test environment, which runs this."""
    if library == "release":
        return RELEASE_PYTHON
    if library not in REQUIREMENTS:
        return Path(sys.executable)
    folder = ENVIRONMENTS / library
    if not (folder / "ready").exists():
        print(f"installing {library}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *REQUIREMENTS[library]], check=True)
        (folder / "ready").touch()
    return folder / "bin" / "python"


def run_job(script: str, job: dict[str, Any]) -> dict[str, Any]:
    """Runs a job in a fresh process. The script reads it as JSON and prints its results likewise."""
    done = subprocess.run(
        [python_for(job["library"]), "-P", HERE / script],
        input=json.dumps(job),
        capture_output=True,
        text=True,
        env=os.environ | ({} if job.get("all_cores") else ONE_THREAD),
        timeout=900,
    )
    if done.returncode:
        raise RuntimeError(f"{job['library']} failed:\n{done.stderr[-2000:]}")
    results: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return results
