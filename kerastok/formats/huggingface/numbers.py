"""Decimal numbers as `tokenizers` reads them.

Its JSON parser rounds twice: the digits to a float, then their quotient by a power of ten. The
result can be one unit in the last place from the nearest float, and that decides Unigram's ties.
"""

import math

_POWERS = [float(f"1e{exponent}") for exponent in range(309)]
_MAX_DIGITS = 2**64 - 1


def parse_float(text: str) -> float:
    """
    >>> parse_float("-3.5"), parse_float("-9.129043579101563"), float("-9.129043579101563")
    (-3.5, -9.129043579101564, -9.129043579101562)
    """
    whole, _, fraction = text.partition(".")
    if len(text) <= 20 and fraction.isdigit():
        return int(whole + fraction) / _POWERS[len(fraction)]
    mantissa, _, power = text.lower().partition("e")
    whole, _, fraction = mantissa.lstrip("-").partition(".")
    digits = (whole + fraction).lstrip("0") or "0"
    kept = digits[:20] if int(digits[:20]) <= _MAX_DIGITS else digits[:19]
    exponent = int(power or 0) - len(fraction) + len(digits) - len(kept)
    value = float(kept)
    if exponent < -308:
        value, exponent = value / 1e308, exponent + 308
    scale = _POWERS[abs(exponent)] if abs(exponent) <= 308 else math.inf
    value = value * scale if exponent >= 0 and value else value / scale
    return -value if text.startswith("-") else value


def format_float(value: float) -> str | None:
    """A text that `parse_float` reads as exactly `value`, if there is one.

    >>> parse_float(format_float(-9.129043579101564))
    -9.129043579101564
    """
    if parse_float(repr(value)) == value:
        return repr(value)
    magnitude = math.floor(math.log10(abs(value)))
    for places in range(max(14 - magnitude, 0), min(20 - magnitude, 309)):
        near = value * _POWERS[places]
        for digits in (near, math.nextafter(near, math.inf), math.nextafter(near, -math.inf)):
            if parse_float(text := f"{round(digits)}e-{places}") == value:
                return text
    return None
