"""The constants of each provider's models, which are in the TOML files beside this one.

A file has a row for each family, which is a set of models that are counted alike. A model belongs to the first family
whose `names` matches the start of its name. A name that belongs to none is taken for a newer model, and is counted as
the first family whose `later_names` matches. What a row leaves out comes from the file's `defaults`.
"""

import re
import tomllib
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

from tokenserve.base.frozen import frozen

FILES = ("openai", "openai_images", "anthropic", "gemini")


@frozen
class Family:
    name: str
    names: re.Pattern[str]
    later_names: re.Pattern[str] | None
    row: dict[str, Any]


@cache
def families_in(file: str) -> list[Family]:
    # With floats, a product that should be a whole number can come out just above it, and be rounded up.
    table = tomllib.loads(Path(__file__).with_name(f"{file}.toml").read_text("utf-8"), parse_float=Fraction)
    families = []
    for name, row in table["families"].items():
        names = re.compile(row.pop("names"))
        later_names = re.compile(row.pop("later_names")) if "later_names" in row else None
        families.append(Family(name, names, later_names, table["defaults"] | row))
    return families


def family_of(file: str, model: str) -> Family | None:
    """
    >>> family_of("openai", "gpt-4.1-mini").name, family_of("openai", "gpt-9")
    ('gpt-4o', None)
    """
    return next((family for family in families_in(file) if family.names.match(model)), None)


def row_for(file: str, model: str) -> dict[str, Any]:
    """
    >>> row_for("openai_images", "gpt-4o-mini-2024-07-18")["per_tile"]
    5667
    """
    fallbacks = (family for family in families_in(file) if family.later_names and family.later_names.match(model))
    return (family_of(file, model) or next(fallbacks)).row
