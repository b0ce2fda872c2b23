"""Standard input and output for `encode` and `decode`."""

import argparse
import codecs
import io
import sys
from collections.abc import Iterator
from typing import cast

from kerastok.limits import MAX_TEXT_BYTES

_READ_BYTES = 1 << 20


def add_inputs(parser: argparse.ArgumentParser, metavar: str, help: str) -> None:
    parser.usage = f"%(prog)s [options] SOURCE [{metavar} ...]"
    # With nargs="*", argparse would refuse an option between SOURCE and these.
    parser.add_argument("inputs", nargs="+", metavar=metavar, help=help).required = False


def read_whole() -> bytes:
    return b"".join(_chunks(split_lines=False))


def read_lines() -> Iterator[list[bytes]]:
    """The lines that have arrived so far, again and again. Empty ones wait for one that isn't."""
    waiting = 0
    for lines in _all_lines():
        end = max((at + 1 for at, line in enumerate(lines) if line), default=0)
        if end:
            yield [b""] * waiting + lines[:end]
            waiting = 0
        waiting += len(lines) - end


def _all_lines() -> Iterator[list[bytes]]:
    mark = codecs.BOM_UTF8
    unfinished = bytearray()
    for chunk in _chunks(split_lines=True):
        finished, newline, rest = chunk.rpartition(b"\n")
        if newline:
            lines = (bytes(unfinished) + finished).removeprefix(mark).split(b"\n")
            yield [line.removesuffix(b"\r") for line in lines]
            mark, unfinished = b"", bytearray()
        unfinished += rest
    if last := bytes(unfinished).removeprefix(mark):
        yield [last]


def _chunks(split_lines: bool) -> Iterator[bytes]:
    if sys.stdin.isatty():
        print("Reading standard input. Ctrl-D ends it.", file=sys.stderr)
    size = 0
    while chunk := cast(io.BufferedReader, sys.stdin.buffer).read1(_READ_BYTES):
        size = len(chunk) if split_lines and b"\n" in chunk else size + len(chunk)
        if size > MAX_TEXT_BYTES:
            raise ValueError(f"A text may have at most {MAX_TEXT_BYTES:,} bytes. Divide the input.")
        yield chunk


def write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
