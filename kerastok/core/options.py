"""How a tokenizer is used: the options of `load`, of a Codec and of a layer."""

import functools
import warnings
from dataclasses import dataclass, fields, replace
from typing import Literal, get_args

from kerastok import kernel, limits
from kerastok.definition import Side
from kerastok.errors import check_choice, check_count

Length = int | Literal["longest"] | None
OutType = Literal["int32", "int64", "string"]
EngineName = Literal["auto", "native", "portable"]

_NO_KERNEL = (
    "kerastok's native kernel is not built; to get it, reinstall with a C++ compiler and "
    "Python's headers"
)


@dataclass(frozen=True)
class Options:
    """None for `split_special_tokens` or a side leaves it as the tokenizer's files say.

    Attributes:
        sequence_length: A number pads and cuts each row to it. "longest" pads each batch to its
            longest row. By default rows are ragged.
        add_special_tokens: Whether the model's template, such as `[CLS] … [SEP]`, is applied.
        split_special_tokens: Treats special tokens in the text as plain text, for untrusted input.
        token_out_type: "int32", "int64", or "string" for the tokens themselves.
        padding_side: "right" or "left".
        truncation_side: "right" drops a text's end, and "left" its start.
        words_hold_spaces: Says that the words of `is_split_into_words` bring their own spaces.
        engine: "auto", "native" or "portable".
    """

    sequence_length: Length = None
    add_special_tokens: bool = True
    split_special_tokens: bool | None = None
    token_out_type: OutType = "int32"
    padding_side: Side | None = None
    truncation_side: Side | None = None
    words_hold_spaces: bool = False
    engine: EngineName = "auto"

    def __post_init__(self) -> None:
        check_choice("token_out_type", self.token_out_type, get_args(OutType))
        check_choice("engine", self.engine, get_args(EngineName))
        for name in ("padding_side", "truncation_side"):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), get_args(Side))
        # Plain values, which JSON can store.
        object.__setattr__(self, "sequence_length", checked_length(self.sequence_length))
        for name in ("add_special_tokens", "split_special_tokens", "words_hold_spaces"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, bool(getattr(self, name)))

    def for_this_machine(self) -> "Options":
        """Both engines give the same ids, so stored options also open where there is no kernel."""
        return (
            self if self.engine != "native" or kernel.available() else replace(self, engine="auto")
        )

    def uses_kernel(self) -> bool:
        """Whether `engine` means the C++ kernel on this machine."""
        if self.engine == "portable" or kernel.available():
            return self.engine != "portable"
        if self.engine == "native":
            raise RuntimeError(f'{_NO_KERNEL}. engine="auto" gives the same ids without it.')
        _announce_fallback()
        return False


OPTION_NAMES = tuple(field.name for field in fields(Options))


class HasOptions:
    """Shows the options that never change as attributes."""

    options: Options

    add_special_tokens = property(lambda self: self.options.add_special_tokens)
    split_special_tokens = property(lambda self: self.options.split_special_tokens)
    token_out_type = property(lambda self: self.options.token_out_type)
    padding_side = property(lambda self: self.options.padding_side)
    truncation_side = property(lambda self: self.options.truncation_side)

    @property
    def engine(self) -> str:
        """The engine that calls use: "native" or "portable"."""
        return "native" if self.options.uses_kernel() else "portable"


def checked_length(length: Length) -> Length:
    if length is None:
        return None
    if isinstance(length, str):
        if length != "longest":
            raise ValueError(f'sequence_length must be a number or "longest", not {length!r}.')
        return length
    check_count("sequence_length", length, 1)
    if length > limits.MAX_SEQUENCE_LENGTH:
        raise ValueError(
            f"sequence_length may be at most {limits.MAX_SEQUENCE_LENGTH:,}, not {length:,}. "
            'To cut nothing, leave it out or pass "longest".'
        )
    return int(length)


@functools.cache
def _announce_fallback() -> None:
    warnings.warn(f"{_NO_KERNEL}. Using the portable engine: the same ids, slower.", stacklevel=2)
