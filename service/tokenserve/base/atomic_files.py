"""Writing a file so that no reader sees half of it, and a failure leaves the old one and nothing else."""

import errno
import fcntl
import os
import shutil
import signal
import stat
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

# By default these end a process at once, without running its `finally` blocks.
STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
MOST_LINKS = 40

_scratch: set[Path] = set()
os.register_at_fork(after_in_child=_scratch.clear)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """For a file of our own. Gives a path to write, which takes the target's place only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with _removed_afterwards(_draft_beside(target)) as draft:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(target)


@contextmanager
def overwriting(target: Path) -> Iterator[IO[bytes]]:
    """For a user's file. As a shell's > does, it writes through links and keeps the file's mode and owner.

    A device or a pipe is written directly. A file changes only if the block succeeds.
    """
    with naming_in_errors(target), ExitStack() as stack:
        try:
            is_file = stat.S_ISREG(target.stat().st_mode)
        except FileNotFoundError:
            yield stack.enter_context(stack.enter_context(replacing(target.resolve())).open("wb"))
            return
        if not is_file:
            yield stack.enter_context(target.open("wb"))
            return
        if (descriptor := _descriptor_of(target)) is not None:
            yield (held := stack.enter_context(tempfile.TemporaryFile()))
            held.seek(0)
            shutil.copyfileobj(held, stack.enter_context(os.fdopen(descriptor, "wb", closefd=False)))
            return
        os.close(os.open(target, os.O_WRONLY))  # Renaming would succeed even if the file were read-only.
        draft = stack.enter_context(_removed_afterwards(_draft_beside(real := target.resolve())))
        is_twin = _make_twin(real, draft)
        file = stack.enter_context(draft.open("r+b")) if is_twin else stack.enter_context(tempfile.TemporaryFile())
        yield file
        file.flush()
        if is_twin:
            os.fsync(file.fileno())
            with suppress(OSError):  # A file that is mounted into a container cannot be renamed over.
                draft.replace(real)
                return
        file.seek(0)
        with target.open("wb") as original:
            shutil.copyfileobj(file, original)


@contextmanager
def replacing_together(targets: Sequence[Path]) -> Iterator[list[Path]]:
    """For a user's files that belong together. Gives a path to write for each, and follows links.

    No rename can change several files at once. So all the old files but the first are removed before the new ones take
    their places, in order. Wherever that is stopped, no old file is beside a new one, and the last is there only if all
    are.
    """
    with ExitStack() as stack:
        reals, drafts = [target.resolve() for target in targets], []
        for target, real in zip(targets, reals, strict=True):
            with naming_in_errors(target):
                real.parent.mkdir(parents=True, exist_ok=True)
                drafts.append(draft := stack.enter_context(_removed_afterwards(_draft_beside(real))))
                _start_draft(real, draft)
        yield drafts
        for draft in drafts:
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        stack.callback(os.close, folder := os.open(reals[0].parent, os.O_RDONLY))
        with suppress(OSError):  # Two runs that end together take turns, if the file system has locks.
            fcntl.flock(folder, fcntl.LOCK_EX)
        for real in reversed(reals[1:]):
            real.unlink(missing_ok=True)
        for draft, real in zip(drafts, reals, strict=True):
            draft.replace(real)


def _start_draft(original: Path, draft: Path) -> None:
    if original.exists():
        if not original.is_file():
            raise OSError(errno.EINVAL, "it is not a regular file")
        os.close(os.open(original, os.O_WRONLY))  # Renaming would succeed even if the file were read-only.
        _make_twin(original, draft)
    draft.touch()


def _descriptor_of(path: Path) -> int | None:
    """A name such as /dev/stdout means a file that is open already. Opening it again would undo a shell's >>."""
    for _ in range(MOST_LINKS):
        if path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _make_twin(original: Path, draft: Path) -> bool:
    """Whether an empty draft could be made that would pass for the original once it had its name."""
    status = original.stat()
    if status.st_nlink != 1:
        return False
    try:
        draft.touch(0o600, exist_ok=False)
        os.chown(draft, status.st_uid, status.st_gid)
        shutil.copystat(original, draft)
    except PermissionError:
        return False
    return True


def _draft_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.partial")


@contextmanager
def naming_in_errors(file: Path | str) -> Iterator[None]:
    """An error in writing names no file, or names a draft that the user has never heard of."""
    try:
        yield
    except OSError as error:
        if error.filename is None or str(error.filename).endswith(".partial"):
            error.filename = str(file)
        raise


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with _removed_afterwards(Path(tempfile.gettempdir(), f"tokenserve-{os.urandom(8).hex()}")) as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _removed_afterwards(path: Path) -> Iterator[Path]:
    """Also when a signal ends the process. A program that handles the signal itself keeps its handler."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in STOP_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _clean_up_and_die)
    _scratch.add(path)
    try:
        yield path
    finally:
        _remove(path)
        _scratch.discard(path)
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def remove_drafts() -> None:
    """For a signal's handler that is about to end the process."""
    for path in list(_scratch):
        _remove(path)


def _clean_up_and_die(number: int, _frame: object) -> None:
    remove_drafts()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # The first process of a container ignores a signal that it has no handler for.


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
