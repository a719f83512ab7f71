"""The gRPC server of one worker. It lives as long as that worker's HTTP app."""

import asyncio
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from tokenserve.errors import InvalidSettings
from tokenserve.serving.settings import Settings

if TYPE_CHECKING:
    from tokenserve.serving.runner.runner import Runner


def check_port(settings: Settings) -> None:
    """Workers share the port, so they would also share it with a stranger, and say nothing."""
    try:
        if settings.grpc_port == settings.port and not settings.uds:
            raise OSError("HTTP has that port")
        _listener(settings, is_shared=False).close()
    except OSError as error:
        raise InvalidSettings(f"cannot listen on {settings.address(settings.grpc_port)} for gRPC: {error}") from None


def _listener(settings: Settings, is_shared: bool) -> socket.socket:
    """Each worker has its own, so that the kernel spreads connections. They last too long to go to whoever is awake."""
    family = settings.address_family
    is_dual = family == socket.AF_INET6 and socket.has_dualstack_ipv6()
    address = (settings.host, settings.grpc_port)
    return socket.create_server(address, family=family, reuse_port=is_shared, dualstack_ipv6=is_dual)


@asynccontextmanager
async def running(options: Mapping[str, Any], runner: "Runner") -> AsyncIterator[None]:
    """`options` are for the event loop's `create_server`."""
    from tokenserve.serving.grpc.connection import Connection
    from tokenserve.serving.grpc.service import Service
    from tokenserve.serving.grpc.standard.health import tell_watchers

    settings, service = runner.settings, Service(runner)
    connection: Any = partial(Connection, service)
    server = await service.loop.create_server(connection, sock=_listener(settings, is_shared=True), **options)

    async def drain() -> None:
        await runner.draining.wait()
        tell_watchers(service.calls())
        await asyncio.sleep(settings.drain_seconds)
        server.close()
        await service.stop(settings.shutdown_timeout)

    draining = asyncio.create_task(drain())
    try:
        yield
    finally:
        if runner.draining.is_set():
            await draining
        else:
            draining.cancel()
            server.close()
            await service.stop(0)
