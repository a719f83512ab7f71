"""The playground's own routes. They are no part of the API, and may change in any release."""

from typing import Any

from tokenserve.base.json.reader import BYTES_PER_BYTE
from tokenserve.base.plaintext import text_of_file
from tokenserve.base.validation import validated
from tokenserve.errors import LimitExceeded, UnreadableBody, UnreadableText
from tokenserve.serving.http.bodies import decoding
from tokenserve.serving.http.body_route import BodyRoute, ForeignRoute
from tokenserve.serving.http.request import HttpRequest
from tokenserve.serving.http.routing import Router
from tokenserve.serving.playground import operations

# A page becomes slow with more, and a browser keeps little more across a reload.
LARGEST_FILE_BYTES = 1_000_000


class ChatRoute(ForeignRoute):
    def request_from(self, fields: dict[str, Any], http_request: HttpRequest) -> operations.ChatViewRequest:
        options = decoding.query_options(http_request.query, operations.ChatViewOptions)
        return operations.ChatViewRequest(fields, validated(operations.ChatViewOptions, options))


class FileRoute(ForeignRoute):
    """The body is a file, which is read as the command line would read it. The runner has undone any gzip."""

    def parsed_size(self, http_request: HttpRequest) -> tuple[int, int]:
        return 1, BYTES_PER_BYTE * len(http_request.body)

    def read(self, http_request: HttpRequest) -> operations.OpenedFile:
        if len(http_request.body) > LARGEST_FILE_BYTES:
            raise LimitExceeded("it is over 1 MB", remedy='count it with "tokenserve count"', limit=LARGEST_FILE_BYTES)
        try:
            return operations.OpenedFile(text_of_file(http_request.body))
        except UnreadableText as error:
            raise UnreadableBody(error.cause, remedy="save it as UTF-8 text") from None


router = Router(prefix="/playground", include_in_schema=False)
router.add_api_route("/compare", operations.compare_in_windows, methods=["POST"], route_class_override=BodyRoute)
router.add_api_route("/chat", operations.show_chat, methods=["POST"], route_class_override=ChatRoute)
router.add_api_route("/fit", operations.fit_to_budget, methods=["POST"], route_class_override=ChatRoute)
router.add_api_route("/file", operations.file_text, methods=["POST"], route_class_override=FileRoute)


@router.get("/hosted")
async def hosted_names() -> Any:
    return operations.hosted_names()
