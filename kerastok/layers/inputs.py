"""Turns what users pass into tensors, or says what was expected."""

import contextlib
import reprlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from kerastok.graph.interface import ByteTexts

AnyTensor: TypeAlias = tf.Tensor | tf.RaggedTensor
_Complaint = Callable[[str], Exception]

OUTSIDE_THE_MODEL = (
    "Only Keras's TensorFlow backend can take strings into a model. Tokenize before the model: "
    "eagerly, or with dataset.map(lambda text, label: (tokenizer(text), label))."
)


def as_texts(texts: Any, name: str = "texts") -> AnyTensor | ByteTexts:
    """A string tensor of known rank, ragged if the lists differ in length."""
    if isinstance(texts, ByteTexts):
        return texts
    if not isinstance(texts, AnyTensor):
        texts = _from_python(texts, tf.string, lambda found: wrong_texts(name, found))
    if texts.dtype != tf.string:
        raise wrong_texts(name, f"a tensor of {texts.dtype.name}")
    return _with_known_rank(texts, name)


def wrong_texts(name: str, found: str) -> TypeError:
    message = f"{name} must be a string, or a list, array or tensor of strings, but got {found}."
    if name == "pairs":
        message += (
            " To map a dataset with labels, use "
            "dataset.map(lambda text, label: (tokenizer(text), label))."
        )
    elif keras.backend.backend() != "tensorflow":
        message += f" {OUTSIDE_THE_MODEL}"
    return TypeError(message)


def as_ids(ids: Any) -> AnyTensor:
    def wrong(found: str) -> TypeError:
        return TypeError(f"ids must be a list, array or tensor of integers, but got {found}.")

    if not isinstance(ids, AnyTensor):
        ids = _from_python(to_host(ids), tf.int64, wrong)
    if not ids.dtype.is_integer:
        raise wrong(f"a tensor of {ids.dtype.name}")
    return _with_known_rank(ids, "ids")


def as_mask(mask: Any) -> AnyTensor:
    if isinstance(mask, list | tuple):
        mask = tf.ragged.constant(mask)
    return tf.cast(mask if isinstance(mask, AnyTensor) else to_host(mask), tf.bool)


def check_symbolic(texts: keras.KerasTensor, pairs: Any) -> None:
    if keras.backend.backend() != "tensorflow":
        raise ValueError(f"A tokenizer can't be a layer of this model. {OUTSIDE_THE_MODEL}")
    for name, tensor in (("texts", texts), ("pairs", pairs)):
        if tensor is not None and getattr(tensor, "dtype", None) != "string":
            raise TypeError(
                f'{name} must be strings, as from keras.Input(shape=(), dtype="string"), '
                f"but got {tensor}."
            )


def to_host(value: Any) -> Any:
    """A NumPy array for a tensor of JAX or torch; anything else as it is."""
    foreign = not isinstance(value, AnyTensor) and keras.ops.is_tensor(value)
    return keras.ops.convert_to_numpy(value) if foreign else value


def iterate_texts(data: Any) -> Iterator[str]:
    """Every text of a dataset (batched or not), tensor, array or iterable."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, bytes):
        yield data.decode("utf-8", "replace")
    elif isinstance(data, tf.data.Dataset):
        spec = data.element_spec
        if getattr(spec, "dtype", None) != tf.string:
            raise TypeError(
                f"The dataset must hold only strings, but holds {spec}. "
                "Select the text first, as in dataset.map(lambda text, label: text)."
            )
        # Fetching one text at a time would take longer than learning from it.
        for batch in data.batch(1024) if spec.shape.rank == 0 else data:
            yield from iterate_texts(batch)
    elif isinstance(data, tf.RaggedTensor):
        yield from iterate_texts(data.flat_values)
    elif isinstance(data, tf.Tensor):
        yield from iterate_texts(data.numpy())
    elif isinstance(data, np.ndarray):
        yield from iterate_texts(data.ravel().tolist())
    elif hasattr(data, "columns"):  # iterating over a table gives its columns' names
        raise TypeError('data is a table. Pass its column of texts, as in table["text"].')
    elif isinstance(data, Iterable) and not isinstance(data, dict):
        for item in data:
            yield from iterate_texts(item)
    else:
        raise TypeError(f"data must hold only strings, but has {_describe(data)}.")


def _from_python(value: Any, dtype: tf.DType, wrong: _Complaint) -> AnyTensor:
    if isinstance(value, str | bytes | list | tuple):
        # It fails on rows of different lengths, or on an item that the walk below names.
        with contextlib.suppress(TypeError, ValueError):
            return _dense(value, dtype)
    plain = _plain(value, (str, bytes) if dtype == tf.string else (int,), wrong)
    try:
        return _dense(plain, dtype)
    except ValueError:
        return tf.ragged.constant(plain, dtype)


def _dense(value: Any, dtype: tf.DType) -> tf.Tensor:
    # The first is faster, but can't stack symbolic tensors.
    tensor = (tf.constant if tf.executing_eagerly() else tf.convert_to_tensor)(value, dtype)
    if 0 in tensor.shape:
        np.shape(value)  # fails where TensorFlow took an empty first row's length for all rows
    return tensor


def _plain(value: Any, kinds: tuple[type, ...], wrong: _Complaint) -> Any:
    """Nested lists of `kinds`."""
    if isinstance(value, keras.KerasTensor):
        raise wrong(
            "a symbolic tensor. In a model, call tokenizer(texts) or tokenizer(texts, pairs)"
        )
    if str in kinds and keras.ops.is_tensor(value) and value.dtype != tf.string:
        raise wrong(f"a tensor of {value.dtype}")  # JAX's may be traced, and have no values
    if hasattr(value, "__array__") and not isinstance(value, kinds):
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple):
        return [_plain(item, kinds, wrong) for item in value]
    if not isinstance(value, kinds) or isinstance(value, bool):
        raise wrong(_describe(value))
    if isinstance(value, str):
        try:
            return value.encode()
        except UnicodeEncodeError as error:
            raise ValueError(
                f"The text {reprlib.repr(value)} has a lone surrogate at index {error.start}, "
                "which UTF-8 can't hold. Pass the original bytes instead."
            ) from None
    return value


def _describe(value: Any) -> str:
    if isinstance(value, tf.data.Dataset):
        return "a dataset. Use dataset.map(tokenizer)"
    return f"{reprlib.repr(value)} ({type(value).__name__})"


def _with_known_rank(tensor: AnyTensor, name: str) -> AnyTensor:
    if tensor.shape.rank is None:
        raise ValueError(
            f"The rank of {name} must be known. Set it first: tf.ensure_shape({name}, [None]) "
            "for a batch, or [] for one."
        )
    return tensor
