"""`kerastok decode`: turns ids into text."""

import argparse
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from kerastok.cli import source, streams
from kerastok.core.terminal import harmless

_AS_SPACES = bytes.maketrans(b",[]", b"   ")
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
        "--skip-special-tokens",
        action="store_true",
        help="leave out tokens such as [CLS], and ids that have no token",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    codec = source.read(arguments)
    skip, ending = arguments.skip_special_tokens, "" if arguments.whole else "\n"
    lines_done = 0
    for lines in _batches(arguments):
        try:
            texts = _decode(codec, lines, skip)
        except ValueError:
            if not (arguments.inputs or arguments.whole):
                _name_bad_line(codec, lines, skip, lines_done)
            raise
        lines_done += len(lines)
        text = "".join(text + ending for text in texts)
        streams.write((harmless(text, "\n\t") if sys.stdout.isatty() else text).encode())
    return 0


def _decode(codec: Any, lines: list[bytes], skip_special_tokens: bool) -> list[str]:
    return codec.detokenize(list(map(_parse_ids, lines)), skip_special_tokens)


def _name_bad_line(codec: Any, lines: list[bytes], skip_special_tokens: bool, before: int) -> None:
    for number, line in enumerate(lines, before + 1):
        try:
            _decode(codec, [line], skip_special_tokens)
        except ValueError as error:
            raise ValueError(f"Line {number}: {error}") from None


def _batches(arguments: argparse.Namespace) -> Iterable[list[bytes]]:
    if arguments.inputs:
        return [[os.fsencode(" ".join(arguments.inputs))]]
    batches = streams.read_lines()
    return [[b" ".join(map(b" ".join, batches))]] if arguments.whole else batches


def _parse_ids(line: bytes) -> list[int]:
    """
    >>> _parse_ids(b"[101, 5572 -100]")
    [101, 5572, -100]
    """
    spaced = line.translate(_AS_SPACES)
    words = spaced.split()
    # Matching each word would take longer than decoding, so only a doubtful line gets that.
    if spaced.translate(None, b" 0123456789") or max(map(len, words), default=0) > 20:
        for word in words:
            if not _ID.fullmatch(word):
                shown = word[:40].decode("utf-8", "replace")
                raise ValueError(
                    f"{shown!r} is not an id. Give whole numbers, as `kerastok encode` does."
                )
    return list(map(int, words))
