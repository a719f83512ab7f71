"""What takes the place of an encoding's Rust core."""

import threading
import weakref
from copy import copy
from functools import partial
from types import ModuleType
from typing import Any

from tokenserve.accelerating.tiktoken.building import Unmatched, build_core
from tokenserve.accelerating.tiktoken.engine_core import EngineCore

REPLACED_CALLS = ("encode", "encode_ordinary", "encode_to_tiktoken_buffer")


class StandIn:
    """Builds the engine's core when it is first needed, and then points the replaced calls straight at it.

    The encoding's `_core_bpe` becomes a module that holds the calls, because Python finds a module's attributes as
    quickly as an object's methods. With any other kind of object, decoding one token would take a fifth longer.
    """

    def __init__(self, encoding: Any, calls: ModuleType) -> None:
        self.engine_core: EngineCore | None = None
        self.reason: str | None = None
        self._rust_core, self._pattern = encoding._core_bpe, encoding._pat_str
        self._special_tokens, self._special_ids = copy(encoding._special_tokens), copy(encoding._special_token_values)
        self._calls = weakref.ref(calls)  # A cycle would keep the tables in memory after the encoding has gone.
        self._building = threading.Lock()

    @classmethod
    def install(cls, encoding: Any) -> None:
        calls, rust_core = ModuleType("tokenserve's stand-in for CoreBPE"), encoding._core_bpe
        stand_in = cls(encoding, calls)
        vars(calls).update({name: getattr(rust_core, name) for name in dir(rust_core) if not name.startswith("__")})
        vars(calls).update({name: partial(stand_in._first_call, name) for name in REPLACED_CALLS}, stand_in=stand_in)
        encoding._core_bpe = calls

    def build(self) -> None:
        """Afterwards there is either an `engine_core` or a `reason`."""
        if self.engine_core or self.reason:
            return
        try:
            self.engine_core = build_core(self._rust_core, self._pattern, self._special_tokens, self._special_ids)
        except Unmatched as error:
            self.reason = str(error)
        if calls := self._calls():
            vars(calls).update({name: getattr(self.engine_core or self._rust_core, name) for name in REPLACED_CALLS})

    def build_unless_building(self) -> None:
        """It never waits for another thread, since after a fork that thread would be gone."""
        if self._building.acquire(blocking=False):
            try:
                self.build()
            finally:
                self._building.release()

    def _first_call(self, name: str, *arguments: object, **options: object) -> object:
        self.build_unless_building()
        return getattr(self.engine_core or self._rust_core, name)(*arguments, **options)


def stand_in_of(encoding: object) -> StandIn | None:
    found = getattr(getattr(encoding, "_core_bpe", None), "stand_in", None)
    return found if type(found) is StandIn else None
