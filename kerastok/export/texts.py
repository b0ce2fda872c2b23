"""A text as a file's input: a vector of UTF-8 bytes, which 0xFF pads where shapes are fixed."""

import numpy as np
import tensorflow as tf

from kerastok.definition import Definition
from kerastok.graph.interface import ByteTexts

PADDING = 0xFF  # never occurs in UTF-8

_SAMPLES = (
    b"",
    b"a",
    b"The quick brown fox doesn't jump over 1,234 lazy dogs.",
    b"  def twice(x):\n\n\treturn  x * 2  # unbelievably\r\n",
    "Déjà vu: Straße, İstanbul, ΟΔΟΣ, ﬁn ½ e\u0301\u0323…".encode(),
    "お茶をどうぞ。한국어 नमस्ते مرحبا привет".encode(),
    "🙂👩\u200d💻\u00a0\u3000\x00\ufeff!".encode(),
    b"ill-formed \xc3( \xff \xf0\x9f bytes",
    b"ab" * 70,
)


def spec(max_bytes: int | None) -> tf.TensorSpec:
    return tf.TensorSpec([max_bytes], tf.uint8)


def as_batch(text: tf.Tensor) -> ByteTexts:
    """A batch of this one text, without the padding that a fixed shape implies."""
    if (size := text.shape[0]) is not None:
        is_text = tf.not_equal(tf.cast(text, tf.int32), PADDING)
        text = text[: tf.reduce_max(tf.where(is_text, tf.range(1, size + 1), 0))]
    return ByteTexts(text, tf.stack([0, tf.size(text)]))


def as_array(text: bytes, size: int | None) -> np.ndarray:
    r"""
    >>> as_array(b"hi", 3).tolist()
    [104, 105, 255]
    """
    return np.frombuffer(text.ljust(size or 0, bytes([PADDING])), np.uint8)


def samples(definitions: list[Definition], max_bytes: int | None) -> list[bytes]:
    """Texts to check a file on: ours, then some made of each tokenizer's own tokens."""
    texts = list(_SAMPLES)
    for definition in definitions:
        tokens = [token for token in definition.vocabulary() if token]
        texts.append(" ".join(tokens[:: len(tokens) // 24 + 1]).encode())
        texts.append(" a".join(token.text for token in definition.added_tokens[:8]).encode())
    if max_bytes is not None:
        texts = [text[:max_bytes].rstrip(bytes([PADDING])) for text in texts]
        texts.append((b"tea or " * max_bytes)[:max_bytes])
    return list(dict.fromkeys(texts))
