"""All that a reader learns from the disk, it asks here. The answers then show whether its result still holds."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blake3 import blake3

BLOCK_BYTES = 256 << 10


def _digest_of_start(path: Path, size: int) -> bytes | None:
    if not path.is_file():
        return None  # Opening a pipe could wait for ever.
    digest = blake3()
    with path.open("rb") as file:
        while block := file.read(min(size, BLOCK_BYTES)):
            digest.update(block)
            size -= len(block)
    return digest.digest()


QUESTIONS: dict[str, Callable[..., Any]] = {
    "exists": Path.exists,
    "is_file": Path.is_file,
    "is_folder": Path.is_dir,
    "names_in": lambda folder: sorted(os.listdir(folder)),  # noqa: PTH208
    "glob": lambda folder, pattern: sorted(folder.glob(pattern)),
    "digest_of_start": _digest_of_start,
}


@dataclass(slots=True)
class Answers:
    """What the disk said during one reading."""

    given: list[tuple[str, tuple[Any, ...], object]] = field(default_factory=list)  # Question, arguments and answer.
    are_complete: bool = True  # Whether the same answers are sure to make a reader do the same again.

    def still_hold(self) -> bool:
        """It compares the content of files, since a file can change and keep its size and its time."""
        try:
            return all(QUESTIONS[question](*arguments) == answer for question, arguments, answer in self.given)
        except OSError:
            return False


_answers: ContextVar[Answers | None] = ContextVar("answers", default=None)


@contextmanager
def recording() -> Iterator[Answers]:
    before = _answers.set(answers := Answers())
    try:
        yield answers
    finally:
        _answers.reset(before)


def read_again_next_time() -> None:
    """For a reader that has done something that its result does not show, such as giving a warning."""
    if answers := _answers.get():
        answers.are_complete = False


def exists(path: Path) -> bool:
    return bool(_ask("exists", path))


def is_file(path: Path) -> bool:
    return bool(_ask("is_file", path))


def is_folder(path: Path) -> bool:
    return bool(_ask("is_folder", path))


def names_in(folder: Path) -> list[str]:
    return list(_ask("names_in", folder))


def glob(folder: Path, pattern: str) -> list[Path]:
    return list(_ask("glob", folder, pattern))


def read_bytes(path: Path, most: int) -> bytes | None:
    """None unless it is an ordinary file of at most this many bytes."""
    with _incomplete_if_it_fails():
        size = path.stat().st_size
    if size > most or not path.is_file():
        read_again_next_time()
        return None
    with _incomplete_if_it_fails():
        data = path.read_bytes()
    if answers := _answers.get():
        # Asking for one more byte shows whether the file has grown.
        answers.given.append(("digest_of_start", (path, len(data) + 1), blake3(data).digest()))
    return data


@contextmanager
def reading(path: Path) -> Iterator[Callable[[int], bytes]]:
    """For a file of which only the start is needed. Gives a function that reads its next bytes."""
    digest, asked = blake3(), 0

    def read(size: int) -> bytes:
        nonlocal asked
        asked += size
        digest.update(data := file.read(size))
        return data

    with _incomplete_if_it_fails(), path.open("rb") as file:
        yield read
    if answers := _answers.get():
        answers.given.append(("digest_of_start", (path, asked), digest.digest()))


def _ask(question: str, *arguments: Any) -> Any:
    with _incomplete_if_it_fails():
        answer = QUESTIONS[question](*arguments)
    if answers := _answers.get():
        answers.given.append((question, arguments, answer))
    return answer


@contextmanager
def _incomplete_if_it_fails() -> Iterator[None]:
    """A reader may go on without a file that it cannot read, and that file may be readable next time."""
    try:
        yield
    except Exception:
        read_again_next_time()
        raise
