"""The constants of each provider's models, which are in the TOML files beside this one."""

import re
import tomllib
from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import Any

FILES = ("openai", "openai_images", "anthropic", "gemini")


@cache
def rows_of(file: str) -> list[tuple[re.Pattern[str], dict[str, Any]]]:
    """Each row with its pattern. What a row leaves out comes from the file's defaults."""
    # A float would round 2,500 times 1.2 up to a token too many or too few.
    table = tomllib.loads(files(__package__).joinpath(f"{file}.toml").read_text("utf-8"), parse_float=Fraction)
    return [(re.compile(row.pop("names")), table["defaults"] | row) for row in table["models"]]


def row_for(file: str, model: str) -> dict[str, Any]:
    """The first row whose `names` matches the start of the name. The last row is the newest, and matches any name.

    >>> row_for("openai_images", "gpt-4o-mini-2024-07-18")["per_tile"]
    5667
    """
    return next(row for names, row in rows_of(file) if names.match(model))
