"""Bytes, text, lines and JSON from a user's file, within the limits."""

import codecs
import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

import msgspec
import numpy as np

from kerastok import limits
from kerastok.errors import TokenizerError

FilePath = str | os.PathLike[str]

_HTML = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)?<(!doctype\s+html|html[\s>])", re.I | re.S
)
_CHUNK = 1 << 18  # bytes that fit the processor's cache


@contextlib.contextmanager
def naming(name: FilePath) -> Iterator[None]:
    """Puts the file's name in front of a TokenizerError, unless that starts with it."""
    try:
        yield
    except TokenizerError as error:
        prefix = os.fspath(name)
        named = str(error).startswith((f"{prefix}: ", f"{prefix}{os.sep}"))
        raise type(error)(str(error) if named else f"{prefix}: {error}") from None


def read_file(path: FilePath) -> bytes:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size)
        return checked(file.read()) if size else read_stream(file)  # a pipe has no size


def read_stream(file: IO[bytes]) -> bytes:
    data = bytearray()
    while chunk := file.read(1 << 22):
        if isinstance(chunk, str):
            raise TypeError('The file object gives text. Open it in binary mode, with "rb".')
        data += chunk
        _check_size(len(data))
    return checked(bytes(data))


def checked(data: bytes) -> bytes:
    """Refuses what is too large, and what a failed download leaves in a file's place."""
    _check_size(len(data))
    if data.removeprefix(codecs.BOM_UTF8).startswith(b"version https://git-lfs"):
        raise TokenizerError(
            "This is a Git LFS pointer, not the file that it stands for. "
            "Run `git lfs pull` in its repository, or download the file itself."
        )
    if _HTML.match(data[:4096]):
        raise TokenizerError(
            "This is an HTML page, not a tokenizer. Download the raw file, "
            "not the page that shows it or asks you to sign in."
        )
    return data


def _check_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise TokenizerError(
            f"The file is larger than the limit of {limits.MAX_FILE_BYTES:,} bytes. "
            "Check that it is the tokenizer, and not the model's weights."
        )


def refuse_wide_text(data: bytes) -> None:
    """UTF-16 with no BOM can be well-formed UTF-8, and would be misread silently."""
    if re.match(rb"\xff\xfe|\xfe\xff|\0?([^\0]\0){3}", data):
        raise TokenizerError("The text is not UTF-8, but UTF-16 or UTF-32: save it as UTF-8.")


def decode(data: bytes) -> str:
    refuse_wide_text(data)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TokenizerError(
            f"The text is not UTF-8: line {line} has the byte 0x{error.object[error.start]:02X}. "
            "If it is in another encoding, such as Latin-1, save it as UTF-8."
        ) from None


def lines(data: bytes) -> list[str]:
    r"""Only a newline ends a line. Blank lines at the end don't count.

    >>> lines(b"tea\r\n\na\rb\n\n")
    ['tea', '', 'a\rb']
    """
    text = decode(data).rstrip("\r\n \t")
    if "\r" in text and "\n" not in text:
        raise TokenizerError(
            "Its lines end with a carriage return alone. Save it with LF or CRLF line ends."
        )
    return [line.rstrip("\r") for line in text.split("\n")] if text else []


def starts_as_json(data: bytes) -> bool:
    """Whether an object or a list of strings opens the data. "[PAD]" and "{" are tokens."""
    return re.match(rb'(\xef\xbb\xbf)?\s*(\{\s*("[^\r\n]|\}\s*$)|\[\s*"[^\r\n])', data) is not None


def parse_json(data: bytes, parse_float: Callable[[str], float] | None = None) -> Any:
    # An empty list takes 3 bytes in the file and 20 times that in memory.
    most = limits.MAX_MERGES + limits.MAX_VOCABULARY_SIZE
    codes = np.frombuffer(data, np.uint8)
    chunks = (codes[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    if sum(np.count_nonzero((chunk == ord("[")) | (chunk == ord("{"))) for chunk in chunks) > most:
        raise TokenizerError("The JSON has more lists and objects than the limits allow.")
    try:
        with contextlib.suppress(msgspec.DecodeError, ValueError):
            decoder = msgspec.json.Decoder(float_hook=parse_float)
            return decoder.decode(data.removeprefix(codecs.BOM_UTF8))
        # Python's slower parser gives a fault's line, and takes the Infinity that Python writes.
        value = json.loads(decode(data), parse_float=parse_float)
        json.dumps(value, ensure_ascii=False).encode()
    except TokenizerError:
        raise
    except RecursionError:
        raise TokenizerError("The JSON is nested too deeply for a tokenizer.") from None
    except UnicodeEncodeError:
        raise TokenizerError(
            "The JSON escapes half of a surrogate pair: that is no text."
        ) from None
    except ValueError as error:
        raise TokenizerError(f"The JSON is damaged or cut short: {error}.") from None
    return value


def damaged(kind: str, cause: str) -> TokenizerError:
    return TokenizerError(f"The {kind} is damaged: {cause}. Get a new copy of it.")
