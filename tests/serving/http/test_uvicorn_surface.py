"""What our protocol relies on of uvicorn beyond its documentation. A release that renames any of it fails here."""

import asyncio

import uvicorn
import uvloop


def test_uvicorn_keeps_the_lifespans_state_and_asks_each_connection_to_shut_down():
    seen = {}

    class Protocol(asyncio.Protocol):
        def shutdown(self):
            seen["shut down"] = True
            server.server_state.connections.discard(self)

    class Server(uvicorn.Server):
        async def startup(self, sockets=None):
            await super().startup([])
            seen["state"] = self.lifespan.state
            self.server_state.connections.add(Protocol())
            asyncio.get_running_loop().call_soon(setattr, self, "should_exit", True)

    async def app(scope, receive, send):
        scope["state"]["dispatcher"] = "ours"
        for stage in ("startup", "shutdown"):
            await receive()
            await send({"type": f"lifespan.{stage}.complete"})

    server = Server(uvicorn.Config(app, http=asyncio.Protocol, lifespan="on", log_config=None))
    uvloop.run(asyncio.wait_for(server.serve([]), 30))
    assert seen == {"state": {"dispatcher": "ours"}, "shut down": True}
