"""A model hub on loopback, for the kinds of repository that the real one cannot be asked for in a test."""

import hashlib
import json
import re
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" * 6 + "c0de"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, root = unquote(urlsplit(self.path).path), self.server.root
        self.server.clients.add(self.client_address[0])
        if path != "/" and path.endswith(self.server.failing):
            self._reply(self.server.status, {})
        elif listed := re.fullmatch("/api/models/([^/]+/[^/]+)/tree/[^/]+(?:/(.*))?", path):
            self._list(root / listed[1], listed[2] or "")
        elif (asked := re.fullmatch("/([^/]+/[^/]+)/resolve/[^/]+/(.*)", path)) and (root / asked[1]).is_dir():
            self._send_file(root / asked[1] / asked[2])
        else:
            self._reply(404, {"x-error-code": "RepoNotFound"})

    do_HEAD = do_GET

    def _list(self, repository, folder):
        files = [file for file in (repository / folder).iterdir() if file.is_file()]
        names = [str(file.relative_to(repository)) for file in files]
        self._reply(200, {}, json.dumps([{"type": "file", "path": n, "size": 1, "oid": "0"} for n in names]).encode())

    def _send_file(self, file):
        headers = {"x-repo-commit": COMMIT}
        if not file.is_file():
            return self._reply(404, headers | {"x-error-code": "EntryNotFound"})
        data, status = file.read_bytes(), 200
        headers["etag"] = f'"{hashlib.sha256(data).hexdigest()}"'
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("range", "")):
            start, end = int(part[1]), min(int(part[2]) + 1, len(data))
            headers["content-range"] = f"bytes {start}-{end - 1}/{len(data)}"
            data, status = data[start:end], 206
        if self.command == "GET":
            self.server.sent[file.name] = self.server.sent.get(file.name, 0) + len(data)
        return self._reply(status, headers, data)

    def _reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def local_hub(root, certificate=None):
    """Serves root/ORG/REPO. `env` points a process at it, and `sent` has the bytes of each file that were sent.

    `clients` has the addresses that asked. With `certificate`, the paths of a certificate and its key, it serves TLS.
    A path that ends in `failing` is answered with `status`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hub:
        hub.root, hub.sent, hub.clients, hub.failing, hub.status = root, {}, set(), (), 503
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            hub.socket = context.wrap_socket(hub.socket, server_side=True)
        hub.env = {
            "HF_ENDPOINT": f"{'https' if certificate else 'http'}://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(root / ".hub-cache"),
            "TOKENSERVE_CACHE_DIR": str(root / ".own-cache"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "NO_PROXY": "127.0.0.1",
        }
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
