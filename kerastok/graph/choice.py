"""Which engine goes into a graph."""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import tensorflow as tf

from kerastok.compile import Compiled
from kerastok.graph import private_api
from kerastok.graph.eager import PortableKernel
from kerastok.graph.interface import ByteTexts, Engine
from kerastok.graph.native import NativeEngine
from kerastok.graph.portable import PortableEngine
from kerastok.kernel import Kernel

_UNSAVEABLE = (
    "This function was traced before saving began, so it holds kerastok's native op, and the "
    "SavedModel would not load in plain TensorFlow. Pass the tf.function itself, with an "
    "input_signature, in place of its concrete function, or make the tokenizer with "
    'engine="portable".'
)
_NO_STRINGS_ON_LITERT = (
    "This export keeps the model's string input, which no stock LiteRT runtime can tokenize. "
    "Use kerastok.export_tflite(model, path): it takes the text as bytes."
)

# Set while kerastok.export traces a model: gives the bytes that a string tensor stands for.
bytes_behind: ContextVar[Callable[[tf.Tensor], ByteTexts] | None] = ContextVar(
    "bytes_behind", default=None
)


class Engines:
    """The engine of a Codec's `kernel`, and the portable one for everything that is exported."""

    def __init__(self, compiled: Compiled, kernel: Kernel | PortableKernel) -> None:
        self._kernel = kernel
        self.portable = (
            kernel.engine if isinstance(kernel, PortableKernel) else PortableEngine(compiled)
        )

    def choose(self, texts: Sequence[Any] = ()) -> tuple[Engine, list[Any]]:
        """The engine for the current call, and the `texts` as it takes them."""
        if find := bytes_behind.get():
            texts = [side if isinstance(side, ByteTexts) else find(side) for side in texts]
        if any(isinstance(side, ByteTexts) for side in texts):
            return self.portable, list(texts)
        tracing = not tf.executing_eagerly()
        if tracing and private_api.is_converting_to_litert():
            raise ValueError(_NO_STRINGS_ON_LITERT)
        if isinstance(self._kernel, PortableKernel) or (tracing and private_api.is_saving()):
            return self.portable, list(texts)
        if tracing:
            private_api.forbid_saving(_UNSAVEABLE)
        return self._native, list(texts)

    @functools.cached_property
    def _native(self) -> NativeEngine:
        assert isinstance(self._kernel, Kernel)
        return NativeEngine(self._kernel)
