"""A host of images on loopback, which also stalls, redirects and never ends."""

import gzip
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.chat.images.files import saved

PICTURE = saved("PNG", size=(56, 56))
# The start of a gzip stream, and then a block that inflates to a million zeros and may be repeated.
_packer = zlib.compressobj(wbits=31)
GZIP_START = _packer.compress(b"\0") + _packer.flush(zlib.Z_FULL_FLUSH)
GZIP_BLOCK = _packer.compress(bytes(1_000_000)) + _packer.flush(zlib.Z_FULL_FLUSH)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        address = urlsplit(self.path)
        with suppress(OSError):
            getattr(self, address.path[1:])(**dict(parse_qsl(address.query)))

    def log_message(self, *_):
        pass

    def start(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def picture(self, **_):
        self.start(Set_Cookie="a=b")
        self.wfile.write(self.server.picture)

    def gzipped(self):
        self.start(Content_Encoding="gzip")
        self.wfile.write(gzip.compress(self.server.picture))

    def missing(self, **_):
        self.start(404)

    def short(self):
        self.start(Content_Length=str(len(PICTURE) + 1))
        self.wfile.write(PICTURE)

    def redirect(self, to=None):
        self.start(302, Location=to or self.path)

    def stall(self, **_):
        self.rfile.read(1)  # This returns when the client leaves.

    def drip(self, **_):
        self.start()
        while not self.server.closing.wait(0.05):
            self.wfile.write(b"\0")

    def endless(self, **_):
        self.start()
        self.forever(bytes(1 << 16))

    def crumbs(self, **_):
        self.protocol_version = "HTTP/1.1"
        self.start(Transfer_Encoding="chunked")
        self.forever(b"1\r\n\0\r\n" * 10_000)

    def bomb(self, **_):
        self.start(Content_Encoding="gzip")
        self.wfile.write(GZIP_START)
        self.forever(GZIP_BLOCK)

    def forever(self, data):
        while not self.server.closing.is_set():
            self.wfile.write(data)


class ImageHost(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.picture, self.seen, self.closing = PICTURE, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        # The same host, under a name that no test lists.
        self.unlisted_url = f"http://localhost:{self.server_port}"


@contextmanager
def image_host(tls=None):
    with ImageHost() as host:
        if tls:
            host.socket, host.url = tls.wrap_socket(host.socket, server_side=True), host.url.replace("http", "https")
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield host
        finally:
            host.closing.set()
            host.shutdown()


def chat_of(*urls):
    return [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}} for url in urls]}]
