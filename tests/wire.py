"""HTTP/1.1 by hand, for what no well-behaved client library would send."""

import json
import socket
from contextlib import closing, suppress
from http.client import parse_headers
from typing import NamedTuple


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


def connection(server, sent=b"", timeout=60):
    opened = socket.create_connection(("127.0.0.1", server.port), timeout=timeout)
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    opened.sendall(sent)
    return opened


def head(size, path="/v1/count", *headers):
    """The head of a POST, of plain text unless other headers are given. A size of None says that it is chunked."""
    length = "Transfer-Encoding: chunked" if size is None else f"Content-Length: {size}"
    lines = [f"POST {path} HTTP/1.1", "Host: x", length, *(headers or ["Content-Type: text/plain"]), "", ""]
    return "\r\n".join(lines).encode()


def post(path, body, *headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return head(len(body), path, *(headers or ["Content-Type: application/json"])) + body


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def read_answer(file):
    """The next reply in a socket's file, or None if the server has closed the connection."""
    if not (status_line := file.readline()):
        return None
    assert status_line.startswith(b"HTTP/1.1 "), status_line
    headers = {name.lower(): value for name, value in parse_headers(file).items()}
    body = file.read(size := int(headers.get("content-length", 0)))
    if len(body) < size:
        raise ConnectionResetError("the reply was cut short")
    return Answer(int(status_line.split()[1]), headers, body)


def answer_to(server, sent):
    with closing(connection(server, sent)) as opened, opened.makefile("rb") as file:
        return read_answer(file)


def rest_of(opened):
    with closing(opened), suppress(ConnectionResetError):
        return opened.makefile("rb").read()
    return b""
