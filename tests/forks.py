"""Starts tokenserve's commands as forks of a process that has imported them, since imports are most of a start.

A fork is a real process, with its own streams, variables, folder and exit. It cannot show a fault in what a command
imports or when, and all forks hash strings alike. A test of such things passes `command=COMMAND` to `run` or `serving`.
"""

import atexit
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module

IMPORTED = [
    *(
        f"tokenserve.cli.{name}"
        for name in ("main", "compare", "count", "decode", "encode", "estimate", "serve", "train")
    ),
    "tokenserve.serving.process.start",
    "tokenserve.serving.http.routes.openapi",
    "tokenserve.chat.formats.jinja.template",
    "genai_prices.data",
    "huggingface_hub.file_download",
]
# No import reads these variables, so a fork may have its own values of them.
READ_LATER = ("TOKENSERVE_", "PYTEST_", "COLUMNS", "OLLAMA_MODELS", "VLLM_SYSTEM_START_DATE")

_usual_variables = {}


def _read_at_import(variables):
    return {name: value for name, value in variables.items() if not name.startswith(READ_LATER)}


def allow():
    """Only pytest calls this, before any test can have changed a variable. Benchmarks get new interpreters."""
    _usual_variables.update(_read_at_import(os.environ))


def can_fork(variables):
    return sys.platform == "linux" and _read_at_import(variables) == _usual_variables


class Fork:
    """It has as much of `subprocess.Popen` as the tests use, and leads a session of its own."""

    _asking = threading.Lock()

    def __init__(self, arguments, streams, env, cwd=None):
        self.args, self.returncode = arguments, None
        ours, theirs = socket.socketpair()
        with ours, theirs, self._asking:
            socket.send_fds(_parent(), [b"."], [theirs.fileno(), *streams])
            ours.sendall(json.dumps([arguments, env, os.path.realpath(cwd or ".")]).encode() + b"\n")
            self._replies = ours.makefile("rb", buffering=0)
        self.pid = int(self._replies.readline())

    def poll(self, timeout=0):
        if self.returncode is None:
            waiting = select.poll()
            waiting.register(self._replies, select.POLLIN)
            if waiting.poll(timeout and timeout * 1000):
                with self._replies:
                    self.returncode = int(self._replies.readline())
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _parent():
    ours, theirs = socket.socketpair()
    with theirs:
        # Python notes at its start that standard input cannot seek, which must stay true in the forks.
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=_usual_variables,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    atexit.register(process.communicate, timeout=10)
    atexit.register(ours.shutdown, socket.SHUT_RDWR)
    return ours


def _fork_on_request(requests):
    """It returns only in a fork that is to run a command. Another fork, between the two, reports the exit status."""
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if os.fork():
            for descriptor in descriptors:
                os.close(descriptor)
            continue
        requests.close()
        with socket.socket(fileno=descriptors[0]) as caller, caller.makefile("rb") as request:
            arguments, variables, folder = json.loads(request.readline())
            if not (pid := os.fork()):
                os.setsid()
                for number, descriptor in enumerate(descriptors[1:]):
                    os.dup2(descriptor, number)
                    os.close(descriptor)
                os.chdir(folder)
                os.environ.update(variables)
                sys.argv = ["tokenserve", *arguments]
                return
            for descriptor in descriptors[1:]:
                os.close(descriptor)
            with suppress(ConnectionError):
                caller.sendall(b"%d\n" % pid)
                caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    with suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
    os._exit(0)


if __name__ == "__main__":
    gc.disable()
    for module in IMPORTED:
        import_module(module)
    gc.freeze()
    gc.enable()
    _fork_on_request(socket.socket(fileno=int(sys.argv[1])))
    import_module("tokenserve.__main__").main()
