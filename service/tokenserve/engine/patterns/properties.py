"""The characters that an escape, a property or a case-blind letter stands for, in each dialect."""

import re
from functools import cache
from string import ascii_letters

from tokenserve.engine import unicode
from tokenserve.engine.preprocessing import Dialect
from tokenserve.engine.unicode import Edges

LONG_CATEGORY_NAMES = {
    "letter": "L", "uppercaseletter": "Lu", "lowercaseletter": "Ll", "titlecaseletter": "Lt",
    "modifierletter": "Lm", "otherletter": "Lo", "mark": "M", "nonspacingmark": "Mn", "spacingmark": "Mc",
    "enclosingmark": "Me", "number": "N", "decimalnumber": "Nd", "letternumber": "Nl", "othernumber": "No",
    "punctuation": "P", "symbol": "S", "separator": "Z", "spaceseparator": "Zs", "other": "C", "control": "Cc",
    "format": "Cf",
}  # fmt: skip
# The two characters beyond ASCII that fold into it: the Kelvin sign and the long s.
EXTRA_CASES = {"k": "\u212a", "s": "\u017f"}


def shorthand(letter: str, dialect: Dialect, in_brackets: bool) -> Edges | None:
    match letter.lower():
        case "s":
            members = unicode.named("whitespace")
        case "d":
            members = unicode.category("Nd")
        case "h":
            members = unicode.named("posix_xdigit")
        case "w" if dialect == "rust":
            members = unicode.named("word")
        case "w":
            # Outside brackets, Oniguruma also counts Latin-1's superscripts and fractions.
            members = unicode.named("posix_word" if in_brackets else "oniguruma_word")
        case _:
            return None
    return unicode.complement(members) if letter.isupper() else members


def posix_class(name: str, dialect: Dialect) -> Edges | None:
    members = unicode.table("classes").get(f"posix_{name}")
    return tuple(members) if members and dialect == "oniguruma" else None


def property_members(name: str) -> Edges | None:
    key = re.sub("[ _-]", "", name).lower()
    if key in ("whitespace", "space"):
        return unicode.named("whitespace")
    if key == "any":
        return unicode.EVERYTHING
    short = LONG_CATEGORY_NAMES.get(key, key.capitalize())
    if 1 <= len(short) <= 2 and (members := unicode.category(short)):
        return members
    return tuple(unicode.table("scripts").get(key, ())) or None


def in_any_case(members: Edges) -> Edges | None:
    """None if the set has letters beyond ASCII, whose folding the dialects do each in their own way."""
    if unicode.intersection(members, _cased_beyond_ascii()):
        return None
    letters = {char.lower() for char in ascii_letters if unicode.intersection(members, unicode.of_chars(char))}
    return unicode.union(members, *(unicode.of_chars(c + c.upper() + EXTRA_CASES.get(c, "")) for c in letters))


@cache
def _cased_beyond_ascii() -> Edges:
    lowercase = unicode.table("mappings")["lowercase"]
    cased = unicode.union(
        unicode.category("Lu", "Ll", "Lt", "Lm", "Mn"), unicode.of_chars("".join([*lowercase, *lowercase.values()]))
    )
    return unicode.intersection(cased, (0x80, unicode.CODE_POINTS))
