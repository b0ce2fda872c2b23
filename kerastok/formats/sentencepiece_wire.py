"""Parses the fields of SentencePiece's ModelProto that decide ids and decoded text."""

import struct
from dataclasses import dataclass, field
from enum import IntEnum

from kerastok.formats.ranked import check_size
from kerastok.formats.wire import Cursor

KIND = "SentencePiece model"

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_PIECE_KEY = 1 << 3 | _SIZED
_SCORE_KEY = 2 << 3 | _FIXED32
# A trainer's settings list its input files and symbols, so they can be many.
_MAX_FIELDS = 1 << 19
_RUN_BYTES = 1 << 20  # between checks of the vocabulary's size


class PieceType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


@dataclass
class Message:
    """The last value of each field, by its number and wire type."""

    numbers: dict[int, int] = field(default_factory=dict)
    strings: dict[int, bytes] = field(default_factory=dict)
    floats: dict[int, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelProto:
    pieces: list[str]
    scores: tuple[float, ...]
    types: list[int]
    model_type: int
    whitespace_as_suffix: bool
    byte_fallback: bool
    unknown_surface: str
    start_piece: str
    end_piece: str
    pad_piece: str
    charsmap: bytes
    add_dummy_prefix: bool
    remove_extra_whitespaces: bool
    escape_whitespaces: bool
    has_denormalizer: bool


class _Parser(Cursor):
    def __init__(self, data: bytes) -> None:
        super().__init__(data, KIND)
        self.fields_left = _MAX_FIELDS
        self.pieces: list[bytes] = []
        self.scores: list[bytes] = []
        self.types: list[int] = []
        self.specs: dict[int, Message] = {}

    def read_model(self) -> None:
        while not self.at_end():
            self.read_plain_pieces()
            key = self.varint()
            if key == _PIECE_KEY:
                self.read_piece()
            elif key & 7 == _SIZED and key >> 3 in (2, 3, 5):
                self.read_message(self.specs.setdefault(key >> 3, Message()))
            else:
                self.read_field(key, Message())

    def read_plain_pieces(self) -> None:
        """Takes a run of short pieces that have a text and a score only, as nearly all do."""
        data, start, pieces, scores = self.data, self.position, self.pieces, self.scores
        last = min(len(data) - 130, start + _RUN_BYTES)
        while start < last and data[start] == _PIECE_KEY == data[start + 2]:
            size = data[start + 1]
            end = start + 2 + size
            if size > 127 or data[start + 3] != size - 7 or data[end - 5] != _SCORE_KEY:
                break
            pieces.append(data[start + 4 : end - 5])
            scores.append(data[end - 4 : end])
            start = end
        self.position = start
        self.types += [PieceType.NORMAL.value] * (len(pieces) - len(self.types))

    def read_piece(self) -> None:
        self.fields_left += 4  # the piece, and its text, score and type
        piece = Message()
        self.read_message(piece)
        if not piece.strings.get(1):
            raise self.damaged(f"piece {len(self.pieces)} is empty")
        self.pieces.append(piece.strings[1])
        self.scores.append(piece.floats.get(2, bytes(4)))
        self.types.append(piece.numbers.get(3, PieceType.NORMAL))
        check_size(len(self.pieces))

    def read_message(self, message: Message) -> None:
        self.count_field()
        size = self.varint()
        end = self.position + size
        while self.position < end:
            self.read_field(self.varint(), message)
        if self.position > end:
            raise self.damaged(f"a field runs past the end of its message, at byte {end}")

    def read_field(self, key: int, message: Message) -> None:
        self.count_field()
        number, wire_type = key >> 3, key & 7
        if number == 0 or wire_type not in (_VARINT, _FIXED64, _SIZED, _FIXED32):
            raise self.damaged(f"there is no valid field at byte {self.position - 1}")
        if wire_type == _VARINT:
            message.numbers[number] = self.varint()
        elif wire_type == _SIZED:
            message.strings[number] = self.sized()
        elif wire_type == _FIXED32:
            message.floats[number] = self.take(4)
        else:
            self.take(8)

    def count_field(self) -> None:
        self.fields_left -= 1
        if self.fields_left < 0:
            raise self.damaged(f"it has more than {_MAX_FIELDS:,} settings")


def parse(data: bytes) -> ModelProto:
    parser = _Parser(data)
    parser.read_model()
    # These follow the pieces, so a file cut between two messages would otherwise seem whole.
    if 2 not in parser.specs or 3 not in parser.specs:
        raise parser.damaged("it is cut short, before its trainer and normalizer settings")
    trainer, normalizer = parser.specs[2], parser.specs[3]
    return ModelProto(
        pieces=parser.decode_each(parser.pieces),
        scores=struct.unpack(f"<{len(parser.scores)}f", b"".join(parser.scores)),
        types=parser.types,
        model_type=trainer.numbers.get(3, 1),
        whitespace_as_suffix=bool(trainer.numbers.get(24)),
        byte_fallback=bool(trainer.numbers.get(35)),
        unknown_surface=parser.decode(trainer.strings.get(44, " ⁇ ".encode())),
        start_piece=parser.decode(trainer.strings.get(46) or b"<s>"),
        end_piece=parser.decode(trainer.strings.get(47) or b"</s>"),
        pad_piece=parser.decode(trainer.strings.get(48) or b"<pad>"),
        charsmap=normalizer.strings.get(2, b""),
        add_dummy_prefix=bool(normalizer.numbers.get(3, True)),
        remove_extra_whitespaces=bool(normalizer.numbers.get(4, True)),
        escape_whitespaces=bool(normalizer.numbers.get(5, True)),
        has_denormalizer=bool(parser.specs.get(5, Message()).strings.get(2)),
    )
