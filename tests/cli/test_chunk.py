import json

from tests.servers import run


def chunk(*arguments, **options):
    done = run("chunk", "-v", "gpt2", *arguments, **options)
    return done, [json.loads(line) for line in done.stdout.splitlines()]


def test_a_file_keeps_its_line_breaks_and_positions_are_characters(tmp_path):
    (tmp_path / "a.md").write_bytes("é two\r\nthree four".encode())
    assert chunk("--max-tokens", 5, "a.md", cwd=tmp_path)[1] == [
        {"file": "a.md", "start": 0, "end": 7, "count": 4, "text": "é two\r\n"},
        {"file": "a.md", "start": 7, "end": 17, "count": 2, "text": "three four"},
    ]


def test_rows_are_numbered_and_one_that_fails_is_named(tmp_path):
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"body": each}) for each in ["a b", None, "🧪", "c"]))
    done, chunks = chunk("--max-tokens", 1, "--field", "body", "a.jsonl", cwd=tmp_path)
    assert [(each["row"], each["text"]) for each in chunks] == [(0, "a"), (0, " b"), (3, "c")]
    assert done.returncode == 1
    assert "a.jsonl: the row with index 2: a chunk of 1 tokens cannot hold" in done.stderr


def test_an_overlap_that_leaves_no_room_is_refused():
    done, chunks = chunk("--max-tokens", 4, "--overlap", 4, input=b"a b")
    assert (done.returncode, chunks) == (1, [])
    assert "overlap must be less" in done.stderr


def test_half_of_a_surrogate_pair_is_written_as_it_was_counted():
    done, chunks = chunk("--max-tokens", 9, "--field", "text", input=b'{"text": "a\\ud83d b"}\n{"text": "c"}\n')
    assert done.returncode == 0
    assert [(each["text"], each["end"]) for each in chunks] == [("a\ufffd b", 4), ("c", 1)]
