"""Between what users pass, a Codec's NumPy values, and the tensors of TensorFlow and Keras."""

from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerastok.core import inputs
from kerastok.core.ragged import Ragged, nest
from kerastok.graph import private_api
from kerastok.graph.shapes import AnyTensor as AnyTensor
from kerastok.kernel.binding import available, to_dlpack

_RESULT_TYPES = frozenset(map(np.dtype, ["bool", "int32", "int64", "float32"]))
_from_dlpack = tf.experimental.dlpack.from_dlpack

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
OUTSIDE_THE_MODEL = (
    "Only Keras's TensorFlow backend can take strings into a model. Tokenize before the model: "
    "eagerly, or in dataset.map."
)


def needs_ops(*texts: Any) -> bool:
    """Whether a call must run as TensorFlow ops. Others go to the Codec, and run no op at all.

    That is faster, and in a forked process an op may wait for threads that aren't there.
    """
    for side in texts:
        if isinstance(side, tf.RaggedTensor):
            return True
    return not tf.executing_eagerly()


def host_texts(texts: Any, name: str = "texts") -> Any:
    """Eager texts as a Codec takes them."""
    if texts is None or type(texts) is str:
        return texts
    _check_texts(texts, name)
    if not isinstance(texts, tf.Tensor):
        return texts
    values = texts.numpy()
    return values.tolist() if isinstance(values, np.ndarray) and values.ndim == 1 else values


def as_texts(texts: Any, name: str = "texts") -> AnyTensor:
    """A string tensor of known rank, ragged if the lists differ in length."""
    _check_texts(texts, name)
    if not isinstance(texts, AnyTensor):
        texts = tf.stack(texts) if _holds_traced(texts) else from_texts(texts, name)
    return _with_known_rank(texts, name)


def _check_texts(texts: Any, name: str) -> None:
    if type(texts) is list and texts and type(texts[0]) is str:
        return
    if isinstance(texts, AnyTensor):
        found = None if texts.dtype == tf.string else f"a tensor of {texts.dtype.name}"
        if found and private_api.is_saving():  # Keras guesses floats for a subclassed model
            found += ". Export with input_signature=[tf.TensorSpec([None], tf.string)]"
    elif isinstance(texts, tf.data.Dataset):
        found = "a dataset. Use dataset.map(tokenizer)"
    elif keras.ops.is_tensor(texts):
        found = f"a tensor of {texts.dtype}"  # JAX's may be traced, and have no values
    elif isinstance(texts, list | tuple) and any(isinstance(t, keras.KerasTensor) for t in texts):
        found = "a symbolic tensor. In a model, call tokenizer(texts) or tokenizer(texts, pairs)"
    else:
        return
    if found:
        raise inputs.wrong_texts(
            name, found if ON_TENSORFLOW else f"{found}. {OUTSIDE_THE_MODEL[:-1]}"
        )


def drop_unit_axis(texts: Any) -> Any:
    """(batch, 1) as (batch,)."""
    if isinstance(texts, tf.Tensor | np.ndarray):
        if not texts.shape or tuple(texts.shape)[1:] != (1,):
            return texts
        return tf.squeeze(texts, 1) if isinstance(texts, tf.Tensor) else texts[:, 0]
    if isinstance(texts, list | tuple) and texts and not isinstance(texts[0], str | bytes):
        shapes = (
            len(row) if isinstance(row, list | tuple) else getattr(row, "shape", 0) for row in texts
        )
        if all(shape in (1, (1,)) for shape in shapes):
            return [row[0] for row in texts]
    return texts


def check_symbolic(texts: keras.KerasTensor, pairs: Any) -> None:
    if not ON_TENSORFLOW:
        raise ValueError(f"A tokenizer can't be a layer of this model. {OUTSIDE_THE_MODEL}")
    for name, tensor in (("texts", texts), ("pairs", pairs)):
        if tensor is not None and getattr(tensor, "dtype", None) != "string":
            raise TypeError(
                f'{name} must be strings, as from keras.Input(shape=(), dtype="string"), '
                f"but got {tensor}."
            )


def host_numbers(value: Any) -> Any:
    """Eager ids, or their mask, as a Codec takes them."""
    if value is None or type(value) is list:
        return value
    if isinstance(value, tf.RaggedTensor):
        return Ragged(host_numbers(value.values), value.row_splits.numpy())
    if isinstance(value, tf.Tensor):
        return value.numpy()
    return keras.ops.convert_to_numpy(value) if keras.ops.is_tensor(value) else value


def ids_and_mask(inputs: Any, mask: Any) -> tuple[Any, Any]:
    """Of a layer's input: ids, or a dict of token_ids and padding_mask."""
    if isinstance(inputs, Mapping):
        if "token_ids" not in inputs:
            raise ValueError(f"A dict of inputs needs token_ids, but has {list(inputs)}.")
        # Keras gives a dict the masks that its values carry.
        carried = mask.get("token_ids") if isinstance(mask, Mapping) else None
        if mask is None or isinstance(mask, Mapping):
            mask = inputs.get("padding_mask", carried)
        inputs = inputs["token_ids"]
    return inputs, mask


def as_ids(ids: Any) -> AnyTensor:
    if not isinstance(ids, AnyTensor):
        ids = tf.stack(ids) if _holds_traced(ids) else _nested(*inputs.flat_ids(host_numbers(ids)))
    if not ids.dtype.is_integer:
        raise inputs.wrong_ids(f"a tensor of {ids.dtype.name}")
    return _with_known_rank(ids, "ids")


def as_mask(mask: Any) -> AnyTensor:
    if isinstance(mask, list | tuple):
        mask = tf.ragged.constant(mask)
    return tf.cast(mask if isinstance(mask, AnyTensor) else host_numbers(mask), tf.bool)


def _holds_traced(nested: Any) -> bool:
    return isinstance(nested, list | tuple) and any(
        map(tf.is_symbolic_tensor, tf.nest.flatten(nested))
    )


def _with_known_rank(tensor: AnyTensor, name: str) -> AnyTensor:
    if tensor.shape.rank is None:
        raise ValueError(
            f"The rank of {name} must be known. Set it first: tf.ensure_shape({name}, [None]) "
            "for a batch, or [] for one."
        )
    return tensor


def from_texts(texts: Any, name: str = "texts") -> AnyTensor:
    if isinstance(texts, str):
        return to_tensorflow(inputs.well_formed(texts))
    flat, axes = inputs.flat_texts(
        texts.to_pylist() if hasattr(texts, "to_pylist") else texts, name
    )
    return _nested(np.array(flat, object), axes)


def _nested(values: np.ndarray, axes: Any) -> AnyTensor:
    return to_tensorflow(nest(values, axes))


def to_tensorflow(value: Any) -> AnyTensor:
    if isinstance(value, Ragged):
        return private_api.ragged_rows(to_tensorflow(value.values), to_tensorflow(value.row_splits))
    if isinstance(value, str | bytes) or value.dtype == object:
        return tf.constant(value, tf.string)
    # `tf.constant` takes as long as tokenizing twenty sentences.
    is_result = value.dtype in _RESULT_TYPES and 0 < value.ndim < 8
    if is_result and available() and tf.executing_eagerly():
        return _from_dlpack(to_dlpack(value))
    return tf.constant(value)


def to_backend(value: Any) -> Any:
    """A Codec's or an op's result, for Keras. JAX and torch have no ragged or string tensors."""
    if type(value) is not np.ndarray and isinstance(value, AnyTensor):
        stays = ON_TENSORFLOW or not isinstance(value, tf.Tensor) or tf.is_symbolic_tensor(value)
        return value if stays or value.dtype == tf.string else to_backend(value.numpy())
    if ON_TENSORFLOW or isinstance(value, Ragged) or value.dtype == object:
        return to_tensorflow(value)
    return keras.ops.convert_to_tensor(value)


def text_batches(data: Any) -> Iterator[Any]:
    """What a Codec can learn from, of a dataset (batched or not), a tensor or anything else."""
    if isinstance(data, tf.data.Dataset):
        spec = data.element_spec
        if getattr(spec, "dtype", None) != tf.string:
            raise TypeError(
                f"The dataset must hold only strings, but holds {spec}. "
                "Select the text first, as in dataset.map(lambda text, label: text)."
            )
        # Fetching one text at a time would take longer than learning from it.
        batches = data.batch(1024) if spec.shape.rank == 0 else data
        return map(text_batches, batches)
    return data.flat_values if isinstance(data, tf.RaggedTensor) else data
