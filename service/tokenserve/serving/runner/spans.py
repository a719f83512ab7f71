"""One OpenTelemetry span for each request, made when the request has ended."""

import logging
from threading import Thread
from time import time_ns
from typing import Any

from opentelemetry import propagate
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from tokenserve.serving.runner.log_fields import asked_model_of, path_of, reason_of
from tokenserve.serving.runner.request_state import RequestState
from tokenserve.version import VERSION

# Probes and scrapes would outnumber the requests that anyone wants to see.
UNTRACED_ROUTES = frozenset({"/health", "/livez", "/ping", "/metrics"})
# By OpenTelemetry's conventions, a server's span is an error only if the fault is the server's.
GRPC_FAULTS = frozenset({"UNKNOWN", "INTERNAL", "UNAVAILABLE"})
# These would quote a caller's faulty headers, at any length.
QUOTING_LOGGERS = ("opentelemetry.trace", "opentelemetry.baggage")
FLUSH_SECONDS = 2


class Tracer:
    def __init__(self, exporter: SpanExporter) -> None:
        for name in QUOTING_LOGGERS:
            logging.getLogger(name).setLevel(logging.ERROR)
        ours = Resource.create({"service.name": "tokenserve", "service.version": VERSION})
        self._provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
        # Its queue is bounded and it sends from a thread, so a collector that is slow or gone delays no request.
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("tokenserve", VERSION)

    def record(self, state: RequestState, status: int | str, seconds: float) -> None:
        if state.route in UNTRACED_ROUTES:
            return
        name, attributes = _of_http(state, status) if isinstance(status, int) else _of_grpc(state, status)
        headers = {key.decode("latin-1"): value.decode("latin-1") for key, value in state.headers.items()}
        ended = time_ns()
        started = ended - round(seconds * 1e9)
        span = self._tracer.start_span(name, propagate.extract(headers), SpanKind.SERVER, start_time=started)
        if span.is_recording():
            attributes |= _of_any(state)
            span.set_attributes({key: value for key, value in attributes.items() if value not in (None, "")})
            if state.error and (status >= 500 if isinstance(status, int) else status in GRPC_FAULTS):
                span.set_status(StatusCode.ERROR, reason_of(state.error))
        span.end(ended)

    def close(self) -> None:
        """Sends the spans that are waiting, but does not wait long for a collector that is slow or gone."""
        flushing = Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(FLUSH_SECONDS)


def _of_http(state: RequestState, status: int) -> tuple[str, dict[str, Any]]:
    method = state.method.decode() or "HTTP"
    return f"{method} {state.route}", {
        "http.request.method": method,
        "http.route": state.route,
        "http.response.status_code": status,
        "url.path": path_of(state),
    }


def _of_grpc(state: RequestState, status: str) -> tuple[str, dict[str, Any]]:
    method = state.route.removeprefix("/")
    return method, {"rpc.system.name": "grpc", "rpc.method": method, "rpc.response.status_code": status}


def _of_any(state: RequestState) -> dict[str, Any]:
    return {
        "client.address": state.client,
        "error.type": state.error and state.error.code,
        "gen_ai.request.model": asked_model_of(state),
        "tokenserve.request_id": state.id,
        "tokenserve.vocabulary": state.vocabulary,
        "tokenserve.tokens": state.tokens,
        "tokenserve.cache": state.cache_source,
    }
