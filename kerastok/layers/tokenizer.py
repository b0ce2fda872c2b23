"""The layer that runs any definition: eagerly through its Codec, and in graphs through ops."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any, get_args

import keras
import numpy as np
import tensorflow as tf

from kerastok.core import inputs, loading
from kerastok.core.codec import Codec
from kerastok.core.options import EngineName, Length, checked_length
from kerastok.definition import Definition, WordPiece
from kerastok.errors import check_choice
from kerastok.formats import ktok
from kerastok.kernel.layout import (
    FIELDS,
    MODEL_FIELDS,
    SPAN_FIELDS,
    Truncation,
    Unit,
    checked_fields,
)
from kerastok.layers import keras_internals, symbolic, tensors
from kerastok.layers.graph_calls import GraphCalls
from kerastok.layers.holder import CodecLayer
from kerastok.layers.keras_internals import attach_mask, attached_mask
from kerastok.registration import PACKAGE

# AutoGraph would spend seconds rewriting the engines, which have no Python flow on tensors.
_untouched = tf.autograph.experimental.do_not_convert


def load(
    source: Any,
    sequence_length: Length = None,
    add_special_tokens: bool = True,
    engine: EngineName = "auto",
    **options: Any,
) -> "Tokenizer":
    """The tokenizer of a hub id, a folder, a file, bytes, a file object or a TextVectorization.

    Args:
        **options: Those of `Tokenizer`, and those that choose or change what is read, such as
            `revision`, `pad_token`, `add_prefix_space` and `prefix`. docs/api.md lists them.
    """
    options["sequence_length"] = sequence_length
    definition, options = loading.read(source, options, ["name", "dtype", "trainable"])
    return Tokenizer(definition, add_special_tokens=add_special_tokens, engine=engine, **options)


@keras.saving.register_keras_serializable(PACKAGE)
class Tokenizer(CodecLayer):
    """Turns text into a model's token ids. `kerastok.load` and the named layers make one.

    Args:
        definition: What decides the ids.
        **kwargs: Keras's, and those of `kerastok.core.options.Options`, such as `sequence_length`.
            `dtype` is another name for `token_out_type`.
    """

    _offset_type = "int32"

    def __init__(self, definition: Definition | None, **kwargs: Any) -> None:
        super().__init__(definition, **kwargs)
        self._takes_training = "training" in inspect.signature(self.call).parameters
        self.supports_jit = False
        self.built = True
        if not tensors.ON_TENSORFLOW:
            # Sequential then builds at once, so our error comes before the backend's on strings.
            self.input_shape = (None,)

    @staticmethod
    def from_bytes(data: bytes, **options: Any) -> "Tokenizer":
        """The layer that `to_bytes` stored, with the options of `Tokenizer`."""
        return Tokenizer(ktok.from_bytes(data), **options)

    def to_keras_hub(self) -> "Tokenizer":
        """This tokenizer for keras-hub's preprocessors, which lay out the rows themselves."""
        from kerastok.layers.keras_hub import KerasHubTokenizer

        engine = self.options.engine
        return KerasHubTokenizer(self.definition, add_special_tokens=False, engine=engine)

    # Text to ids, and back

    @_untouched
    def tokenize(self, texts: Any, sequence_length: Length = None) -> Any:
        """The ids, on a new last axis: ragged, or dense with a mask if there is a length."""
        if isinstance(texts, keras.KerasTensor):
            return self(texts, squeeze=False, sequence_length=sequence_length)
        return self._tokenize(texts, sequence_length)

    def _tokenize(self, texts: Any, length: Length) -> Any:
        if length is not None or self.sequence_length is not None:
            return self._encode(texts, None, ("token_ids",), length)["token_ids"]
        return self._ragged(texts, None)[0]

    @_untouched
    def tokenize_with_offsets(
        self, texts: Any, unit: Unit = "byte", sequence_length: Length = None
    ) -> tuple[Any, ...]:
        """The ids, and where each starts and ends in its text, by "byte" or by "char"."""
        if sequence_length is not None or self.sequence_length is not None:
            found = self.encode(
                texts, unit=unit, fields=SPAN_FIELDS, sequence_length=sequence_length
            )
            return tuple(found[field] for field in SPAN_FIELDS)
        if isinstance(texts, keras.KerasTensor):
            raise ValueError("Inside a model, offsets need a sequence_length.")
        check_choice("unit", unit, get_args(Unit))
        return tuple(self._ragged(texts, unit))

    def _ragged(self, texts: Any, unit: Unit | None) -> list[Any]:
        if tensors.needs_ops(texts):
            codec, graph = self._for_ops()
            columns = graph.tokenize(codec, self._as_texts(texts), unit)
        elif unit is None:
            columns = [self.codec.tokenize(tensors.host_texts(texts))]
        else:
            columns = list(self.codec.tokenize_with_offsets(tensors.host_texts(texts), unit))
        ids, *offsets = columns
        # One text's ids are dense, so they need a mask to say that they hold no padding.
        mask = None
        if isinstance(ids, np.ndarray | tf.Tensor):
            mask = (
                np.ones(len(ids), bool) if isinstance(ids, np.ndarray) else tf.ones_like(ids, bool)
            )
        ids = tensors.to_backend(ids)
        if mask is not None:
            attach_mask(ids, tensors.to_backend(mask))
        return [ids, *map(self._as_offsets, offsets)]

    @_untouched
    def encode(
        self,
        texts: Any,
        pairs: Any = None,
        truncation: Truncation = "longest_first",
        stride: int | None = None,
        *,
        unit: Unit = "char",
        is_split_into_words: bool = False,
        fields: Sequence[str] = FIELDS,
        sequence_length: Length = None,
    ) -> dict[str, Any]:
        """Dense rows by the model's template, as tensors. `Codec.encode` has the arguments."""
        fields = checked_fields(fields, unit)
        if isinstance(texts, keras.KerasTensor):
            return self(
                texts,
                pairs,
                fields=fields,
                squeeze=False,
                truncation=truncation,
                stride=stride,
                unit=unit,
                is_split_into_words=is_split_into_words,
                sequence_length=sequence_length,
            )
        return self._encode(
            texts, pairs, fields, sequence_length, truncation, stride, unit, is_split_into_words
        )

    def _encode(
        self,
        texts: Any,
        pairs: Any,
        fields: tuple[str, ...],
        length: Length,
        truncation: Truncation = "longest_first",
        stride: int | None = None,
        unit: Unit = "char",
        words: bool = False,
    ) -> dict[str, Any]:
        wanted = fields if "padding_mask" in fields else (*fields, "padding_mask")
        codec, graph = self._for_ops() if tensors.needs_ops(texts, pairs) else (self.codec, None)
        layout = codec.layout(pairs is not None, truncation, stride, length)
        if graph is None:
            texts, pairs = tensors.host_texts(texts), tensors.host_texts(pairs, "pairs")
            found = codec.lay_out(texts, pairs, layout, wanted, unit, words)
        else:
            sides = [self._as_texts(texts)]
            sides += [] if pairs is None else [self._as_texts(pairs, "pairs")]
            found = graph.encode(codec, sides, layout, wanted, unit, words)
        for name, rows in found.items():
            found[name] = (
                self._as_offsets(rows) if name in ("starts", "ends") else tensors.to_backend(rows)
            )
        for name in symbolic.MASKED_FIELDS:
            if name in found:
                attach_mask(found[name], found["padding_mask"])
        return found if wanted is fields else {name: found[name] for name in fields}

    @_untouched
    def encode_chat(
        self,
        conversations: Any,
        add_generation_prompt: bool = False,
        tools: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Rows by the model's chat template, as tensors. `Codec.encode_chat` has the arguments."""
        found = self.codec.encode_chat(conversations, add_generation_prompt, tools, **options)
        for name, rows in found.items():
            found[name] = tensors.to_backend(rows)
        attach_mask(found["token_ids"], found["padding_mask"])
        return found

    @_untouched
    def detokenize(self, ids: Any, skip_special_tokens: bool = False, mask: Any = None) -> Any:
        """The text of each row of ids, leaving out the ids where `mask` is false.

        `mask` defaults to the one that this layer gave the ids. `skip_special_tokens` also leaves
        out ids that have no token, such as -100.
        """
        if mask is None:
            mask = attached_mask(ids)
        if tf.executing_eagerly() and not (isinstance(ids, tf.RaggedTensor) and ids.shape.rank > 2):
            ids, mask = tensors.host_numbers(ids), tensors.host_numbers(mask)
            return tensors.from_texts(self.codec.detokenize(ids, skip_special_tokens, mask))
        codec, graph = self._for_ops()
        mask = None if mask is None else tensors.as_mask(mask)
        return graph.detokenize(codec, tensors.as_ids(ids), bool(skip_special_tokens), mask)

    def _as_offsets(self, offsets: Any) -> Any:
        if self._offset_type != "int32":
            is_tensor = isinstance(offsets, tensors.AnyTensor)
            offsets = tf.cast(offsets, "int64") if is_tensor else offsets.astype("int64")
        return tensors.to_backend(offsets)

    def _for_ops(self) -> tuple[Codec, GraphCalls]:
        # A dataset's function is traced once, so a later change can't reach it.
        if tf.inside_function() and not tf.compat.v1.get_default_graph().name.startswith(
            "Dataset_"
        ):
            self._is_in_graph = True
        if self._codec is None and keras_internals.is_finding_shapes():
            # A subclassed model is built before its assets, and so its vocabulary, are loaded.
            blank = Codec(Definition(WordPiece(("",), 0)), **vars(self.options))
            return blank, GraphCalls(blank)
        return self.codec, self.graph_calls

    @functools.cached_property
    def graph_calls(self) -> GraphCalls:
        return GraphCalls(self.codec)

    def _as_texts(self, texts: Any, name: str = "texts") -> Any:
        if keras_internals.is_finding_shapes() and tensors.ON_TENSORFLOW and tf.is_tensor(texts):
            # Keras knows only the shape of a stored subclassed model's input, and makes up floats.
            texts = texts if texts.dtype == tf.string else tf.as_string(texts)
        return tensors.as_texts(texts, name)

    # Keras

    @_untouched
    def __call__(self, texts: Any, *pairs: Any, **options: Any) -> Any:
        # With `pairs=None`, each call of a concrete function would first fail to bind, slowly.
        if len(pairs) > 1:
            raise inputs.wrong_texts("pairs", f"{len(pairs)} arguments after texts")
        if pairs and pairs[0] is not None:
            options["pairs"] = pairs[0]
        training = options.pop("training", None)
        if self._takes_training:
            training = keras_internals.inherited_training() if training is None else training
            options |= {} if training is None else {"training": training}
        if not isinstance(texts, keras.KerasTensor):
            # Keras's own steps don't apply to text, and would walk a list string by string.
            return self.call(texts, **options)
        tensors.check_symbolic(texts, options.get("pairs"))
        if isinstance(options.get("fields"), str):
            options["fields"] = (options["fields"],)
        if texts.shape[1:] == (None,):
            options["squeeze"] = False  # a batch that happens to be one text wide keeps its rank
        outputs = super().__call__(texts, **options)
        self._is_in_graph = True
        if isinstance(outputs, dict) or options.get("sequence_length") or self.sequence_length:
            symbolic.attach_masks(outputs)
        return outputs

    def call(
        self,
        texts: Any,
        pairs: Any = None,
        fields: Sequence[str] | None = None,
        squeeze: bool = True,
        sequence_length: Length = None,
        **options: Any,
    ) -> Any:
        """Like `tokenize`; with `pairs` or `fields`, like `encode`, which takes the `options`.

        Pairs give token_ids, padding_mask and segment_ids by default. With `squeeze`, the shape
        (batch, 1) is a batch of texts, as it is for Keras's TextVectorization.
        """
        options.pop("training", None)
        if squeeze and not options.get("is_split_into_words"):
            texts, pairs = tensors.drop_unit_axis(texts), tensors.drop_unit_axis(pairs)
        if pairs is None and fields is None and not options:
            return self._tokenize(texts, sequence_length)
        fields = fields or MODEL_FIELDS
        return self.encode(texts, pairs, fields=fields, sequence_length=sequence_length, **options)

    def compute_output_spec(
        self,
        texts: Any,
        pairs: Any = None,
        fields: Sequence[str] | None = None,
        squeeze: bool = True,
        sequence_length: Length = None,
        **options: Any,
    ) -> Any:
        options.pop("training", None)
        shape = symbolic.sample_shape(texts, squeeze, options)
        length = checked_length(sequence_length) or self.sequence_length
        if self._codec is not None:  # refuses now what the model's first call would
            truncation, stride = options.get("truncation", "longest_first"), options.get("stride")
            self._codec.layout(pairs is not None, truncation, stride, length)
            if options.get("is_split_into_words"):
                self._codec.check_words(bool(texts.shape))
        only_ids = pairs is None and fields is None and not options
        if only_ids and length is None:
            return keras.KerasTensor((*shape, None), self.token_out_type, ragged=bool(shape))
        found = symbolic.field_specs(
            checked_fields(fields or MODEL_FIELDS, options.get("unit", "char")),
            shape,
            length if isinstance(length, int) else None,
            texts.ragged,
            dict(zip(SPAN_FIELDS, [self.token_out_type, *[self._offset_type] * 2], strict=True)),
        )
        return found["token_ids"] if only_ids else found

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        return self.compute_output_spec(keras.KerasTensor(input_shape, "string")).shape

    def compute_mask(self, texts: Any, previous_mask: Any = None) -> Any:
        """The padding mask. A call doesn't use this: its results already carry their mask."""
        if self.sequence_length is None or isinstance(texts, keras.KerasTensor):
            return None
        return attached_mask(self(texts))

    @property
    def output(self) -> Any:
        # Keras counts on this for every call of a layer, and a pair has more outputs than a text.
        widest = max(keras_internals.symbolic_outputs(self), key=len, default=[])
        return widest if len(widest) > 1 else super().output
