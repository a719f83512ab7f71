"""Reloads on SIGHUP, and when the config file or the key file changes."""

import logging
from contextlib import ExitStack
from time import monotonic
from typing import NoReturn, Protocol

from tokenserve.base.file_stamps import Stamp, stamp_of
from tokenserve.errors import TokenserveError
from tokenserve.serving.process.loaded_config import ConfigChange, LoadedConfig, locations_for
from tokenserve.serving.process.reading_process import read_in_subprocess
from tokenserve.serving.process.settings_reader import SettingsReader
from tokenserve.serving.process.shared_buffers import new_buffer
from tokenserve.serving.runner.shared_counters import SharedCounters
from tokenserve.serving.settings import Settings

POLL_SECONDS = 0.2
# A file that is being written is left alone until it has not changed for this long.
SETTLING_SECONDS = 0.5

logger = logging.getLogger("tokenserve")


class Stopping(BaseException):
    """The server is stopping, so a reload is given up wherever it is."""


class Workers(Protocol):
    """What serves: one worker in this process, or several under a supervisor."""

    current: LoadedConfig

    def wait(self, seconds: float) -> None:
        """Returns within about this long, or raises Stopping."""

    def switch(self, change: ConfigChange) -> None:
        """Moves every worker to the next config, or raises and moves none."""


class Reloader:
    def __init__(self, settings_reader: SettingsReader, counters: SharedCounters) -> None:
        self._settings_reader, self._counters = settings_reader, counters
        self._is_asked = False

    def ask(self, *_: object) -> None:
        """The handler of SIGHUP. One that comes during a reload starts another after it."""
        self._is_asked = True

    def watch(self, workers: Workers) -> NoReturn:
        """It looks at the files itself, since change notices miss network volumes and some swaps of links."""
        seen, seen_since = self._stamps(workers), monotonic()
        # The files may have changed while the first vocabularies were loading.
        last_read = seen if self._is_as_running(workers) else []
        while True:
            workers.wait(POLL_SECONDS)
            if (stamps := self._stamps(workers)) != seen:
                seen, seen_since = stamps, monotonic()
            if self._is_asked or (seen != last_read and monotonic() > seen_since + SETTLING_SECONDS):
                self._is_asked, last_read = False, seen
                self._reload_and_report(workers)

    def _stamps(self, workers: Workers) -> list[Stamp | None]:
        return [*map(stamp_of, self._settings_reader.watched(workers.current.settings))]

    def _is_as_running(self, workers: Workers) -> bool:
        try:
            return self._settings_reader.read() == workers.current.settings
        except TokenserveError:
            return False

    def _reload_and_report(self, workers: Workers) -> None:
        counters, started, keys = self._counters, monotonic(), workers.current.settings.api_keys
        try:
            report = self._reload(workers)
        except Exception as error:
            counters.failed_reloads, counters.last_reload_failed = counters.failed_reloads + 1, True
            is_crash = not isinstance(error, TokenserveError | OSError)
            changed = "nothing has" if workers.current.settings.api_keys == keys else "only the API keys have"
            logger.error("the reload failed, so %s changed: %s", changed, error, exc_info=is_crash)
        else:
            counters.good_reloads, counters.last_reload_failed = counters.good_reloads + 1, False
            logger.info("reloaded in %.2f seconds: %s", monotonic() - started, report)

    def _reload(self, workers: Workers) -> str:
        running, before = workers.current.settings, _fingerprints(workers.current)
        settings, warnings = self._settings_reader.read_again(running)
        try:
            _switch_models(workers, settings)
        except Exception:
            # A key that is withdrawn must stop working, even while some model's file is damaged.
            if settings.api_keys != running.api_keys:
                keys = {"api_keys": settings.api_keys, "api_keys_file": settings.api_keys_file}
                workers.switch(ConfigChange(workers.current.version + 1, running.model_copy(update=keys)))
            raise
        for warning in warnings:
            logger.warning("%s", warning)
        access = f"API keys are {'on' if settings.api_keys else 'off'}"
        return "; ".join([*_differences(before, _fingerprints(workers.current)), access])


def _switch_models(workers: Workers, settings: Settings) -> None:
    unread = workers.current.to_read(locations := locations_for(settings))
    with ExitStack() as stack:
        buffers = {key: stack.enter_context(new_buffer()) for key in unread}
        read_in_subprocess({buffers[key]: location for key, location in unread.items()}, settings.offline, workers.wait)
        workers.switch(ConfigChange(workers.current.version + 1, settings, locations, buffers))


def _fingerprints(config: LoadedConfig) -> dict[str, str]:
    return {model.vocabulary: model.fingerprint for model in config.resolver.models}


def _differences(before: dict[str, str], after: dict[str, str]) -> list[str]:
    """What has happened to the vocabularies.

    >>> _differences({"a": "1", "b": "2", "c": "3"}, {"a": "1", "b": "4", "d": "5"})
    ['added d', 'replaced b', 'removed c', 'kept the ids of a']
    """
    names_by_change = {
        "added": [name for name in after if name not in before],
        "replaced": [name for name in after if name in before and before[name] != after[name]],
        "removed": [name for name in before if name not in after],
        "kept the ids of": [name for name in after if before.get(name) == after[name]],
    }
    return [f"{fate} {', '.join(names)}" for fate, names in names_by_change.items() if names]
