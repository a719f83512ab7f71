"""Which files of a folder are read. git says what git ignores."""

import json
import random
import shutil
import subprocess

import pytest
import tokenserve
from tokenserve.base.records.data_sets import DataReader, ReadingOptions
from tokenserve.base.records.folders import Walk
from tokenserve.training.corpus import TrainingWarning

from tests.servers import run

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")

IGNORE_FILES = {".gitignore": "node_modules/\n/dist\n*.log\n!keep.log\ndata/*\n", "src/.gitignore": "made_*\n"}
FILES = [
    *("main.js", "node_modules/a/index.js", "node_modules/a/a.log", "dist/out.js", "a.log", "keep.log", "tracked.log"),
    *("src/dist/b.js", "src/made_é.js", "new/deep/c.js", "new/deep/c.log", "data/rows.txt", "private.js", "docs/d.md"),
]


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    for name, content in (dict.fromkeys(FILES, "hello world") | IGNORE_FILES).items():
        (tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "repo" / name).write_text(content)
    git(folder := tmp_path / "repo", "init")
    git(folder, "add", "--force", "tracked.log", "main.js")
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text("private.js")
    return folder


def kept_by_git(folder):
    """By the patterns alone, so without the files that were added by force."""
    listing = ["-c", "core.excludesFile=", "ls-files", "-z", "--cached", "--exclude-standard"]
    names = set(git(folder, *listing, "--others").split("\0")) - set(git(folder, *listing, "--ignored").split("\0"))
    return {name for name in names if name and not name.endswith(".gitignore")}


def walked(folder, **options):
    return {str(path.relative_to(folder)) for path in Walk(folder, lambda note: None, **options).files()}


def test_count_leaves_out_what_git_ignores_and_says_so_but_reads_what_is_named(repository):
    done = run("count", "-v", "gpt2", "--json", ".", "a.log", "--exclude", "*.md", cwd=repository)
    counted = {file["file"] for file in json.loads(done.stdout)["files"]}
    assert counted == kept_by_git(repository) - {"docs/d.md"} | {"a.log"}
    assert (done.returncode, "node_modules" in done.stderr, "--no-ignore" in done.stderr) == (0, True, True)
    assert run("encode", "-v", "gpt2", "--no-ignore", repository).stdout == "31373 995\n" * len(FILES)


@pytest.mark.parametrize("name", [".", "src", "new", "new/deep"])
def test_any_folder_of_a_repository(repository, name):
    assert walked(repository / name) == kept_by_git(repository / name)


def test_a_folder_of_repositories_even_from_a_hook_of_another(repository, monkeypatch):
    expected = {f"repo/{name}" for name in kept_by_git(repository)}
    git(repository.parent, "init")
    monkeypatch.setenv("GIT_DIR", str(repository.parent / ".git"))
    assert walked(repository.parent) == expected


def test_an_unpacked_archive_has_its_ignore_files_applied(repository):
    expected = kept_by_git(repository) | {"private.js"}
    shutil.rmtree(repository / ".git")
    assert walked(repository) == expected


def test_an_ignored_folder_that_is_named_is_read_whole(repository):
    assert walked(repository / "node_modules") == {"a/index.js", "a/a.log"}
    assert walked(repository / "node_modules/a") == {"index.js", "a.log"}
    assert walked(repository / "data") == {"rows.txt"}


@pytest.mark.parametrize("pattern", ["dist", "/dist", "src/**/*.js", "*.log", "deep/"])
def test_a_pattern_means_what_it_would_to_git(repository, pattern):
    shutil.rmtree(repository / ".git")
    git(repository, "init")
    expected = set(git(repository, "ls-files", "-z", "--others", "--exclude", pattern).split("\0")) & set(FILES)
    assert walked(repository, exclude=[pattern], skips_ignored=False) == expected


def test_git_need_not_be_installed(repository, monkeypatch):
    expected = kept_by_git(repository)
    monkeypatch.setenv("PATH", "")
    assert walked(repository) == expected


def test_a_linked_work_tree_has_the_patterns_of_its_repository(repository):
    git(repository, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "First")
    git(repository, "worktree", "add", tree := repository.parent / "tree")
    (tree / "private.js").touch()
    assert walked(tree) == kept_by_git(tree) == {"main.js", "tracked.log"}


def test_nested_and_negated_patterns_mean_what_they_do_to_git(tmp_path):
    seeded, folders = random.Random(0), ["", "a/", "a/a/", "a/b/", "b/", "b/a/"]
    parts = ["a", "b", "x", "*", "**", "*.c", "?", "[ax]", "[!a]", "y.c"]

    def pattern():
        path = "/".join(seeded.choices(parts, k=seeded.choice([1, 1, 2, 3])))
        return seeded.choice(["", "", "!", "/", "!/"]) + path + seeded.choice(["", "", "/", " ", "\r"])

    git(tmp_path, "init")
    (tmp_path / "kept").touch()
    for folder in (tmp_path / str(case) / name for case in range(150) for name in folders):
        folder.mkdir()
        (folder / "x").touch()
        (folder / "y.c").touch()
        (folder / ".gitignore").write_text("\n".join(pattern() for _ in range(seeded.randrange(4))))
    assert walked(tmp_path) == kept_by_git(tmp_path)


def test_a_named_folder_whose_data_is_all_ignored_is_read_in_spite_of_its_readme(repository):
    (folder := repository / "corpus").mkdir()
    for name in ("README.md", "a.log"):
        (folder / name).touch()
    assert walked(folder) == {"README.md", "a.log"}
    (folder / "download.py").touch()
    assert folder / "a.log" in [
        file.path for file in DataReader(ReadingOptions(fields=["text"]), print).files([folder])
    ]
    (repository / "docs/a.log").touch()
    assert walked(repository / "docs") == {"d.md"}


def test_a_link_that_is_not_followed_is_named(tmp_path):
    (tmp_path / "gone").symlink_to("nowhere")
    (tmp_path / "up").symlink_to("..")
    notes = []
    assert list(Walk(tmp_path, notes.append).files()) == []
    assert ("'gone'" in notes[0], "'up'" in notes[0]) == (True, True)


def test_training_leaves_out_the_same_files(repository):
    (repository / "dist/out.js").write_text("zz " * 100)
    with pytest.warns(TrainingWarning, match="dist"):
        assert tokenserve.train(repository, algorithm="bpe", vocab_size=258).tokenizer.count("zz") == 2
    assert tokenserve.train(repository, no_ignore=True, algorithm="bpe", vocab_size=258).tokenizer.count("zz") == 1
