"""`kerastok decode`: turns ids into text."""

import argparse
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from kerastok.cli import source, streams
from kerastok.terminal import harmless

_WORD = re.compile(rb"[^\s,\[\]]+")
_ID = re.compile(rb"-?[0-9]{1,20}")
_EXAMPLES = """examples:
  kerastok decode openai-community/gpt2 15496 11 995
  kerastok decode google-bert/bert-base-uncased --skip-special-tokens "[101, 5572, 102]"
  kerastok decode tokenizer.json < ids.txt"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "decode",
        help="turn ids into text",
        description="Turn ids into text. Spaces or commas separate them, and brackets are ignored.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    source.add_arguments(parser)
    streams.add_inputs(parser, "ID", "the ids of one text (default: each line of standard input)")
    parser.add_argument(
        "--whole", action="store_true", help="take all ids as one text, and add no newline to it"
    )
    parser.add_argument(
        "--skip-special-tokens", action="store_true", help="leave out tokens such as [CLS]"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    import numpy as np

    from kerastok.core.streaming import check_ids
    from kerastok.graph.eager import eager_engine

    compiled = source.read(arguments)
    engine = eager_engine(compiled)
    ending = b"" if arguments.whole else b"\n"
    lines_done = 0
    for lines in _batches(arguments):
        ids: list[int] = []
        row_splits = [0]
        for number, line in enumerate(lines, lines_done + 1):
            try:
                row = list(map(_parse_id, _WORD.findall(line)))
                check_ids(compiled.decode, row)
            except ValueError as error:
                place = "" if arguments.inputs or arguments.whole else f"Line {number}: "
                raise ValueError(f"{place}{error}") from None
            ids += row
            row_splits.append(len(ids))
        lines_done += len(lines)
        texts = engine.detokenize(
            np.array(ids, np.int32),
            np.array(row_splits),
            skip_special_tokens=arguments.skip_special_tokens,
        )
        data = b"".join(text + ending for text in texts)
        streams.write(harmless(data.decode(), "\n\t").encode() if sys.stdout.isatty() else data)
    return 0


def _batches(arguments: argparse.Namespace) -> Iterable[list[bytes]]:
    if arguments.inputs:
        return [[os.fsencode(" ".join(arguments.inputs))]]
    batches = streams.read_lines()
    return [[b" ".join(map(b" ".join, batches))]] if arguments.whole else batches


def _parse_id(word: bytes) -> int:
    if not _ID.fullmatch(word):
        shown = word[:40].decode("utf-8", "replace")
        raise ValueError(f"{shown!r} is not an id. Give whole numbers, as `kerastok encode` does.")
    return int(word)
