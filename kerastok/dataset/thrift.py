"""The part of Thrift's compact protocol that Parquet's footers and page headers use.

It only reads footers that pyarrow has just written, never a user's bytes.
"""

import io
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT = 1, 2, 3, 4, 5, 6, 7, 8, 9, 12

# Field id -> (type, value). A list's value is (item type, items).
Struct = dict[int, tuple[int, Any]]


def decode(data: bytes) -> Struct:
    r"""Reads one struct.

    >>> decode(b"\x15\x0e\x18\x02hi\x00")
    {1: (5, 7), 2: (8, b'hi')}
    """
    return _read(io.BytesIO(data), STRUCT)


def encode(struct: Struct) -> bytes:
    """Writes one struct. A struct inside it may be given as bytes, already encoded."""
    out = bytearray()
    _write(out, STRUCT, struct)
    return bytes(out)


def _read_varint(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def _read(stream: io.BytesIO, kind: int) -> Any:
    if kind in (I16, I32, I64):
        zigzag = _read_varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == BINARY:
        return stream.read(_read_varint(stream))
    if kind == LIST:
        size, item = divmod(stream.read(1)[0], 16)
        size = _read_varint(stream) if size == 15 else size
        return item, [_read(stream, item) for _ in range(size)]
    if kind == STRUCT:
        struct, field = {}, 0
        while header := stream.read(1)[0]:
            step, kind = divmod(header, 16)
            field = field + step if step else _read(stream, I16)
            struct[field] = kind, None if kind in (TRUE, FALSE) else _read(stream, kind)
        return struct
    return stream.read({TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}[kind])


def varint(value: int) -> bytearray:
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return out


def _write(out: bytearray, kind: int, value: Any) -> None:
    if kind == BINARY:
        out += varint(len(value))
    if isinstance(value, bytes):
        out += value
    elif kind in (I16, I32, I64):
        out += varint((value << 1) ^ (value >> 63))
    elif kind == LIST:
        item, items = value
        out.append(min(len(items), 15) << 4 | item)
        if len(items) >= 15:
            out += varint(len(items))
        for each in items:
            _write(out, item, each)
    elif kind == STRUCT:
        previous = 0
        for field, (inner, each) in sorted(value.items()):
            if 0 < field - previous < 16:
                out.append((field - previous) << 4 | inner)
            else:
                out.append(inner)
                _write(out, I16, field)
            _write(out, inner, each)
            previous = field
        out.append(0)
