"""The native engine: the C++ kernel as TensorFlow ops."""

import ctypes
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from types import ModuleType

import tensorflow as tf

from kerastok.graph.interface import Tokens
from kerastok.kernel import Kernel, library_path
from kerastok.kernel.binding import Program
from kerastok.kernel.layout import UNITS, Layout, Unit
from kerastok.kernel.masking import Recipe


@cache
def _ops() -> ModuleType:
    ctypes.CDLL(str(library_path("_kernel")), ctypes.RTLD_GLOBAL)  # the ops call its functions
    ops = tf.load_op_library(str(library_path("_ops")))
    if not hasattr(ops, "kerastok_tokenize"):
        raise ImportError(
            f"TensorFlow {tf.__version__} lacks the C functions that kerastok's kernel needs. "
            'Pass engine="portable".'
        )
    return ops


def _as_tensor(program: Program) -> tf.Tensor:
    # Made outside any graph, so that graphs refer to it and hold no copy.
    with tf.init_scope(), tf.device("CPU"):
        return tf.constant(program.data)


class NativeEngine:
    """The ops have no shape functions, so each method states the shapes of its results."""

    def __init__(self, kernel: Kernel) -> None:
        self._ops = _ops()
        self._kernel = kernel
        self._tokenizer = _as_tensor(kernel.tokenizer)
        self._threads = tf.config.threading.get_intra_op_parallelism_threads()

    @cached_property
    def _detokenizer(self) -> tf.Tensor:
        return _as_tensor(self._kernel.detokenizer)

    def tokenize(self, texts: tf.Tensor, *, template: bool, unit: Unit | None = None) -> Tokens:
        arguments = (self._tokenizer, texts, int(template), self._threads)
        if unit is None:
            outputs = self._ops.kerastok_tokenize(*arguments)
        else:
            outputs = self._ops.kerastok_tokenize_with_offsets(*arguments, UNITS[unit])
        for output in outputs:
            output.set_shape([None])
        outputs.row_splits.set_shape([_size(texts, plus=1)])
        return Tokens(*outputs)

    def encode(
        self,
        texts: Sequence[tf.Tensor],
        layout: Layout,
        fields: Collection[str],
        *,
        unit: Unit | None = None,
        word_splits: Sequence[tf.Tensor] | None = None,
    ) -> dict[str, tf.Tensor]:
        if layout.length is not None and layout.stride is None:
            self._kernel.learn_seams()  # an op can't ask for them later
        splits = word_splits or [tf.constant([], tf.int32)]
        outputs = self._ops.kerastok_encode(
            self._tokenizer,
            texts[0],
            texts[1] if len(texts) > 1 else tf.constant([], tf.string),
            splits[0],
            splits[-1],
            threads=self._threads,
            has_words=int(word_splits is not None),
            **layout.settings(fields, unit or "byte"),
        )
        found = {field: getattr(outputs, field) for field in fields}
        for field, rows in found.items():
            rows.set_shape([None] if field == "sample_index" else [None, layout.length])
        return found

    def detokenize(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> tf.Tensor:
        texts = self._ops.kerastok_detokenize(
            self._detokenizer, tf.cast(ids, tf.int64), row_splits, int(skip_special_tokens)
        )
        texts.set_shape([_size(row_splits, plus=-1)])
        return texts


def mask(
    recipe: Recipe, ids: tf.Tensor, padding_mask: tf.Tensor, word_ids: tf.Tensor, seed: tf.Tensor
) -> Sequence[tf.Tensor]:
    """`Recipe.mask_in_kernel` as an op."""
    return _ops().kerastok_mask(
        recipe.is_plain, ids, padding_mask, word_ids, seed, recipe.mask_id, recipe.per_million
    )


def _size(vector: tf.Tensor, plus: int) -> int | None:
    size = vector.shape.num_elements()
    return None if size is None else size + plus
