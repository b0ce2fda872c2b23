"""Which engine goes into a graph."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from kerastok.compile import Compiled
from kerastok.graph import private_api, stand_ins
from kerastok.graph.eager import PortableKernel
from kerastok.graph.interface import Engine
from kerastok.graph.native import NativeEngine
from kerastok.graph.portable import PortableEngine
from kerastok.graph.portable.texts import to_strings
from kerastok.kernel import Kernel

_UNSAVEABLE = (
    "This function was traced before saving began, so it holds kerastok's native op, and the "
    "SavedModel would not load in plain TensorFlow. Pass the tf.function itself, with an "
    "input_signature, in place of its concrete function, or make the tokenizer with "
    'engine="portable".'
)
_NO_STRINGS_ON_LITERT = (
    "This model has a kerastok tokenizer, and no stock LiteRT runtime can read its strings. "
    "Use kerastok.export_tflite(model, path): it takes the text as bytes."
)


class Engines:
    """The engine of a Codec's `kernel`, and the portable one for everything that is exported."""

    def __init__(self, compiled: Compiled, kernel: Kernel | PortableKernel) -> None:
        self._kernel = kernel
        self.portable = (
            kernel.engine if isinstance(kernel, PortableKernel) else PortableEngine(compiled)
        )

    def choose(self, texts: Sequence[tf.Tensor] = ()) -> tuple[Engine, list[Any]]:
        """The engine for the current call, and the string vectors `texts` as it takes them."""
        if tf.executing_eagerly():
            return self._own, list(texts)
        if not self._traces_portable():
            private_api.forbid_saving(_UNSAVEABLE)
            return self._own, list(texts)
        carried = [found.texts for found in map(stand_ins.carried_by, texts) if found]
        if len(carried) == len(texts):
            return self.portable, carried
        return self.portable, list(map(_kept_off_litert, texts))

    def detokenize(
        self, ids: tf.Tensor, row_splits: tf.Tensor, skip_special_tokens: bool, width: int | None
    ) -> tf.Tensor:
        """A string for each row, which has at most `width` ids."""
        options = {"skip_special_tokens": skip_special_tokens}
        if tf.executing_eagerly() or not self._traces_portable():
            return self.choose()[0].detokenize(ids, tf.cast(row_splits, tf.int64), **options)
        texts = self.portable.detokenize_bytes(ids, row_splits, **options)
        return stand_ins.stand_in(_kept_off_litert(to_strings(texts)), texts, width)

    def _traces_portable(self) -> bool:
        return isinstance(self._kernel, PortableKernel) or private_api.is_saving()

    @functools.cached_property
    def _own(self) -> Engine:
        return NativeEngine(self._kernel) if isinstance(self._kernel, Kernel) else self.portable


def _kept_off_litert(texts: tf.Tensor) -> tf.Tensor:
    """The same strings, through an op that makes LiteRT's converter fail with our advice.

    `model.export(format="litert")` converts a SavedModel, and would give a file that needs
    TensorFlow's own ops. N-grams of one string each change nothing and use no separator. The
    converter refuses them, and prints their name and their separator.
    """
    same, _ = tf.raw_ops.StringNGrams(
        data=texts,
        data_splits=[0, tf.size(texts)],
        ngram_widths=[1],
        separator=_NO_STRINGS_ON_LITERT,
        left_pad="",
        right_pad="",
        pad_width=0,
        preserve_short_sequences=False,
        name="A_TOKENIZER_NEEDS_kerastok.export_tflite_FOR_LITERT",
    )
    same.set_shape(texts.shape)
    return same
