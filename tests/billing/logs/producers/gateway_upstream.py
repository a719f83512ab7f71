"""Stands for OpenAI and Anthropic on loopback. Each reply has a new id, and the same usage as the last."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

CHAT_USAGE = {"prompt_tokens": 100_000, "completion_tokens": 10_000, "total_tokens": 110_000}
CHAT_USAGE |= {"prompt_tokens_details": {"cached_tokens": 80_000}, "completion_tokens_details": {"reasoning_tokens": 7}}
CLAUDES_USAGE = {"input_tokens": 1000, "output_tokens": 500, "cache_read_input_tokens": 80_000}
CLAUDES_USAGE |= {"cache_creation_input_tokens": 20_000, "service_tier": "standard"}
CLAUDES_USAGE |= {"cache_creation": {"ephemeral_5m_input_tokens": 20_000, "ephemeral_1h_input_tokens": 0}}
HELLO = [{"role": "user", "content": "Hello there"}]


class Upstream(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "Fail" in str(request["messages"]):
            status, reply = 400, {"error": {"type": "invalid_request_error", "message": "No."}}
        elif self.path.endswith("/messages"):
            status, reply = 200, {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
            reply |= {"model": "claude-sonnet-4-5-20250929", "content": [{"type": "text", "text": "Hi"}]}
            reply |= {"stop_reason": "end_turn", "usage": CLAUDES_USAGE}
        else:
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hi"}}
            status, reply = 200, {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": "chat.completion"}
            reply |= {"created": 1794736800, "model": "gpt-4o-2024-08-06", "choices": [choice], "usage": CHAT_USAGE}
            reply |= {"service_tier": request.get("service_tier", "default")}
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def start():
    """Its URL."""
    server = HTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def write(name, records):
    with Path("../samples", name).open("w") as file:
        file.writelines(json.dumps(record, default=str) + "\n" for record in records)
