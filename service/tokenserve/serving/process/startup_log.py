"""What a server says when it starts: what it serves, where, and to whom."""

import ipaddress
import logging
import socket

from tokenserve.billing.resolver import Resolver
from tokenserve.errors import InvalidSettings, MissingExtra, UnsupportedContent
from tokenserve.serving.runner.tracing import tracing_protocol
from tokenserve.serving.settings import Settings

logger = logging.getLogger("tokenserve")


def log_startup(settings: Settings, resolver: Resolver, address: str) -> None:
    names = ", ".join(model.name for model in resolver.models)
    places = [f"serving {names} at {address}{settings.root_path}"]
    if settings.grpc_port:
        places.append(f"gRPC on {settings.address(settings.grpc_port)}")
    if settings.metrics_port:
        places.append(f"metrics on {settings.address(settings.metrics_port)}")
    logger.info("%s; API keys are %s", ", and ".join(places), "on" if settings.api_keys else "off")
    _log_image_models(resolver)
    if not settings.api_keys and _is_beyond_loopback(settings):
        logger.warning("anyone who can reach %s can use this server; TOKENSERVE_API_KEYS requires a key", settings.host)
    try:
        if protocol := tracing_protocol():
            logger.info("tracing is on, and spans are sent by OTLP over %s", protocol)
    except (InvalidSettings, MissingExtra) as error:
        logger.error("no spans will be sent: %s", error)


def _log_image_models(resolver: Resolver) -> None:
    """A wrong vllm_model causes no error anywhere, so the operator is shown it."""
    for model in resolver.models:
        if (info := model.loaded.info).files.images.has_vision:
            try:
                _ = model.loaded.chat.image_family
            except UnsupportedContent as error:
                logger.warning("%s serves only text, since %s", model.name, error)
            else:
                logger.info("%s takes images, and in their hashes vllm_model is %s", model.name, info.vllm_model)


def _is_beyond_loopback(settings: Settings) -> bool:
    if settings.uds and not settings.grpc_port:
        return False
    found = socket.getaddrinfo(settings.host or None, 0, settings.address_family, flags=socket.AI_PASSIVE)
    return not all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)
