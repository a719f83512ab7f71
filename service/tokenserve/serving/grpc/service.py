"""What the gRPC connections of one worker share: its methods, its bounds on calls and connections, and its end."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Callable

from tokenserve.errors import CallerLeft, Draining
from tokenserve.serving.grpc import tokenizer
from tokenserve.serving.grpc.call import Call
from tokenserve.serving.grpc.connection import GRACE_SECONDS, Connection
from tokenserve.serving.grpc.standard import health, reflection
from tokenserve.serving.http.protocol.file_descriptors import connections_to_drop
from tokenserve.serving.http.protocol.write_batcher import WriteBatcher
from tokenserve.serving.runner.admission import Headers
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.runner.turns import Turns

WAITING_CALLS_PER_SLOT = 2
# A connection's bound is above the worker's, which refuse a call with a status. At this one, a client only queues it.
STREAMS_PER_SLOT, SPARE_STREAMS, MOST_STREAMS = 8, 64, (1 << 31) - 1
POLL_SECONDS = 0.05

NewCall = Callable[[Connection, int, Headers], Call]


class Service:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.loop, self.batcher = runner, asyncio.get_running_loop(), WriteBatcher()
        self.turns = Turns()
        self.connections: set[Connection] = set()
        self.paused: set[Connection] = set()  # Those that have bytes which are yet to be parsed.
        self.calls_by_path: dict[bytes, NewCall] = {**tokenizer.CALLS, **health.CALLS, **reflection.CALLS}
        self.is_stopping = False
        slots = runner.settings.max_requests_in_flight
        self.most_streams = min(STREAMS_PER_SLOT * slots + SPARE_STREAMS, MOST_STREAMS)
        self._most_waiting = WAITING_CALLS_PER_SLOT * slots
        # Each kind of call has its own bound, so that those which need no key cannot push the others out.
        self._waiting = defaultdict[type[Call], OrderedDict[Call, None]](OrderedDict)

    def admit(self, connection: Connection, descriptor: int) -> None:
        self.connections.add(connection)
        for each in connections_to_drop(self.connections, descriptor):
            each.drop(CallerLeft() if each.is_idle() else self.runner.admission.refusal("connections"))
        if self.is_stopping:
            connection.leave()

    def note_waiting(self, call: Call) -> None:
        """It waits for its client. If too many do, the one that has been silent longest is ended."""
        waiting = self._waiting[type(call)]
        waiting[call] = None
        waiting.move_to_end(call)
        if len(waiting) > self._most_waiting:
            waiting.popitem(last=False)[0].abort(self.runner.admission.refusal("requests"))

    def stop_waiting(self, call: Call) -> None:
        self._waiting[type(call)].pop(call, None)

    def calls(self) -> list[Call]:
        return [call for connection in self.connections for call in connection.calls.values()]

    async def stop(self, seconds: float) -> None:
        """Calls get this long to finish. Every one that is left then ends in UNAVAILABLE."""
        self.is_stopping = True
        for connection in self.connections:
            connection.leave()
        for call in self.calls():
            call.renew_deadline()  # An idle stream now has less time.
        await self._wait_for_connections(seconds)
        cause = Draining(f"the server stopped after waiting {seconds:g} seconds for this")
        for call in self.calls():
            call.abort(cause)
        await self._wait_for_connections(GRACE_SECONDS if seconds else POLL_SECONDS)
        for connection in list(self.connections):
            connection.drop(cause)

    async def _wait_for_connections(self, seconds: float) -> None:
        until = self.loop.time() + seconds
        while self.connections and self.loop.time() < until:
            await asyncio.sleep(POLL_SECONDS)
