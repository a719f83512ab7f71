"""Packages that only an extra installs."""

from importlib import import_module
from typing import Any

from tokenserve.errors import MissingExtra


def from_extra(module: str, *, extra: str, feature: str) -> Any:
    """Imports a module, or says which extra has it."""
    try:
        return import_module(module)
    except ImportError:
        raise MissingExtra(feature, extra=extra) from None
