"""Compares a converted file with Keras before it is written."""

import reprlib
from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.export import runtime
from kerastok.export.conversion import foreign_ops
from kerastok.export.errors import ExportError
from kerastok.export.signature import Example

# How far floats may be off, as a share of the output's largest value.
FLOAT_TOLERANCE = 1e-3
QUANTIZED_TOLERANCE = 0.1
# Rounding may tip a close decision, so labels and quantized floats need only mostly agree.
MOST = 0.75


def check_ops(content: bytes) -> None:
    if ops := foreign_ops(content):
        raise ExportError(f"The file needs ops that stock LiteRT lacks: {', '.join(ops)}.")


def check_results(
    content: bytes,
    functions: dict[str, Any],
    examples: dict[str, list[Example]],
    *,
    compiled: bool,
    quantized: bool,
    exact: bool,
) -> None:
    """With `exact`, every integer must be equal, even one that was chosen by float scores."""
    calls = [(key, example.inputs) for key in functions for example in examples[key]]
    results = iter(runtime.run(content, calls, compiled=compiled))
    for key, function in functions.items():
        found = []
        for example, result in zip(examples[key], results, strict=False):
            if isinstance(result, str):
                raise ExportError(f"The file fails on LiteRT, in {_where(key, example)}: {result}")
            found.append(result)
        for name, output in function.structured_outputs.items():
            rounded = quantized if output.dtype.is_floating else _comes_from_floats(output)
            expected = [example.outputs[name] for example in examples[key]]
            scores = _agreement([result[name] for result in found], expected, quantized)
            if np.mean(scores) < (MOST if rounded and not exact else 1):
                worst = int(np.argmin(scores))
                raise ExportError(
                    f"The file and Keras disagree on {name!r}, in "
                    f"{_where(key, examples[key][worst])}: the file gives "
                    f"{_brief(found[worst][name])}, and Keras {_brief(expected[worst])}."
                    + (" Try without quantization." if quantized else "")
                )


def _agreement(found: list[np.ndarray], expected: list[np.ndarray], quantized: bool) -> list[float]:
    """For each sample: whether its floats are close, or what share of its integers is equal."""
    largest = max(np.abs(values[np.isfinite(values)]).max(initial=0) for values in expected)
    margin = largest * (QUANTIZED_TOLERANCE if quantized else FLOAT_TOLERANCE)

    def score(ours: np.ndarray, theirs: np.ndarray) -> float:
        if ours.shape != theirs.shape:
            return 0
        if theirs.dtype.kind == "f":
            return float(np.allclose(ours, theirs, rtol=0, atol=margin, equal_nan=True))
        return float(np.mean(ours == theirs)) if ours.size else 1

    return list(map(score, found, expected))


def _comes_from_floats(output: tf.Tensor) -> bool:
    seen, pending = set(), [output]
    while pending:
        tensor = pending.pop()
        if tensor.dtype.is_floating:
            return True
        if tensor.op not in seen:
            seen.add(tensor.op)
            pending += tensor.op.inputs
    return False


def _where(key: str, example: Example) -> str:
    return f"{key!r} of {reprlib.repr(example.source)}"


def _brief(values: np.ndarray) -> str:
    return np.array2string(values, threshold=40, precision=4)
