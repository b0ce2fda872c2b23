"""Steps, templates, ids and checks that several formats share."""

import dataclasses
from collections.abc import Set

from kerastok.definition import Definition, Pattern, Slot, Split, Template, TextSlot, TokenSlot
from kerastok.errors import UnsupportedError

SPLIT_WHITESPACE = Split(Pattern("whitespace", "class"), "removed")
BERT_SPLITTER = (SPLIT_WHITESPACE, Split(Pattern("punctuation", "class")))

_USUAL_TEXTS = {
    "bos_token": ["[CLS]", "<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<|endoftext|>"],
    "eos_token": ["[SEP]", "</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>"],
    "pad_token": ["[PAD]", "<pad>", "<|pad|>", "<|padding|>"],
    "unk_token": ["[UNK]", "<unk>"],
    "mask_token": ["[MASK]", "<mask>"],
}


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

    def choose(slot: Slot | None, given: int | None, name: str) -> int | None:
        if isinstance(slot, TokenSlot):
            return slot.id
        return usual_id(definition, name) if given is None else given

    return dataclasses.replace(
        definition,
        start_token_id=choose(definition.template.single[0], start, "bos_token"),
        end_token_id=choose(definition.template.single[-1], end, "eos_token"),
        pad_token_id=choose(None, pad, "pad_token") or 0,
    )


def usual_id(definition: Definition, name: str) -> int | None:
    """The special token that is spelled as a "mask_token", say, usually is."""
    ids = {token.text: token.id for token in definition.added_tokens if token.special}
    return next((ids[text] for text in _USUAL_TEXTS.get(name, []) if text in ids), None)


def check_merges_start_from_tokens(merged: Set[str], tokens: Set[str]) -> None:
    """Refuses a merge of a character that has no token: engines merge ids, not strings."""
    if tokens >= set("".join(merged)):
        return
    for token in merged:
        if len(token) > 1:
            for character, rest in (token[0], token[1:]), (token[-1], token[:-1]):
                if character not in tokens and (len(rest) == 1 or rest in tokens):
                    raise UnsupportedError(
                        f"The BPE token {token!r} is merged from the character {character!r}, "
                        "which has no token of its own. kerastok doesn't support that."
                    )


def start_or_end_template(start: int | None, end: int | None = None) -> Template:
    """For files that don't say: the start token (as Llama), or else the end token (as T5)."""

    def around(index: int) -> tuple[Slot, ...]:
        text = TextSlot(index, segment=index)
        if start is not None:
            return TokenSlot(start, index), text
        return (text,) if end is None else (text, TokenSlot(end, index))

    return Template(around(0), around(0) + around(1))
