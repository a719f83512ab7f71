import gzip
import json
import shlex
import socket
import subprocess
from importlib.metadata import version

import httpx
import pytest

from tests.references import hub_file
from tests.servers import COMMAND, environment, run, serving

HELLO = [31373, 995]  # "hello world" in GPT-2.


def test_encode_and_decode_pipe_into_each_other():
    assert run("encode", "-v", "gpt2", input=b"hello world").stdout == "31373 995\n"
    for form in ([], ["--json"]):
        ids = run("encode", "-v", "gpt2", *form, input="naïve\r\n🦊".encode()).stdout
        assert run("decode", "-v", "gpt2", input=ids.encode()).stdout == "naïve\r\n🦊"
    failed = run("decode", "-v", "gpt2", input=b"[5, 999999]")
    assert (failed.returncode, "999999 at position 1" in failed.stderr) == (1, True)


def test_count_goes_through_folders_and_past_bad_files(tmp_path):
    (tmp_path / "a.txt").write_text("hello world", encoding="utf-16")
    (tmp_path / "b.gz").write_bytes(gzip.compress(b"hello"))
    (tmp_path / "c.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    (tmp_path / "d.txt").write_bytes(b"caf\xe9")
    done = run("count", "-v", "gpt2", ".", "missing", cwd=tmp_path)
    assert (done.stdout, done.returncode) == ("2 a.txt\n1 b.gz\n3 total\n", 1)
    assert [name in done.stderr for name in ("c.png: skipped", "d.txt", "--charset", "missing")] == [True] * 4
    assert json.loads(run("count", "-v", "gpt2", "--json", tmp_path / "a.txt").stdout)["total"] == 2


def test_utf16_with_no_mark_is_not_counted_as_utf8_or_skipped_as_binary(tmp_path):
    (tmp_path / "ru.txt").write_text("Привет, как дела?", encoding="utf-16-le")
    (tmp_path / "en.txt").write_text("hello world")
    done = run("count", "-v", "gpt2", ".", "ru.txt", cwd=tmp_path)
    assert (done.stdout, done.returncode, done.stderr.count("--charset")) == ("2 en.txt\n", 1, 2)


def test_fetch_names_the_file():
    assert run("fetch", "gpt2").stdout == f"gpt2\t{hub_file('gpt2')}\n"


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_damaged_vocabulary_stops_the_start_with_one_line(tmp_path, workers):
    (tmp_path / "tokenizer.json").write_bytes(hub_file("gpt2").read_bytes()[:50_000])
    done = run("serve", "--port", "0", "--workers", workers, "-v", tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "tokenizer.json: it is not valid JSON" in done.stderr


def test_other_reasons_not_to_start(tmp_path):
    (tmp_path / "config.toml").write_text("prot = 1")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, reason in [
            (["--port", taken.getsockname()[1]], "cannot listen"),
            (["--port", 0, "-v", "gtp2"], "nearest names"),
            (["--port", 0, "-v", "gpt2", "--default-model", "gpt-4o"], "default model"),
            (["--workers", 0], "workers"),
            (["--config", tmp_path / "config.toml"], "no setting named prot"),
        ]:
            done = run("serve", *arguments)
            assert (done.returncode, done.stderr.count("\n"), reason in done.stderr) == (1, 1, True), done.stderr


def test_a_config_file_as_notepad_saves_it(tmp_path):
    (tmp_path / "mine.json").write_bytes(hub_file("gpt2").read_bytes())
    config = """
        default-model = "/mnt/models/base"
        max_batch_items = 1
        max_nbest = 1
        [[vocabulary]]
        source = "mine.json"
        aliases = ["/mnt/models/base"]
        max_model_len = 77
        [[vocabulary]]
        name = "extra"
        source = "./missing.json"
        optional = true
    """
    (tmp_path / "config.toml").write_text(config, encoding="utf-16", newline="\r\n")
    variables = {"TOKENSERVE_MAX_BATCH_ITEMS": "2", "TOKENSERVE_MAX_NBEST": "2", "TOKENSERVE_PORT": "tcp://10.0.0.1:80"}
    with serving("--config", tmp_path / "config.toml", "--max-nbest=3", env=variables) as server:
        assert server.ok("/v1/encode", text="hello world")["ids"] == HELLO
        assert server.client.get("/v1/models/mine").json()["max_model_len"] == 77
        assert server.post("/v1/count/batch", texts=[""] * 9).json()["error"]["limit"] == 2
        assert server.post("/v1/explain", text="", nbest=9).json()["error"]["limit"] == 3
        assert server.post("/v1/count", text="", model="extra").json()["error"]["code"] == "model_unavailable"


def test_a_default_that_cannot_be_fetched_costs_one_warning(tmp_path):
    hub_file("gpt2")
    empty = dict.fromkeys(["TIKTOKEN_CACHE_DIR", "TOKENSERVE_CACHE_DIR"], str(tmp_path))
    with serving("--offline", env=empty) as server:
        assert server.log.count("o200k_base cannot be fetched") == 1
        assert server.post("/v1/count", text="a").json()["error"]["code"] == "model_unavailable"
        assert server.ok("/v1/encode", text="hello world", model="gpt2")["ids"] == HELLO


def test_a_unix_socket_even_after_a_crash(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    for _ in range(2):
        with serving("-v", "gpt2", "--uds", path, transport=httpx.HTTPTransport(uds=path)) as server:
            assert server.ok("/v1/encode", text="hello world")["ids"] == HELLO


@pytest.mark.parametrize("command", ["serve", "count", "encode", "decode", "compare", "estimate", "train", "fetch"])
def test_help_gives_an_example_and_cuts_no_name_short(command):
    shown = run(command, "--help", env={"COLUMNS": "80"})
    assert shown.returncode == 0
    assert f"tokenserve {command} " in shown.stdout.partition("Example:")[2]
    assert "…" not in shown.stdout


def test_help_says_what_each_repeatable_flag_of_serve_takes():
    shown = run("serve", "--help").stdout
    for flag in ("--vocabulary SOURCE", "--cors-origin ORIGIN", "--allowed-media-domain HOST"):
        assert flag in shown


def test_version_and_exit_statuses():
    assert run("--version").stdout == f"tokenserve {version('tokenserve')}\n"
    misspelt = run("cuont")
    assert (misspelt.returncode, "count" in misspelt.stderr) == (2, True)
    unknown = run("count", "-v", "gtp2")
    assert (unknown.returncode, len(unknown.stderr.splitlines())) == (1, 1)


def test_a_reader_that_leaves_early_is_no_error(tmp_path):
    (tmp_path / "long.txt").write_text("word " * 500_000)
    pipeline = f"{shlex.join(COMMAND)} encode -v tiny-bpe long.txt | head -c 1"
    done = subprocess.run(pipeline, shell=True, capture_output=True, cwd=tmp_path, env=environment())
    assert (len(done.stdout), done.stderr) == (1, b"")


def test_every_command_knows_a_configs_names(tmp_path):
    (config := tmp_path / "config.toml").write_text('vocabulary = ["mine=gpt2"]\n')
    options = ("--config", config, "-v", "mine")
    assert run("count", *options, input=b"hello world").stdout == "2\n"
    assert run("encode", *options, input=b"hello world").stdout == "31373 995\n"
    assert run("decode", *options, input=b"31373 995").stdout == "hello world"


def test_an_unpriced_count_says_how_to_get_a_price():
    done = run("count", "--cost", "-v", "gpt2", input=b"hello world")
    assert done.stdout == "2 unpriced\n"
    assert "--model" in done.stderr


def test_models_as_json():
    assert "gpt-4o" in {row["name"]: row["models"] for row in json.loads(run("models", "--json").stdout)}["o200k_base"]
