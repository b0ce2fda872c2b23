"""The arguments that name a tokenizer."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kerastok.core.codec import Codec

OPTIONS = ("revision", "subfolder", "cache_dir", "pattern", "special_token", "lowercase")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a hub id, a folder or a file")
    group = parser.add_argument_group("reading SOURCE (a hub token comes from HF_TOKEN)")
    group.add_argument("--revision", help="a hub model's branch, tag or commit")
    group.add_argument("--subfolder", help="where the tokenizer lies in a model or folder")
    group.add_argument("--cache-dir", metavar="FOLDER", help="where hub files are kept")
    group.add_argument("--pattern", help="the split pattern of an unknown .tiktoken file")
    group.add_argument(
        "--special-token",
        metavar="TEXT=ID",
        type=_special_token,
        action="append",
        help="a special token of a .tiktoken file; may be repeated",
    )
    group.add_argument(
        "--lowercase",
        action=argparse.BooleanOptionalAction,
        help="whether a vocab.txt is uncased (default: its config, or else its tokens, tell)",
    )


def read(
    arguments: argparse.Namespace, split_special_tokens: bool = False, **options: Any
) -> "Codec":
    from kerastok import formats
    from kerastok.core.codec import Codec
    from kerastok.formats.files import naming

    given = {name: getattr(arguments, name) for name in OPTIONS}
    special_tokens = given.pop("special_token")
    definition = formats.read(
        arguments.source, special_tokens=special_tokens and dict(special_tokens), **given
    )
    with naming(arguments.source):
        return Codec(definition, split_special_tokens=split_special_tokens or None, **options)


def _special_token(argument: str) -> tuple[str, int]:
    text, _, id = argument.rpartition("=")
    if not text or not id.isdecimal():
        raise argparse.ArgumentTypeError(f"{argument!r} is not like '<|endoftext|>=50256'")
    return text, int(id)
