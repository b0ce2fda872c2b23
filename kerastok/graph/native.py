"""The native engine: the C++ kernel as TensorFlow ops."""

from functools import cache, cached_property
from types import ModuleType

import tensorflow as tf

from kerastok.compile import Compiled
from kerastok.graph.interface import Tokens, Unit
from kerastok.kernel.binding import Kernel, Program
from kerastok.kernel.library import UNITS, library, library_path


@cache
def _ops() -> ModuleType:
    library()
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
    def __init__(self, compiled: Compiled) -> None:
        self._ops = _ops()
        self._kernel = Kernel(compiled)
        self._tokenizer = _as_tensor(self._kernel.tokenizer)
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
        if not tf.executing_eagerly():
            for output in outputs:
                output.set_shape([None])
            outputs.row_splits.set_shape([_size(texts, plus=1)])
        return Tokens(*outputs)

    def detokenize(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> tf.Tensor:
        texts = self._ops.kerastok_detokenize(
            self._detokenizer, ids, row_splits, int(skip_special_tokens)
        )
        texts.set_shape([_size(row_splits, plus=-1)])
        return texts


def _size(vector: tf.Tensor, plus: int) -> int | None:
    size = tf.convert_to_tensor(vector).shape.num_elements()
    return None if size is None else size + plus
