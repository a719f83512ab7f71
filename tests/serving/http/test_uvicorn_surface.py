"""What our protocol relies on of uvicorn beyond its documentation. A release that renames any of it fails here."""

import asyncio
import socket

import uvicorn
import uvloop


def test_uvicorn_hands_a_protocol_its_state_and_asks_it_to_shut_down():
    seen = {}

    class Protocol(asyncio.Protocol):
        def __init__(self, *, server_state, app_state, **_):
            self.connections, seen["state"] = server_state.connections, app_state

        def connection_made(self, transport):
            self.connections.add(self)
            server.should_exit = True

        def shutdown(self):
            seen["shut down"] = True
            self.connections.discard(self)

    async def app(scope, receive, send):
        scope["state"]["dispatcher"] = "ours"
        for stage in ("startup", "shutdown"):
            await receive()
            await send({"type": f"lifespan.{stage}.complete"})

    server = uvicorn.Server(uvicorn.Config(app, http=Protocol, lifespan="on", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        uvloop.run(asyncio.wait_for(server.serve([listener]), 30))
    assert seen == {"state": {"dispatcher": "ours"}, "shut down": True}
