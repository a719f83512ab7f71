"""Runs the app on uvicorn, in this process or in several workers."""

import asyncio
import logging
import os
import signal
import socket
import ssl
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from tokenserve import billing
from tokenserve.errors import InvalidSettings, TokenserveError
from tokenserve.http.connection import Connection
from tokenserve.library.snapshot import Snapshot, snapshot_for
from tokenserve.runner import collector
from tokenserve.runner.logs import configure_logging
from tokenserve.settings import Settings

if TYPE_CHECKING:
    from tokenserve.http.app import Companion
    from tokenserve.runner.runner import Runner

STARTUP_FAILURE = 3  # On this exit status, uvicorn's supervisor stops instead of trying again.
# Loading a large vocabulary can hold the GIL for longer than the default five seconds.
WORKER_SILENCE_SECONDS = 60

logger = logging.getLogger("tokenserve")


class Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        from prometheus_client.multiprocess import mark_process_dead

        before = {process.pid for process in self.processes}
        super().keep_subprocess_alive()
        for pid in before - {process.pid for process in self.processes}:
            mark_process_dead(pid)  # type: ignore[no-untyped-call]

    def terminate_all(self) -> None:
        # While this copy of the listener is open, the kernel accepts connections that no worker will serve.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def serve(settings: Settings, companion: "Companion | None") -> None:
    configure_logging(settings)
    _check_certificate(settings)
    # uvicorn raises the signal again once it has drained. This makes that a clean exit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _listener(settings) as listener:
        snapshot = snapshot_for(settings)
        names = ", ".join(model.name for model in snapshot.models)
        listener.listen(2048)
        grpc = f", and gRPC on {settings.address(settings.grpc_port)}" if companion else ""
        logger.info("serving %s at %s%s", names, _address(listener, settings), grpc)
        if settings.workers == 1:
            uvicorn.Server(_config(settings, partial(_app, settings, snapshot, companion))).run([listener])
            return
        # Loading here has downloaded, checked and warned once, on behalf of all workers.
        del snapshot
        collector.resume(collect=True)
        with tempfile.TemporaryDirectory(prefix="tokenserve-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            supervisor = Supervisor(_config(settings, partial(_worker_app, settings, companion)), [listener])
            supervisor.run()
        if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
            raise TokenserveError("a worker could not start")


def _config(settings: Settings, factory: Callable[[], ASGIApp]) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=settings.workers,
        loop="uvloop",
        http=Connection,  # type: ignore[arg-type]  # A compiled class cannot inherit from asyncio.Protocol.
        ws="none",
        lifespan="on",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        timeout_graceful_shutdown=settings.shutdown_timeout,
        timeout_worker_healthcheck=WORKER_SILENCE_SECONDS,
    )


def _app(settings: Settings, snapshot: Snapshot, companion: "Companion | None") -> ASGIApp:
    from tokenserve.http.app import create_app
    from tokenserve.runner.runner import Runner

    runner = Runner(settings, snapshot)
    _drain_on_sigterm(runner)
    app = create_app(runner, companion)
    billing.warm_up()
    collector.resume()
    # The event loop waits this long for a busy thread's GIL after every system call; the default is 5 ms.
    sys.setswitchinterval(0.0005)
    return app


def _drain_on_sigterm(runner: "Runner") -> None:
    """SIGTERM drains; Ctrl-C stops at once. By now uvicorn's handler, which stops the server, is in place."""
    stop: Any = signal.getsignal(signal.SIGTERM)
    loop = asyncio.get_running_loop()

    def drain(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(runner.draining.set)
        loop.call_soon_threadsafe(loop.call_later, runner.settings.drain_seconds, stop, number, None)

    signal.signal(signal.SIGTERM, drain)


def _check_certificate(settings: Settings) -> None:
    try:
        if settings.tls_cert:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        raise InvalidSettings(f"the certificate {settings.tls_cert} or its key cannot be used: {error}") from None


def _worker_app(settings: Settings, companion: "Companion | None") -> ASGIApp:
    try:
        logging.disable(logging.WARNING)
        configure_logging(settings)
        snapshot = snapshot_for(settings.model_copy(update={"offline": True}))
        logging.disable(logging.NOTSET)
        return _app(settings, snapshot, companion)
    except Exception as error:
        logger.error("%s", error, exc_info=not isinstance(error, TokenserveError))
        sys.exit(STARTUP_FAILURE)


@contextmanager
def _listener(settings: Settings) -> Iterator[socket.socket]:
    try:
        listener = _bind_unix(str(settings.uds)) if settings.uds else _bind_tcp(settings)
    except OSError as error:
        place = settings.uds or settings.address(settings.port)
        raise InvalidSettings(f"cannot listen on {place}: {error.strerror or error}") from None
    try:
        with listener:
            yield listener
    finally:
        if settings.uds:
            settings.uds.unlink(missing_ok=True)


def _bind_tcp(settings: Settings) -> socket.socket:
    listener = socket.socket(settings.address_family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind((settings.host, settings.port))
    return listener


def _bind_unix(path: str) -> socket.socket:
    # A socket file that nobody answers on was left by a server that was killed.
    with socket.socket(socket.AF_UNIX) as probe, suppress(FileNotFoundError):
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            if Path(path).is_socket():
                Path(path).unlink()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    # Other containers of a pod run as other users; the folder's permissions decide who gets in.
    Path(path).chmod(0o666)
    return listener


def _address(listener: socket.socket, settings: Settings) -> str:
    if listener.family == socket.AF_UNIX:
        return f"unix:{listener.getsockname()}"
    return f"{'https' if settings.tls_cert else 'http'}://{settings.address(listener.getsockname()[1])}"
