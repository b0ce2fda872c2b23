"""Parses a .kit file: magic, version, and kitoken's definition in the postcard encoding.

postcard stores no names or types, so `_DEFINITION` spells out the layout.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats.files import damaged
from kerastok.formats.vocabulary import check_size
from kerastok.limits import MAX_STEPS, MAX_VOCABULARY_SIZE

KIND = "kitoken file"
MAGIC = b"kitoken"
VERSION = b"\0\1"

_MAX_ENTRIES = 1 << 16


class Cursor:
    r"""Reads `data` from the left.

    >>> cursor = Cursor(b"\xac\x02\x03tea")
    >>> cursor.varint(), cursor.text(), cursor.at_end()
    (300, 'tea', True)
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def damaged(self, cause: str) -> TokenizerError:
        return damaged(KIND, cause)

    def at_end(self) -> bool:
        return self.position >= len(self.data)

    def take(self, size: int) -> bytes:
        start = self.position
        self.position += size
        if self.position > len(self.data):
            raise self.damaged("it is cut short, in the middle of a value")
        return self.data[start : self.position]

    def varint(self) -> int:
        value = shift = 0
        for byte in self.data[self.position : self.position + 10]:
            self.position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7
        raise self.damaged("it is cut short, or has a number that doesn't end")

    def sized(self) -> bytes:
        return self.take(self.varint())

    def text(self) -> str:
        try:
            return self.sized().decode()
        except UnicodeDecodeError as error:
            raise self.damaged(f"the text {error.object[:40]!r} is not UTF-8") from None


Reader = Callable[[Cursor], Any]


class Variant(NamedTuple):
    """A case of an enum, with its fields in order."""

    name: str
    fields: tuple[Any, ...] = ()


class Special(NamedTuple):
    id: int
    text: str
    kind: Variant
    role: str | None
    score: float
    extract: bool  # found before the text is normalized


class Kit(NamedTuple):
    version: str
    source: str  # the format that it was converted from
    metadata: list[tuple[str, str]]
    model: Variant
    specials: list[Special]
    fallback: list[Variant]
    normalization: list[Variant]
    split: list[Variant]
    processing: list[Variant]
    decoding: list[Variant]
    templates: list[tuple[str, Variant]]

    @property
    def unknown(self) -> Special | None:
        return next((special for special in self.specials if special.kind.name == "Unknown"), None)

    @property
    def first_fallback(self) -> str | None:
        return self.fallback[0].name if self.fallback else None

    def template_texts(self, position: str) -> list[str]:
        return [text for text, place in self.templates if place.name == position]


def _record(*fields: Reader, make: Callable[..., Any] = lambda *values: values) -> Reader:
    return lambda cursor: make(*[read(cursor) for read in fields])


def _enum(what: str, /, **cases: tuple[Reader, ...]) -> Reader:
    names = list(cases)

    def read(cursor: Cursor) -> Variant:
        index = cursor.varint()
        if index >= len(names):
            raise cursor.damaged(f"{what} {index} doesn't exist in version 0.1 of the format")
        return Variant(names[index], tuple(read(cursor) for read in cases[names[index]]))

    return read


def _names(what: str, names: str) -> Reader:
    return _enum(what, **dict.fromkeys(names.split(), ()))


def _count(cursor: Cursor, what: str, limit: int) -> int:
    count = cursor.varint()
    if count > limit:
        raise cursor.damaged(f"it lists {count:,} {what}, and the limit is {limit:,}")
    return count


def _list(what: str, item: Reader, limit: int = MAX_STEPS) -> Reader:
    return lambda cursor: [item(cursor) for _ in range(_count(cursor, what, limit))]


def _flag(cursor: Cursor) -> bool:
    (value,) = cursor.take(1)
    if value > 1:
        raise cursor.damaged(f"a flag at byte {cursor.position - 1} is {value}")
    return value == 1


def _character(cursor: Cursor) -> str:
    text = cursor.text()
    if len(text) != 1:
        raise cursor.damaged(f"{text[:40]!r} stands where one character should")
    return text


def _float(cursor: Cursor) -> float:
    return float(struct.unpack("<f", cursor.take(4))[0])


def _scores(cursor: Cursor) -> tuple[float, ...]:
    count = _count(cursor, "scores", MAX_VOCABULARY_SIZE)
    return struct.unpack(f"<{count}f", cursor.take(4 * count))


def _tokens(cursor: Cursor) -> list[tuple[int, bytes]]:
    count = cursor.varint()
    check_size(count)
    return [(cursor.varint(), cursor.sized()) for _ in range(count)]


def _charsmap(cursor: Cursor) -> bytes:
    """In SentencePiece's layout, whose last unit kitoken leaves out."""
    units = _list("character map units", _number, MAX_VOCABULARY_SIZE)(cursor)
    units += [0] * (-len(units) % 256)
    if max(units, default=0) >> 32:
        raise cursor.damaged("its character map has a unit of more than 32 bits")
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + cursor.sized()


def _optional_text(cursor: Cursor) -> str | None:
    return cursor.text() if _flag(cursor) else None


def _nested(cursor: Cursor) -> None:
    raise UnsupportedError("kerastok doesn't support kitoken's Conditional inside a Conditional.")


_number, _text = Cursor.varint, Cursor.text
_PATTERN = _enum("pattern type", Character=(_character,), String=(_text,), Regex=(_text,))
_DIRECTION = _names("direction", "Left Right")
_TEXT_EDITS: dict[str, tuple[Reader, ...]] = {
    "Extend": (_character, _number, _number, _flag),
    "Strip": (_character, _number, _number),
    "Collapse": (_character,),
    "Replace": (_PATTERN, _text),
}


def _normalization(conditional: Reader) -> Reader:
    return _enum(
        "normalization",
        Unicode=(_names("Unicode form", "NFC NFD NFKC NFKD"),),
        NMT=(),
        CaseFold=(_flag,),
        Append=(_text,),
        Prepend=(_text,),
        **_TEXT_EDITS,
        CharsMap=(_charsmap,),
        Conditional=(_names("condition", "StartOfText EndOfText"), conditional),
    )


_MODEL = _enum(
    "model", BytePair=(_tokens, _flag), Unigram=(_tokens, _scores), WordPiece=(_tokens, _number)
)
_SPECIAL_KIND = _names("special token kind", "Unknown Control Priority")
_SPECIAL = _record(_number, _text, _SPECIAL_KIND, _optional_text, _float, _flag, make=Special)
_BEHAVIOR = _names("split behavior", "Match Remove Isolate Merge MergeLeft MergeRight")
_PROCESSING = _enum(
    "processing",
    Strip=(_number, _number, _number),
    Collapse=(_number,),
    Pad=(_number, _number, _number, _DIRECTION),
    Truncate=(_number, _number, _DIRECTION),
)
_POSITION = _names(
    "template position",
    "WordStart WordContinuation WordEnd SequenceStart SequenceContinuation SequenceEnd "
    "SubSequenceStart SubSequenceContinuation SubSequenceEnd",
)
_DEFINITION = _record(
    _text,
    _text,
    _list("metadata entries", _record(_text, _text), _MAX_ENTRIES),
    _MODEL,
    _list("special tokens", _SPECIAL, _MAX_ENTRIES),
    _list("fallbacks", _names("fallback", "Skip Unknown Bytes")),
    _list("normalizations", _normalization(_normalization(_nested))),
    _list("splits", _enum("split", Pattern=(_PATTERN, _BEHAVIOR), UnicodeScript=())),
    _list("processing steps", _PROCESSING),
    _list("decodings", _enum("decoding", **_TEXT_EDITS)),
    _list("templates", _record(_text, _POSITION)),
    make=Kit,
)


def parse(data: bytes) -> Kit:
    cursor = Cursor(data)
    if cursor.take(len(MAGIC)) != MAGIC:
        raise cursor.damaged(f"it doesn't start with {MAGIC!r}")
    if (version := cursor.take(len(VERSION))) != VERSION:
        raise UnsupportedError(
            f"The {KIND} has format version {version[0]}.{version[1]}, and kerastok reads 0.1. "
            "Load the file that it was converted from."
        )
    kit: Kit = _DEFINITION(cursor)
    return kit


def unsupported(feature: str) -> UnsupportedError:
    return UnsupportedError(
        f"kerastok can't reproduce kitoken's {feature}. Load the file that this {KIND} was "
        "converted from."
    )
