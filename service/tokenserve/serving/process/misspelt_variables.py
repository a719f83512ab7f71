"""Finds misspelt variables, which would otherwise be ignored in silence."""

import difflib
import os
import re
from collections.abc import Iterator, Sequence

from tokenserve.errors import InvalidSettings
from tokenserve.serving.settings import Settings

PREFIX = "TOKENSERVE_"
SETTINGS = [name.upper() for name in Settings.model_fields]  # These are read in any letter case.
OTHERS = ["CONFIG", "CACHE_DIR", "TABLE_CACHE_BYTES", "PORTABLE", "ACCELERATE_VLLM"]
PARTS = re.compile(r"(?P<prefix>(TOKEN_)?[A-Z]+_)_*(?P<rest>\w+)")
# Kubernetes sets these in every pod, for each service whose name starts as ours does.
FROM_KUBERNETES = re.compile(r"(\w+_)?(SERVICE_(HOST|PORT)\w*|PORT_\d+_(TCP|UDP|SCTP)\w*)")
MEANT_AS_KEYS = re.compile(r"(API|AUTH|ACCESS|SECRET)?_?(KEY|TOKEN)S?(?P<file>_?(FILE|PATH))?")
KEY_SETTINGS = ("API_KEYS", "API_KEYS_FILE")
# A name must be closer to stop the start than to be warned of. API_BASE is as like API_KEYS as 0.62.
LIKENESS_TO_STOP, LIKENESS_TO_WARN = 0.8, 0.65


def misspelt_variables(settings: Settings) -> list[str]:
    """A warning for each. One that was meant to require API keys is an error, since nobody would notice its loss."""
    warnings = []
    for name, meant in _near_misses():
        problem = f"{name} is not a setting; did you mean {PREFIX}{meant}?"
        if meant not in KEY_SETTINGS:
            warnings.append(problem)
        # A client in the same shell may keep one of the server's keys under such a name.
        elif os.environ[name] not in settings.api_keys:
            raise InvalidSettings(problem)
    return warnings


def _near_misses() -> Iterator[tuple[str, str]]:
    for name, value in sorted(os.environ.items()):
        is_read = name.upper() in (PREFIX + each for each in SETTINGS) or name in (PREFIX + each for each in OTHERS)
        parts = PARTS.fullmatch(name.upper())
        if is_read or not value or not parts or not _nearest(parts["prefix"], [PREFIX], LIKENESS_TO_STOP):
            continue
        if value.startswith(("tcp://", "udp://", "sctp://")) or FROM_KUBERNETES.fullmatch(parts["rest"]):
            continue
        if meant := _meant_by(parts["rest"]):
            yield name, meant


def _meant_by(name: str) -> str | None:
    if keys := MEANT_AS_KEYS.fullmatch(name):
        return "API_KEYS_FILE" if keys["file"] else "API_KEYS"
    rest = [each for each in (*SETTINGS, *OTHERS) if each not in KEY_SETTINGS]
    return _nearest(name, KEY_SETTINGS, LIKENESS_TO_STOP) or _nearest(name, rest, LIKENESS_TO_WARN)


def _nearest(name: str, names: Sequence[str], likeness: float) -> str | None:
    return next(iter(difflib.get_close_matches(name, names, n=1, cutoff=likeness)), None)
