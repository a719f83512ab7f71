"""Where a server's settings come from, so that it can read them again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenserve.errors import InvalidSettings, UnreadableText
from tokenserve.plaintext import decode_text
from tokenserve.settings import Settings, read_config, read_variables, settings_from

# A change to any other setting needs a restart.
RELOADED = ("vocabulary", "default_model", "unknown_models_use_default", "prices", "api_keys", "api_keys_file")


@dataclass(frozen=True)
class Configuration:
    flags: dict[str, Any]
    path: Path | None

    def read(self) -> Settings:
        return self._settings_with(read_config(self.path) if self.path else {})

    def read_again(self, running: Settings) -> tuple[Settings, list[str]]:
        """The running settings with the changes that a reload can make, and a warning of those that it cannot."""
        from_file = read_config(self.path) if self.path else {}
        # `command > config.toml` empties the file first, and an empty one would bring back the usual vocabularies.
        if self.path and not from_file and running.vocabulary != self._settings_with({}).vocabulary:
            raise InvalidSettings(f"{self.path} is empty")
        wanted = self._settings_with(from_file)
        if running.api_keys and not wanted.api_keys:
            raise InvalidSettings("it has no API keys", remedy="restart the server if it should be open to everyone")
        warnings = []
        changed = [name for name in Settings.model_fields if getattr(wanted, name) != getattr(running, name)]
        if unapplied := [name for name in changed if name not in RELOADED]:
            warnings.append(f"these settings have changed, but need a restart: {', '.join(unapplied)}")
        if outranked := sorted(from_file.keys() & RELOADED & (self.flags | read_variables()).keys()):
            warnings.append(f"a flag or a variable overrides these in the config file: {', '.join(outranked)}")
        return running.model_copy(update={name: getattr(wanted, name) for name in RELOADED}), warnings

    def _settings_with(self, from_file: dict[str, Any]) -> Settings:
        settings = settings_from(self.flags, from_file)
        if not settings.api_keys_file:
            return settings
        return settings.model_copy(update={"api_keys": [*settings.api_keys, *_keys_in(settings.api_keys_file)]})


def _keys_in(path: Path) -> list[str]:
    try:
        lines = [line.strip() for line in decode_text(path.read_bytes()).rstrip("\x1a").splitlines()]
    except OSError as error:
        raise InvalidSettings(f"{path}: {error.strerror}") from None
    except UnreadableText as error:
        raise InvalidSettings(f"{path}: {error}") from None
    # A comment is easy to guess, so it must never be taken for a key.
    if not (keys := [line for line in lines if line and not line.startswith("#")]):
        raise InvalidSettings(f"{path} has no API key", remedy="write one to a line")
    return keys
