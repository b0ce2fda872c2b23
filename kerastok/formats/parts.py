"""Steps, templates and ids that several formats share."""

import dataclasses
from collections.abc import Mapping

from kerastok.definition import Definition, Pattern, Split, Template, TextSlot, TokenSlot

SPLIT_WHITESPACE = Split(Pattern("whitespace", "class"), "removed")
BERT_SPLITTER = (SPLIT_WHITESPACE, Split(Pattern("punctuation", "class")))

_START_NAMES = ["[CLS]", "<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<|endoftext|>"]
_END_NAMES = ["[SEP]", "</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>"]
_PAD_NAMES = ["[PAD]", "<pad>", "<|pad|>", "<|padding|>"]


def bert_template(start: int, end: int) -> Template:
    single = (TokenSlot(start), TextSlot(0), TokenSlot(end))
    return Template(single, (*single, TextSlot(1, segment=1), TokenSlot(end, segment=1)))


def roberta_template(start: int, end: int, trim_offsets: bool, keeps_prefix: bool) -> Template:
    single = (TokenSlot(start), TextSlot(0), TokenSlot(end))
    pair = (*single, TokenSlot(end), TextSlot(1), TokenSlot(end))
    return Template(single, pair, trim_offsets, trim_offsets and keeps_prefix)


def with_marker_ids(
    definition: Definition, start: int | None = None, end: int | None = None, pad: int | None = None
) -> Definition:
    """Sets the start, end and pad ids.

    The template's own first and last tokens come first, then the given ids, then special tokens
    with the usual names. A model with no pad token pads with 0.
    """
    special = {token.text: token.id for token in definition.added_tokens if token.special}
    first, last = definition.template.single[0], definition.template.single[-1]
    return dataclasses.replace(
        definition,
        start_token_id=first.id
        if isinstance(first, TokenSlot)
        else _or(start, special, _START_NAMES),
        end_token_id=last.id if isinstance(last, TokenSlot) else _or(end, special, _END_NAMES),
        pad_token_id=_or(pad, special, _PAD_NAMES) or 0,
    )


def _or(given: int | None, ids: Mapping[str, int], names: list[str]) -> int | None:
    return given if given is not None else next((ids[name] for name in names if name in ids), None)
