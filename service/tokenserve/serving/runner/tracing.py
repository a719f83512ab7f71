"""Turns tracing on by OpenTelemetry's own variables. While it is off, its SDK is not imported."""

import logging
import os
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from tokenserve.base.extras import from_extra
from tokenserve.errors import InvalidSettings, MissingExtra, excerpt

if TYPE_CHECKING:
    from tokenserve.serving.runner.spans import Tracer

EXPORTERS = {
    "http/protobuf": "opentelemetry.exporter.otlp.proto.http.trace_exporter",
    "grpc": "opentelemetry.exporter.otlp.proto.grpc.trace_exporter",
}

logger = logging.getLogger("tokenserve")


def drop_missing_propagators() -> list[str]:
    """Gives a warning for each. FastAPI cannot even be imported while OTEL_PROPAGATORS names one that is missing."""
    if not (asked := os.environ.get("OTEL_PROPAGATORS", "").replace(",", " ").split()):
        return []
    installed = {"none", *entry_points(group="opentelemetry_propagator").names}
    os.environ["OTEL_PROPAGATORS"] = ",".join(name for name in asked if name in installed) or "tracecontext"
    return [
        f"the propagator {excerpt(name)} is not installed, so it is left out" for name in asked if name not in installed
    ]


def tracing_protocol() -> str | None:
    """How spans are sent, or None if the variables do not ask for any. It raises if they cannot be sent."""
    exporter = _variable("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp_variable("ENDPOINT") else "none")
    if exporter == "none" or _variable("OTEL_SDK_DISABLED") == "true":
        return None
    if exporter != "otlp":
        raise InvalidSettings(f"OTEL_TRACES_EXPORTER is {excerpt(exporter)}, and only otlp and none are supported")
    protocol = _otlp_variable("PROTOCOL") or "http/protobuf"
    if protocol not in EXPORTERS:
        raise InvalidSettings(f"the OTLP protocol {excerpt(protocol)} is not one of {', '.join(EXPORTERS)}")
    from_extra(EXPORTERS[protocol], extra="tracing", feature="tracing")
    return protocol


def tracer_from_environment() -> "Tracer | None":
    try:
        protocol = tracing_protocol()
    except (InvalidSettings, MissingExtra):
        return None  # The start has logged this. A cluster may set the variables for every pod, so it is not fatal.
    if protocol is None:
        return None
    from tokenserve.serving.runner.spans import Tracer

    try:
        return Tracer(from_extra(EXPORTERS[protocol], extra="tracing", feature="tracing").OTLPSpanExporter())
    except (ValueError, RuntimeError, OSError) as error:
        logger.error("no spans will be sent, since an OTEL_* variable is wrong: %s", error)
        return None


def _otlp_variable(ending: str) -> str:
    return _variable(f"OTEL_EXPORTER_OTLP_TRACES_{ending}") or _variable(f"OTEL_EXPORTER_OTLP_{ending}")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
