"""Keeps users' text from acting on a terminal."""

import unicodedata

_BIDI_CONTROLS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def escaped(character: str) -> str:
    r"""
    >>> print(escaped("\x1b"), escaped("\n"), escaped("\u200b"))
    \x1b \n \u200b
    """
    return character.encode("unicode_escape").decode()


def harmless(text: str, keep: str = "") -> str:
    r"""The text with its control characters written as escapes, but for those in `keep`.

    >>> print(harmless("caf\xe9\x1b[2J"))
    café\x1b[2J
    """
    return "".join(escaped(c) if _is_control(c) and c not in keep else c for c in text)


def _is_control(character: str) -> bool:
    category = unicodedata.category(character)
    return category in ("Cc", "Cs", "Zl", "Zp") or character in _BIDI_CONTROLS
