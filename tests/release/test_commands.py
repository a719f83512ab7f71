"""A script that calls the release's commands still runs, and reads the same output."""

import json
import re
import shlex
import shutil

import pytest

from tests.release.comparing import assert_kept, without_prose
from tests.release.http_requests import CHAT, TEXT
from tests.release.versions import OLD, need_openai_vocabularies, on_both

COMMANDS = ["serve", "count", "encode", "decode", "compare", "estimate", "train", "fetch", "models"]
REQUEST = {"model": "smollm2", "messages": CHAT}
FILES = {
    "texts/one.txt": TEXT.encode(),
    "texts/two.txt": "A text in UTF-16.".encode("utf-16"),
    "legacy.txt": "Größe".encode("cp1252"),
    "ids.txt": b"101 7592 2088 102",
    "prices.toml": b'[prices.tiny-bpe]\ninput = "2"\n[prices.smollm2]\ninput = "1.5"\noutput = "6"\n',
    "request.json": json.dumps(REQUEST).encode(),
    "hosted.json": json.dumps(REQUEST | {"model": "gpt-4o"}).encode(),
    "log.jsonl": json.dumps({"sent": REQUEST, "usage": {"prompt_tokens": 9, "completion_tokens": 3}}).encode() + b"\n?",
}


def text(output):
    return output


def json_lines(output):
    return [without_prose(json.loads(line)) for line in output.splitlines()]


def bill(output):
    """The release also had a copy of the rows under "models", which its manual does not show."""
    return {key: value for key, value in without_prose(json.loads(output)).items() if key != "models"}


def table_rows(output):
    """A table's heading is prose, and the width of its columns follows from the heading."""
    return [line.split() for line in output.splitlines()[1:]]


def catalog(output):
    """The catalog may grow, so this is keyed by name."""
    return {row["name"]: row | {"models": dict.fromkeys(row["models"])} for row in json.loads(output)}


def training_report(output):
    """A later trainer may find a better vocabulary, so the figures that measure it may change."""
    return {
        key: type(value).__name__ if isinstance(value, float) else value for key, value in json.loads(output).items()
    }


def first_word(output):
    return output.split()[0]


# Each run has the exit status that the release gives, the arguments, and how a script would read the output.
RUNS = [
    (0, "--version", first_word),
    (0, "count -v tiny-bpe", text),
    (0, "count -m tiny-wordpiece --add-special-tokens --offline texts", text),
    (0, "count --model tiny-bpe --cost --config prices.toml --json texts", json_lines),
    (1, "count -v tiny-bpe texts/one.txt absent.txt", text),
    (1, "count -v no-such-model", text),
    (2, "count --no-such-flag", text),
    (0, "encode -v gpt2 --parse-special-tokens - texts/two.txt", text),
    (0, "encode -v tiny-unigram --pieces --json --charset cp1252 legacy.txt", json_lines),
    (0, "decode -v bert-base-uncased --skip-special-tokens ids.txt", text),
    (1, "decode -v tiny-bpe --json texts/one.txt", json_lines),
    (0, "compare -v tiny-bpe -v tiny-unigram --budget 300 texts", table_rows),
    (0, "compare -v tiny-bpe -v other=tiny-wordpiece --config prices.toml --json", json_lines),
    (0, "estimate --config prices.toml --output-tokens 500 request.json", table_rows),
    (1, "estimate --config prices.toml --request-field sent --usage-field usage --json log.jsonl", bill),
    (0, "train --algorithm bpe --vocab-size 300 --output mine --json corpus.txt", training_report),
    (1, "train --algorithm bpe --vocab-size 3 --output mine corpus.txt", text),
    (0, "fetch gpt2", first_word),
    (0, "models --json", catalog),
]
RUNS_WITH_OPENAI_VOCABULARIES = [
    (0, "count texts", text),
    (0, "estimate --at 2025-11-01 --api openai-chat --json hosted.json", bill),
]


@pytest.fixture
def assert_same_run(tmp_path, corpus):
    def outcome(version, arguments, read):
        folder = tmp_path / version.name
        (folder / "texts").mkdir(parents=True)
        shutil.copy(corpus, folder)
        for name, content in FILES.items():
            (folder / name).write_bytes(content)
        done = version.run(*shlex.split(arguments), input=TEXT.encode(), cwd=folder)
        files = dict.fromkeys(str(path.relative_to(folder)) for path in folder.rglob("*"))
        return {"status": done.returncode, "output": done.stdout and read(done.stdout), "files": files}

    def check(status, arguments, read):
        old, new = on_both(lambda version: outcome(version, arguments, read))
        assert old["status"] == status, f"This run does not test what it is meant to: {old}"
        assert_kept(old, new)

    return check


@pytest.mark.parametrize(("status", "arguments", "read"), RUNS)
def test_output_and_exit_status_are_kept(status, arguments, read, assert_same_run):
    assert_same_run(status, arguments, read)


@pytest.mark.parametrize(("status", "arguments", "read"), RUNS_WITH_OPENAI_VOCABULARIES)
def test_output_about_hosted_models_is_kept(status, arguments, read, assert_same_run):
    need_openai_vocabularies()
    assert_same_run(status, arguments, read)


def test_every_released_command_is_listed_here():
    listed = OLD.run("--help").stdout.partition("Commands:")[2]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_flags_and_their_defaults_are_kept(command):
    old, new = on_both(lambda version: flags_in(version.run(command, "--help").stdout))
    assert "--help" in old
    old.get("--score", {}).pop("default", None)  # The changelog has the step for this change.
    # A flag may stop being required, but none may start.
    assert required(new) <= required(old)
    assert_kept({name: flag | {"required": name in required(new)} for name, flag in old.items()}, new)


def required(flags):
    return {name for name, flag in flags.items() if flag["required"]}


def flags_in(help_text):
    """Reads each spelling of each flag from a command's help.

    >>> flags_in("  --style <a|b>  What it merges.  [default:\\n      a]")
    {'--style': {'takes_value': True, 'choices': {'a': None, 'b': None}, 'required': False, 'default': 'a'}}
    """
    flags = {}
    for usage, description in re.findall(r"^  (-\S+(?: \S+)*)(.*(?:\n {4,}.*)*)", help_text, re.MULTILINE):
        words = usage.replace(",", " ").replace(" / ", " ").split()
        value = " ".join(word for word in words if not word.startswith("-"))
        description = " ".join(description.split())
        flag = {
            "takes_value": bool(value),
            "choices": dict.fromkeys(value.strip("<>[]").split("|") if "|" in value else ()),
            "required": bool(re.search(r"[\[ ]required\]", description)),
            **dict(re.findall(r"(?:\[|; )(default|env var): ([^;\]]+)", description)),
        }
        flags |= {word: flag for word in words if word.startswith("-")}
    return flags
