"""Which engine runs a call."""

import functools
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Literal, get_args

import tensorflow as tf

from kerastok import kernel, private_api
from kerastok.compile import Compiled
from kerastok.graph.interface import ByteTexts, Engine, Tokens, Unit

EngineName = Literal["auto", "native", "portable"]

_NO_KERNEL = "kerastok's native kernel is not built; to get it, reinstall with a C++ compiler"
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


def uses_native(name: EngineName) -> bool:
    """Whether the `engine` argument means the native engine on this machine."""
    if name not in get_args(EngineName):
        raise ValueError(f'engine must be "auto", "native" or "portable", not {name!r}.')
    if name == "portable":
        return False
    if kernel.available():
        return True
    if name == "native":
        raise RuntimeError(f'{_NO_KERNEL}. engine="auto" gives the same ids without it.')
    _announce_fallback()
    return False


@functools.cache
def _announce_fallback() -> None:
    warnings.warn(f"{_NO_KERNEL}. Using the portable engine: the same ids, slower.", stacklevel=2)


class Engines:
    """Runs the native engine if asked to, and the portable one for everything that is exported."""

    def __init__(self, compiled: Compiled, *, native: bool) -> None:
        self.compiled = compiled
        self._prefers_native = native

    def tokenize(
        self, texts: tf.Tensor | ByteTexts, *, template: bool, unit: Unit | None = None
    ) -> Tokens:
        """`texts` may also be a scalar, which saves an eager call the reshaping."""
        if (find := bytes_behind.get()) and not isinstance(texts, ByteTexts):
            texts = find(texts)
        if isinstance(texts, ByteTexts):
            return self._portable.tokenize(texts, template=template, unit=unit)
        engine = self._current()
        if not self._prefers_native and texts.shape.rank == 0:
            texts = texts[None]
        return engine.tokenize(texts, template=template, unit=unit)

    def detokenize(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> tf.Tensor:
        return self._current().detokenize(ids, row_splits, skip_special_tokens=skip_special_tokens)

    def _current(self) -> Engine:
        if tf.executing_eagerly():
            return self._native if self._prefers_native else self._portable
        if private_api.is_converting_to_litert():
            raise ValueError(_NO_STRINGS_ON_LITERT)
        if not self._prefers_native or private_api.is_saving():
            return self._portable
        private_api.forbid_saving(_UNSAVEABLE)
        return self._native

    @functools.cached_property
    def _native(self) -> Engine:
        from kerastok.graph.native import NativeEngine

        return NativeEngine(self.compiled)

    @functools.cached_property
    def _portable(self) -> Any:
        from kerastok.graph.portable import PortableEngine

        return PortableEngine(self.compiled)
