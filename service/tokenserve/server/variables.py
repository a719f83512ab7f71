"""Finds misspelt variables, which would otherwise be ignored in silence."""

import difflib
import os
import re
from collections.abc import Iterator

from tokenserve.errors import InvalidSettings
from tokenserve.settings import Settings

PREFIX = "TOKENSERVE_"
KNOWN = (*(name.upper() for name in Settings.model_fields), "CONFIG", "CACHE_DIR")
OURS = re.compile(r"TOKEN_?SERVER?_+(\w+)")
# Kubernetes sets these in every pod, for each service whose name starts as ours does.
FROM_KUBERNETES = re.compile(r"(\w+_)?(SERVICE_(HOST|PORT)\w*|PORT_\d+_(TCP|UDP|SCTP)\w*)")
MEANT_AS_KEYS = re.compile(r"(API|AUTH|ACCESS)?_?(KEY|TOKEN)S?(?P<file>_?(FILE|PATH))?")
KEY_SETTINGS = ("API_KEYS", "API_KEYS_FILE")
# A name must be closer to stop the start than to be warned of. API_HOST is as like API_KEYS as 0.62.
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
        found = OURS.fullmatch(name.upper())
        if not found or not value or name.upper().removeprefix(PREFIX) in KNOWN:
            continue
        if value.startswith(("tcp://", "udp://", "sctp://")) or FROM_KUBERNETES.fullmatch(found[1]):
            continue
        if keys := MEANT_AS_KEYS.fullmatch(found[1]):
            yield name, "API_KEYS_FILE" if keys["file"] else "API_KEYS"
        elif nearest := difflib.get_close_matches(found[1], KEY_SETTINGS, 1, LIKENESS_TO_STOP):
            yield name, nearest[0]
        elif nearest := difflib.get_close_matches(found[1], set(KNOWN) - set(KEY_SETTINGS), 1, LIKENESS_TO_WARN):
            yield name, nearest[0]
