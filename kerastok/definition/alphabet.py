"""GPT-2's alphabet, in which each byte is one printable character."""

import codecs

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_MOVED = [byte for byte in range(256) if byte not in _PRINTABLE]

ALPHABET = "".join(
    chr(byte if byte in _PRINTABLE else 256 + _MOVED.index(byte)) for byte in range(256)
)
UTF8_BYTES = [*range(0xC0), *range(0xC2, 0xF5)]  # the others are in no well-formed text
_BYTES = {character: byte for byte, character in enumerate(ALPHABET)}


def spell(data: bytes) -> str:
    """
    >>> spell(b" tea")
    'Ġtea'
    """
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def unspell(token: str) -> bytes | None:
    """The token's bytes, or None if it has a character outside the alphabet.

    >>> unspell("Ġtea"), unspell(" tea")
    (b' tea', None)
    """
    try:
        return bytes([_BYTES[character] for character in token])
    except KeyError:
        return None
