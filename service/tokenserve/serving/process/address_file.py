"""Tells the image's health check where the server listens. The check cannot see the server's flags."""

import logging
import socket

from tokenserve.serving.settings import Settings

logger = logging.getLogger("tokenserve")


def publish_address(listener: socket.socket, settings: Settings) -> None:
    """Writes "https 0.0.0.0 8443" or "http unix /run/tokens.sock", which deploy/healthcheck.py reads."""
    if settings.address_file is None:
        return
    bound = listener.getsockname()
    place = f"unix {settings.uds.absolute()}" if settings.uds else f"{bound[0]} {bound[1]}"
    try:
        settings.address_file.write_text(f"{'https' if settings.tls_cert else 'http'} {place}")
    except OSError as error:
        logger.warning("the health check will fail (%s); set TOKENSERVE_ADDRESS_FILE to a writable path", error)
