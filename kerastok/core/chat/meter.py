"""Stops a template that runs or writes without end.

No value may be larger than a limit, counting all that it holds, so most single operations end
soon. The clock is read between them. Those few that can make much of little, such as
`"a".center(10**12)`, have their cost worked out first.
"""

import re
import time
from collections.abc import Callable
from operator import length_hint
from types import MappingProxyType, MethodType
from typing import Any

from jinja2.runtime import Macro

from kerastok import limits
from kerastok.errors import TokenizerError

# Sizes are in characters.
_ITEM = 8
_WORTH_KEEPING = 64
_GROWTH = 16  # of the input, which JSON's escapes may make six times as long
_VALUES = 64  # how many of the largest values a template may make
_INPUT_PER_SECOND = 200_000
_UNCLOCKED_SECONDS = 0.02
_VIEWS = type({0: 0}.items()), type({0: 0}.keys()), type({0: 0}.values())
_COLLECTIONS = (dict, list, tuple, set, *_VIEWS)
_WRITTEN_IN_FULL = (Macro, MappingProxyType, MethodType)  # their repr holds a name or a value


class Meter:
    """What the template may still spend on one conversation, of this size and length."""

    def __init__(self, size: int, message_count: int) -> None:
        self.largest = limits.MAX_CHAT_TEXT + _GROWTH * size
        # Some templates add each message to one string, and so copy the earlier ones each time.
        self._left = _VALUES * limits.MAX_CHAT_TEXT + _GROWTH * size * (message_count + 1)
        self._seconds = limits.MAX_CHAT_SECONDS + size / _INPUT_PER_SECOND
        self._alarm = time.monotonic() + _UNCLOCKED_SECONDS
        self._deadline: float | None = None
        self._sizes: dict[int, tuple[Any, int]] = {}

    def expect(self, size: int) -> None:
        if size > self.largest or time.monotonic() > self._alarm:
            self._check(size)

    def spend(self, size: int) -> None:
        self._left -= size
        if size > self.largest or self._left < 0 or time.monotonic() > self._alarm:
            self._check(size)

    def made(self, value: Any) -> Any:
        self.spend(len(value) if type(value) is str else size_of(value, self._sizes, self.largest))
        return value

    def timed(self, value: Any) -> Any:
        if time.monotonic() > self._alarm:
            self._check(0)
        return value

    def add(self, total: Any, *terms: Any) -> Any:
        for term in terms:
            before, total = total, total + term
            if type(total) is list:  # measuring a growing list anew would take quadratic time
                size = size_of(before, self._sizes) + size_of(term, self._sizes)
                self._sizes[id(total)] = total, size
            if type(total) is not str or len(total) > self.largest:
                self.made(total)
        if type(total) is str:
            self.spend(len(total))
        return total

    def multiply(self, left: Any, right: Any) -> Any:
        for sequence, count in (left, right), (right, left):
            if isinstance(sequence, str | list | tuple) and isinstance(count, int):
                self.expect(size_of(sequence, self._sizes) * count)
        return self.made(left * right)

    def power(self, base: Any, exponent: Any) -> Any:
        if isinstance(base, int) and isinstance(exponent, int):
            _check_bits((base.bit_length() - 1) * max(exponent, 0))
        return self.made(base**exponent)

    def modulo(self, left: Any, right: Any) -> Any:
        if isinstance(left, str):
            self.expect(_percent_cost(left, *right if isinstance(right, tuple) else [right]))
        return self.made(left % right)

    def _check(self, size: int) -> None:
        if size > self.largest:
            raise stopped(f"it makes a value of more than {self.largest:,} characters")
        if self._left < 0:
            raise stopped("it keeps writing")
        # Only this thread's time counts, so that a busy machine stops no template. That clock is
        # slow to read, and is first read once a template has run for a while.
        now = time.thread_time()
        self._deadline = self._deadline or now + self._seconds
        if now > self._deadline:
            raise stopped(f"it is still running after {self._seconds:.1f} s")
        self._alarm = time.monotonic() + _UNCLOCKED_SECONDS


def stopped(reason: str) -> TokenizerError:
    return TokenizerError(
        f"The chat template was stopped at a limit: {reason}. It may loop or write without end. "
        "Pass another as chat_template=."
    )


def _check_bits(bits: int) -> None:
    if bits > limits.MAX_CHAT_NUMBER_BITS:
        raise stopped(f"it makes a number of more than {limits.MAX_CHAT_NUMBER_BITS:,} bits")


def size_of(value: Any, known: dict[int, tuple[Any, int]], enough: float = float("inf")) -> int:
    """About how long the value is in writing, or some size past `enough`.

    `known` keeps what has been measured. Each level of nesting adds 3%, which limits the depth.

    >>> size_of("tea", {}), size_of(["tea"] * 1000, {})
    (3, 11343)
    """
    if isinstance(value, str):
        return len(value)
    if isinstance(value, int):
        _check_bits(value.bit_length())
        return value.bit_length() // 3
    if not isinstance(value, _COLLECTIONS):
        return len(repr(value)) if isinstance(value, _WRITTEN_IN_FULL) else 0
    if id(value) in known:
        return known[id(value)][1]
    items: Any = [*value, *value.values()] if isinstance(value, dict) else value
    size = _ITEM * len(items)
    for item in items:
        if size > enough:
            break
        size += len(item) if type(item) is str else size_of(item, known, enough)
    size += size // 32
    if size >= _WORTH_KEEPING:
        known[id(value)] = value, size  # the value is kept so that no other gets its id
    return size


# The most that an operation may cost, from its arguments. A thousand simple steps in C count as
# one character.


def _width(value: Any, *args: Any, **kwargs: Any) -> int:
    """The largest argument after the first: a number, or something's size."""
    sizes = (abs(a) if isinstance(a, int) else size_of(a, {}) for a in (*args, *kwargs.values()))
    return max(sizes, default=0)


def _for_each(count: Callable[[Any], int]) -> Callable[..., int]:
    return lambda value, *args, **kwargs: count(value) * _width(value, *args, **kwargs)


def _quadratic_cost(value: Any, *args: Any, **kwargs: Any) -> int:
    size = size_of(value, {})
    texts = (a for a in (*args, *kwargs.values()) if not isinstance(a, int))
    return size * max(size // 1000, _width(value, *texts))


def _search_cost(value: Any, sought: Any = None, *args: Any, sep: Any = None, **kwargs: Any) -> int:
    return size_of(value, {}) * _width(value, sought or sep or kwargs.get("chars")) // 1000


def _replace_cost(value: Any, old: Any, new: Any, count: Any = None) -> int:
    return str(value).count(str(old)) * len(str(new))


def _path_cost(items: Any, *args: Any, **kwargs: Any) -> int:
    """Of following a path such as "function.name" from each item."""
    paths = (a for a in (*args, *kwargs.values()) if isinstance(a, str))
    return length_hint(items) * sum(path.count(".") + path.count(",") for path in paths)


def _join_cost(items: Any, d: Any = "", attribute: Any = None) -> int:
    return length_hint(items) * len(str(d)) + _path_cost(items, attribute)


def _sum_cost(items: Any, attribute: Any = None, start: Any = 0) -> int:
    count = length_hint(items)
    copies = (count + length_hint(start)) * count // 1000 if isinstance(start, list | tuple) else 0
    return copies + _path_cost(items, attribute)


def _percent_cost(form: Any, *args: Any, **kwargs: Any) -> int:
    """
    >>> _percent_cost("%s is %5000d", "tea", 1)
    5006
    """
    form, values = str(form), (*args, *kwargs.values())
    opener = "[%)]" if "%(" in form else "%"
    widths = (w for pair in re.findall(opener + r"[-#+ ]*([\d*]*)\.?([\d*]*)", form) for w in pair)
    padding = sum(_width(form, *values) if "*" in w else int(w or 0) for w in widths)
    return padding + form.count("%") * max((size_of(value, {}) for value in values), default=0)


def _translate_cost(text: str, table: Any) -> int:
    parts = table.values() if isinstance(table, dict) else table
    return len(text) * max((len(part) for part in parts if isinstance(part, str)), default=1)


METHOD_COSTS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["center", "ljust", "rjust", "zfill"], _width),
    **dict.fromkeys(["strip", "lstrip", "rstrip"], _search_cost),
    **dict.fromkeys(["rfind", "rindex", "rsplit", "rpartition"], _search_cost),
    "expandtabs": _for_each(lambda text: text.count("\t")),
    "join": lambda separator, items: _join_cost(items, separator),
    "replace": _replace_cost,
    "striptags": _quadratic_cost,
    "translate": _translate_cost,
}
FILTER_COSTS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["batch", "slice"], _for_each(lambda items: _ITEM)),
    **dict.fromkeys(["pprint", "striptags", "urlize", "wordwrap"], _quadratic_cost),
    **dict.fromkeys(["groupby", "map", "max", "min", "sort", "unique"], _path_cost),
    **dict.fromkeys(["rejectattr", "selectattr"], _path_cost),
    **dict.fromkeys(["center", "tojson"], _width),
    # These tests apply % to their value, which may be a string.
    **dict.fromkeys(["format", "divisibleby", "even", "odd"], _percent_cost),
    "indent": _for_each(lambda text: len(str(text).splitlines()) + 2),
    "join": _join_cost,
    "replace": _replace_cost,
    "round": _for_each(lambda number: 1000),
    "sum": _sum_cost,
    "trim": _search_cost,
}
