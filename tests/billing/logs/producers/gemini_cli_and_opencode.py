"""Has Gemini CLI and OpenCode write their samples, against a mock of Gemini's API on loopback.

npm install --prefix SCRATCH @google/gemini-cli opencode-ai
python gemini_cli_and_opencode.py SCRATCH/node_modules/.bin ../samples gemini opencode
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MODEL = "gemini-2.5-pro"
COUNTS = ("promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount", "thoughtsTokenCount")
ASKS_FOR_A_TOOL, ANSWERS = (10_000, 0, 100, 400), (12_000, 8_000, 300, 200)


class Mock(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "tools" in request and "functionResponse" not in json.dumps(request["contents"]):
            part, counts = {"functionCall": {"name": "glob", "args": {"pattern": "*.txt"}}}, ASKS_FOR_A_TOOL
        else:
            part, counts = {"text": "There are none."}, ANSWERS
        usage = dict(zip(COUNTS, counts, strict=True), totalTokenCount=sum(counts) - counts[1])
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        reply = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": MODEL}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(reply)}\n\n".encode())


def run(program, *arguments):
    command = [programs / program, *arguments]
    options = {"cwd": home / "shop", "env": environment, "stdin": subprocess.DEVNULL, "timeout": 120}
    return subprocess.check_output(command, text=True, **options)


def save(name, text):
    (samples / name).write_text(text.replace(str(home), "/home/ada").replace(str(home)[1:], "home/ada"))


def gemini():
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "tools": {"useRipgrep": False},
    }
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    ask = ("gemini", "-m", MODEL, "-p", "Any text files?", "-o")
    save("gemini-cli-stream.jsonl", run(*ask, "stream-json"))
    (chat,) = home.glob(".gemini/tmp/*/chats/session-*")
    save(f"gemini-cli-chat{chat.suffix}", chat.read_text())
    save("gemini-cli-output.json", run(*ask, "json"))


def opencode():
    provider = {"google": {"options": {"baseURL": url, "apiKey": "none"}}}
    config = {"provider": provider, "model": f"google/{MODEL}", "share": "disabled", "autoupdate": False}
    environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    save("opencode-run.jsonl", events := run("opencode", "run", "--format", "json", "Any text files?"))
    session = json.loads(events.splitlines()[0])["sessionID"]
    save("opencode-export.json", run("opencode", "export", session))
    run("opencode", "run", "--session", session, "--fork", "Are you sure?")
    print(run("opencode", "stats"))


if __name__ == "__main__":
    programs, samples = (Path(path).resolve() for path in sys.argv[1:3])
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, home = f"http://127.0.0.1:{server.server_port}", Path(tempfile.mkdtemp())
    (home / "shop").mkdir()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "GEMINI_API_KEY": "none",
        "GOOGLE_GEMINI_BASE_URL": url,
        # The mock refuses to be a proxy, so nothing leaves the machine.
        "HTTPS_PROXY": url,
        "NO_PROXY": "127.0.0.1,localhost",
        **{f"OPENCODE_DISABLE_{what}": "1" for what in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")},
    }
    for agent in sys.argv[3:]:
        {"gemini": gemini, "opencode": opencode}[agent]()
    print(f"Their folders are in {home}")
