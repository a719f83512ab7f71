"""What can be seen in one o200k_base token that says how many tokens another vocabulary spends on the same text."""

import unicodedata
from bisect import bisect

# The commonest tokens, and punctuation, have weights of their own.
COMMON_IDS = 1500
# A token with a higher id is rarer, and so less likely to be whole in another vocabulary.
RANKS = (3_000, 8_000, 16_000, 32_000, 64_000, 100_000, 150_000)
LONGEST = 12
BYTES, SIGNS = "bytes", "signs"


def script_of(token: bytes) -> str:
    """The first word of its last letter's Unicode name. Tokens without a letter have a few classes of their own.

    >>> [script_of(token) for token in (b" the", "ße".encode(), "да".encode(), b"12", b"();", b"\\xe1\\x88")]
    ['ascii', 'latin', 'cyrillic', 'digits', 'signs', 'bytes']
    """
    text = token.decode(errors="ignore")
    if len(text.encode()) < len(token):
        return BYTES
    if letters := [char for char in text if unicodedata.category(char)[0] in "LM"]:
        last = max(letters)
        return "ascii" if last.isascii() else unicodedata.name(last, "unnamed").replace("-", " ").split()[0].lower()
    if not text.isascii():
        return "symbols"
    return "spaces" if text.isspace() else "digits" if text.isdigit() else SIGNS


def features_of(id: int, token: bytes) -> list[str]:
    """The token's weight is 1 plus the weight of each of these.

    >>> features_of(5000, b" Cat")[:5]
    ['ascii', 'ascii rank 1', 'ascii length 3', 'ascii space title', 'ascii space title rank 1']
    """
    script, text = script_of(token), token.decode(errors="ignore")
    word = text.removeprefix(" ")
    rank, length = f"rank {bisect(RANKS, id)}", f"length {min(len(word), LONGEST)}"
    start = "space" if word != text else "bare" if word[:1].isalnum() else "sign"
    case = "upper" if word.isupper() and len(word) > 1 else "lower" if word == word.lower() else "title"
    shape = f"{script} {start} {case}"
    found = [script, f"{script} {rank}", f"{script} {length}", shape, f"{shape} {rank}", f"{shape} {length}"]
    if script == "ascii":
        found += [f"ascii {length} {rank}", f"ends {word[-2:].lower()}"]
    if id < COMMON_IDS or script == SIGNS:
        found.append(f"id {id}")
    if "\n" in text:
        found.append(f"{script} newline")
    if script == BYTES:
        found += [f"bytes {len(token)}", *_started_character(token)]
    if len(word) > 3 and len(set(word)) == 1:
        return [*found, f"run {word[0]!r}", f"run of {len(word).bit_length()} bits"]
    for char in word:
        found.append(f"block {ord(char) >> 7:x}")
        # Alphabets are small enough to weigh letter by letter.
        if ord(char) < 0x700 or 0x2000 <= ord(char) < 0x2070:
            found.append(f"char {ord(char):x}")
    return found


def _started_character(token: bytes) -> list[str]:
    """The first bytes of a character that the token leaves unfinished, which tell what script that is in."""
    for size in (1, 2, 3):
        if len(start := token[-size:]) == size and start[0] >= 0xC0:
            is_whole = bool(start.decode(errors="ignore"))
            return [] if is_whole else [f"starts {start[:1].hex()} {size}", f"starts {start[:2].hex()}"]
    return []
