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
LEAST_LIKENESS = 0.8


def misspelt_variables(settings: Settings) -> list[str]:
    """A warning for each. One that was meant to require API keys is an error, since nobody would notice its loss."""
    warnings = []
    for name, meant in _near_misses():
        problem = f"{name} is not a setting; did you mean {PREFIX}{meant}?"
        if not meant.startswith("API_KEYS"):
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
        elif nearest := difflib.get_close_matches(found[1], KNOWN, n=1, cutoff=LEAST_LIKENESS):
            yield name, nearest[0]
