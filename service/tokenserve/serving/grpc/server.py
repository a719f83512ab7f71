"""The gRPC server of one worker. It lives as long as that worker's HTTP app."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from tokenserve.errors import InvalidSettings
from tokenserve.serving.settings import Settings

if TYPE_CHECKING:
    from tokenserve.serving.runner.runner import Runner

READ_AHEAD_BYTES = 32 << 10
LEAST_PING_MILLISECONDS = 100
LARGEST_OPTION = (1 << 31) - 1
POLL_SECONDS, LAST_REPLIES_SECONDS = 0.1, 1


def _milliseconds(seconds: float) -> int:
    return min(round(1000 * seconds), LARGEST_OPTION)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """gRPC logs a traceback if a caller leaves just as its reply is sent, and no handler can catch that."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "ExecuteBatchError")


def check_port(settings: Settings) -> None:
    """Workers share the port, so gRPC itself would also share it with a stranger, and say nothing."""
    try:
        if settings.grpc_port == settings.port and not settings.uds:
            raise OSError("HTTP has that port")
        socket.create_server((settings.host, settings.grpc_port), family=settings.address_family).close()
    except OSError as error:
        raise InvalidSettings(f"cannot listen on {settings.address(settings.grpc_port)} for gRPC: {error}") from None


@asynccontextmanager
async def running(key_and_chain: tuple[bytes, bytes] | None, runner: "Runner") -> AsyncIterator[None]:
    import grpc
    from grpc_health.v1 import health, health_pb2, health_pb2_grpc
    from grpc_reflection.v1alpha import reflection

    from tokenserve.serving.grpc.handlers import SERVICE_NAME, Handlers
    from tokenserve.serving.grpc.receiver import Receiver

    logging.getLogger("grpc._cython.cygrpc").addFilter(_is_worth_logging)
    settings = runner.settings
    most_pending = min(max(4 * settings.max_requests_in_flight, 1000), LARGEST_OPTION)
    handlers = Handlers(runner, receiver := Receiver(runner))
    server = grpc.aio.server(
        handlers=[handlers.table()],
        options=[
            ("grpc.max_receive_message_length", min(settings.max_body_bytes, LARGEST_OPTION)),
            ("grpc.so_reuseport", 1),
            # gRPC would otherwise let a client send megabytes for a call before its key has been checked.
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", READ_AHEAD_BYTES),
            # A client that has frozen keeps its replies unsent. It is found out when it does not answer a ping.
            ("grpc.keepalive_time_ms", _milliseconds(settings.body_timeout)),
            ("grpc.keepalive_timeout_ms", _milliseconds(settings.body_timeout)),
            # By default, gRPC drops a client that pings more often than every five minutes, or when it has no call.
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.http2.min_ping_interval_without_data_ms", LEAST_PING_MILLISECONDS),
            ("grpc.max_connection_idle_ms", _milliseconds(settings.keep_alive)),
            # gRPC cancels calls that arrive while this many are waiting for their handlers to start.
            ("grpc.server.max_pending_requests", most_pending),
            ("grpc.server.max_pending_requests_hard_limit", most_pending),
        ],
        # Above the bounds of admission and of the receiver, which refuse with the right status and count it.
        maximum_concurrent_rpcs=min(8 * settings.max_requests_in_flight + 64, LARGEST_OPTION),
    )
    statuses = health.aio.HealthServicer()
    await statuses.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(statuses, server)
    reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    address = settings.address(settings.grpc_port)
    if key_and_chain:
        server.add_secure_port(address, grpc.ssl_server_credentials([key_and_chain]))
    else:
        server.add_insecure_port(address)

    async def drain() -> None:
        await runner.draining.wait()
        await statuses.enter_graceful_shutdown()
        await asyncio.sleep(settings.drain_seconds)
        receiver.end_idle_streams()
        stopping = asyncio.create_task(server.stop(settings.shutdown_timeout))
        await asyncio.wait([stopping], timeout=POLL_SECONDS)
        while handlers.unfinished and not stopping.done():
            await asyncio.wait([stopping], timeout=POLL_SECONDS)
        # Streams of the health and reflection services never end by themselves. The shorter of the two graces counts.
        await asyncio.gather(stopping, server.stop(LAST_REPLIES_SECONDS))

    await server.start()
    draining = asyncio.create_task(drain())
    try:
        yield
    finally:
        if runner.draining.is_set():
            await draining
        draining.cancel()
        await server.stop(None)
