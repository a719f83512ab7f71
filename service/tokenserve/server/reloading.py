"""Reloads on SIGHUP, and when the config file or the key file changes."""

import logging
from contextlib import ExitStack
from time import monotonic
from typing import NoReturn, Protocol

from tokenserve.errors import TokenserveError
from tokenserve.runner.board import Board
from tokenserve.server.configuration import Configuration
from tokenserve.server.generation import Change, Generation
from tokenserve.server.parcels import new_parcel
from tokenserve.server.reading_process import read_aside
from tokenserve.stamps import Stamp, stamp_of

LOOK_SECONDS = 0.2
# A file that is being written is left alone until it has not changed for this long.
SETTLING_SECONDS = 0.5

logger = logging.getLogger("tokenserve")


class Stopping(BaseException):
    """The server is stopping, so a reload is given up wherever it is."""


class Fleet(Protocol):
    """What serves: one worker in this process, or several under a supervisor."""

    current: Generation

    def wait(self, seconds: float) -> None:
        """Returns within about this long, or raises Stopping."""

    def switch(self, change: Change) -> None:
        """Moves every worker to the next generation, or raises and moves none."""


class Reloader:
    def __init__(self, configuration: Configuration, board: Board) -> None:
        self._configuration, self._board = configuration, board
        self._is_asked = False
        self._stamps_read: list[Stamp | None] = []

    def ask(self, *_: object) -> None:
        """The handler of SIGHUP. One that comes during a reload starts another after it."""
        self._is_asked = True

    def keep_current(self, fleet: Fleet) -> NoReturn:
        """It looks at the files itself, since change notices miss network volumes and some swaps of links."""
        seen, seen_since = self._stamps(fleet), monotonic()
        # The files may have changed while the first vocabularies were loading.
        self._stamps_read = seen if self._is_as_running(fleet) else []
        while True:
            fleet.wait(LOOK_SECONDS)
            if (stamps := self._stamps(fleet)) != seen:
                seen, seen_since = stamps, monotonic()
            if self._is_asked or (seen != self._stamps_read and monotonic() > seen_since + SETTLING_SECONDS):
                self._is_asked, self._stamps_read = False, seen
                self._reload_and_report(fleet)

    def _stamps(self, fleet: Fleet) -> list[Stamp | None]:
        return [stamp_of(path) for path in (self._configuration.path, fleet.current.settings.api_keys_file) if path]

    def _is_as_running(self, fleet: Fleet) -> bool:
        try:
            return self._configuration.read() == fleet.current.settings
        except TokenserveError:
            return False

    def _reload_and_report(self, fleet: Fleet) -> None:
        board, started = self._board, monotonic()
        try:
            report = self._reload(fleet)
        except Exception as error:
            board.failed_reloads, board.last_reload_failed = board.failed_reloads + 1, True
            is_crash = not isinstance(error, TokenserveError | OSError)
            logger.error("the reload failed, so nothing has changed: %s", error, exc_info=is_crash)
        else:
            board.good_reloads, board.last_reload_failed = board.good_reloads + 1, False
            logger.info("reloaded in %.2f seconds: %s", monotonic() - started, report)

    def _reload(self, fleet: Fleet) -> str:
        settings, warnings = self._configuration.read_again(fleet.current.settings)
        before, specs = _fingerprints(fleet.current), fleet.current.to_read(settings)
        with ExitStack() as stack:
            parcels = {key: stack.enter_context(new_parcel()) for key in specs}
            read_aside({parcels[key]: spec for key, spec in specs.items()}, settings.offline, fleet.wait)
            fleet.switch(Change(fleet.current.number + 1, settings, parcels))
        for warning in warnings:
            logger.warning("%s", warning)
        keys = f"API keys are {'on' if settings.api_keys else 'off'}"
        return "; ".join([*_differences(before, _fingerprints(fleet.current)), keys])


def _fingerprints(generation: Generation) -> dict[str, str]:
    return {model.vocabulary: model.fingerprint for model in generation.snapshot.models}


def _differences(before: dict[str, str], after: dict[str, str]) -> list[str]:
    """What has happened to the vocabularies.

    >>> _differences({"a": "1", "b": "2", "c": "3"}, {"a": "1", "b": "4", "d": "5"})
    ['added d', 'replaced b', 'removed c', 'kept a']
    """
    names_by_fate = {
        "added": [name for name in after if name not in before],
        "replaced": [name for name in after if name in before and before[name] != after[name]],
        "removed": [name for name in before if name not in after],
        "kept": [name for name in after if before.get(name) == after[name]],
    }
    return [f"{fate} {', '.join(names)}" for fate, names in names_by_fate.items() if names]
