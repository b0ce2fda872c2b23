"""The form of dense rows, as both engines are asked for it."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from kerastok.definition import Side, Slot, TokenSlot
from kerastok.errors import check_choice, check_count

Unit = Literal["byte", "char"]
Truncation = Literal["longest_first", "only_first", "only_second"]

UNITS = {None: 0, "byte": 1, "char": 2}  # as in src/api.h
MODEL_FIELDS = ("token_ids", "padding_mask", "segment_ids")
OFFSET_FIELDS = ("starts", "ends", "word_ids")
FIELDS = (*MODEL_FIELDS, *OFFSET_FIELDS, "sequence_ids", "sample_index")
SPAN_FIELDS = ("token_ids", "starts", "ends")  # what `tokenize_with_offsets` gives
_KNOWN_FIELDS = frozenset(FIELDS)


def checked_fields(fields: Sequence[str], unit: Unit) -> tuple[str, ...]:
    """
    >>> checked_fields("starts", "byte")
    ('starts',)
    """
    fields = (fields,) if isinstance(fields, str) else tuple(fields)
    if not (fields and unit in ("char", "byte") and _KNOWN_FIELDS.issuperset(fields)):
        check_choice("unit", unit, get_args(Unit))
        for field in fields:
            check_choice("Each of fields", field, FIELDS)
        raise ValueError(f"fields must name at least one of {', '.join(FIELDS)}.")
    return fields


@dataclass(frozen=True)
class Layout:
    """The form of a row. Without a `length`, nothing is cut and rows are padded to the longest."""

    slots: tuple[Slot, ...]
    length: int | None
    pad_id: int
    padding_side: Side = "right"
    truncation_side: Side = "right"
    truncation: Truncation = "longest_first"
    stride: int | None = None

    def __post_init__(self) -> None:
        check_choice("truncation", self.truncation, get_args(Truncation))
        if self.truncation == "only_second" and len(self.slots) - len(self.token_slots) < 2:
            raise ValueError('truncation="only_second" needs pairs.')
        if self.room is not None and self.room < 0:
            raise ValueError(
                f"sequence_length={self.length} can't hold the {len(self.token_slots)} tokens that "
                "the model adds. Raise it, or pass add_special_tokens=False."
            )
        if self.stride is None:
            return
        check_count("stride", self.stride, 0)
        if self.room is None:
            raise ValueError("stride needs the size of a window: set sequence_length to a number.")
        if self.stride >= self.room:
            raise ValueError(
                f"stride is how many tokens windows share, and must be less than the {self.room} "
                f"that sequence_length={self.length} leaves for text, not {self.stride}."
            )

    @functools.cached_property
    def token_slots(self) -> list[TokenSlot]:
        return [slot for slot in self.slots if isinstance(slot, TokenSlot)]

    @functools.cached_property
    def room(self) -> int | None:
        return None if self.length is None else self.length - len(self.token_slots)

    def settings(self, fields: Collection[str], unit: Unit) -> dict[str, int | list[int]]:
        """The members of src/api.h's KerastokLayout, for the binding and for the op."""
        return {
            "length": -1 if self.length is None else self.length,
            "stride": -1 if self.stride is None else self.stride,
            "pad_id": self.pad_id,
            "unit": UNITS[unit if any(field in OFFSET_FIELDS for field in fields) else None],
            "pads_left": int(self.padding_side == "left"),
            "cuts_left": int(self.truncation_side == "left"),
            "cuts_first": int(self.truncation != "only_second"),
            "cuts_second": int(self.truncation != "only_first"),
            **{f"wants_{field}": int(field in fields) for field in FIELDS},
            "slot_ids": [s.id if isinstance(s, TokenSlot) else -1 - s.index for s in self.slots],
            "slot_segments": [slot.segment for slot in self.slots],
        }

    def __hash__(self) -> int:
        # Each call looks its layout up, and hashing the slots would take longer than a sentence.
        return hash((self.length, self.stride, self.pad_id, len(self.slots)))
