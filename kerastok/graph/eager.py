"""The portable engine behind the methods of `Kernel`, for a Codec that doesn't use the kernel."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from kerastok.compile import Compiled
from kerastok.graph.portable import PortableEngine
from kerastok.kernel import Batch, PackedTexts, Texts
from kerastok.kernel.layout import Layout, Unit


class PortableKernel:
    def __init__(self, compiled: Compiled) -> None:
        self.engine = PortableEngine(compiled)

    def tokenize_texts(
        self, texts: Texts, *, template: bool, unit: Unit | None = None, threads: int = 1
    ) -> Batch:
        with _eagerly():
            tokens = self.engine.tokenize(_strings(texts), template=template, unit=unit)
        return Batch(*(column.numpy() for column in tokens if column is not None))

    def encode(
        self,
        texts: Texts,
        pairs: Texts | None,
        layout: Layout,
        fields: tuple[str, ...],
        unit: Unit,
        word_splits: Sequence[np.ndarray | None] = (None, None),
        threads: int = 1,
    ) -> dict[str, np.ndarray]:
        with _eagerly():
            sides = [_strings(side) for side in (texts, pairs) if side is not None]
            splits = [tf.constant(side) for side in word_splits if side is not None] or None
            found = self.engine.encode(sides, layout, fields, unit=unit, word_splits=splits)
        return {field: rows.numpy() for field, rows in found.items()}

    def detokenize(
        self, ids: np.ndarray, row_splits: np.ndarray, *, skip_special_tokens: bool
    ) -> list[str]:
        with _eagerly():
            texts = self.engine.detokenize(
                tf.constant(ids, tf.int64), row_splits, skip_special_tokens=skip_special_tokens
            )
        return [text.decode() for text in texts.numpy()]


@contextlib.contextmanager
def _eagerly() -> Iterator[None]:
    """Runs ops at once, also while a function is traced, and fails as the kernel does."""
    try:
        with tf.init_scope():
            yield
    except tf.errors.InvalidArgumentError as error:
        raise ValueError(error.message) from None


def _strings(texts: Texts) -> tf.Tensor:
    if isinstance(texts, PackedTexts):
        texts = [texts.data[a:b].tobytes() for a, b in itertools.pairwise(texts.bounds)]
    # Like the kernel, this takes only a flat list, and no string with a lone surrogate.
    return tf.constant([t if isinstance(t, bytes) else str.encode(t) for t in texts], tf.string)
