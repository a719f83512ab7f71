"""A real nginx, with the config that deploy/ ships, on free ports."""

import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.servers import free_port, program, wait_for

SHIPPED = Path(__file__).parent.parent / "deploy" / "nginx.conf"


@contextmanager
def nginx(replica_ports, strips_prefix=False):
    """Gives the URL of the prefix, with no slash at its end."""
    port, config = free_port(), SHIPPED.read_text()
    for shipped, ours in zip((8080, 8001, 8002, 8003), (port, *replica_ports), strict=True):
        config = config.replace(f"127.0.0.1:{shipped}", f"127.0.0.1:{ours}")
    if strips_prefix:
        config = config.replace("proxy_pass http://tokenserve;", "proxy_pass http://tokenserve/;")
    url = f"http://127.0.0.1:{port}/tokens"

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False).is_success

    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # Its workers run as another user.
        Path(folder, "nginx.conf").write_text(config)
        with subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                wait_for(answers)
                yield url
            finally:
                process.terminate()
