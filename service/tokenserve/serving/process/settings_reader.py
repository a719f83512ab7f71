"""Where a server's settings come from, so that it can read them again."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from tokenserve.errors import InvalidSettings
from tokenserve.model.config import read_settings_text
from tokenserve.serving.settings import Settings, read_config, read_variables, settings_from

T = TypeVar("T")

# A change to any other setting needs a restart.
RELOADED = ("vocabulary", "default_model", "unknown_models_use_default", "prices", "api_keys", "api_keys_file")


class SettingsReader:
    def __init__(self, flags: dict[str, Any], path: Path | None) -> None:
        self._flags, self._path = flags, path
        self._piped: dict[Path, Any] = {}  # What was read from a pipe, as in --config <(command), which is now empty.
        self._has_had_content = False

    def read(self) -> Settings:
        return self._settings_with(self._from_file())

    def watched(self, running: Settings) -> list[Path]:
        return [path for path in (self._path, running.api_keys_file) if path and path not in self._piped]

    def read_again(self, running: Settings) -> tuple[Settings, list[str]]:
        """The running settings with the changes that a reload can make, and a warning of those that it cannot."""
        from_file = self._from_file()
        wanted = self._settings_with(from_file)
        if running.api_keys and not wanted.api_keys:
            raise InvalidSettings("it has no API keys", remedy="restart the server if it should be open to everyone")
        warnings = []
        changed = [name for name in Settings.model_fields if getattr(wanted, name) != getattr(running, name)]
        if unapplied := [name for name in changed if name not in RELOADED]:
            warnings.append(f"these settings have changed, but need a restart: {', '.join(unapplied)}")
        if outranked := sorted(from_file.keys() & RELOADED & (self._flags | read_variables()).keys()):
            warnings.append(f"a flag or a variable overrides these in the config file: {', '.join(outranked)}")
        return running.model_copy(update={name: getattr(wanted, name) for name in RELOADED}), warnings

    def _from_file(self) -> dict[str, Any]:
        table = self._content(self._path, read_config) if self._path else {}
        # `command > config.toml` empties the file first, which would bring back the defaults for a while.
        if self._has_had_content and not table:
            raise InvalidSettings(f"{self._path} is empty")
        self._has_had_content = bool(table)
        return table

    def _content(self, path: Path, read: Callable[[Path], T]) -> T:
        content: T = self._piped[path] if path in self._piped else read(path)
        if path.exists() and not path.is_file():
            self._piped[path] = content
        return content

    def _settings_with(self, from_file: dict[str, Any]) -> Settings:
        settings = settings_from(self._flags, from_file)
        if not settings.api_keys_file:
            return settings
        keys = [*settings.api_keys, *self._content(settings.api_keys_file, _keys_in)]
        return settings.model_copy(update={"api_keys": keys})


def _keys_in(path: Path) -> list[str]:
    lines = [line.strip() for line in read_settings_text(path).splitlines()]
    # A comment is easy to guess, so it must never be taken for a key.
    if not (keys := [line for line in lines if line and not line.startswith("#")]):
        raise InvalidSettings(f"{path} has no API key", remedy="write one to a line")
    return keys
