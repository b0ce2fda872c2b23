"""The errors that kerastok raises, and checks of the arguments that users pass."""

import numbers
from collections.abc import Sequence
from typing import Any


class TokenizerError(ValueError):
    """A tokenizer file, vocabulary or config is damaged, inconsistent or past a limit."""


class UnsupportedError(TokenizerError):
    """A valid tokenizer uses a component whose ids kerastok can't reproduce exactly."""


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
