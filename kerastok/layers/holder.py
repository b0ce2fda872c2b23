"""A layer that holds a Codec: its options, look-ups and config."""

import base64
import dataclasses
import functools
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import keras
import tensorflow as tf

from kerastok.core.codec import Codec
from kerastok.core.options import OPTION_NAMES, HasOptions, Length, Options
from kerastok.definition import Definition
from kerastok.errors import TokenizerError
from kerastok.formats import adjust, ktok

_CHANGES = "changes.json"


def _codec_value(name: str) -> Any:
    return property(lambda self: getattr(self.codec, name))


def _codec_method(method: Callable[..., Any]) -> Any:
    return functools.wraps(method)(
        lambda self, *args, **kwargs: method(self.codec, *args, **kwargs)
    )


class CodecLayer(HasOptions, keras.layers.Layer):
    """Without a definition, it waits for `_define`."""

    def __init__(self, definition: Definition | None, dtype: Any = None, **kwargs: Any) -> None:
        options = {name: kwargs.pop(name) for name in OPTION_NAMES if name in kwargs}
        out_type = dtype or options.get("token_out_type") or "int32"
        options["token_out_type"] = (
            out_type if isinstance(out_type, str) else tf.as_dtype(out_type).name
        )
        super().__init__(dtype="string", **kwargs)  # which Sequential takes for its input's type
        self.options = Options(**options)
        self._codec: Codec | None = None
        self._is_in_graph = False
        self._has_changed = False
        if definition is not None:
            self._define(definition)

    def _define(self, definition: Definition) -> None:
        threads = tf.config.threading.get_intra_op_parallelism_threads()
        self._codec = Codec(definition, threads=threads, **vars(self.options))
        self.options = self._codec.options
        self.__dict__.pop("graph_calls", None)  # those of an earlier definition

    @property
    def codec(self) -> Codec:
        """The same tokenizer without TensorFlow, which gives NumPy arrays."""
        if self._codec is None:
            raise ValueError(
                f"The layer {self.name!r} has no vocabulary yet. Make it with one, or learn one "
                "first: tokenizer.adapt(texts, vocabulary_size=...)."
            )
        return self._codec

    @property
    def sequence_length(self) -> Length:
        return self.options.sequence_length

    @sequence_length.setter
    def sequence_length(self, length: Length) -> None:
        if length == self.sequence_length:
            return
        if self._is_in_graph:
            raise ValueError(
                f"The sequence_length of {self.name!r} can't change: a model or a "
                f"tf.function already uses it as {self.sequence_length!r}. For one call or tower, "
                f"use tokenizer(texts, sequence_length={length!r})."
            )
        self._set_length(length)

    def _set_length(self, length: Length) -> None:
        self._codec = self._codec and self._codec.with_length(length)
        self.options = dataclasses.replace(self.options, sequence_length=length)
        self._has_changed = True

    compiled = _codec_value("compiled")
    definition = _codec_value("definition")
    start_token_id = _codec_value("start_token_id")
    end_token_id = _codec_value("end_token_id")
    pad_token_id = _codec_value("pad_token_id")
    mask_token_id = _codec_value("mask_token_id")
    unknown_token_id = _codec_value("unknown_token_id")
    special_token_ids = _codec_value("special_token_ids")

    vocabulary_size = _codec_method(Codec.vocabulary_size)
    get_vocabulary = _codec_method(Codec.get_vocabulary)
    token_to_id = _codec_method(Codec.token_to_id)
    id_to_token = _codec_method(Codec.id_to_token)
    decode_stream = _codec_method(Codec.decode_stream)
    show = _codec_method(Codec.show)
    to_bytes = _codec_method(Codec.to_bytes)
    to_file = _codec_method(Codec.to_file)

    def with_tokens(self, tokens: Iterable[str], special: bool = False) -> Self:
        """A new layer that also has these tokens. New ones get the next ids."""
        definition = adjust.with_tokens(self.definition, tokens, special)
        return self.from_config(self.get_config() | {"definition": definition, "name": None})

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["dtype"]
        stored = self._codec and base64.b64encode(self.to_bytes()).decode()
        return config | {"definition": stored, **vars(self.options)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        # A config without the first key is of a model that was trained on its words as they came.
        config = {"words_hold_spaces": True, **config}
        config["engine"] = Options(engine=config.get("engine", "auto")).for_this_machine().engine
        config["definition"] = _definition_of(config.get("definition"))
        return cls(**config)

    # Keras makes a subclassed model's layers by running its __init__, and not from their configs.
    # What has changed since then must therefore be stored beside the weights.

    def save_assets(self, folder: str) -> None:
        if self._has_changed:
            config = self.get_config()
            changes = {name: config[name] for name in ("definition", "sequence_length")}
            Path(folder, _CHANGES).write_text(json.dumps(changes))

    def load_assets(self, folder: str | None) -> None:
        if folder and Path(folder, _CHANGES).exists():
            changes = json.loads(Path(folder, _CHANGES).read_bytes())
            self._set_length(changes["sequence_length"])
            if changes["definition"] != self.get_config()["definition"]:
                self._define(_definition_of(changes["definition"]) or self.definition)


def _definition_of(stored: Any) -> Definition | None:
    if stored is None or isinstance(stored, Definition):
        return stored
    try:
        data = base64.b64decode(stored, validate=True)
    except (TypeError, ValueError):
        raise TokenizerError("The config's definition is damaged: not base64.") from None
    return ktok.from_bytes(data)
