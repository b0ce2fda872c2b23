"""What a .tflite file says about its inputs and outputs, in the form of LiteRT's metadata tools.

The descriptions are a second flatbuffer inside the first. Class names are text files in a zip
archive after it. No maintained package has that flatbuffer's classes, so its tables are written
by the numbers that their fields have in tflite-support's metadata_schema.fbs.
"""

import io
import struct
import zipfile
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers.table import Table

from kerastok.errors import TokenizerError
from kerastok.limits import MAX_DECOMPRESSED_BYTES

_BUFFER_NAME = b"TFLITE_METADATA"
_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
_AXIS_LABELS, _VALUE_LABELS = 2, 3  # a name for each score, or for each value of an integer
_FEATURES = {0: 1, 1: {}}  # a Content table that says: plain numbers, and no image or sound


class _Field(IntEnum):
    NAME = 0  # of every table here
    DESCRIPTION = 1  # likewise
    MODEL_SUBGRAPHS = 3
    MODEL_PARSER_VERSION = 7
    SUBGRAPH_INPUTS = 2
    SUBGRAPH_OUTPUTS = 3
    TENSOR_CONTENT = 3
    TENSOR_FILES = 6
    FILE_TYPE = 2


class Note(NamedTuple):
    description: str = ""
    labels: Sequence[str] = ()


class Notes(NamedTuple):
    """On one signature."""

    description: str
    inputs: Mapping[str, Note]
    outputs: Mapping[str, Note]


class Port(NamedTuple):
    name: str
    dtype: str
    shape: list[int | None]
    note: Note


class Interface(NamedTuple):
    description: str
    inputs: list[Port]
    outputs: list[Port]


class _AligningBuilder(flatbuffers.Builder):
    """Starts each buffer at a multiple of 16, as the schema asks and its Python classes neglect.

    LiteRT reads weights where they lie in the file. It copies, with a warning, any that it can't.
    """

    def CreateNumpyVector(self, values: np.ndarray) -> int:
        if values.dtype == np.uint8:
            self.Prep(16, values.size)
        return super().CreateNumpyVector(values)


def with_notes(content: bytes, name: str, notes: Mapping[str, Notes]) -> bytes:
    """The file, with notes on each of its signatures."""
    model = schema.ModelT.InitFromPackedBuf(content)
    files: dict[str, str] = {}

    def tensors(subgraph: Any, order: Any, ports: Any, notes: Mapping[str, Note]) -> list[Any]:
        names = _in_order(order, [(port.tensorIndex, port.name) for port in ports])
        tables = []
        for index, name in zip(order, names, strict=True):
            note = notes[name]
            table = _titled(name, note.description) | {_Field.TENSOR_CONTENT: _FEATURES}
            if note.labels:
                file = f"labels_{len(files)}.txt" if files else "labels.txt"
                files[file] = "".join(f"{label}\n" for label in note.labels)
                is_float = "float" in _TYPES[subgraph.tensors[index].type]
                kind = {_Field.FILE_TYPE: _AXIS_LABELS if is_float else _VALUE_LABELS}
                table[_Field.TENSOR_FILES] = [_titled(file, "One class name a line.") | kind]
            tables.append(table)
        return tables

    subgraphs: dict[int, Any] = {}
    for signature in model.signatureDefs:
        key, subgraph = signature.signatureKey.decode(), model.subgraphs[signature.subgraphIndex]
        description, inputs, outputs = notes[key]
        subgraphs[signature.subgraphIndex] = _titled(key, description) | {
            _Field.SUBGRAPH_INPUTS: tensors(subgraph, subgraph.inputs, signature.inputs, inputs),
            _Field.SUBGRAPH_OUTPUTS: tensors(
                subgraph, subgraph.outputs, signature.outputs, outputs
            ),
        }
    root = _titled(name, "Exported by kerastok. It needs only builtin ops.") | {
        _Field.MODEL_SUBGRAPHS: [subgraphs.get(at, {}) for at in range(max(subgraphs) + 1)],
        _Field.MODEL_PARSER_VERSION: "1.0.0",
    }

    builder = flatbuffers.Builder()
    builder.Finish(_build(builder, root), b"M001")
    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data = np.frombuffer(builder.Output(), np.uint8)
    entry.name, entry.buffer = _BUFFER_NAME, len(model.buffers)
    model.buffers.append(buffer)
    model.metadata = [*(model.metadata or ()), entry]
    builder = _AligningBuilder(len(content) + len(buffer.data) + 1024)
    builder.Finish(model.Pack(builder), b"TFL3")

    packed = io.BytesIO(builder.Output())
    for file, text in files.items():
        with zipfile.ZipFile(packed, "a") as archive:
            archive.writestr(zipfile.ZipInfo(file), text)  # not compressed, as readers need
    return packed.getvalue()


def _in_order(tensors: Sequence[int], ports: list[tuple[int, bytes]]) -> list[str]:
    """The name that a signature gives each of a subgraph's tensors, which may come twice.

    >>> _in_order([7, 5, 7, 2], [(5, b"a"), (7, b"b"), (7, b"c")])
    ['b', 'a', 'c', '']
    """
    names = {tensor: iter([n for at, n in ports if at == tensor]) for tensor in tensors}
    return [(next(names[tensor], None) or b"").decode() for tensor in tensors]


def _titled(name: str, description: str) -> dict[int, Any]:
    return {_Field.NAME: name, _Field.DESCRIPTION: description}


def _build(builder: flatbuffers.Builder, value: Any) -> int:
    """Writes a string, a list of tables, or a table as a dict by field. Its numbers are bytes."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, list):
        offsets = [_build(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    children = {at: _build(builder, item) for at, item in value.items() if type(item) is not int}
    builder.StartObject(max(value, default=0) + 1)
    for field, item in value.items():
        if field in children:
            builder.PrependUOffsetTRelativeSlot(field, children[field], 0)
        else:
            builder.PrependInt8Slot(field, item, 0)
    return builder.EndObject()


def interfaces(content: bytes) -> dict[str, Interface]:
    """What each signature of any .tflite file takes and gives."""
    if content[4:8] != b"TFL3":
        raise TokenizerError("This is not a .tflite file. Make one with `kerastok export`.")
    try:
        return _interfaces(content)
    except (struct.error, TypeError, LookupError, ValueError, RuntimeError, zipfile.BadZipFile):
        raise TokenizerError("The .tflite file is damaged or cut short. Copy it again.") from None


def _interfaces(content: bytes) -> dict[str, Interface]:
    model = schema.Model.GetRootAs(content)
    described: list[Table] = []
    for entry in _each(model, "Metadata"):
        if entry.Name() == _BUFFER_NAME:
            data = bytes(model.Buffers(entry.Buffer()).DataAsNumpy())
            described = _tables(
                Table(data, *struct.unpack_from("<I", data)), _Field.MODEL_SUBGRAPHS
            )

    def ports(subgraph: Any, side: str, signature: Any, notes: list[Table]) -> list[Port]:
        named = _each(signature, side) if signature else []
        order = _each(subgraph, side)
        names = _in_order(order, [(port.TensorIndex(), port.Name()) for port in named])
        found = []
        for at, index in enumerate(order):
            tensor = subgraph.Tensors(index)
            sizes = _each(tensor, "ShapeSignature") or _each(tensor, "Shape")
            shape = [None if size < 0 else size for size in sizes]
            name = names[at] or (tensor.Name() or b"").decode()
            note = _note(notes[at], content) if at < len(notes) else Note()
            found.append(Port(name, _TYPES.get(tensor.Type(), "?"), shape, note))
        return found

    found = {}
    for signature in _each(model, "SignatureDefs") or [None]:
        index = signature.SubgraphIndex() if signature else 0
        subgraph, notes = model.Subgraphs(index), described[index] if described[index:] else None
        found[signature.SignatureKey().decode() if signature else "main"] = Interface(
            _text(notes, _Field.DESCRIPTION),
            ports(subgraph, "Inputs", signature, _tables(notes, _Field.SUBGRAPH_INPUTS)),
            ports(subgraph, "Outputs", signature, _tables(notes, _Field.SUBGRAPH_OUTPUTS)),
        )
    return found


def _each(table: Any, vector: str) -> list[Any]:
    return [getattr(table, vector)(at) for at in range(getattr(table, f"{vector}Length")())]


def _note(tensor: Table, content: bytes) -> Note:
    labels: list[str] = []
    for file in _tables(tensor, _Field.TENSOR_FILES):
        at = _place(file, _Field.FILE_TYPE)
        if at and not labels and file.Bytes[file.Pos + at] in (_AXIS_LABELS, _VALUE_LABELS):
            with zipfile.ZipFile(io.BytesIO(content)).open(_text(file, _Field.NAME)) as lines:
                labels = lines.read(MAX_DECOMPRESSED_BYTES).decode().splitlines()
    return Note(_text(tensor, _Field.DESCRIPTION), labels)


def _place(table: Table | None, field: int) -> int:
    """Where a field lies in its table, or 0. A table's index has 4 bytes, then 2 for each field."""
    return table.Offset(4 + 2 * field) if table else 0


def _text(table: Any, field: int) -> str:
    return table.String(table.Pos + at).decode() if (at := _place(table, field)) else ""


def _tables(table: Any, field: int) -> list[Table]:
    if not (at := _place(table, field)):
        return []
    starts = (table.Vector(at) + 4 * index for index in range(table.VectorLen(at)))
    return [Table(table.Bytes, table.Indirect(start)) for start in starts]
