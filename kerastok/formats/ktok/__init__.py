"""kerastok's own file: a header, then a definition as compressed JSON. docs/formats.md has more."""

import json
import struct
import zlib

from kerastok import limits
from kerastok.definition import Definition
from kerastok.errors import TokenizerError
from kerastok.formats import files
from kerastok.formats.ktok import schema

MAGIC = b"\x89KTOK\r\n\x1a"
VERSION = 1

_HEADER = struct.Struct("<8sIII")  # magic, version, the body's size, the body's CRC-32
_LEVEL = 4  # higher levels take twice the time to save a few percent


def looks_like(data: bytes) -> bool:
    return data[1:5] == MAGIC[1:5]


def to_bytes(definition: Definition) -> bytes:
    """
    >>> from kerastok.definition import WordPiece
    >>> definition = Definition(WordPiece(("[UNK]", "tea"), unknown_id=0))
    >>> from_bytes(to_bytes(definition)) == definition
    True
    """
    document = schema.DEFINITION.write(definition)
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    _check_decompressed_size(len(text))
    body = zlib.compress(text, _LEVEL)
    return _HEADER.pack(MAGIC, VERSION, len(body), zlib.crc32(body)) + body


def from_bytes(data: bytes) -> Definition:
    document = files.parse_json(_decompress(_checked_body(files.checked(data))))
    return schema.DEFINITION.read(document, "definition")


def _checked_body(data: bytes) -> bytes:
    if len(data) < _HEADER.size:
        raise TokenizerError(
            f"The data is too short for a .ktok file: {len(data)} bytes, where the header alone "
            f"has {_HEADER.size}. Copy or download it again."
        )
    magic, version, size, checksum = _HEADER.unpack_from(data)
    body = data[_HEADER.size :]
    if magic != MAGIC:
        raise TokenizerError(
            f"This is not a .ktok file: its magic is {magic!r}, not {MAGIC!r}. "
            "If it was one, it was changed on its way; copy it again, as binary."
        )
    if version > VERSION:
        raise TokenizerError(
            f"This .ktok file has format version {version}, which is newer than this kerastok "
            f"reads ({VERSION}). Upgrade kerastok."
        )
    if len(body) < size:
        raise TokenizerError(
            f"This .ktok file is too short: its last {size - len(body):,} bytes are missing. "
            "Copy or download it again."
        )
    if version < 1 or len(body) > size:
        raise _damaged("its header doesn't describe its content")
    if zlib.crc32(body) != checksum:
        raise _damaged("its checksum doesn't match")
    return body


def _decompress(body: bytes) -> bytes:
    decompressor = zlib.decompressobj()
    try:
        text = decompressor.decompress(body, limits.MAX_DECOMPRESSED_BYTES + 1)
    except zlib.error:
        raise _damaged("its data doesn't decompress") from None
    _check_decompressed_size(len(text))
    if not decompressor.eof or decompressor.unused_data:
        raise _damaged("its compressed data ends in the wrong place")
    return text


def _check_decompressed_size(size: int) -> None:
    if size > limits.MAX_DECOMPRESSED_BYTES:
        raise TokenizerError(
            "The tokenizer's decompressed size is past the limit of "
            f"{limits.MAX_DECOMPRESSED_BYTES:,} bytes."
        )


def _damaged(cause: str) -> TokenizerError:
    return TokenizerError(f"This .ktok file is damaged: {cause}. Copy or download it again.")
