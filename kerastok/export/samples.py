"""The inputs that a file is checked on, and what Keras gives for them."""

import itertools
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from kerastok.export import ExportError
from kerastok.export.signature import PADDING, Arrays, Signature

Sample = bytes | dict[str, Any]  # a text, or values by the names of the inputs

_TEXTS = (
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


class Example(NamedTuple):
    """One call. If it has fewer `samples` than a batch, the last of them fills the other rows."""

    samples: Sequence[Sample]
    inputs: Arrays
    outputs: Arrays


def own_texts(signature: Signature) -> list[bytes]:
    """Ours, then some that are made of each tokenizer's own tokens."""
    texts = list(_TEXTS)
    for codec in signature.codecs:
        tokens = [token for token in codec.get_vocabulary() if token]
        texts.append(" ".join(tokens[:: len(tokens) // 24 + 1]).encode())
        texts.append(" a".join(token.text for token in codec.definition.added_tokens[:8]).encode())
    if size := signature.max_bytes:
        texts = [text[:size] for text in (*texts, b"tea or " * size)]
    return list(dict.fromkeys(texts))


def checked(samples: Iterable[Any], signatures: Iterable[Signature]) -> list[Sample]:
    """The user's samples: texts, dicts by input name, or tuples in the order of the inputs."""
    if isinstance(samples, str | bytes | Mapping) or not isinstance(samples, Iterable):
        raise TypeError(f"samples must be a list of texts, not a {type(samples).__name__}.")
    names = list({name: None for one in signatures for name in (one.follows or one).inputs})

    def as_sample(sample: Any) -> Sample:
        if isinstance(sample, tuple) and len(sample) <= len(names):
            return dict(zip(names, sample, strict=False))
        if isinstance(sample, Mapping) and sample.keys() <= set(names):
            return dict(sample)
        if isinstance(text := _encoded(sample), bytes):
            return text
        raise ValueError(
            f"A sample must be a text, or a dict or tuple of the inputs {', '.join(names)}, "
            f"not {reprlib.repr(sample)}."
        )

    if not (found := list(map(as_sample, samples))):
        raise ValueError("samples is empty. Give some texts, or leave it out.")
    return found


def examples(signature: Signature, samples: Sequence[Sample], batch_size: int) -> list[Example]:
    source = signature.follows or signature
    rows = list(_rows(source, samples, batch_size))
    found = []
    for first in range(0, len(rows), batch_size):
        part, batch = samples[first : first + batch_size], rows[first : first + batch_size]
        batch += batch[-1:] * (batch_size - len(batch))
        try:
            inputs = {
                name: _stacked([row[name] for row in batch], name, spec)
                for name, spec in source.inputs.items()
            }
            inputs = run(source, inputs) if signature.follows else inputs
            found.append(Example(part, inputs, run(signature, inputs)))
        except ExportError:
            raise
        except (tf.errors.InvalidArgumentError, ValueError) as error:
            raise ExportError(
                f"Keras fails on the sample {reprlib.repr(part)}, so a file would too: "
                f"{getattr(error, 'message', error)}"
            ) from error
    return found


def run(signature: Signature, inputs: Arrays) -> Arrays:
    outputs = signature.call({name: tf.constant(array) for name, array in inputs.items()})
    return {
        name: np.array(tensor.numpy(), tensor.dtype.as_numpy_dtype)
        for name, tensor in outputs.items()
    }


def _rows(signature: Signature, samples: Sequence[Sample], batch_size: int) -> Iterator[Arrays]:
    """Each sample's inputs. Further texts are the next samples, and other inputs are made up."""
    texts = [sample if isinstance(sample, bytes) else b"" for sample in samples]
    random = np.random.default_rng(0)
    for index, sample in enumerate(samples):
        drawn = (texts[at % len(texts)] for at in itertools.count(index))
        row = {}
        for name, spec in signature.inputs.items():
            shape = [size or 1 + index // batch_size % 3 for size in spec.shape.as_list()[1:]]
            if isinstance(sample, dict) and name in sample:
                value = sample[name]
            elif spec.dtype == tf.string:
                value = np.fromiter(drawn, object, int(np.prod(shape))).reshape(shape)
            else:
                value = random.random(shape)
            row[name] = np.array(value, spec.dtype.as_numpy_dtype)
            if spec.dtype == tf.string:
                fitted = [_fitted(text, signature, spec.shape) for text in row[name].flat]
                row[name] = np.array(fitted, object).reshape(row[name].shape)
        yield row


def _encoded(text: Any) -> Any:
    text = text.numpy() if isinstance(text, tf.Tensor) else text
    return text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text


def _fitted(value: Any, signature: Signature, shape: Sequence[int]) -> bytes:
    if not isinstance(text := _encoded(value), bytes):
        raise ValueError(f"A sample has {reprlib.repr(value)} where a text belongs.")
    if signature.max_bytes and len(text) > signature.max_bytes:
        raise ValueError(
            f"The sample {reprlib.repr(text)} has {len(text):,} bytes, so it doesn't fit "
            f"max_bytes={signature.max_bytes}. Raise that, or cut the samples as your app will."
        )
    return text.rstrip(PADDING) if signature.pads(shape) else text


def _stacked(rows: list[np.ndarray], name: str, spec: tf.TensorSpec) -> np.ndarray:
    shapes = {row.shape for row in rows}
    if len(shapes) > 1 or not spec.shape[1:].is_compatible_with(*shapes):
        raise ExportError(
            f"The input {name!r} has the shape {spec.shape}, which samples with the shape "
            f"{' and '.join(map(str, sorted(shapes)))} don't fill."
        )
    return np.stack(rows) if spec.shape.rank else rows[0]
