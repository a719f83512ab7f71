"""The table cache gives the ids that the files give, whatever has happened to it or to them."""

import io
import json
import os
import pickle
import pwd
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import platformdirs
import pytest
import tokenserve
from tokenserve.base import code_digest
from tokenserve.catalog import table_cache
from tokenserve.catalog.table_files import TableFiles
from tokenserve.errors import InvalidSettings, InvalidVocabulary, VocabularyUnavailable
from tokenserve.formats import detect, disk

from tests import gguf_files
from tests.references import BUILDERS, TokenizersReference, hub_file
from tests.servers import run
from tests.texts import PROSE

TEXT = f"{PROSE} naïve 東京 🙂\t12345"
WORDS = [f"w{number}" for number in range(5000)]
WORDPIECE = {
    "type": "WordPiece",
    "unk_token": "[UNK]",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 9,
}


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENSERVE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TOKENSERVE_TABLE_CACHE_BYTES")
    return tmp_path / "cache" / "tables"


def write_words(folder, words=WORDS):
    """A folder in which each word's id is its place in the list, plus 1."""
    folder.mkdir(exist_ok=True)
    model = WORDPIECE | {"vocab": {word: id for id, word in enumerate(["[UNK]", *words])}}
    (folder / "tokenizer.json").write_text(json.dumps({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}}))
    return folder


@pytest.fixture
def folder(tmp_path):
    return write_words(tmp_path / "model")


@pytest.fixture
def entry(folder, tables):
    tokenserve.load(folder)
    [path] = tables.iterdir()
    return path


@pytest.fixture
def readings(monkeypatch):
    """The paths that have been parsed."""
    paths, read = [], detect.read
    monkeypatch.setattr(detect, "read", lambda path, options: paths.append(path) or read(path, options))
    return paths


def ids_from(folder):
    return tokenserve.load(folder).encode("w0 w1 w4999").tolist()


@pytest.mark.parametrize(
    "name",
    [
        *("gpt2", "bert-base-uncased", "t5-small", "t5-small.model", "cl100k_base", "mistral-v1"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("gemma3", "tekken", "llama3", "deepseek-v4")),
    ],
)
def test_a_cached_vocabulary_gives_the_references_ids_and_text(name, readings, tmp_path):
    reference = BUILDERS[name](tmp_path)
    ids, _ = reference.encode(TEXT, False)
    for _ in range(2):
        model = tokenserve.load(reference.source)
        assert (model.encode(TEXT).tolist(), model.decode(ids)) == (ids, reference.decode(ids))
    assert len(readings) == 1


@pytest.mark.parametrize("name", ["smollm2", "t5-small"])
def test_a_folder_is_cached_with_its_settings_and_its_file_as_written(name, readings):
    folder = tokenserve.load(name).loaded.info.files.file.parent
    del readings[:]
    parsed, cached = (tokenserve.load(folder).loaded for _ in range(2))
    assert len(readings) == 1
    for field in ("fingerprint", "limit", "config", "chat_templates", "paths", "follows"):
        assert getattr(cached.info.files, field) == getattr(parsed.info.files, field)
    written = tokenserve.Tokenizer((cached.as_written or cached).compiled)
    assert written.encode(TEXT).tolist() == TokenizersReference(folder / "tokenizer.json").encode(TEXT, False)[0]


def test_a_gguf_file_is_cached_unless_reading_it_gives_a_warning(tmp_path, readings, caplog):
    fields = gguf_files.of_byte_level(hub_file("gpt2"), "gpt-2")
    gguf_files.write(named := tmp_path / "named.gguf", fields)
    gguf_files.write(unnamed := tmp_path / "unnamed.gguf", {k: v for k, v in fields.items() if not k.endswith("pre")})
    for path in (named, named, unnamed, unnamed):
        assert tokenserve.load(path).encode("hello world").tolist() == [31373, 995]
    assert (readings, caplog.text.count("names no pre-tokenizer")) == ([named, unnamed, unnamed], 2)
    named.write_bytes(named.read_bytes().replace(b"\5\0\0\0\0\0\0\0gpt-2", b"\5\0\0\0\0\0\0\0gpt-?"))
    with pytest.raises(tokenserve.TokenserveError, match=r"gpt-\?"):
        tokenserve.load(named)


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(folder, entry):
    before = (folder / "tokenizer.json").stat()
    write_words(folder, ["w1", "w0", *WORDS[2:]])
    os.utime(folder / "tokenizer.json", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (folder / "tokenizer.json").stat().st_size == before.st_size
    assert ids_from(folder) == [2, 1, 5000]


def test_files_that_are_added_grown_and_removed_are_seen(folder, readings):
    def templates():
        return tokenserve.load(folder).loaded.info.files.chat_templates

    (more := folder / "additional_chat_templates").mkdir()
    assert templates() == templates() == {}
    (more / "tool_use.jinja").write_text("a")
    assert templates() == templates() == {"tool_use": "a"}
    (more / "tool_use.jinja").write_text("ab")
    assert templates() == {"tool_use": "ab"}
    (more / "tool_use.jinja").unlink()
    assert (templates(), len(readings)) == ({}, 4)
    (folder / "tokenizer.json").write_text("")
    with pytest.raises(InvalidVocabulary):
        templates()


def test_options_have_entries_of_their_own(tmp_path):
    (path := tmp_path / "vocab.txt").write_text("\n".join(["[UNK]", "[CLS]", "[SEP]", "A", "a", *WORDS]))
    for _ in range(2):
        assert [tokenserve.load(path, lowercase=lower).encode("A")[0] for lower in (False, True)] == [3, 4]


def test_readers_touch_the_disk_only_through_the_module_that_records_it():
    calls = (".exists()", ".is_file()", ".is_dir()", ".iterdir(", ".stat(", "open(", ".read_bytes()", ".read_text()")
    formats = Path(disk.__file__).parent
    touching = {path.name for path in formats.rglob("*.py") if any(call in path.read_text() for call in calls)}
    assert touching == {"disk.py", "table.py"}  # The second reads a table of our own.


def test_a_damaged_entry_is_replaced(folder, entry, readings):
    size = entry.stat().st_size
    places = [0, 5000, size // 2, *range(-300, 0, 60), -33, -1]
    for place in places:
        content = bytearray(entry.read_bytes())
        content[place] ^= 1
        entry.write_bytes(content)
        assert ids_from(folder) == [1, 2, 5000]
    for change in (-size // 2, -33, -1, 1, -2 * size):
        os.truncate(entry, max(entry.stat().st_size + change, 0))
        assert ids_from(folder) == [1, 2, 5000]
    assert (ids_from(folder), len(readings)) == ([1, 2, 5000], len(places) + 5)


def test_another_vocabularys_entry_is_not_taken_for_this_ones(folder, entry, tables, tmp_path):
    tokenserve.load(write_words(tmp_path / "other", WORDS[::-1]))
    [other] = set(tables.iterdir()) - {entry}
    other.replace(entry)
    assert ids_from(folder) == [1, 2, 5000]


def test_a_loaded_model_does_not_depend_on_its_entry(folder, entry):
    model = tokenserve.load(folder)
    with entry.open("r+b") as file:
        file.write(bytes(entry.stat().st_size))
        file.truncate(0)
    entry.unlink()
    assert (model.token_to_id("w4999"), model.decode([5000])) == (5000, "w4999")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(path)])
def test_something_else_in_an_entrys_place_is_passed_over(make, folder, entry):
    entry.unlink()
    make(entry)
    assert ids_from(folder) == [1, 2, 5000]


def test_a_cache_that_cannot_be_made_or_is_full_changes_nothing(folder, tables):
    tables.parent.write_text("not a folder")
    assert ids_from(folder) == [1, 2, 5000]
    tables.parent.unlink()
    program = (
        "import resource, sys, tokenserve; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000));"
        "print(*tokenserve.load(sys.argv[1]).encode('w7'))"
    )
    done = subprocess.run([sys.executable, "-B", "-c", program, folder], capture_output=True, text=True)
    assert (done.stdout, done.stderr, list(tables.iterdir())) == ("8\n", "", [])


@pytest.fixture
def no_home(monkeypatch, tmp_path):
    """As in a container that runs under a user id with no account."""
    for name in ("HOME", "XDG_CACHE_HOME", "TOKENSERVE_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)


def test_a_user_with_no_home_folder_can_load_files(folder, no_home):
    assert ids_from(folder) == [1, 2, 5000]


def test_a_home_folder_that_is_left_as_a_tilde_is_not_made(folder, no_home, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: Path("~/.cache", name))
    assert ids_from(folder) == [1, 2, 5000]
    assert not Path("~").exists()


def test_a_user_with_no_home_folder_is_told_what_a_download_needs(no_home):
    with suppress(RuntimeError):
        pytest.skip(f"this version of platformdirs gives {platformdirs.user_cache_path()}")
    with pytest.raises(VocabularyUnavailable, match="set TOKENSERVE_CACHE_DIR"):
        tokenserve.load("cl100k_base", offline=True)


def test_a_folder_whose_settings_are_too_deep_to_pickle_is_loaded(folder):
    (folder / "tokenizer_config.json").write_text('{"unused": ' + "[" * 900 + "]" * 900 + "}")
    assert ids_from(folder) == [1, 2, 5000]


def test_a_read_only_cache_is_still_read(folder, entry, tables, readings, tmp_path):
    entry.chmod(0o400)
    tables.chmod(0o500)
    assert (ids_from(folder), readings) == ([1, 2, 5000], [])
    assert ids_from(write_words(tmp_path / "other")) == [1, 2, 5000]
    tables.chmod(0o700)


def test_entries_are_private_and_those_that_others_could_write_are_not_read(folder, entry, tables, readings):
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tables, entry)] == [0o700, 0o600]
    spoilers = [lambda: entry.chmod(0o620), lambda: tables.chmod(0o707)]
    if os.geteuid() == 0:
        spoilers.insert(0, lambda: os.chown(entry, 12345, -1))
    for times, spoil in enumerate(spoilers, 1):
        spoil()
        assert (ids_from(folder), len(readings)) == ([1, 2, 5000], times)


def test_an_entry_cannot_call_a_function(folder, entry, tables, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (tmp_path / "made",)

    TableFiles(tables, 1 << 20).write(bytes.fromhex(entry.name), MakesAFolder())
    assert (ids_from(folder), (tmp_path / "made").exists()) == ([1, 2, 5000], False)


@pytest.mark.parametrize("name", ["os.mkdir", "Path", "read_bytes"])
def test_an_entry_cannot_name_what_our_modules_import_or_their_functions(name):
    with pytest.raises(pickle.UnpicklingError, match="may not name"):
        table_cache._Unpickler(io.BytesIO()).find_class("tokenserve.formats.disk", name)


def test_the_least_recently_used_entries_go_first(folder, entry, tables, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENSERVE_TABLE_CACHE_BYTES", str(entry.stat().st_size * 5 // 2))
    tokenserve.load(write_words(tmp_path / "second"))
    [second] = set(tables.iterdir()) - {entry}
    shutil.copy(second, left_by_a_crash := tables / f"{second.name}.0f.partial")
    (notes := tables / "notes.txt").write_text("not ours")
    for seconds, path in enumerate([notes, left_by_a_crash, entry, second]):
        os.utime(path, (seconds, seconds))
    tokenserve.load(folder)
    tokenserve.load(write_words(tmp_path / "third"))
    assert [path.exists() for path in (notes, left_by_a_crash, entry, second)] == [True, False, True, False]
    assert len(list(tables.iterdir())) == 3


def test_the_bound_can_turn_it_off_and_is_checked(folder, tables, monkeypatch):
    for bound in ("0", "1000"):
        monkeypatch.setenv("TOKENSERVE_TABLE_CACHE_BYTES", bound)
        assert (ids_from(folder), list(tables.glob("*"))) == ([1, 2, 5000], [])
    monkeypatch.setenv("TOKENSERVE_TABLE_CACHE_BYTES", "1GB")
    with pytest.raises(InvalidSettings, match="TOKENSERVE_TABLE_CACHE_BYTES is '1GB'"):
        ids_from(folder)


def test_processes_that_start_together_agree(folder, tables):
    with ThreadPoolExecutor(4) as pool:
        outputs = set(pool.map(lambda _: run("encode", "-v", folder, input=b"w0 w4999").stdout, range(6)))
    assert (outputs, len(list(tables.iterdir()))) == ({"1 5000\n"}, 1)


def test_the_version_follows_the_code(tmp_path, monkeypatch):
    monkeypatch.setattr(code_digest, "PACKAGE", str(tmp_path))
    monkeypatch.setattr(code_digest, "IMPORTED_AT_NS", 1 << 63)
    digests = set()
    for name in ("formats/a.py", "engine/kernels/b.pyx", "engine/kernels/c.pxd", "engine/d.h", "engine/unicode/e.json"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "engine").mkdir(exist_ok=True)
        for content in "12":
            (tmp_path / name).write_text(content)
            digests.add(code_digest.code_digest("engine", "formats"))
    assert len(digests) == 10
    monkeypatch.setattr(code_digest, "IMPORTED_AT_NS", 0)
    assert code_digest.code_digest("engine") is None, "the code has changed since it was imported"


def test_other_code_does_not_read_an_entry(folder, entry, readings, monkeypatch):
    monkeypatch.setattr(table_cache, "_version", lambda: b"other")
    assert (ids_from(folder), len(readings)) == ([1, 2, 5000], 1)
