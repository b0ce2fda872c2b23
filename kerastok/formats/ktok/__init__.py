"""kerastok's own file: a header, then a definition as compressed JSON. docs/formats.md has more."""

import dataclasses
import json
import struct
import zlib

import numpy as np

from kerastok import limits
from kerastok.compile.checks import check_limit, collector_paused
from kerastok.compile.models import merge_ids
from kerastok.definition import BPE, Definition, Model, NumberedMerges
from kerastok.errors import TokenizerError
from kerastok.formats import files
from kerastok.formats.ktok import schema
from kerastok.formats.vocabulary import token_ids

MAGIC = b"\x89KTOK\r\n\x1a"
VERSION = 2

_HEADER = struct.Struct("<8sIII")  # magic, version, the body's size, the body's CRC-32
_LEVEL = 4  # higher levels take twice the time to save a few percent
_MANY_MERGES = 1 << 16  # with more than these, looking their tokens up would be most of a load
_ID_BYTES = 3


def looks_like(data: bytes) -> bool:
    return data[1:5] == MAGIC[1:5]


def to_bytes(definition: Definition, *, version: int = VERSION) -> bytes:
    """Writes version 2 only for a large BPE model, and only if `version` allows it.

    >>> from kerastok.definition import WordPiece
    >>> definition = Definition(WordPiece(("[UNK]", "tea"), unknown_id=0))
    >>> from_bytes(to_bytes(definition)) == definition
    True
    """
    model, tail = definition.model, b""
    if (
        version > 1
        and isinstance(model, BPE)
        and len(model.merges) > _MANY_MERGES
        and not model.keep_missing
    ):
        tail = b"\n" + _merges_as_bytes(model)
        definition = dataclasses.replace(definition, model=dataclasses.replace(model, merges=()))
    document = schema.DEFINITION.write(definition)
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    _check_decompressed_size(len(text) + len(tail))
    body = zlib.compress(text + tail, _LEVEL)
    return _HEADER.pack(MAGIC, 2 if tail else 1, len(body), zlib.crc32(body)) + body


@collector_paused()
def from_bytes(data: bytes) -> Definition:
    version, body = _checked_body(files.checked(data))
    text, tail = _decompress(body), b""
    if version > 1:
        text, _, tail = text.partition(b"\n")
    definition = schema.DEFINITION.read(files.parse_json(text), "definition")
    if version == 1:
        return definition
    return dataclasses.replace(definition, model=_with_merges(definition.model, tail))


def _merges_as_bytes(model: BPE) -> bytes:
    """Nine columns, one after another: the three bytes of each left, right and joined id."""
    merges = model.merges
    if not isinstance(merges, NumberedMerges) or merges.vocabulary is not model.vocabulary:
        merges = NumberedMerges(model.vocabulary, merge_ids(merges, token_ids(model.vocabulary)))
    by_byte = merges.ids.astype("<i4", order="C").view(np.uint8).reshape(-1, 3, 4)
    return by_byte[:, :, :_ID_BYTES].transpose(1, 2, 0).tobytes()


def _with_merges(model: Model, data: bytes) -> BPE:
    if not isinstance(model, BPE) or model.merges or len(data) % (3 * _ID_BYTES):
        raise _damaged("its merges don't fit its model")
    check_limit("The number of merges", len(data) // (3 * _ID_BYTES), limits.MAX_MERGES)
    columns = np.frombuffer(data, np.uint8).reshape(3, _ID_BYTES, -1)
    ids = sum(columns[:, byte].astype(np.int32) << 8 * byte for byte in range(_ID_BYTES))
    if np.max(ids, initial=0) >= len(model.vocabulary):
        raise _damaged("a merge has an id outside the vocabulary")
    merges = NumberedMerges(model.vocabulary, np.ascontiguousarray(np.transpose(ids)))
    return dataclasses.replace(model, merges=merges)


def _checked_body(data: bytes) -> tuple[int, bytes]:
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
    return version, body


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
