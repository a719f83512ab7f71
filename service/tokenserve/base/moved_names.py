"""Lets pickles from version 0.2.0 open. They name classes and functions by modules that no longer exist."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

MOVED = {
    "library.pickling": {"restore": "tokenserve:_restore"},
    "library.estimates": {"Estimate": "tokenserve:Estimate"},
    "library.fitting": {"ChatTruncation": "tokenserve:ChatTruncation"},
    "library.window": {"Window": "tokenserve.model.context_window:Window"},
    "engine.template": {"Encoding": "tokenserve:Encoding"},
    "engine.cutting": {"Chunk": "tokenserve:Chunk", "Truncation": "tokenserve:Truncation"},
    "billing.conversation": {"Tally": "tokenserve.billing.counting.conversation:Breakdown"},
    "billing.prices": {"Cost": "tokenserve.billing.pricing.prices:Cost"},
}


def add_old_modules() -> None:
    for name, places in MOVED.items():
        module = sys.modules[f"tokenserve.{name}"] = ModuleType(f"tokenserve.{name}")
        vars(module)["__getattr__"] = partial(_imported, places)


def _imported(places: dict[str, str], name: str) -> Any:
    if name not in places:
        raise AttributeError(name)
    module, new_name = places[name].split(":")
    return getattr(import_module(module), new_name)
