"""From functions to a flatbuffer of builtin ops."""

import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kerastok.export import ExportError, precision

Quantization = Literal["int8", "float16"]


class ConversionError(Exception):
    """The converter's own report, which has the names of the ops' scopes in it."""


def convert(functions: dict[str, Any], quantization: Quantization | None) -> bytes:
    with tempfile.TemporaryDirectory() as folder, _quiet():
        tf.saved_model.save(tf.Module(), folder, functions)
        _rewrite(Path(folder, "saved_model.pb"))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(functions))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        converter.exclude_conversion_metadata = True
        if quantization:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if quantization == "float16":
            converter.target_spec.supported_types = [tf.float16]
        try:
            content = bytes(converter.convert())
        except Exception as error:  # its class is private
            # The rest of its report is a listing of the whole program.
            lines = [line for line in str(error).splitlines() if "error: " in line]
            raise ConversionError("\n".join(lines) or str(error)) from None
    check_ops(content)
    return content


def check_ops(content: bytes) -> None:
    model = schema.Model.GetRootAs(content)
    codes = (model.OperatorCodes(index) for index in range(model.OperatorCodesLength()))
    if ops := [code.CustomCode().decode() for code in codes if code.CustomCode()]:
        raise ExportError(f"The file needs ops that stock LiteRT lacks: {', '.join(ops)}.")


def _rewrite(path: Path) -> None:
    """Replaces what builtin ops lack, in the saved graph, so that the model stays untouched."""
    saved = SavedModel.FromString(path.read_bytes())
    graph = saved.meta_graphs[0].graph_def
    precision.widen(graph)
    for function in graph.library.function:
        _read_signs_directly(function.node_def)
    path.write_bytes(saved.SerializeToString())


def _read_signs_directly(nodes: Any) -> None:
    """Turns `(x & sign_bit) < 0`, from Keras's argmax, into `x < 0`. LiteRT has no bitwise and."""
    by_name = {node.name: node for node in nodes}

    def producer(node: Any, index: int, op: str) -> Any:
        found = by_name.get(node.input[index].partition(":")[0])
        return found if found is not None and found.op == op else None

    def is_second(node: Any, value: int) -> bool:
        constant = producer(node, 1, "Const")
        return constant is not None and constant.attr["value"].tensor.int_val == [value]

    for less in (node for node in nodes if node.op == "Less" and is_second(node, 0)):
        masked = producer(less, 0, "BitwiseAnd")
        if masked is not None and is_second(masked, tf.int32.min):
            less.input[0] = masked.input[0]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Drops the converter's logs. Most come from C++, and no setting turns them off."""
    sys.stderr.flush()
    original, disabled = os.dup(2), logging.root.manager.disable
    try:
        logging.disable(max(disabled, logging.WARNING))
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        logging.disable(disabled)
        sys.stderr.flush()
        os.dup2(original, 2)
        os.close(original)
