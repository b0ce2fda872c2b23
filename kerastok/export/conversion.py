"""From traced functions to a flatbuffer of builtin ops."""

import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, Literal

import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

Quantization = Literal["int8", "float16"]


class ConversionError(Exception):
    """The converter's own report, which has the names of the ops' scopes in it."""


def convert(functions: dict[str, Any], quantization: Quantization | None) -> bytes:
    with tempfile.TemporaryDirectory() as folder, _quiet():
        tf.saved_model.save(tf.Module(), folder, functions)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(functions))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        if quantization:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if quantization == "float16":
            converter.target_spec.supported_types = [tf.float16]
        try:
            return bytes(converter.convert())
        except Exception as error:  # its class is private
            # The rest of its report is a listing of the whole program.
            lines = [line for line in str(error).splitlines() if "error: " in line]
            raise ConversionError("\n".join(lines) or str(error)) from None


def foreign_ops(content: bytes) -> list[str]:
    """The file's Flex and custom ops."""
    model = schema.Model.GetRootAs(content)
    codes = (model.OperatorCodes(index) for index in range(model.OperatorCodesLength()))
    return [code.CustomCode().decode() for code in codes if code.CustomCode()]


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
