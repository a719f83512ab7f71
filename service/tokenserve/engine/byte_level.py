"""Bytes as text: GPT-2's alphabet, with one printable character for each, and byte fallback's tokens."""

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]

ALPHABET = "".join(chr(byte if byte in _PRINTABLE else 256 + _OTHERS.index(byte)) for byte in range(256))
FALLBACK_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))
_BYTE_OF = {char: byte for byte, char in enumerate(ALPHABET)}


def spell(raw: bytes) -> str:
    """
    >>> spell(b" fox\\n")
    'ĠfoxĊ'
    """
    return raw.decode("latin-1").translate(ALPHABET)


def unspell(token: str) -> bytes:
    """A token with any character from outside the alphabet stands for itself."""
    try:
        return bytes([_BYTE_OF[char] for char in token])
    except KeyError:
        return token.encode()
