"""Finds the adapter for a tokenizer, or for each library that a process imports."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Protocol, cast

from tokenserve.accelerating.import_hook import when_imported

# For each library, the module that defines the class whose calls are replaced.
PATCHED_MODULES = {"tiktoken": "tiktoken", "transformers": "transformers.tokenization_utils_tokenizers"}


@dataclass(frozen=True, slots=True)
class Acceleration:
    """True if a tokenizer is accelerated. If it is not, `reason` says why, in a sentence."""

    reason: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None


class Adapter(Protocol):
    def is_its_tokenizer(self, tokenizer: object) -> bool: ...
    def accelerate_one(self, tokenizer: object) -> None: ...
    def accelerate_all(self) -> None: ...
    def why_not(self, tokenizer: object) -> str | None: ...


def accelerate_process() -> None:
    for library, module in PATCHED_MODULES.items():
        when_imported(module, partial(_accelerate_library, library))


def adapter_of(tokenizer: object) -> Adapter:
    packages = {str(kind.__module__).partition(".")[0] for kind in type(tokenizer).__mro__}
    for library in PATCHED_MODULES:
        if library in packages and (adapter := _adapter(library)).is_its_tokenizer(tokenizer):
            return adapter
    given = f"{type(tokenizer).__module__}.{type(tokenizer).__qualname__}".removeprefix("builtins.")
    hint = "; pass its .tokenizer" if hasattr(tokenizer, "tokenizer") else ""
    raise TypeError(f"tokenizer must be a tiktoken Encoding or a transformers tokenizer, not {given}{hint}")


def _accelerate_library(library: str) -> None:
    _adapter(library).accelerate_all()


def _adapter(library: str) -> Adapter:
    # If the adapter were the first to import this module, the hook would find the adapter half imported.
    with suppress(ImportError):
        import_module(PATCHED_MODULES[library])
    return cast(Adapter, import_module(f"tokenserve.accelerating.{library}"))
