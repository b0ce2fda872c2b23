"""`kerastok inspect`: shows a tokenizer's stages, size and special tokens."""

import argparse
import dataclasses
from collections.abc import Iterator
from typing import Any

from kerastok.cli import source
from kerastok.definition import AddedToken, Definition, Pattern, Slot, TextSlot, Vocabulary

_SHOWN_TOKENS = 20


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "inspect",
        help="show a tokenizer's stages, size and special tokens",
        description="Show a tokenizer's stages, size and special tokens.",
    )
    source.add_arguments(parser)
    parser.add_argument(
        "--all", action="store_true", help=f"list every added token, not the first {_SHOWN_TOKENS}"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    for label, lines in _sections(source.read(arguments).definition, arguments.all):
        for index, line in enumerate(lines or ["none"]):
            print(f"{'' if index else label:<16}{line}")
    return 0


def _sections(definition: Definition, all_tokens: bool) -> Iterator[tuple[str, list[str]]]:
    from kerastok.formats import ktok

    tokens, template = definition.vocabulary(), definition.template
    yield "size", [f"{len(tokens):,} ids, {len(ktok.to_bytes(definition)):,} bytes as .ktok"]
    yield "normalize", list(map(_describe, definition.normalizer))
    yield "split", list(map(_describe, definition.splitter))
    yield "model", [_describe(definition.model)]
    yield "template", [_slots(slots, tokens) for slots in (template.single, template.pair)]
    yield "decode", list(map(_describe, definition.decoder))
    for name in ("start", "end", "pad"):
        id = getattr(definition, f"{name}_token_id")
        yield f"{name} token", [] if id is None else [f"{id} {tokens[id]!r}"]
    for label, special in (("special tokens", True), ("added tokens", False)):
        lines = [_token(token) for token in definition.added_tokens if token.special == special]
        if len(lines) > _SHOWN_TOKENS and not all_tokens:
            lines[_SHOWN_TOKENS:] = [f"and {len(lines) - _SHOWN_TOKENS:,} more (--all lists them)"]
        yield label, lines


def _describe(stage: Any) -> str:
    """Texts go through repr, so that a file can't send control codes to the terminal.

    >>> from kerastok.definition import Replace
    >>> _describe(Replace(Pattern(" ", "literal"), "\\x1b"))
    "Replace(pattern=literal ' ', content='\\\\x1b')"
    """
    values = ((field.name, getattr(stage, field.name)) for field in dataclasses.fields(stage))
    shown = [f"{name}={_value(value)}" for name, value in values if value not in (None, ())]
    return f"{type(stage).__name__.removeprefix('Decode')}({', '.join(shown)})"


def _value(value: object) -> str:
    if isinstance(value, Pattern):
        return f"{value.syntax} {value.source!r}"
    if isinstance(value, tuple | bytes):
        return f"<{len(value):,} {'bytes' if isinstance(value, bytes) else 'entries'}>"
    return repr(value)


def _slots(slots: tuple[Slot, ...], tokens: Vocabulary) -> str:
    return " ".join(
        ("TEXT", "PAIR")[slot.index] if isinstance(slot, TextSlot) else repr(tokens[slot.id])
        for slot in slots
    )


def _token(token: AddedToken) -> str:
    flags = {
        "plain text in input": not token.matched,
        "normalized": token.normalized_text is not None,
        "lstrip": token.lstrip,
        "rstrip": token.rstrip,
        "single word": token.single_word,
    }
    notes = ", ".join(name for name, is_set in flags.items() if is_set)
    return f"{token.id} {token.text!r}" + (f" ({notes})" if notes else "")
