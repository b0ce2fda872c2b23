"""What the converter and the check need to know about one entry point of a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

Tensors = dict[str, tf.Tensor]
Arrays = dict[str, np.ndarray]


class Example(NamedTuple):
    source: Any  # what a message calls it
    inputs: Arrays
    outputs: Arrays


@dataclass(frozen=True)
class Signature:
    inputs: dict[str, tf.TensorSpec]
    compute: Callable[[Tensors], Tensors]  # in ops that lower to builtins
    examples: Callable[[], Iterable[Example]]  # computed from strings, by Keras

    def trace(self) -> Any:
        specs = [tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in self.inputs.items()]
        function = tf.function(
            lambda *tensors: self.compute(dict(zip(self.inputs, tensors, strict=True))),
            autograph=False,
        )
        return function.get_concrete_function(*specs)
