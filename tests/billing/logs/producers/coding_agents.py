"""Has Claude Code and Codex write samples/claude-code*.jsonl and samples/codex*.jsonl, against a server of its own.

Install @anthropic-ai/claude-code and @openai/codex with npm. Then, with no network but the loopback:

    unshare -rn sh -c 'ip link set lo up && python coding_agents.py PATH/TO/claude PATH/TO/codex SAMPLES'

Each agent answers once, is resumed, and is forked. The server's nth reply has n times the usage that is given here.
"""

import json
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FRESH, CACHED, OUTPUT = 1000, 10_000, 100
# These hold the agents' own prompts, or describe the machine.
EMPTIED = {"attachment", "base_instructions", "content", "rendered", "state", "tools", "slash_commands", "skills"}
EMPTIED |= {"agents", "plugins", "permission_profile", "file_system_sandbox_policy", "developer_instructions"}
EMPTIED |= {"messaging_socket_path", "memory_paths", "timezone", "shape", "params", "capabilities", "metadata"}


def message_events(n, model):
    usage = {"input_tokens": n * FRESH, "cache_read_input_tokens": n * CACHED, "output_tokens": 1}
    message = {"id": f"msg_{n:024}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello."}}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": n * OUTPUT}}
    yield {"type": "message_stop"}


def response_events(n, model):
    usage = {"input_tokens": n * (FRESH + CACHED), "input_tokens_details": {"cached_tokens": n * CACHED}}
    usage |= {"output_tokens": n * OUTPUT, "total_tokens": n * (FRESH + CACHED + OUTPUT)}
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello."}]}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{n:024}", "model": model, "usage": usage}}


class Provider(BaseHTTPRequestHandler):
    replies = 0

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        Provider.replies += 1
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in (message_events if "messages" in self.path else response_events)(self.replies, request["model"]):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


def run(home, *command, **settings):
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", **settings}
    done = subprocess.run(command, cwd=home / "shop", env=env, input="", stdout=subprocess.PIPE, text=True, timeout=60)
    return done.stdout.splitlines()


def save(path, lines, home):
    def emptied(fields):
        return {key: type(value)() if key in EMPTIED else value for key, value in fields.items()}

    text = "".join(json.dumps(json.loads(line, object_hook=emptied)) + "\n" for line in lines)
    path.write_text(text.replace(str(home), "/home/ann"))


def lines_in(paths):
    return [path.read_text().splitlines() for path in sorted(paths, key=lambda path: path.stat().st_mtime)]


def claude_code(program, home, url):
    settings = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    command = (program, "-p", "Hi", "--model", "claude-sonnet-4-6", "--output-format", "stream-json", "--verbose")
    first, resumed, forked = (run(home, *command, *more, **settings) for more in ([], ["-c"], ["-c", "--fork-session"]))
    transcript, fork = lines_in(home.glob(".claude/projects/*/*.jsonl"))
    return {"": transcript, "-fork": fork, "-stream": first + resumed, "-stream-fork": forked}


def codex(program, home, url):
    provider = f'model_providers.mock={{name="mock",base_url="{url}/v1",wire_api="responses"}}'
    command = [program, "exec", "--json", "--skip-git-repo-check", "-m", "gpt-5"]
    for setting in (provider, "model_provider=mock", "analytics.enabled=false", "features.plugins=false"):
        command += ["-c", setting]
    first = run(home, *command, "Hi")
    thread = json.loads(first[0])["thread_id"]
    resumed, forked = (run(home, *command, verb, thread, "Hi") for verb in ("resume", "fork"))
    rollout, fork = lines_in(home.glob(".codex/sessions/*/*/*/*.jsonl"))
    return {"": rollout, "-fork": fork, "-exec": first + resumed, "-exec-fork": forked}


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name, agent, program in (("claude-code", claude_code, sys.argv[1]), ("codex", codex, sys.argv[2])):
        with tempfile.TemporaryDirectory() as folder:
            Provider.replies, home = 0, Path(folder)
            (home / "shop").mkdir()
            for suffix, lines in agent(program, home, f"http://127.0.0.1:{server.server_port}").items():
                save(Path(sys.argv[3], f"{name}{suffix}.jsonl"), lines, home)
