"""Runs tables on Python values. Only an install without the kernel imports TensorFlow for it."""

from collections.abc import Iterable

import numpy as np

from kerastok import kernel
from kerastok.compile import Compiled
from kerastok.kernel.binding import Batch, Unit


def eager_engine(compiled: Compiled) -> "kernel.Kernel | _PortableKernel":
    return kernel.Kernel(compiled) if kernel.available() else _PortableKernel(compiled)


class _PortableKernel:
    """The portable engine behind the methods of `Kernel`."""

    def __init__(self, compiled: Compiled) -> None:
        from kerastok.graph.portable import PortableEngine

        self._engine = PortableEngine(compiled)

    def tokenize_texts(
        self, texts: Iterable[str | bytes], *, template: bool, unit: Unit | None = None
    ) -> Batch:
        tokens = self._engine.tokenize(list(texts), template=template, unit=unit)
        return Batch(*(column.numpy() for column in tokens if column is not None))

    def detokenize(
        self, ids: np.ndarray, row_splits: np.ndarray, *, skip_special_tokens: bool
    ) -> list[bytes]:
        texts = self._engine.detokenize(ids, row_splits, skip_special_tokens=skip_special_tokens)
        return texts.numpy().tolist()
