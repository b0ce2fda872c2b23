"""`kerastok inspect`: shows a tokenizer's stages and tokens, or a .tflite file's interface."""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kerastok.cli import source
from kerastok.core.terminal import harmless
from kerastok.definition import AddedToken, Definition, Pattern, Slot, TextSlot, Vocabulary

_SHOWN = 20


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "inspect",
        help="show a tokenizer's stages and tokens, or what a .tflite file takes and gives",
        description="Show a tokenizer's stages, size and special tokens. For a .tflite file, show "
        "what it takes and gives.",
    )
    source.add_arguments(parser)
    parser.add_argument(
        "--all",
        action="store_true",
        help=f"list every added token or label, not the first {_SHOWN}",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if Path(arguments.source).suffix.lower() == ".tflite":
        sections = _file_sections(Path(arguments.source), arguments.all)
    else:
        sections = _sections(source.read(arguments).definition, arguments.all)
    for label, lines in sections:
        for index, line in enumerate(lines or ["none"]):
            print(f"{'' if index else label:<16}{harmless(line)}")
    return 0


def _file_sections(path: Path, all_labels: bool) -> Iterator[tuple[str, list[str]]]:
    from kerastok.export import metadata
    from kerastok.formats.files import naming

    with naming(path):
        interfaces = metadata.interfaces(path.read_bytes())
    yield "size", [f"{path.stat().st_size:,} bytes"]
    for name, (description, inputs, outputs) in interfaces.items():
        yield "signature", [f"{name}  {description}".rstrip()]
        for label, ports in (("  takes", inputs), ("  gives", outputs)):
            lines = []
            for port in ports:
                shape = ", ".join("any" if size is None else str(size) for size in port.shape)
                lines.append(
                    f"{port.name}: {port.dtype} [{shape}]  {port.note.description}".rstrip()
                )
                labels = [f"{index} {text}" for index, text in enumerate(port.note.labels)]
                lines += [f"  {line}" for line in _first(labels, all_labels)]
            yield label, lines


def _first(lines: list[str], show_all: bool) -> list[str]:
    if show_all or len(lines) <= _SHOWN:
        return lines
    return [*lines[:_SHOWN], f"and {len(lines) - _SHOWN:,} more (--all lists them)"]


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
        yield label, _first(lines, all_tokens)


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
