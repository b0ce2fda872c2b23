"""The `kerastok` command. Each subcommand is a module with `add_parser` and `run`."""

import argparse
import importlib
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from kerastok.core.terminal import harmless

_COMMANDS = ("encode", "decode", "inspect", "convert", "export", "dataset")
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE
_EXAMPLES = """examples:
  kerastok encode openai-community/gpt2 "Hello, world"
  kerastok decode openai-community/gpt2 15496 11 995
  kerastok inspect google-bert/bert-base-uncased

`kerastok COMMAND --help` lists a command's options."""


class _Parser(argparse.ArgumentParser):
    """Its errors never quote an ambiguous flag's value or a URI, which may hold a secret."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        super().error(harmless(re.sub(r"://.*?(?=' \(choose|$)", "://…", message, flags=re.S)))


def main(words: Sequence[str] | None = None) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            arguments = _parse(words)
            status = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        _say("interrupted")
        return _INTERRUPTED
    except (ValueError, OSError, ImportError) as error:
        _say(f"error: {error}")
        return 1
    return status


def _parse(words: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="kerastok",
        description="Turn text into exactly the token ids a model was trained on.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in _COMMANDS:
        importlib.import_module(f"kerastok.cli.{name}").add_parser(subparsers)
    arguments, strays = parser.parse_known_args(words)
    if strays:
        parser.error(f"unrecognized arguments: {_describe(strays)}")
    if "run" not in arguments:
        parser.exit(2, parser.format_help())
    return arguments


def _describe(strays: list[str]) -> str:
    """Names only flags, because any other word may be an access token.

    >>> _describe(["--token=secret", "secret"])
    '--token, 1 word without a flag'
    """
    parts = [word.partition("=")[0] for word in strays if word.startswith("-")]
    if count := len(strays) - len(parts):
        parts.append(f"{count} word{'s' * (count > 1)} without a flag")
    return ", ".join(parts)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say(f"warning: {message}")


def _say(message: str) -> None:
    lines = harmless(message, keep="\n").split("\n")
    print("kerastok:", "\n  ".join(lines), file=sys.stderr)
