"""The gRPC server of one worker. It lives as long as that worker's HTTP app."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from tokenserve.errors import InvalidSettings
from tokenserve.settings import Settings

if TYPE_CHECKING:
    from tokenserve.runner.runner import Runner


def check_port(settings: Settings) -> None:
    """Workers share the port, so gRPC itself would also share it with a stranger, and say nothing."""
    try:
        if settings.grpc_port == settings.port and not settings.uds:
            raise OSError("HTTP has that port")
        socket.create_server((settings.host, settings.grpc_port), family=settings.address_family).close()
    except OSError as error:
        raise InvalidSettings(f"cannot listen on {settings.address(settings.grpc_port)} for gRPC: {error}") from None


@asynccontextmanager
async def running(runner: "Runner") -> AsyncIterator[None]:
    import grpc
    from grpc_health.v1 import health, health_pb2, health_pb2_grpc
    from grpc_reflection.v1alpha import reflection

    from tokenserve.rpc.handlers import SERVICE_NAME, Handlers

    settings = runner.settings
    server = grpc.aio.server(
        handlers=[Handlers(runner).table()],
        options=[
            ("grpc.max_receive_message_length", min(settings.max_body_bytes, (1 << 31) - 1)),
            ("grpc.so_reuseport", 1),
        ],
        # Above admission's own bound, which refuses with the right status and counts it.
        maximum_concurrent_rpcs=2 * settings.max_requests_in_flight + 16,
    )
    statuses = health.aio.HealthServicer()
    await statuses.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(statuses, server)
    reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    address = settings.address(settings.grpc_port)
    if settings.tls_cert:
        pair = ((settings.tls_key or settings.tls_cert).read_bytes(), settings.tls_cert.read_bytes())
        server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
    else:
        server.add_insecure_port(address)

    async def drain() -> None:
        await runner.draining.wait()
        await statuses.enter_graceful_shutdown()
        await asyncio.sleep(settings.drain_seconds)
        await server.stop(settings.shutdown_timeout)

    await server.start()
    draining = asyncio.create_task(drain())
    try:
        yield
    finally:
        if runner.draining.is_set():
            await draining
        draining.cancel()
        await server.stop(None)
