"""The fields of SentencePiece's ModelProto that decide ids and decoded text, checked."""

import collections
import functools
from dataclasses import dataclass
from enum import IntEnum
from operator import attrgetter
from typing import Any

import numpy as np

from kerastok.errors import UnsupportedError
from kerastok.formats.files import damaged
from kerastok.formats.vocabulary import check_size

KIND = "SentencePiece model"

# The part of SentencePiece's schema that is read: each field's number, type and default.
_SCHEMA: dict[str, dict[str, tuple[int, str, str]]] = {
    "Piece": {"piece": (1, "bytes", ""), "score": (2, "float", "0"), "type": (3, "int32", "1")},
    "Trainer": {
        "model_type": (3, "int32", "1"),
        "treat_whitespace_as_suffix": (24, "bool", "false"),
        "byte_fallback": (35, "bool", "false"),
        "unk_surface": (44, "bytes", r" \342\201\207 "),
        "bos_piece": (46, "bytes", ""),
        "eos_piece": (47, "bytes", ""),
        "pad_piece": (48, "bytes", ""),
    },
    "Normalizer": {
        "precompiled_charsmap": (2, "bytes", ""),
        "add_dummy_prefix": (3, "bool", "true"),
        "remove_extra_whitespaces": (4, "bool", "true"),
        "escape_whitespaces": (5, "bool", "true"),
    },
    "Model": {
        "pieces": (1, "Piece", ""),
        "trainer_spec": (2, "Trainer", ""),
        "normalizer_spec": (3, "Normalizer", ""),
        "denormalizer_spec": (5, "Normalizer", ""),
    },
}


class ModelType(IntEnum):
    UNIGRAM = 1
    BPE = 2


class PieceType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


@dataclass(frozen=True)
class ModelProto:
    pieces: list[str]
    scores: list[float]
    ids: dict[PieceType, list[int]]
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


def unsupported(feature: str) -> UnsupportedError:
    return UnsupportedError(f"kerastok doesn't support a {KIND} with {feature}.")


def parse(data: bytes) -> ModelProto:
    from google.protobuf.message import DecodeError  # slow to import

    try:
        model = _model_class().FromString(data)
        check_size(len(model.pieces))
        # These follow the pieces, so a file cut between two messages would otherwise seem whole.
        if not (model.HasField("trainer_spec") and model.HasField("normalizer_spec")):
            raise damaged(KIND, "it is cut short, before its trainer and normalizer settings")
        return _checked(model)
    except DecodeError:
        raise damaged(KIND, "it is cut short, or has a field that is not valid") from None
    except UnicodeDecodeError as error:
        raise damaged(KIND, f"the text {error.object[:40]!r} is not UTF-8") from None


@functools.cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="sentencepiece")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind, default) in fields.items():
            label = "LABEL_REPEATED" if name == "pieces" else "LABEL_OPTIONAL"
            field = message.field.add(name=name, number=number, label=label)
            if kind in _SCHEMA:
                field.type_name = f".{kind}"
            else:
                field.type, field.default_value = getattr(field, f"TYPE_{kind.upper()}"), default
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


def _checked(model: Any) -> ModelProto:
    trainer, normalizer, entries = model.trainer_spec, model.normalizer_spec, list(model.pieces)
    if trainer.model_type not in list(ModelType):
        name = {3: "word", 4: "char"}.get(trainer.model_type, trainer.model_type)
        raise unsupported(f"model_type={name}; it reads unigram and bpe")
    texts, scores, types = (list(map(attrgetter(name), entries)) for name in _SCHEMA["Piece"])
    pieces = list(map(bytes.decode, texts))
    if not np.isfinite(scores).all():
        raise damaged(KIND, "a score is not a finite number")
    return ModelProto(
        pieces=pieces,
        scores=scores,
        ids=_ids_by_type(pieces, np.array(types), trainer.byte_fallback),
        model_type=trainer.model_type,
        whitespace_as_suffix=trainer.treat_whitespace_as_suffix,
        byte_fallback=trainer.byte_fallback,
        unknown_surface=trainer.unk_surface.decode(),
        start_piece=trainer.bos_piece.decode() or "<s>",
        end_piece=trainer.eos_piece.decode() or "</s>",
        pad_piece=trainer.pad_piece.decode() or "<pad>",
        charsmap=normalizer.precompiled_charsmap,
        add_dummy_prefix=normalizer.add_dummy_prefix,
        remove_extra_whitespaces=normalizer.remove_extra_whitespaces,
        escape_whitespaces=normalizer.escape_whitespaces,
        has_denormalizer=bool(model.denormalizer_spec.precompiled_charsmap),
    )


def _ids_by_type(
    pieces: list[str], types: np.ndarray, fallback: bool
) -> dict[PieceType, list[int]]:
    """Also checks the pieces, as SentencePiece does when it loads them."""
    if fallback and "\0" in pieces:
        types[pieces.index("\0")] = PieceType.UNUSED
    ids = {kind: np.flatnonzero(types == kind).tolist() for kind in PieceType}
    if sum(map(len, ids.values())) < len(pieces):
        raise damaged(KIND, "a piece has an unknown type")
    if "" in pieces:
        raise damaged(KIND, f"piece {pieces.index('')} is empty")
    if len(set(pieces)) < len(pieces):
        repeated = collections.Counter(pieces).most_common(1)[0][0]
        raise damaged(KIND, f"it has the piece {repeated[:40]!r} twice")
    if len(ids[PieceType.UNKNOWN]) != 1:
        raise damaged(KIND, f"it has {len(ids[PieceType.UNKNOWN])} unknown pieces instead of one")
    byte_pieces = {f"<0x{byte:02X}>" for byte in range(256) if fallback}
    if {pieces[index] for index in ids[PieceType.BYTE]} != byte_pieces:
        raise damaged(KIND, f"its byte pieces don't fit byte_fallback={fallback}")
    return ids
