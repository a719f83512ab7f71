"""What git ignores. git itself is asked, since the answer also depends on its index and on the user's settings."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tokenserve.atomic import scratch_folder
from tokenserve.errors import UnreadableText

MOST_SECONDS = 120
# Within a hook, these point at the hook's own repository.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def is_repository(folder: Path) -> bool:
    return os.path.isfile(folder / ".git/HEAD") or os.path.isfile(folder / ".git")  # noqa: PTH113 (Path's can raise.)


def is_in_repository(folder: Path) -> bool:
    return any(map(is_repository, (real := folder.resolve(), *real.parents)))


def is_ignored(folder: Path) -> bool:
    """The folder must be in a repository."""
    return not is_repository(folder) and bool(_git(folder, "check-ignore", "--no-index", "."))


def ignored_under(folder: Path) -> set[Path]:
    """Files and whole folders. Outside a repository, as in an unpacked archive, the .gitignore files still apply."""
    with ExitStack() as stack:
        place = []
        if not is_in_repository(folder):
            empty = stack.enter_context(scratch_folder())
            _git(empty, "init", "--bare", "--template=")
            place = [f"--git-dir={empty.absolute()}", "--work-tree=."]
        listed = _git(folder, *place, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {folder / os.fsdecode(name) for name in listed.split(b"\0") if name}


def _git(folder: Path, *arguments: str) -> bytes:
    # A repository's own settings can name a program as its monitor, and reading files must run none.
    command = ["git", "-c", "core.fsmonitor=", *arguments]
    variables = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    try:
        done = subprocess.run(
            command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=MOST_SECONDS
        )
    except FileNotFoundError:
        cause = "git is not installed"
    except subprocess.TimeoutExpired:
        cause = f"git took over {MOST_SECONDS} seconds"
    else:
        if done.returncode in (0, 1):  # check-ignore says no with 1.
            return done.stdout
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
    raise UnreadableText(f"{folder}: cannot tell what git ignores here ({cause})")
