"""grpc.health.v1.Health. It says what /health does."""

from collections.abc import Iterable
from functools import partial
from math import inf
from typing import Any

from ngh2 import NGH2Error

from tokenserve.errors import excerpt
from tokenserve.serving.grpc.call import Call
from tokenserve.serving.grpc.framing import Message
from tokenserve.serving.grpc.methods import SERVICE_NAME
from tokenserve.serving.grpc.standard.descriptors import message_type
from tokenserve.serving.grpc.standard.small_call import SmallCall
from tokenserve.serving.grpc.status import UnknownService

# The empty name stands for the whole server.
SERVICES = ("", SERVICE_NAME)
CheckRequest, CheckResponse, ListRequest, ListResponse = (
    message_type(f"grpc.health.v1.Health{name}")
    for name in ("CheckRequest", "CheckResponse", "ListRequest", "ListResponse")
)


def _status(call: Call) -> str:
    return "NOT_SERVING" if call.connection.runner.draining.is_set() else "SERVING"


class CheckCall(SmallCall):
    def on_request(self, message: Message) -> None:
        if (service := self.read(message, CheckRequest).service) not in SERVICES:
            raise UnknownService(f"there is no service {excerpt(service)}", remedy=f"ask for {SERVICE_NAME}")
        self.send(CheckResponse(status=_status(self)).SerializeToString())
        self.end(None)


class ListCall(SmallCall):
    def on_request(self, message: Message) -> None:
        self.read(message, ListRequest)
        statuses = {service: CheckResponse(status=_status(self)) for service in SERVICES}
        self.send(ListResponse(statuses=statuses).SerializeToString())
        self.end(None)


class WatchCall(SmallCall):
    """It stays open until its client or the server stops."""

    told = ""  # The last status that it was sent.

    def on_request(self, message: Message) -> None:
        self.tell(_status(self) if self.read(message, CheckRequest).service in SERVICES else "SERVICE_UNKNOWN")

    def tell(self, status: str) -> None:
        self.told = status
        self.send(CheckResponse(status=status).SerializeToString())
        self.note_change()

    def patience(self) -> float:
        is_watching = self.told and not (self.is_ended or self.connection.service.is_stopping)
        return inf if is_watching else super().patience()


def tell_watchers(calls: Iterable[Call]) -> None:
    """That the server has begun to drain."""
    for call in calls:
        if isinstance(call, WatchCall) and call.told == "SERVING" and not call.is_ended:
            try:
                call.tell("NOT_SERVING")
            except NGH2Error as error:
                call.fail(error)


CALLS: dict[bytes, Any] = {
    b"/grpc.health.v1.Health/Check": partial(CheckCall, is_stream=False),
    b"/grpc.health.v1.Health/List": partial(ListCall, is_stream=False),
    b"/grpc.health.v1.Health/Watch": partial(WatchCall, is_stream=True),
}
