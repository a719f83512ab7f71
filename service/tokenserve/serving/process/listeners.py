"""The sockets that a server listens on, and its certificate. They are opened once, before any worker starts."""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tokenserve.errors import InvalidSettings
from tokenserve.serving.settings import Settings

BACKLOG = 2048

logger = logging.getLogger("tokenserve")


@dataclass(frozen=True)
class Certificate:
    """It is read once, so that a worker that starts later has the same one as the others."""

    context: ssl.SSLContext
    grpc_context: ssl.SSLContext  # It offers HTTP/2.


@dataclass(frozen=True)
class Listeners:
    main: socket.socket
    metrics: socket.socket | None
    certificate: Certificate | None
    socket_file: Path | None

    def listen(self) -> None:
        """Until this, connections are refused, which tells a probe that the server is still loading."""
        for each in filter(None, (self.main, self.metrics)):
            each.listen(BACKLOG)

    def close(self) -> None:
        for each in filter(None, (self.main, self.metrics)):
            each.close()

    def remove_socket_file(self) -> None:
        if self.socket_file:
            self.socket_file.unlink(missing_ok=True)

    def address(self, settings: Settings) -> str:
        if self.main.family == socket.AF_UNIX:
            return f"unix:{self.main.getsockname()}"
        return f"{'https' if settings.tls_cert else 'http'}://{settings.address(self.main.getsockname()[1])}"


@contextmanager
def bound(settings: Settings) -> Iterator[Listeners]:
    certificate = _certificate(settings.tls_cert, settings.tls_key) if settings.tls_cert else None
    http_port = None if settings.uds else settings.port
    if settings.metrics_port and settings.metrics_port in (http_port, settings.grpc_port):
        raise InvalidSettings(f"metrics_port is {settings.metrics_port}, which HTTP or gRPC already has")
    with ExitStack() as stack:
        main = stack.enter_context(_unix(settings.uds) if settings.uds else _tcp(settings, settings.port))
        metrics = stack.enter_context(_tcp(settings, settings.metrics_port)) if settings.metrics_port else None
        yield Listeners(main, metrics, certificate, settings.uds)


def _certificate(chain: Path, key: Path | None) -> Certificate:
    context, grpc_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    grpc_context.set_alpn_protocols(["h2"])
    try:
        for each in (context, grpc_context):
            each.load_cert_chain(chain, key, password="")
        return Certificate(context, grpc_context)
    except OSError as error:
        raise InvalidSettings(f"the certificate {chain} or its key cannot be used: {error}") from None


@contextmanager
def _tcp(settings: Settings, port: int) -> Iterator[socket.socket]:
    with socket.socket(settings.address_family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        with _naming(settings.address(port)):
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((settings.host, port))
        yield listener


@contextmanager
def _unix(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        with _naming(path):
            _remove_if_dead(path)
            listener.bind(str(path))
            # Other containers of a pod run as other users; the folder's permissions decide who gets in.
            path.chmod(0o666)
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


def _remove_if_dead(path: Path) -> None:
    """A socket file that nobody answers on was left by a server that was killed."""
    with socket.socket(socket.AF_UNIX) as probe, suppress(FileNotFoundError):
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            if path.is_socket():
                path.unlink()


@contextmanager
def _naming(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidSettings(f"cannot listen on {place}: {error.strerror or error}") from None


def publish_address(listener: socket.socket, settings: Settings) -> None:
    """Writes "https 0.0.0.0 8443" or "http unix /run/tokens.sock" for deploy/healthcheck.py, which sees no flags."""
    if settings.address_file is None:
        return
    bound = listener.getsockname()
    place = f"unix {settings.uds.absolute()}" if settings.uds else f"{bound[0]} {bound[1]}"
    try:
        settings.address_file.write_text(f"{'https' if settings.tls_cert else 'http'} {place}")
    except OSError as error:
        logger.warning("the health check will fail (%s); set TOKENSERVE_ADDRESS_FILE to a writable path", error)
