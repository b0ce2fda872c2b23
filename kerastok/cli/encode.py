"""`kerastok encode`: turns text into ids."""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from kerastok.cli import source, streams
from kerastok.core.view import TokenView

_EXAMPLES = """examples:
  kerastok encode openai-community/gpt2 "Hello, world"
  kerastok encode tokenizer.json < sentences.txt > ids.txt
  kerastok encode openai-community/gpt2 --whole < book.txt | wc -w
  kerastok encode google-bert/bert-base-uncased --format json "Crème brûlée"
  kerastok encode openai-community/gpt2 -- "-a text that starts with a dash\""""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "encode",
        help="turn text into ids",
        description="Turn text into ids: one line of ids for each text, or on a terminal the\n"
        "tokens in colour above their ids. NO_COLOR turns the colours off.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    source.add_arguments(parser)
    streams.add_inputs(parser, "TEXT", "each is one text (default: each line of standard input)")
    parser.add_argument(
        "--whole", action="store_true", help="take standard input as one text, byte for byte"
    )
    parser.add_argument(
        "--format",
        choices=["ids", "view", "json"],
        help="json has tokens and character offsets too (default: view on a terminal, else ids)",
    )
    parser.add_argument(
        "--no-special-tokens",
        action="store_true",
        help="leave out the model's template, such as [CLS] and [SEP]",
    )
    parser.add_argument(
        "--split-special-tokens",
        action="store_true",
        help="treat special tokens in the text as plain text",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if arguments.whole and arguments.inputs:
        raise ValueError("--whole reads standard input. Leave out either it or TEXT.")
    form = arguments.format or ("view" if sys.stdout.isatty() else "ids")
    template = not arguments.no_special_tokens
    codec = source.read(arguments, arguments.split_special_tokens, add_special_tokens=template)
    for texts in _batches(arguments):
        if form == "ids":
            lines = (" ".join(map(str, ids)) for ids in codec.tokenize(texts).to_list())
        else:
            show = _as_view if form == "view" else _as_json
            lines = (show(text, row) for text, row in _described(codec, texts))
        streams.write("".join(f"{line}\n" for line in lines).encode())
    return 0


def _batches(arguments: argparse.Namespace) -> Iterable[list[bytes]]:
    if arguments.inputs:
        return [list(map(os.fsencode, arguments.inputs))]
    return [[streams.read_whole()]] if arguments.whole else streams.read_lines()


def _described(codec: Any, texts: list[bytes]) -> Iterator[tuple[str, dict[str, Any]]]:
    columns = (column.to_list() for column in codec.tokenize_with_offsets(texts, "char"))
    for text, ids, starts, ends in zip(texts, *columns, strict=True):
        tokens = [codec.id_to_token(id) if id >= 0 else None for id in ids]
        row = {"ids": ids, "tokens": tokens, "starts": starts, "ends": ends}
        yield text.decode("utf-8", "replace"), row


def _as_json(text: str, row: dict[str, Any]) -> str:
    return json.dumps(row)


def _as_view(text: str, row: dict[str, Any]) -> str:
    color = sys.stdout.isatty() and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"
    view = TokenView(text, row["ids"], row["starts"], row["ends"], row["tokens"])
    count = len(row["ids"])
    drawn = view.to_terminal(color, shutil.get_terminal_size().columns)
    return f"{drawn}\n({count:,} token{'s' * (count != 1)})".lstrip("\n")
