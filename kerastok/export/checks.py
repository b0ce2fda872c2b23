"""Compares a converted file with Keras before it is written."""

import itertools
import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from kerastok.export import ExportError, runtime, samples
from kerastok.export.samples import Example
from kerastok.export.signature import Arrays, Signature, file_outputs

_TRIALS = 8  # of moving the weights one way and then the other


class Leeway(NamedTuple):
    """How far a file may be from Keras.

    Attributes:
        floats: As a share of the output's largest value.
        weights: A label or a text may differ only where Keras's own changes once the weights move
            by about this share. That finds near ties, also inside a loop, and never excuses an id
            that the tokenizer gave.
        agreement: The share of samples that must agree in floats, and of labels that must agree.
    """

    floats: float
    weights: float
    agreement: float | None = None


ROUNDING = Leeway(1e-3, 1e-3)
QUANTIZED = Leeway(0.1, 1.0, 0.75)


class Difference(NamedTuple):
    """How one output of the file differs from Keras's.

    Attributes:
        agreement: The share of values that are equal; for floats, of rows whose largest value is
            in the same place. None for floats with one value in a row.
        largest, mean: The absolute differences of floats; None for other outputs.
    """

    agreement: float | None
    largest: float | None = None
    mean: float | None = None

    def __str__(self) -> str:
        if self.largest is None:
            return f"{self.agreement:.2%} equal"
        moved = f"moved by {self.mean:.2g} on average and {self.largest:.2g} at most"
        return moved + (
            "" if self.agreement is None else f"; same top score in {self.agreement:.2%}"
        )


@dataclass(frozen=True)
class Report:
    """What the check found, on the user's samples if there were any."""

    samples: int
    outputs: dict[str, Difference]

    def __str__(self) -> str:
        lines = (f"  {name}: {difference}" for name, difference in self.outputs.items())
        return "\n".join([f"Compared with Keras on {self.samples:,} samples:", *lines])


class Case(NamedTuple):
    name: str
    signature: Signature
    examples: list[Example]


@dataclass(frozen=True)
class Check:
    leeway: Leeway
    weights: Sequence[keras.Variable]
    batch_size: int

    def run(self, content: bytes, cases: Sequence[Case], compiled: bool) -> dict[str, Difference]:
        """Raises unless the file agrees. Of cases with the same output, the last is reported."""
        calls = [
            (name, signature.file_inputs(example.inputs))
            for name, signature, examples in cases
            for example in examples
        ]
        results = iter(runtime.run(content, calls, compiled=compiled))
        differences = {}
        for case in cases:
            found = []
            for example, result in zip(case.examples, results, strict=False):
                if isinstance(result, str):
                    raise ExportError(
                        f"Keras runs {_where(case, example)}, but the file fails: {result}"
                    )
                found.append(file_outputs(result, example.outputs))
            for name in case.examples[0].outputs:
                ours = [result[name] for result in found]
                self._compare(case, name, ours)
                differences[name] = self._difference(case.examples, name, ours)
        return differences

    def _compare(self, case: Case, name: str, found: list[np.ndarray]) -> None:
        expected = [example.outputs[name] for example in case.examples]
        if expected[0].dtype.kind == "f":
            largest = max(np.abs(values[np.isfinite(values)]).max(initial=0) for values in expected)
            margin = largest * self.leeway.floats
            scores = [
                float(a.shape == b.shape and np.allclose(a, b, 0, margin, equal_nan=True))
                for a, b in zip(found, expected, strict=True)
            ]
            passes = fmean(scores) >= (self.leeway.agreement or 1)
        else:
            scores = [_share_equal(a, b) for a, b in zip(found, expected, strict=True)]
            is_text = expected[0].dtype == object  # of which one other token changes the whole
            passes = is_text or fmean(scores) >= (self.leeway.agreement or 0)
            for at in np.flatnonzero(np.less(scores, 1)):
                if not self._is_near_tie(case.signature, case.examples[at], name, found[at]):
                    passes, scores[at] = False, -1
                    break
        if not passes:
            worst = int(np.argmin(scores))
            raise ExportError(
                f"The file and Keras disagree on {name!r}, in {_where(case, case.examples[worst])}"
                f": the file gives {_brief(found[worst])}, and Keras {_brief(expected[worst])}."
                + (" Try without quantization." if self.leeway == QUANTIZED else "")
            )

    def _is_near_tie(
        self, signature: Signature, example: Example, name: str, found: np.ndarray
    ) -> bool:
        unexplained = _differs(found, example.outputs[name])
        for outputs in self._with_moved_weights(signature, example.inputs):
            changed = _differs(outputs[name], example.outputs[name])
            unexplained = unexplained & ~(changed if unexplained.ndim else changed.any())
            if not unexplained.any():
                return True
        return False

    def _with_moved_weights(self, signature: Signature, inputs: Arrays) -> Iterator[Arrays]:
        floats = [weight for weight in self.weights if "float" in weight.dtype]
        for trial, sign in itertools.product(range(_TRIALS if floats else 0), (1, -1)):
            moved = []
            for index, weight in enumerate(floats):
                noise = tf.random.stateless_uniform(weight.shape, (trial, index), -1, 1)
                factor = tf.cast(1 + noise * sign * self.leeway.weights, weight.dtype)
                moved.append((weight, weight.value * factor))
            with keras.StatelessScope(moved):
                outputs = samples.run(signature, inputs)
            yield outputs

    def _difference(
        self, examples: Sequence[Example], name: str, found: list[np.ndarray]
    ) -> Difference:
        pairs = []
        for example, ours in zip(examples, found, strict=True):
            theirs, count = example.outputs[name], len(example.samples)
            has_rows = ours.shape[:1] == theirs.shape[:1] == (self.batch_size,)
            pairs.append((ours[:count], theirs[:count]) if has_rows else (ours, theirs))
        if pairs[0][1].dtype.kind != "f":
            sizes = [max(theirs.size, 1) for _, theirs in pairs]
            return Difference(float(np.average([_share_equal(*pair) for pair in pairs], 0, sizes)))
        pairs = [(a, b) for a, b in pairs if a.shape == b.shape and a.size]
        gaps = np.concatenate([[], *(np.abs(a - b).ravel() for a, b in pairs)])
        gaps = gaps[np.isfinite(gaps)]
        rows = [(a, b) for a, b in pairs if a.ndim > 1 and a.shape[-1] > 1]
        same = [np.ravel(a.argmax(-1) == b.argmax(-1)) for a, b in rows]
        agreement = float(np.concatenate(same).mean()) if same else None
        return Difference(
            agreement, float(gaps.max(initial=0)), float(gaps.sum() / (gaps.size or 1))
        )


def _differs(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each value; or just true, if the shapes differ."""
    return np.asarray(ours != theirs if ours.shape == theirs.shape else True)


def _share_equal(ours: np.ndarray, theirs: np.ndarray) -> float:
    differs = _differs(ours, theirs)
    return 1 - differs.sum() / (differs.size or 1)


def _where(case: Case, example: Example) -> str:
    return f"{case.name!r} of {reprlib.repr(example.samples)}"


def _brief(values: np.ndarray) -> str:
    return np.array2string(values, threshold=40, precision=4)
