"""The image's health check: asks for /health at the address that the server wrote to TOKENSERVE_ADDRESS_FILE.

It runs every few seconds, so it imports next to nothing.
"""

import os
import socket
import sys

TIMEOUT_SECONDS = 2
LOOPBACK_FOR_ANY = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def connect(host: str, port_or_path: str) -> socket.socket:
    if host != "unix":
        return socket.create_connection((LOOPBACK_FOR_ANY.get(host, host), int(port_or_path)), TIMEOUT_SECONDS)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT_SECONDS)
    connection.connect(port_or_path)
    return connection


def with_tls(connection: socket.socket) -> socket.socket:
    import ssl

    # The certificate is for the service's public name, and this connection never leaves the container.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context.wrap_socket(connection)


def status_line() -> str:
    with open(os.environ["TOKENSERVE_ADDRESS_FILE"]) as file:  # noqa: PTH123 (pathlib is slow to import)
        scheme, host, port_or_path = file.read().split(" ", 2)
    connection = connect(host, port_or_path)
    with with_tls(connection) if scheme == "https" else connection as stream:
        stream.sendall(b"HEAD /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        return stream.makefile(encoding="latin-1").readline().strip()


if __name__ == "__main__":
    try:
        status = status_line()
    except (OSError, ValueError) as error:
        sys.exit(f"the server is not listening: {error}")
    if not status.startswith("HTTP/1.1 200"):
        sys.exit(f"/health answered {status or 'nothing'}")
