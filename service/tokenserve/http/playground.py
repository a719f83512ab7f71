"""The playground's own routes. They are no part of the API, and may change in any release."""

from typing import Any

from fastapi import APIRouter

from tokenserve.errors import LimitExceeded, UnreadableBody, UnreadableText
from tokenserve.http import bodies
from tokenserve.http.exchange import Exchange
from tokenserve.http.routing import BodyRoute, ForeignRoute
from tokenserve.operations import playground
from tokenserve.operations.parsing import BYTES_PER_BYTE
from tokenserve.plaintext import text_of_file
from tokenserve.validation import validated

# A page becomes slow with more, and a browser keeps little more across a reload.
LARGEST_FILE_BYTES = 1_000_000


class ChatRoute(ForeignRoute):
    def request_from(self, fields: dict[str, Any], exchange: Exchange) -> playground.ChatCall:
        options = bodies.with_query({}, exchange.query, playground.ChatOptions)
        return playground.ChatCall(fields, validated(playground.ChatOptions, options))


class FileRoute(ForeignRoute):
    """The body is a file, which is read as the command line would read it. The gateway has undone any gzip."""

    def costs(self, exchange: Exchange) -> tuple[int, int]:
        return 1, BYTES_PER_BYTE * len(exchange.body)

    def read(self, exchange: Exchange) -> playground.OpenedFile:
        if len(exchange.body) > LARGEST_FILE_BYTES:
            raise LimitExceeded("it is over 1 MB", remedy='count it with "tokenserve count"', limit=LARGEST_FILE_BYTES)
        try:
            return playground.OpenedFile(text_of_file(exchange.body))
        except UnreadableText as error:
            raise UnreadableBody(error.cause, remedy="save it as UTF-8 text") from None


router = APIRouter(prefix="/playground", include_in_schema=False)
router.add_api_route("/compare", playground.compare_in_windows, methods=["POST"], route_class_override=BodyRoute)
router.add_api_route("/chat", playground.show_chat, methods=["POST"], route_class_override=ChatRoute)
router.add_api_route("/fit", playground.fit_to_budget, methods=["POST"], route_class_override=ChatRoute)
router.add_api_route("/file", playground.file_text, methods=["POST"], route_class_override=FileRoute)


@router.get("/hosted")
async def hosted_names() -> Any:
    return playground.hosted_names()
