"""A server on a machine that is short of shared memory, of room for files, or of file descriptors."""

import os
import resource
import select
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.servers import COMMAND, serving, wait_for
from tests.wire import answer_to, connection, head, post, read_answer

TINY = ("-v", "tiny-bpe")


def after(script):
    """The command, in a shell that first runs the script."""
    return ["sh", "-ec", f'{script}; exec "$@"', "sh", *COMMAND]


def with_own_shared_memory(options):
    """The command, with a tmpfs at /dev/shm that no other process has."""
    private, script = ["unshare", "--map-root-user", "--mount"], f"mount -t tmpfs -o {options} tmpfs /dev/shm"
    try:
        subprocess.run([*private, "sh", "-c", script], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"this machine allows no private mount: {getattr(error, 'stderr', error)}")
    return [*private, *after(script)]


@pytest.mark.parametrize("workers", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_requests_metrics_and_reloads_need_no_room_in_any_folder(workers, tmp_path):
    (config := tmp_path / "config.toml").write_text('vocabulary = ["tiny-bpe"]')
    # Another server in the same pod, such as vLLM, may have set the second variable for itself.
    env = {"TMPDIR": "/dev/shm", "PROMETHEUS_MULTIPROC_DIR": "/dev/shm"}
    command = with_own_shared_memory("size=256k")
    with serving("--config", config, "--workers", workers, command=command, env=env) as server:
        folder = Path(f"/proc/{server.process.pid}/root/dev/shm")
        assert folder.stat().st_dev != Path("/dev/shm").stat().st_dev
        left_by_a_kill = list(folder.iterdir())
        with pytest.raises(OSError, match="No space left"):
            (folder / "filler").write_bytes(bytes(512 << 10))

        names = [f"model-{number}" for number in range(4)]
        config.write_text(f"vocabulary = {[f'{name}=tiny-wordpiece' for name in names]}")
        wait_for(lambda: "reloaded in" in server.log)
        requests = [post(path, {"model": name, "text": "a"}) for name in names for path in ("/v1/count", "/v1/encode")]
        assert [answer_to(server, request).status for request in requests * 18] == [200] * 144
        wait_for(lambda: sum(server.metric("requests_total", model=name) for name in names) == 144)
        assert (server.metric("worker_deaths_total"), left_by_a_kill) == (0, [])


@pytest.mark.slow
def test_workers_start_where_nothing_can_be_written():
    with serving(*TINY, "--workers=2", command=with_own_shared_memory("ro"), env={"TMPDIR": "/dev/shm"}) as server:
        assert server.ok("/v1/count", text="a")["count"] == 1
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded in" in server.log)


@pytest.fixture
def clients():
    """Holds the test's connections, and gives it enough descriptors for them."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < 2048:
        pytest.skip(f"this machine allows a process only {hard} open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with ExitStack() as stack:
        yield stack
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def upload_among_idle_clients(server, clients):
    """Gives the upload's status, and how many of the 800 idle clients the server closed."""
    upload = clients.enter_context(connection(server, head(801) + b"a"))
    idle = select.poll()
    for number in range(800):
        # Half of them have had a reply, and half have yet to send anything.
        opened = clients.enter_context(connection(server, head(1) + b"a" if number % 2 else b""))
        assert not number % 2 or b" 200 " in opened.recv(4096)
        idle.register(opened, select.POLLIN)
        upload.sendall(b"a")
    return read_answer(clients.enter_context(upload.makefile("rb"))).status, len(idle.poll(0))


def test_a_soft_limit_on_files_is_raised_to_the_hard_one(clients):
    with serving(*TINY, "--header-timeout=60", command=after("ulimit -Sn 1024")) as server:
        assert upload_among_idle_clients(server, clients) == (200, 0)
        assert server.logged(level="warning") == []


def test_at_the_hard_limit_idle_connections_go_first_and_the_log_blames_the_limit(clients):
    with serving(*TINY, "--header-timeout=60", command=after("ulimit -n 1024")) as server:
        status, closed = upload_among_idle_clients(server, clients)
        assert (status, closed > 0) == (200, True)
        [warning] = wait_for(lambda: server.logged(level="warning"))
        assert "1,024 open files" in warning["message"]
        assert server.logged(message="request") == []

        clients.close()
        stalled = []
        for _ in range(800):
            stalled.append(clients.enter_context(connection(server, head(2) + b"a")))
            assert answer_to(server, head(1) + b"a").status == 200
        assert stalled[0].recv(4096).startswith(b"HTTP/1.1 503")
        dropped = wait_for(lambda: server.logged(message="request"))
        assert {(line["status"], line["error"]) for line in dropped} == {(503, "overloaded")}


@pytest.mark.slow
def test_a_worker_that_is_silent_for_a_minute_is_replaced():
    with serving(*TINY, "--workers=2", headers={"connection": "close"}) as server:
        frozen = min(wait_for(lambda: len(server.workers) == 2 and server.workers))
        os.kill(frozen, signal.SIGSTOP)
        wait_for(lambda: server.ok("/v1/count", text="a") and f"(pid {frozen}) was ended" in server.log, 90)
        assert "has not answered for 60 seconds" in server.log
        wait_for(lambda: len(server.workers - {frozen}) == 2)
        assert server.metric("worker_deaths_total") == 1


# The second worker gets no further than its fork, and is killed once the marker file exists.
KILLING_ONE_EARLY = """
import os, runpy, sys, time
forks = []
def after_fork():
    while len(forks) == 2 and not os.path.exists(%r):
        time.sleep(0.01)
    if len(forks) == 2:
        os.kill(os.getpid(), 9)
os.register_at_fork(before=lambda: forks.append(1), after_in_child=after_fork)
runpy.run_module("tokenserve", run_name="__main__")
"""


@pytest.mark.slow
def test_a_worker_that_dies_while_it_starts_does_not_end_one_that_is_serving(tmp_path):
    command = [sys.executable, "-c", KILLING_ONE_EARLY % str(marker := tmp_path / "serving")]
    with serving(*TINY, "--workers=2", command=command) as server:
        marker.touch()
        wait_for(lambda: "signal 9" in server.log)
        assert "starting another" in server.log
        assert server.metric("worker_deaths_total") == 1
