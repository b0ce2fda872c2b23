"""What the layers ask of an engine."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import tensorflow as tf

from kerastok.kernel.layout import Layout
from kerastok.kernel.layout import Unit as Unit


class ByteTexts(NamedTuple):
    """Texts without a string tensor, which no TFLite builtin can read. Portable engine only."""

    data: tf.Tensor  # uint8 [bytes]
    row_splits: tf.Tensor  # int32 [texts + 1]


class Tokens(NamedTuple):
    """The tokens of a batch, flat. The last three are None unless offsets were asked for."""

    ids: tf.Tensor  # int32 [tokens]
    row_splits: tf.Tensor  # [texts + 1]; int64 for strings, int32 for ByteTexts
    starts: tf.Tensor | None = None
    ends: tf.Tensor | None = None
    words: tf.Tensor | None = None


class Engine(Protocol):
    """Holds no TensorFlow resource, so that any graph may use it."""

    def tokenize(self, texts: tf.Tensor, *, template: bool, unit: Unit | None = None) -> Tokens:
        """Tokenizes a string vector. `template` adds the model's tokens around each text."""

    def encode(
        self,
        texts: Sequence[tf.Tensor],
        layout: Layout,
        fields: Collection[str],
        *,
        unit: Unit | None = None,
        word_splits: Sequence[tf.Tensor] | None = None,
    ) -> dict[str, tf.Tensor]:
        """Dense rows of texts, or of texts and pairs. Int32 `word_splits` group words to texts."""

    def detokenize(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> tf.Tensor:
        """Turns ids, in rows by int64 splits, into a string vector."""
