"""One server with all that a cluster asks of it: keys, a prefix, CORS, a metrics port, tracing and two workers."""

import os
import signal
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.rpc_clients import call, serving_both
from tests.servers import free_port, serving, wait_for
from tests.wire import connection

pytestmark = pytest.mark.xdist_group("cluster")

KEY = {"x-api-key": "key"}
APP = "https://app.example"
SECRET = "my-private-words"


@pytest.fixture(scope="module")
def collector():
    """It takes OTLP over HTTP, and keeps each span with its resource."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            export = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
            for each in export.resource_spans:
                listener.spans += [(each.resource, span) for scope in each.scope_spans for span in scope.spans]
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.spans = []
        threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
        yield listener
        listener.shutdown()


@pytest.fixture(scope="module")
def server(collector, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("config")).joinpath("quoting.jinja").write_text(
        "{{ raise_exception('no: ' + messages[0].content) }}"
    )
    (folder / "config.toml").write_text('vocabulary = [{source = "tiny-bpe", chat_template = "quoting.jinja"}]')
    metrics_port = free_port()
    options = ["--config", folder / "config.toml", "--workers=2", "--root-path=tokens/", "--metrics-port", metrics_port]
    variables = {
        "TOKENSERVE_API_KEYS": "key",
        "TOKENSERVE_CORS_ORIGIN": f"{APP}:443/, http://localhost:3000",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        "OTEL_PROPAGATORS": "tracecontext,not-installed",
        "OTEL_BSP_SCHEDULE_DELAY": "20",
        "NO_PROXY": "127.0.0.1",
    }
    with serving_both(*options, env=variables) as running:
        running.metrics_url = f"http://127.0.0.1:{metrics_port}"
        yield running


def logged(server, request_id):
    return wait_for(lambda: server.logged(request_id=request_id))[0]


def test_the_prefix_may_be_there_or_not(server):
    for prefix in ("", "/tokens"):
        assert server.client.post(f"{prefix}/v1/count", json={"text": ""}, headers=KEY).json()["count"] == 0
        assert server.client.post(f"{prefix}/v1/count", json={"text": ""}).status_code == 401
        assert server.client.get(f"{prefix}/v1/models").status_code == 401
        assert server.client.get(f"{prefix}/static/icon.svg").status_code == 200
        assert server.client.get(f"{prefix}/").status_code == 200
    assert server.client.get("/tokens").headers["location"] == "/tokens/"
    assert server.client.get("/tokens/docs/", headers=KEY).headers["location"] == f"{server.url}/tokens/docs"
    assert server.client.get("/tokens/openapi.json").json()["servers"] == [{"url": "/tokens"}]


def test_only_the_listed_origins_may_read_replies_and_errors(server):
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    preflight = server.client.options("/v1/count", headers=asking | {"origin": APP})
    assert (preflight.status_code, preflight.headers["access-control-allow-origin"]) == (200, APP)
    refused = server.client.options("/v1/count", headers=asking | {"origin": "https://other.example"})
    assert (refused.status_code, "access-control-allow-origin" in refused.headers) == (400, False)
    assert "origin, for a page at https://other.example" in logged(server, refused.headers["x-request-id"])["reason"]
    for key in (KEY, {}):
        for origin, allowed in ((APP, APP), ("https://other.example", None)):
            reply = server.client.post("/v1/count", json={"text": "a"}, headers=key | {"origin": origin})
            assert (reply.headers.get("access-control-allow-origin"), reply.headers["vary"]) == (allowed, "origin")


def test_the_metrics_port_has_each_worker_s_process_and_no_api(server):
    with httpx.Client(base_url=server.metrics_url, trust_env=False) as client:
        families = {family.name: family for family in text_string_to_metric_families(client.get("/metrics").text)}
        memory = {sample.labels["worker"]: sample.value for sample in families["process_resident_memory_bytes"].samples}
        assert memory.keys() == {"0", "1"}
        assert min(memory.values()) > 10_000_000
        assert client.get("/health").status_code == 200
        assert client.post("/v1/count", json={"text": "a"}, headers=KEY).status_code == 404
    assert "use port" in server.client.get("/metrics", headers=KEY).json()["error"]["message"]


def test_a_span_continues_the_caller_s_trace_on_both_doors(server, collector):
    parent = "00f067aa0ba902b7"
    over_http, over_grpc = "4bf92f3577b34da6a3ce929d0e0e4736", "0af7651916cd43dd8448eb211c80319c"
    headers = KEY | {"traceparent": f"00-{over_http}-{parent}-01"}
    count = server.client.post(f"/v1/count?text={SECRET}", json={}, headers=headers).json()["count"]
    call(server.channel, "Count", [*KEY.items(), ("traceparent", f"00-{over_grpc}-{parent}-01")], text=SECRET)
    for trace, name in ((over_http, "POST /v1/count"), (over_grpc, "tokenserve.v1.Tokenizer/Count")):
        [(resource, span)] = wait_for(lambda: [s for s in collector.spans if s[1].trace_id.hex() == trace])  # noqa: B023
        assert (span.name, span.parent_span_id.hex(), span.kind) == (name, parent, span.SPAN_KIND_SERVER)
        assert {each.key: each.value.int_value for each in span.attributes}["tokenserve.tokens"] == count
        assert {each.key: each.value.string_value for each in resource.attributes}["service.name"] == "tokenserve"
        assert SECRET not in str(span)


def test_a_failure_s_log_line_says_who_asked_for_what_and_why(server):
    headers = KEY | {"x-request-id": "one", "x-forwarded-for": "192.0.2.7"}
    server.client.post(f"/tokens/v1/count?text={SECRET}", json={"model": "gone\n" + "x" * 999}, headers=headers)
    line = logged(server, "one")
    assert (line["path"], line["client"], line["forwarded_for"]) == ("/tokens/v1/count", "127.0.0.1", "192.0.2.7")
    assert (line["asked_model"], line["reason"]) == ("gone\n" + "x" * 195 + "...", "no model is named '...'")
    with pytest.raises(grpc.RpcError):
        call(server.channel, "Count", [*KEY.items(), ("x-request-id", "two")], text=SECRET, model="gone")
    line = logged(server, "two")
    assert line["path"] == "/tokenserve.v1.Tokenizer/Count"
    assert (line["client"], line["asked_model"]) == ("127.0.0.1", "gone")


@pytest.mark.parametrize(
    "fields",
    [
        {f"Say {SECRET}": 1},
        {f'It\'s "{SECRET}" ' * 9: 1},
        {"messages": [{"role": "user", "content": SECRET}]},
        {"messages": [{"role": "user", "content": [{"type": SECRET}]}]},
    ],
)
def test_an_error_that_quotes_the_request_does_not_do_so_in_the_log(server, fields):
    reply = server.client.post("/v1/encode", json=fields, headers=KEY)
    assert SECRET in reply.json()["error"]["message"]
    assert logged(server, reply.headers["x-request-id"])["reason"]
    assert SECRET not in server.log


def test_workers_end_with_their_supervisor_and_a_death_is_logged():
    with serving("-v", "tiny-bpe", "--workers=2", "--log-format=text") as server:
        assert server.log.endswith("; API keys are off\n")
        server.post("/v1/count", model="a\n\x1b[2Jerror: forged", text="")
        wait_for(lambda: r"asked_model='a\n\x1b[2Jerror: forged'" in server.log)
        server.client.close()
        killed = min(wait_for(lambda: server.workers))
        os.kill(killed, signal.SIGKILL)
        wait_for(lambda: f"(pid {killed}) was ended by signal 9" in server.log)
        server.process.kill()

        def is_closed():
            with suppress(ConnectionRefusedError):
                return connection(server).close()
            return True

        wait_for(is_closed, 10)
