"""Notices changes to tokenizers' objects, by wrapping whatever can make one. To serialize at each call is too slow.

A change leaves a new stamp under its kind. If it is made through a backend, the stamp is that backend's own. If a
component is edited in place, nothing says which backends hold it, so the stamp is for all of them.
"""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from inspect import isgetsetdescriptor
from types import ModuleType
from typing import Any

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

Stamps = dict[str, object]

COMPONENTS = ("model", "normalizer", "pre_tokenizer", "post_processor")
KINDS = frozenset((*COMPONENTS, "added_tokens", "model_options", "training"))
OWN_STAMPS = "_tokenserve_stamps"  # A key of a backend's `__dict__`, which is neither pickled nor copied.

shared_stamps: Stamps = {}
latest = object()  # The last stamp of any kind, so that a call has only this to compare.


def watch() -> None:
    for name in COMPONENTS:
        _wrap(Tokenizer, name, partial(_note_own, (name,)))
    for name in ("add_tokens", "add_special_tokens"):
        _wrap(Tokenizer, name, partial(_note_own, ("added_tokens",)))
    _wrap(Tokenizer, "__setstate__", partial(_note_own, (*COMPONENTS, "added_tokens")))
    # Training replaces a model or rewrites it in place, and other backends may hold the same model.
    for owner in (Tokenizer, *_classes_in(trainers)):
        for name in [name for name in vars(owner) if name.startswith("train")]:
            _wrap(owner, name, partial(_note_shared, tuple(KINDS)))
    kinds = {
        models: "model_options",
        normalizers: "normalizer",
        pre_tokenizers: "pre_tokenizer",
        processors: "post_processor",
    }
    # A component's `__setstate__` is left alone: it changes only that Python object, and no backend.
    for module, kind in kinds.items():
        for owner in _classes_in(module):
            for name in ("__setitem__", *properties_of(owner)):
                if name in vars(owner):
                    _wrap(owner, name, partial(_note_shared, (kind,)))


def properties_of(owner: type) -> list[str]:
    members = vars(owner).items()
    return [name for name, member in members if name[0] != "_" and _is_property(member)]


def _is_property(member: object) -> bool:
    return isgetsetdescriptor(member) or isinstance(member, property)


def _classes_in(module: ModuleType) -> Iterator[type]:
    return (member for member in vars(module).values() if isinstance(member, type))


def _wrap(owner: type, name: str, note: Callable[[Any], None]) -> None:
    member = vars(owner)[name]
    if _is_property(member):
        setattr(owner, name, property(member.__get__, _noting(member.__set__, note), member.__delete__, member.__doc__))
    else:
        setattr(owner, name, _noting(member, note))


def _noting(change: Callable[..., Any], note: Callable[[Any], None]) -> Callable[..., Any]:
    @wraps(change)
    def change_and_note(self: Any, /, *arguments: Any, **options: Any) -> Any:
        try:
            return change(self, *arguments, **options)
        finally:  # A change that fails may have been made in part.
            note(self)

    return change_and_note


def _note_own(kinds: tuple[str, ...], backend: Any) -> None:
    if (stamps := backend.__dict__.get(OWN_STAMPS)) is not None:
        _stamp(stamps, kinds)


def _note_shared(kinds: tuple[str, ...], _: Any) -> None:
    _stamp(shared_stamps, kinds)


def _stamp(stamps: Stamps, kinds: tuple[str, ...]) -> None:
    global latest
    stamp = object()
    for kind in kinds:
        stamps[kind] = stamp
    latest = stamp
