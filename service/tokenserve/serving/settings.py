"""The service's settings. Each is a flag, a TOKENSERVE_* variable and a config key, in that order of rank."""

import ipaddress
import json
import os
import re
import socket
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from tokenserve.errors import InvalidSettings, excerpt
from tokenserve.model.config import ModelsConfig, invalid_settings, read_config_file, split_at_commas

KIB, MIB = 1 << 10, 1 << 20
PATH_KEYS = ("uds", "tls_cert", "tls_key", "api_keys_file")
REDIS_SCHEMES = ("redis://", "rediss://", "unix://")
PORT_KEYS = ("port", "grpc_port", "metrics_port")


def _origin(given: str) -> str:
    """As a browser sends it, which leaves out the scheme's usual port."""
    origin = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", given.lower().removesuffix("/"))
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[\w.:\[\]-]+", origin, re.ASCII):
        raise InvalidSettings(f"cors_origin: {excerpt(given)} is not * or an origin such as https://app.example.com")
    return origin


def _path_prefix(given: str) -> str:
    prefix = f"/{given.strip('/')}".removesuffix("/")
    if not re.fullmatch(r"(/[\w.~-]+)*", prefix, re.ASCII):
        raise InvalidSettings(f"root_path: {excerpt(given)} is not a path such as /tokens")
    return prefix


def _media_host(given: str) -> str:
    """As a URL has it, in small letters, and without the brackets of an IPv6 address."""
    host = given.lower().removeprefix("[").removesuffix("]")
    if not re.fullmatch(r"[\w.-]+", host, re.ASCII):
        try:
            ipaddress.IPv6Address(host)
        except ValueError:
            cause = f"allowed_media_domain: {excerpt(given)} is not a host such as images.example.com"
            raise InvalidSettings(cause, remedy="write it in ASCII, with no scheme, port, path or *") from None
    return host


def _limit(default: float, description: str) -> Any:
    return Field(default, description=description, gt=0, le=1 << 40)


class Settings(ModelsConfig):
    unknown_models_use_default: bool = Field(False, description="On vLLM's, llama.cpp's and TEI's routes only.")
    address_file: Path | None = Field(None, exclude=True)  # The image sets it.
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="The HTTP port; 0 picks a free one.")
    uds: Path | None = Field(None, description="Listen on this Unix socket instead.")
    grpc_port: int | None = Field(None, ge=1, le=65535, description="Also serve gRPC, on this port.")
    metrics_port: int | None = Field(
        None, ge=1, le=65535, description="Move /metrics to this port, where it is plain HTTP and needs no key."
    )
    root_path: Annotated[str, AfterValidator(_path_prefix)] = Field(
        "", description="The path prefix under which a proxy serves us, such as /tokens."
    )
    cors_origin: Annotated[list[Annotated[str, AfterValidator(_origin)]], BeforeValidator(split_at_commas)] = Field(
        [], description="Let web pages from this origin call us, or from any with *. Repeatable."
    )
    allowed_media_domain: Annotated[
        list[Annotated[str, AfterValidator(_media_host)]], BeforeValidator(split_at_commas)
    ] = Field([], description="Download the images that chats link to on this host. Repeatable.")
    workers: int = Field(1, ge=1, le=1024, description="Worker processes.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level logged.")
    log_format: Literal["auto", "json", "text"] = Field("auto", description="auto is text on a terminal, else JSON.")
    access_log: bool = Field(False, description="Log every request, not only those that fail.")
    # Not a flag, since any user of the machine can read a process's flags.
    api_keys: Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(split_at_commas)] = Field(
        [], exclude=True, repr=False
    )
    api_keys_file: Path | None = Field(None, description="Require one of the API keys in this file, one to a line.")
    tls_cert: Path | None = Field(None, description="Serve TLS with this PEM certificate chain.")
    tls_key: Path | None = Field(None, description="The certificate's private key, if it is in a file of its own.")

    cache_policy: Literal["auto", "always", "off"] = Field("auto", description="auto uses each tier where it pays.")
    cache_bytes: int = Field(64 * MIB, description="The in-process tier of each worker.", ge=0)
    cache_ttl: int = Field(3600, description="Seconds until an entry expires.", gt=0, le=1 << 31)
    redis_url: str | None = Field(
        None, description="redis://, rediss:// (TLS) or unix://, with any password.", repr=False
    )
    redis_cluster: bool = Field(False, description="Insist on a Redis Cluster. One is detected without this.")
    redis_timeout: float = Field(0.05, description="Seconds that a request waits for Redis.", gt=0, le=2)
    redis_min_chars: int | None = Field(None, description="Replaces the break-even that auto goes by.", gt=0)

    max_bytes_in_flight: int = _limit(128 * MIB, "Requests and unread replies that a worker holds; more get 503.")
    max_requests_in_flight: int = _limit(2048, "Requests that wait for a thread, Redis or a download; more get 503.")
    header_timeout: float = _limit(10, "Seconds for a request's headers to arrive.")
    body_timeout: float = _limit(30, "Seconds for a body to arrive, and for a large reply to be read.")
    media_timeout: float = _limit(10, "Seconds for all the images that a chat links to to be downloaded.")
    keep_alive: int = _limit(620, "Seconds that an idle connection stays open. Keep it above the load balancer's.")
    drain_seconds: int = Field(3, description="After SIGTERM, how long to go on accepting while /health fails.", ge=0)
    shutdown_timeout: int = _limit(25, "After that, how long to wait for requests in flight.")

    max_body_bytes: int = _limit(32 * MIB, "A request body, after decompression.")
    max_batch_items: int = _limit(4096, "Texts or sequences in a batch.")
    max_json_depth: int = _limit(128, "Nesting in a JSON body.")
    max_json_objects: int = _limit(1_000_000, "Objects, arrays and strings in a JSON body.")
    max_text_bytes: int = _limit(64 * MIB, "A request's text, after normalization.")
    max_tokens: int = _limit(8_000_000, "Tokens in a request or its reply. Counting has no such limit.")
    max_detailed_tokens: int = _limit(1_000_000, "Tokens returned with more than their ids, and chunks returned.")
    max_reply_text_bytes: int = _limit(64 * MIB, "Text returned.")
    max_explain_bytes: int = _limit(4 * KIB, "Text to explain.")
    max_nbest: int = _limit(64, "Splits to rank, in explain and in sampling.")

    @property
    def address_family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    def address(self, port: int | None) -> str:
        return f"[{self.host}]:{port}" if self.address_family == socket.AF_INET6 else f"{self.host}:{port}"

    @model_validator(mode="after")
    def _check_together(self) -> "Settings":
        if self.redis_url and not self.redis_url.startswith(REDIS_SCHEMES):
            raise InvalidSettings(f"redis_url must start with one of {', '.join(REDIS_SCHEMES)}")
        if self.tls_key and not self.tls_cert:
            raise InvalidSettings("tls_key needs tls_cert")
        return self


def settings_from(flags: dict[str, Any], from_file: dict[str, Any]) -> Settings:
    from_environment = read_variables()
    # Kubernetes and Docker links set TOKENSERVE_PORT=tcp://... for a service named tokenserve, and so on.
    for key in PORT_KEYS:
        if str(from_environment.get(key)).startswith("tcp://"):
            from_environment[key] = from_file.get(key, Settings.model_fields[key].default)
    try:
        return Settings(**from_file | from_environment | flags)
    except ValidationError as error:
        raise invalid_settings(error) from None


def read_variables() -> dict[str, Any]:
    """Their names may be in any letter case, and an empty one is not set. A list has commas, and prices are JSON."""
    variables = {name.lower(): value for name, value in os.environ.items()}
    given: dict[str, Any] = {
        name: value for name in Settings.model_fields if (value := variables.get(f"tokenserve_{name}"))
    }
    if "prices" in given:
        try:
            given["prices"] = json.loads(given["prices"])
        except ValueError as error:
            raise InvalidSettings(f"TOKENSERVE_PRICES is not JSON: {error}") from None
    return given


def read_config(path: Path) -> dict[str, Any]:
    table = read_config_file(path)
    if unknown := set(table) - set(Settings.model_fields):
        raise InvalidSettings(f"{path}: there is no setting named {min(unknown)}")
    for key in PATH_KEYS:
        if isinstance(table.get(key), str):
            table[key] = path.parent / table[key]
    return table
