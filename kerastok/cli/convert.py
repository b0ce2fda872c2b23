"""`kerastok convert`: writes any tokenizer as .ktok or tokenizer.json."""

import argparse
from pathlib import Path
from typing import Any

from kerastok.cli import source


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "convert",
        help="write a tokenizer as .ktok or tokenizer.json",
        description="Write a tokenizer as a .ktok file, or as a Hugging Face tokenizer.json if "
        "that gives the same ids. OUTPUT's ending chooses the format.",
    )
    source.add_arguments(parser)
    parser.add_argument("output", metavar="OUTPUT", help="a path that ends in .ktok or .json")
    parser.add_argument(
        "--match-special-tokens",
        action="store_true",
        help="find special tokens in text even where the source (tiktoken, Tekken) leaves them "
        "as plain text; tokenizer.json needs that",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from kerastok.formats import adjust, atomic, huggingface, ktok

    output = Path(arguments.output)
    write = {".ktok": ktok.to_bytes, ".json": huggingface.to_bytes}.get(output.suffix.lower())
    if write is None:
        raise ValueError(f"OUTPUT must end in .ktok or .json, and {arguments.output!r} doesn't.")
    if output.exists() and Path(arguments.source).exists() and output.samefile(arguments.source):
        raise ValueError(f"{output} is the source itself. Choose another OUTPUT.")
    definition = source.read(arguments).definition
    if arguments.match_special_tokens:
        definition = adjust.with_special_tokens_matched(definition)
    data = write(definition)
    atomic.write_bytes(output, data)
    print(f"Wrote {output}: {definition.vocabulary_size():,} ids in {len(data):,} bytes.")
    return 0
