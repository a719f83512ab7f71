"""Reads the settings of a family's rule. They are untrusted, so each is checked and bounded as it is read."""

from collections.abc import Collection, Mapping
from typing import Any, NoReturn

from tokenserve.base.frozen import frozen
from tokenserve.errors import UnsupportedContent

LARGEST_SIDE = 1 << 16
KWARGS = "mm_processor_kwargs"
# These say nothing of images.
OTHER_MEDIA = ("videos_kwargs", "audio_kwargs", "fps")


def refuse(cause: str, remedy: str | None = None) -> NoReturn:
    raise UnsupportedContent(f"this model cannot be given images here: {cause}", remedy=remedy, param="messages")


@frozen
class Section:
    """An object of settings. A null counts as missing, and a setting with no default is required."""

    values: Mapping[str, Any]
    place: str
    overrides: "Section | None" = None

    def __contains__(self, key: str) -> bool:
        return self._holder(key).values.get(key) is not None

    def get(self, key: str, default: Any = None) -> Any:
        return self._holder(key).values[key] if key in self else default

    def section(self, key: str, default: Mapping[str, Any] | None = None) -> "Section":
        if not isinstance(values := self.get(key, default), Mapping):
            self.refuse(key, "an object")
        return Section(values, f"{key} in {self._holder(key).place}")

    def whole(self, key: str, default: int | None = None, *, least: int = 1, most: int = LARGEST_SIDE) -> int:
        if type(value := self.get(key, default)) is not int or not least <= value <= most:
            self.refuse(key, f"a whole number from {least} to {most:,}")
        return value

    def fraction(self, key: str, default: float | None = None) -> float:
        if type(value := self.get(key, default)) not in (int, float) or not 1 / LARGEST_SIDE <= value <= 1:
            self.refuse(key, "a number above 0 and at most 1")
        return float(value)

    def flag(self, key: str, default: bool | None = None) -> bool:
        return bool(self.one_of(key, (True, False), default))

    def text(self, key: str, default: str | None = None) -> str:
        if not isinstance(value := self.get(key, default), str) or not 0 < len(value) <= 256:
            self.refuse(key, "a token")
        return value

    def one_of(self, key: str, known: tuple[Any, ...], default: Any = None) -> Any:
        if (value := self.get(key, default)) not in known:
            self.refuse(key, " or ".join(str(each).lower() if type(each) is bool else str(each) for each in known))
        return known[known.index(value)]

    def refuse(self, key: str, supported: str) -> NoReturn:
        found = f"is {self.get(key)!r:.60}" if key in self else "is missing"
        refuse(f"{key} in {self._holder(key).place} {found}, and tokenserve supports only {supported}")

    def _holder(self, key: str) -> "Section":
        return self.overrides if self.overrides and key in self.overrides else self


def image_kwargs(given: Mapping[str, Any], known: Collection[str]) -> Section:
    """Those of the operator's mm_processor_kwargs that are for images. Any that we do not follow is refused."""
    whole = Section(given, KWARGS)
    scopes = {name: whole.section(name, {}).values for name in given if name.endswith("_kwargs")}
    values = dict(scopes.get("images_kwargs", {})) if "images_kwargs" in known else {}
    for key in given:
        if any(key in scope for scope in scopes.values()) and key not in OTHER_MEDIA:
            refuse(f"{KWARGS} has {key:.60} both at the top and for one kind of media", "give it for each kind")
        if key not in OTHER_MEDIA:
            values[key] = given[key]
    if unknown := [key for key in values if key not in known]:
        supported = ", ".join(known) or "none"
        refuse(f"{unknown[0]:.60} in {KWARGS} is not supported for this model (supported: {supported})")
    return Section(values, KWARGS)
