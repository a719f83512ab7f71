"""Turns the bytes of one connection into requests, with httptools."""

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from tokenserve.errors import TokenserveError, UnreadableBody
from tokenserve.serving.http.protocol.heads import KnownHead, known_head
from tokenserve.serving.http.request import HttpRequest

# Of a request's headers, and likewise of its trailers.
MAX_HEAD_BYTES = 256 << 10
MAX_HEADERS = 1024
SPACE = ord(" ")
NO_REQUEST = HttpRequest({})


class RequestReader:
    """The methods that start with `on_` are httptools' callbacks."""

    def __init__(self) -> None:
        self.arrived: list[HttpRequest] = []  # Those whose heads are whole, in order. The last may lack its body.
        self.current = NO_REQUEST
        self.in_message = False
        self.is_broken = False
        self.bytes_since_body = 0  # The headers, trailers and chunk sizes that httptools may be holding.
        self._parser: HttpRequestParser | None = _parser_for(self)
        self._known_head: KnownHead | None = None  # The last that httptools parsed, if another may be taken for it.
        self._body_left = 0  # Of a request whose head was taken for that one, and which httptools never sees.

    def feed(self, data: bytes) -> int:
        """Returns how many of the bytes it took."""
        at, size = 0, len(data)
        while at < size:
            if self._body_left:
                at = self._take_body(data, at)
            elif not self.in_message and self._take_known_head(data, at):
                at += self.bytes_since_body
                if not self._body_left:
                    self.on_message_complete()
            else:
                return at + self._parse(data[at:])
        return at

    def _take_known_head(self, data: bytes, start: int) -> bool:
        head = self._known_head
        if head is None or (headers := head.match(data, start)) is None:
            return False
        request = HttpRequest(headers)
        request.method, request.url, request.has_head, request.head_bytes = head.method, head.url, True, head.head_bytes
        self.current, self.in_message = request, True
        self.bytes_since_body, self._body_left = head.head_bytes, head.body_bytes
        self.arrived.append(request)
        return True

    def _take_body(self, data: bytes, start: int) -> int:
        """Returns where it ends."""
        end = min(start + self._body_left, len(data))
        self.on_body(data[start:end])
        self._body_left -= end - start
        if not self._body_left:
            self.on_message_complete()
        return end

    def _parse(self, data: bytes) -> int:
        assert self._parser
        self.bytes_since_body += len(data)
        is_at_start, earlier = not self.in_message, len(self.arrived)
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade()
            return int(upgrade.args[0])
        except HttpParserError as error:
            self.fail(UnreadableBody(f"the request is not valid HTTP/1.1 ({error})"))
        else:
            if self.in_message and (self.bytes_since_body > MAX_HEAD_BYTES or len(self.current.headers) > MAX_HEADERS):
                self.fail(UnreadableBody("the request's headers or trailers are too long"))
            elif is_at_start and len(self.arrived) == earlier + 1:
                first = self.arrived[earlier]
                if first is self.current and first.keep_alive and data.startswith(b"POST "):
                    self._known_head = known_head(data, first.method, first.url, first.headers)
        return len(data)

    def fail(self, error: TokenserveError) -> None:
        """Ends the connection with this error, once the requests before the current one have been answered."""
        request = self.current if self.in_message else HttpRequest({})
        if not request.has_head:
            request.url, request.has_head = b"", True
            self.arrived.append(request)
        request.refuse(error)
        request.keep_alive, self.is_broken = False, True

    def close(self) -> None:
        """The parser refers back to its reader, so without this both would wait for the garbage collector."""
        self._parser, self._known_head, self.current = None, None, NO_REQUEST
        self.arrived.clear()

    def forget(self, answered: HttpRequest) -> None:
        """An idle connection must not keep its last request, with that one's text and ids."""
        if self.current is answered and not self.in_message:
            self.current = NO_REQUEST

    def is_discarding(self) -> bool:
        """Whether the bytes that come next are of a body that is thrown away."""
        return self.in_message and self.current.has_head and not self.current.wants_body

    def expects_continue(self, request: HttpRequest) -> bool:
        """Whether the client is waiting to be told to send this request's body. HTTP/1.0 has no way to tell it."""
        assert self._parser
        is_asked = request.headers.get(b"expect", b"").lower() == b"100-continue"
        return is_asked and self._parser.get_http_version() == "1.1"

    def on_message_begin(self) -> None:
        self.current, self.in_message, self._known_head = HttpRequest({}), True, None

    def on_url(self, part: bytes) -> None:
        self.current.url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        # Trailers come this way too, and must not pass for headers.
        if not self.current.has_head:
            self.current.headers[name.lower()] = value.rstrip(b" \t") if value and value[-1] <= SPACE else value

    def on_headers_complete(self) -> None:
        request, parser = self.current, self._parser
        assert parser
        request.method = parser.get_method()
        if not parser.should_upgrade():
            request.keep_alive = parser.should_keep_alive()
            # An HTTP/1.0 client may ask for that too, but would need a header in the reply to believe it.
            if request.keep_alive and (b"connection" in request.headers or b"proxy-connection" in request.headers):
                request.keep_alive = parser.get_http_version() == "1.1"
            request.has_head, request.head_bytes = True, self.bytes_since_body
            self.arrived.append(request)

    def on_body(self, part: bytes) -> None:
        request, self.bytes_since_body = self.current, 0
        if not request.wants_body:
            return
        if not request.body:
            request.body = part
            return
        if isinstance(request.body, bytes):
            request.body = bytearray(request.body)
        request.body += part

    def on_message_complete(self) -> None:
        self.current.is_whole, self.in_message, self.bytes_since_body = True, False, 0

    def _decline_upgrade(self) -> None:
        """curl --http2 and Java's client offer to switch to HTTP/2, and send their body in case we do not.

        httptools takes the offer as accepted, and skips that body. So the request is read again without the offer.
        """
        assert self._parser
        offer, version = self.current, self._parser.get_http_version().encode()
        if offer.headers.pop(b"upgrade", None) is None or offer.method == b"CONNECT":
            self.fail(UnreadableBody("this server is not a proxy"))
            return
        lines = [b"%b %b HTTP/%b" % (offer.method, offer.url, version), *map(b": ".join, offer.headers.items())]
        self._parser = _parser_for(self)
        self.feed(b"\r\n".join([*lines, b"", b""]))


def _parser_for(reader: RequestReader) -> HttpRequestParser:
    parser = HttpRequestParser(reader)
    # Bytes after a request that said "Connection: close" are ignored, so that it still gets its reply.
    parser.set_dangerous_leniencies(lenient_data_after_close=True)
    return parser
