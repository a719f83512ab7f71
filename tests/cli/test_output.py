"""What the commands write, and where they cannot. A file is expected to fare as it would under a shell's >."""

import os
import shlex
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import tokenserve
from tokenserve.base.atomic_files import overwriting
from tokenserve.training.corpus import TrainingWarning

from tests.servers import COMMAND, environment, run, wait_for

LOG = b"model,input_tokens,output_tokens\ngpt-4o,100,10\n"
ESTIMATE = "estimate --at 2025-11-01"
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


def in_shell(arguments, folder, before="", input=LOG):
    line = f"{before} {shlex.join(COMMAND)} {arguments}"
    return run("-c", line, command=["bash"], cwd=folder, input=input)


def trained(folder):
    tokenserve.train(texts="low lower", algorithm="bpe", vocab_size=258, output=folder)


@pytest.mark.parametrize("logs", ["log.csv nosuch.csv", pytest.param("junk.csv", marks=pytest.mark.slow)])
def test_a_report_stays_when_the_logs_cannot_be_billed(tmp_path, logs):
    for name, content in {"report.csv": b"last month", "log.csv": LOG, "junk.csv": b"caf\xe9"}.items():
        (tmp_path / name).write_bytes(content)
    done = in_shell(f"{ESTIMATE} {logs} --output report.csv", tmp_path)
    assert (done.returncode, logs.split()[-1] in done.stderr) == (1, True)
    assert (tmp_path / "report.csv").read_text() == "last month"


@pytest.mark.slow
def test_a_report_never_replaces_the_log_on_standard_input(tmp_path):
    (tmp_path / "log.csv").write_bytes(LOG)
    assert in_shell(f"{ESTIMATE} --output log.csv < log.csv", tmp_path).returncode == 1
    assert (tmp_path / "log.csv").read_bytes() == LOG


@pytest.mark.slow
def test_a_report_goes_through_a_link_to_standard_output(tmp_path):
    (tmp_path / "report.csv").symlink_to("/dev/stdout")
    assert "\r\ngpt-4o,1,100," in in_shell(f"{ESTIMATE} --output report.csv", tmp_path).stdout


def test_a_report_never_replaces_a_log_in_a_folder(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_bytes(LOG)
    done = in_shell(f"{ESTIMATE} . --output b.csv", tmp_path)
    assert (done.returncode, "would replace the log" in done.stderr) == (1, True)
    assert (tmp_path / "b.csv").read_bytes() == LOG


@pytest.mark.slow
@pytest.mark.parametrize("output", ["r.csv", "r.json", "r.xlsx", "r.txt", "r.txt --by model"])
def test_an_earlier_report_in_a_folder_of_logs_is_replaced_and_not_billed(tmp_path, output):
    (tmp_path / "log.csv").write_bytes(LOG)
    first, second = (in_shell(f"{ESTIMATE} . --output {output}", tmp_path) for _ in range(2))
    assert (second.returncode, second.stderr) == (0, first.stderr)


def test_a_report_to_standard_output_goes_where_that_has_got_to(tmp_path):
    (tmp_path / "app.txt").write_text("before\n")
    in_shell(f"{ESTIMATE} --output /dev/stdout >> app.txt", tmp_path)
    assert (tmp_path / "app.txt").read_text().startswith("before\nmodel")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_file_keeps_its_links_its_mode_and_its_owner(tmp_path, link):
    (private := tmp_path / "private").write_text("old")
    private.chmod(0o600)
    if os.geteuid() == 0:
        os.chown(private, 1234, 1234)
    link(private, tmp_path / "tokenizer.json")
    before = private.stat()
    trained(tmp_path)
    after = private.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert private.read_text().startswith('{"version"')
    assert private.samefile(tmp_path / "tokenizer.json")


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "tokenizer_config.json")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        trained(tmp_path)
        assert b"tokenizer_class" in reader.read()
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def test_the_draft_of_a_private_file_is_private_too(tmp_path):
    (tmp_path / "report").touch(0o600)
    with overwriting(tmp_path / "report"):
        assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600] * 2


def test_training_again_keeps_every_file_that_it_sets_aside(tmp_path):
    for content in ("first", "second"):
        (tmp_path / "chat_template.jinja").write_text(content)
        with pytest.warns(TrainingWarning, match="renamed"):
            trained(tmp_path)
    assert {path.read_text() for path in tmp_path.glob(".*")} == {"first", "second"}


DOWNLOAD = "from tokenserve.base.atomic_files import *\nwith replacing(Path('new')) as draft: draft.touch(); input()"


@pytest.mark.parametrize(
    ("command", "stop", "last_made"),
    [
        ([*COMMAND, *ESTIMATE.split(), "--output", "report.xlsx"], signal.SIGTERM, "tokenserve-*"),
        ([sys.executable, "-c", DOWNLOAD], signal.SIGHUP, ".*.partial"),
    ],
    ids=["report", "download"],
)
def test_a_signal_leaves_nothing_behind(tmp_path, command, stop, last_made):
    (tmp_path / "report.xlsx").write_text("old")
    variables = environment({"TMPDIR": str(tmp_path)})
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=tmp_path, env=variables) as process:
        wait_for(lambda: any(tmp_path.glob(last_made)), 20)
        process.send_signal(stop)
        assert process.wait(20) == -stop
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.xlsx": "old"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("count -v tiny-bpe <&-", "standard input is closed"),
        ("count -v tiny-bpe >&-", "standard output: it is closed"),
        pytest.param(
            "models > /dev/full", "standard output: No space left", marks=[needs_full_device, pytest.mark.slow]
        ),
        pytest.param(
            f"{ESTIMATE} --format xlsx > /dev/full", "standard output: No space left", marks=needs_full_device
        ),
    ],
)
def test_a_stream_that_fails_is_named_in_one_line(tmp_path, arguments, cause):
    done = in_shell(arguments, tmp_path, input=b"hi" if "count" in arguments else LOG)
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True), done.stderr


def test_a_workbook_with_no_room_is_named_in_one_line(tmp_path):
    (tmp_path / "report.xlsx").write_text("old")
    done = in_shell(f"{ESTIMATE} --output report.xlsx", tmp_path, before="ulimit -f 1; TMPDIR=.")
    assert (done.returncode, done.stderr.count("\n"), "File too large" in done.stderr) == (1, 1, True), done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.xlsx": "old"}


def test_with_standard_error_closed_the_result_is_still_alone_on_standard_output(tmp_path):
    done = in_shell("count -v gpt2 --cost 2>&-", tmp_path, input=b"hello world")
    assert (done.returncode, done.stdout) == (0, "2 unpriced\n")
