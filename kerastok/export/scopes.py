"""Tells which layer made an op. Keras's own scopes can't: `dense_1` may be the layer `dense`."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from kerastok.layers import keras_internals

_MARK = re.compile(r"kerastok_layer_(\d+)")


@contextlib.contextmanager
def marked(model: keras.Model) -> Iterator[None]:
    """Puts each layer's number in the names of the ops that it makes."""
    layers = keras_internals.all_layers(model)
    own_calls = [vars(layer).get("call") for layer in layers]
    try:
        for number, layer in enumerate(layers):
            vars(layer)["call"] = _in_scope(layer.call, f"kerastok_layer_{number}")
        yield
    finally:
        for layer, call in zip(layers, own_calls, strict=True):
            vars(layer).pop("call", None)
            if call is not None:
                vars(layer)["call"] = call


def describe(model: keras.Model, report: str) -> str:
    """Names the layers whose ops `report` mentions, or else the model."""
    layers = keras_internals.all_layers(model)
    paths = (_MARK.findall(name) for name in re.findall(r"[\w./-]+", report))
    innermost = dict.fromkeys(int(path[-1]) for path in paths if path)
    return " and the ".join(_name(layers[n]) for n in innermost) or _name(model)


def _name(layer: keras.Layer) -> str:
    if isinstance(layer, keras.Model):
        return f"model {layer.name!r}"
    return f"layer {layer.name!r} ({type(layer).__name__})"


def _in_scope(call: Callable[..., Any], scope: str) -> Callable[..., Any]:
    @functools.wraps(call)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with tf.name_scope(scope):
            return call(*args, **kwargs)

    return scoped
