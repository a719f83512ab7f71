"""The added tokens that a folder ends up with: those that its files store, and those that they or its class name."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tokenserve.engine.pipeline import AddedToken
from tokenserve.formats.fields import Json, get
from tokenserve.formats.tokenizer_json.pipeline import read_added_token

ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
LIST_KEYS = ("extra_special_tokens", "additional_special_tokens")
GIVEN = "GIVEN"  # In the table's lists, this stands for the tokens that the config lists.
MAX_NUMBERED = 100_000
# For T5's and Pegasus's numbered tokens: their spelling, the first number, and the setting that they stop before.
NUMBERED = (("<extra_id_{}>", 0, "extra_ids"), ("<unk_{}>", 2, "offset"))


def special_token(value: object) -> AddedToken:
    return read_added_token(value | {"special": True}) if isinstance(value, dict) else AddedToken(str(value), -1)


def named_tokens(settings: Json, entry: Json | None) -> dict[str, AddedToken]:
    """By role. A class may give its own flags to one that the config has as plain text."""
    fields, flags = (entry["tokens"] | settings, entry["token_flags"]) if entry else (settings, {})
    others = {key: value for key, value in fields.items() if key.endswith("_token") and isinstance(value, str | dict)}
    named = dict.fromkeys(ROLES) | others
    for key in ("model_specific_special_tokens", "extra_special_tokens"):
        named |= settings[key] if isinstance(settings.get(key), dict) else {}
    return {
        role: read_added_token(flags[role] | {"content": value})
        if isinstance(value, str) and role in flags
        else special_token(value)
        for role, value in named.items()
        if value
    }


def listed_tokens(settings: Json, entry: Json | None, late: list[AddedToken]) -> list[AddedToken]:
    """The `late` ones, from special_tokens_map.json or a .model file, count only if the config itself has no list."""
    lists = [settings[key] for key in LIST_KEYS if not isinstance(settings.get(key, {}), dict)]
    given = [*map(special_token, next((each for each in lists if each and isinstance(each, list)), []))]
    if entry is None:
        return given if lists else late
    way = "extra_special_tokens" if lists else "additional_special_tokens" if late else "none"
    return list(_filled(entry["listed"][way], given if lists else late, entry["settings"] | settings))


def _filled(listed: list[Json | str], given: list[AddedToken], settings: Json) -> Iterator[AddedToken]:
    for item in listed:
        if item == GIVEN:
            yield from given
        elif isinstance(item, dict):
            yield read_added_token(item)
        elif not re.fullmatch(r"<(extra_id|unk)_\d+>", item):
            yield special_token(item)
        for spelling, first, key in NUMBERED:
            if item == spelling.format(first):
                numbers = range(first, min(get(settings, key, int), MAX_NUMBERED))
                yield from (special_token(spelling.format(number)) for number in numbers)


def to_add(
    stored: list[AddedToken],
    present: tuple[AddedToken, ...],
    named: list[AddedToken],
    listed: list[AddedToken],
    entry: Json | None,
) -> list[AddedToken]:
    """What transformers adds, in its order, to a tokenizer that has the `present` tokens already."""
    names, unchanged = {token.content for token in named}, {replace(token, id=-1) for token in present}
    tokens = [
        replace(token, special=token.special or token.content in names)
        for token in stored
        if replace(token, id=-1) not in unchanged
    ]
    known = {token.content for token in (*present, *tokens)}
    for token in (*named, *listed):
        if token.content not in known:
            known.add(token.content)
            tokens.append(token)
    if entry and entry["resets_named_tokens"]:
        tokens += [AddedToken(token.content, -1) for token in named]
    if entry and entry["resets_listed_tokens"]:
        tokens += [AddedToken(token.content, -1) for token in listed]
    return tokens
