"""Compiles a Definition into the tables that the engines run."""

from functools import cached_property

import numpy as np

from kerastok.compile.added_tokens import match_tokens, trim_tables
from kerastok.compile.checks import check_definition, collector_paused
from kerastok.compile.decoding import decode_tables
from kerastok.compile.models import model_tables
from kerastok.compile.normalizing import normalize
from kerastok.compile.steps import check_growth, lower_steps
from kerastok.compile.tables import DecodeTables, EncodeTables, Ints, SpellBytes
from kerastok.definition import BPE, Definition, TextSlot, TokenSlot

__all__ = ["Compiled", "normalize"]


class Compiled:
    """A definition with its tables. Making one refuses whatever the engines can't do exactly."""

    @collector_paused()
    def __init__(self, definition: Definition) -> None:
        check_definition(definition)
        self.definition = definition
        self.encode = _encode_tables(definition)
        self._make_decode_tables = decode_tables(definition)

    @cached_property
    def decode(self) -> DecodeTables:
        return self._make_decode_tables()


def _encode_tables(definition: Definition) -> EncodeTables:
    matched = [token for token in definition.added_tokens if token.matched]
    raw = [(token.text, token) for token in matched if token.normalized_text is None]
    normalized = [(text, token) for token in matched if (text := token.normalized_text) is not None]
    splitter = list(lower_steps(definition.splitter))
    # BPE reads the bytes themselves, which saves spelling them in the printable alphabet.
    byte_level = isinstance(definition.model, BPE) and any(
        isinstance(step, SpellBytes) for step in splitter[-1:]
    )
    if byte_level:
        splitter.pop()
    steps = (
        *match_tokens(raw, definition.split_special_tokens),
        *lower_steps(definition.normalizer),
        *match_tokens(normalized, definition.split_special_tokens),
        *splitter,
    )
    check_growth(steps)
    before, after = _around_the_text(definition)
    model = model_tables(definition.model, byte_level)
    return EncodeTables(steps, model, trim_tables(definition), before, after)


def _around_the_text(definition: Definition) -> tuple[Ints, Ints]:
    slots = definition.template.single
    text = next(index for index, slot in enumerate(slots) if isinstance(slot, TextSlot))
    ids = np.array([slot.id for slot in slots if isinstance(slot, TokenSlot)], np.int32)
    return ids[:text], ids[text:]
