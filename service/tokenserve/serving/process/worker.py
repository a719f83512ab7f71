"""Runs one worker on uvicorn, until it is told to stop."""

import asyncio
import signal
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any, Protocol

import uvicorn
from starlette.types import ASGIApp

from tokenserve.serving.app import Lifespan, create_app, metrics_dispatcher
from tokenserve.serving.grpc.server import running as running_grpc
from tokenserve.serving.http.protocol.connection import connection_factory
from tokenserve.serving.process.listeners import BACKLOG, Listeners
from tokenserve.serving.process.loaded_config import LoadedConfig
from tokenserve.serving.runner import gc_control
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.runner.shared_counters import SharedCounters
from tokenserve.serving.settings import Settings

STARTUP_FAILURE = 3  # An exit status.
# Connections close themselves when the time to shut down is up, and uvicorn waits this much longer for them.
CLOSING_SECONDS = 1


class ConfigSource(Protocol):
    """What keeps a worker's config current."""

    current: LoadedConfig

    def running(self, runner: Runner, stop: Callable[[], None]) -> AbstractAsyncContextManager[None]: ...


def serve(source: ConfigSource, listeners: Listeners, counters: SharedCounters) -> None:
    settings, certificate = source.current.settings, listeners.certificate

    def stop() -> None:
        server.should_exit = True

    def app() -> ASGIApp:
        gc_control.resume()
        gc_control.leave_full_collections_to_the_monitor()
        # The collector now passes over all that exists. A resolver that is in use refers to itself, so only the
        # collector can free it after a reload. Requests therefore use a copy that is made after that point.
        runner = Runner(settings, replace(source.current.resolver), counters)
        grpc_options = _listening(settings, certificate.grpc_context if certificate else None)
        lifespans: list[Lifespan] = [partial(running_grpc, grpc_options)] if settings.grpc_port else []
        lifespans += [partial(_serving_metrics, listeners.metrics)] if listeners.metrics else []
        made = create_app(runner, [*lifespans, partial(source.running, stop=stop)])
        _drain_on_sigterm(runner)
        # The event loop waits this long for a busy thread's GIL after every system call; the default is 5 ms.
        sys.setswitchinterval(0.0005)
        return made

    server = _Server(settings, listeners, app)
    server.run([listeners.main])
    if not server.started:
        sys.exit(STARTUP_FAILURE)


class _Server(uvicorn.Server):
    """It starts to accept connections itself, since uvicorn has no setting for the time that TLS may take."""

    def __init__(self, settings: Settings, listeners: Listeners, factory: Callable[[], ASGIApp]) -> None:
        super().__init__(_config(settings, factory))
        self._listener = listeners.main
        self._options = _listening(settings, listeners.certificate.context if listeners.certificate else None)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        connection = connection_factory(self.lifespan.state["dispatcher"], self.server_state.connections)
        loop = asyncio.get_running_loop()
        self.servers.append(await loop.create_server(connection, sock=self._listener, **self._options))


def _listening(settings: Settings, tls: ssl.SSLContext | None) -> dict[str, Any]:
    """Options for the event loop's `create_server`."""
    timeouts = {"ssl_handshake_timeout": settings.header_timeout, "ssl_shutdown_timeout": settings.body_timeout}
    return {"backlog": BACKLOG, "ssl": tls, **(timeouts if tls else {})}


def _config(settings: Settings, factory: Callable[[], ASGIApp]) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=1,
        loop="uvloop",
        http=asyncio.Protocol,  # Unused, but the default would have uvicorn import its own.
        ws="none",
        lifespan="on",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=settings.shutdown_timeout + CLOSING_SECONDS,
    )


@asynccontextmanager
async def _serving_metrics(listener: socket.socket, runner: Runner) -> AsyncIterator[None]:
    connection = connection_factory(metrics_dispatcher(runner), set())
    with closing(await asyncio.get_running_loop().create_server(connection, sock=listener)):
        yield


def _drain_on_sigterm(runner: Runner) -> None:
    """SIGTERM drains; Ctrl-C stops at once. By now uvicorn's handler, which stops the server, is in place."""
    stop: Any = signal.getsignal(signal.SIGTERM)
    loop = asyncio.get_running_loop()

    def drain(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(runner.draining.set)
        loop.call_soon_threadsafe(loop.call_later, runner.settings.drain_seconds, stop, number, None)

    signal.signal(signal.SIGTERM, drain)
