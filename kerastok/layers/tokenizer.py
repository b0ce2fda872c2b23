"""The layer that runs any definition."""

import base64
import dataclasses
import functools
import os
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any, Self, get_args

import keras
import tensorflow as tf

from kerastok import atomic, kernel, private_api
from kerastok.arguments import check_choice, check_count
from kerastok.compile import Compiled
from kerastok.definition import Definition, Side, Slot, TextSlot
from kerastok.errors import TokenizerError
from kerastok.formats import ktok
from kerastok.graph.choice import EngineName, Engines, uses_native
from kerastok.graph.interface import ByteTexts, Tokens, Unit
from kerastok.graph.numpy_padding import pad_eagerly
from kerastok.graph.portable import layout
from kerastok.graph.portable.rows import drop_masked, narrow_ids
from kerastok.kernel.layout import FIELDS, MODEL_FIELDS, OFFSET_FIELDS, Layout, Truncation
from kerastok.layers import inputs, outputs, shapes
from kerastok.layers.lookup import Lookup
from kerastok.registration import PACKAGE

if TYPE_CHECKING:
    from kerastok.core.streaming import DecodeStream
    from kerastok.core.view import TokenView

# AutoGraph would spend seconds rewriting the engines, which have no Python flow on tensors.
_untouched = tf.autograph.experimental.do_not_convert


@keras.saving.register_keras_serializable(PACKAGE)
class Tokenizer(keras.layers.Layer):
    """Turns text into a model's token ids. `kerastok.load` and the named layers make one.

    Args:
        definition: What decides the ids.
        sequence_length: Pads and cuts each row to this length. By default rows are ragged.
        add_special_tokens: Whether the model's template, such as `[CLS] … [SEP]`, is applied.
        split_special_tokens: Treats special tokens in the text as plain text, for untrusted input.
        token_out_type: "int32" (the default), "int64", or "string" for the tokens themselves.
            `dtype` is another name for it.
        padding_side: "right" or "left".
        truncation_side: "right" drops a text's end, and "left" its start.
        engine: "auto", "native" or "portable".
    """

    _offset_type = "int32"
    _sequence_length: int | None

    def __init__(
        self,
        definition: Definition | None,
        *,
        sequence_length: int | None = None,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
        token_out_type: Any = None,
        padding_side: Side = "right",
        truncation_side: Side = "right",
        engine: EngineName = "auto",
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dtype="string", **kwargs)  # which Sequential takes for its input's type
        out_type = dtype or token_out_type or "int32"
        self._token_out_type = out_type if isinstance(out_type, str) else tf.as_dtype(out_type).name
        check_choice("token_out_type", self._token_out_type, ("int32", "int64", "string"))
        check_choice("padding_side", padding_side, get_args(Side))
        check_choice("truncation_side", truncation_side, get_args(Side))
        self._add_special_tokens = bool(add_special_tokens)
        self._padding_side = padding_side
        self._truncation_side = truncation_side
        self._ready: Engines | None = None
        self.sequence_length = sequence_length
        self.supports_jit = False
        self.built = True
        if keras.backend.backend() != "tensorflow":
            # Sequential then builds at once, so our error comes before the backend's on strings.
            self.input_shape = (None,)
        self._split_special_tokens = bool(split_special_tokens)
        self._engine_name = engine
        self._uses_native = uses_native(engine)
        if definition is not None:
            self._define(definition)

    def _define(self, definition: Definition) -> None:
        if not isinstance(definition, Definition):
            raise TypeError(
                f"Tokenizer takes a Definition, not a {type(definition).__name__}. "
                "To read a file or a hub id, use kerastok.load."
            )
        compiled = Compiled(
            dataclasses.replace(definition, split_special_tokens=self._split_special_tokens)
        )
        self._plain_layout = Layout(
            self._slots(definition.template.single),
            self._sequence_length,
            -1 if self._token_out_type == "string" else definition.pad_token_id or 0,
            self._padding_side,
            self._truncation_side,
        )
        self._ready = Engines(compiled, native=self._uses_native)

    # What the layer is

    @property
    def _engines(self) -> Engines:
        if self._ready is None:
            raise ValueError(
                f"The layer {self.name!r} has no vocabulary yet. Make it with one, or learn one "
                "first: tokenizer.adapt(texts, vocabulary_size=...)."
            )
        return self._ready

    @functools.cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.definition)

    @property
    def compiled(self) -> Compiled:
        return self._engines.compiled

    @property
    def definition(self) -> Definition:
        return self.compiled.definition

    @property
    def engine(self) -> str:
        """The engine that calls use: "native" or "portable"."""
        return "native" if self._uses_native else "portable"

    add_special_tokens = property(lambda self: self._add_special_tokens)
    split_special_tokens = property(lambda self: self._split_special_tokens)
    token_out_type = property(lambda self: self._token_out_type)
    padding_side = property(lambda self: self._padding_side)
    truncation_side = property(lambda self: self._truncation_side)

    @property
    def sequence_length(self) -> int | None:
        return self._sequence_length

    @sequence_length.setter
    def sequence_length(self, length: int | None) -> None:
        if length is not None:
            check_count("sequence_length", length, 1)
            length = int(length)
        if self._ready is not None:
            self._plain_layout = dataclasses.replace(self._plain_layout, length=length)
        self._sequence_length = length

    @property
    def start_token_id(self) -> int | None:
        return self.definition.start_token_id

    @property
    def end_token_id(self) -> int | None:
        return self.definition.end_token_id

    @property
    def pad_token_id(self) -> int:
        """The id that pads rows; 0 for a model that has no such token."""
        return self.definition.pad_token_id or 0

    def vocabulary_size(self) -> int:
        return self.definition.vocabulary_size()

    def get_vocabulary(self) -> list[str | None]:
        """The token of each id; None where an id has none."""
        return list(self._lookup.tokens)

    def token_to_id(self, token: str) -> int:
        return self._lookup.id(token)

    def id_to_token(self, id: int) -> str:
        return self._lookup.token(id)

    # Text to ids, and back

    @_untouched
    def tokenize(self, texts: Any) -> Any:
        """The ids, on a new last axis: ragged, or dense with a mask if `sequence_length` is set."""
        if isinstance(texts, keras.KerasTensor):
            return self(texts, squeeze=False)
        return self._tokenize(inputs.as_texts(texts))

    def _tokenize(self, texts: Any) -> Any:
        # An eager op costs as much as tokenizing a sentence, so this path runs no other.
        eager = isinstance(texts, tf.Tensor) and tf.executing_eagerly() and texts.ndim < 2
        if self._sequence_length is not None and not eager:
            return self._encode(texts, None, ["token_ids"])["token_ids"]
        flat = texts if eager else shapes.flatten(texts)
        tokens = self._engines.tokenize(flat, template=self._add_special_tokens)
        if self._sequence_length is None:
            ids = shapes.ragged_like(texts, self._as_out_type(tokens.ids), tokens.row_splits)
            return outputs.for_backend(ids)
        rows, mask = pad_eagerly(tokens, self._plain_layout)
        if texts.ndim == 0:
            rows, mask = rows[0], mask[0]
        ids = outputs.for_backend(self._as_out_type(tf.constant(rows)))
        private_api.attach_mask(ids, outputs.for_backend(tf.constant(mask)))
        return ids

    @_untouched
    def tokenize_with_offsets(self, texts: Any, unit: Unit = "byte") -> tuple[Any, Any, Any]:
        """The ids, and where each starts and ends in its text, by "byte" or by "char"."""
        if self._sequence_length is not None or isinstance(texts, keras.KerasTensor):
            if self._sequence_length is None:
                raise ValueError("Inside a model, offsets need the layer's sequence_length.")
            found = self.encode(texts, unit=unit, fields=("token_ids", "starts", "ends"))
            return found["token_ids"], found["starts"], found["ends"]
        check_choice("unit", unit, get_args(Unit))
        texts = inputs.as_texts(texts)
        flat = shapes.flatten(texts)
        tokens = self._engines.tokenize(flat, template=self._add_special_tokens, unit=unit)
        ids, starts, ends = (
            outputs.for_backend(shapes.ragged_like(texts, values, tokens.row_splits))
            for values in (
                self._as_out_type(tokens.ids),
                tf.cast(tokens.starts, self._offset_type),
                tf.cast(tokens.ends, self._offset_type),
            )
        )
        return ids, starts, ends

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
    ) -> dict[str, Any]:
        """Dense rows by the model's template, of `sequence_length` or else of the longest's length.

        Args:
            texts: The texts, or the first text of each pair.
            pairs: The second text of each pair.
            truncation: Which text of a pair is cut: "longest_first", "only_first", "only_second".
            stride: Gives a long text more rows in place of cutting it. They overlap by this many.
            unit: What `starts` and `ends` count: "char" or "byte".
            is_split_into_words: Whether the last axis of `texts` and `pairs` holds a text's words.
            fields: Which of token_ids, padding_mask, segment_ids, starts, ends, word_ids,
                sequence_ids and sample_index to compute.
        """
        check_choice("unit", unit, get_args(Unit))
        fields = [fields] if isinstance(fields, str) else fields
        for field in fields:
            check_choice("Each of fields", field, FIELDS)
        options: dict[str, Any] = {
            "truncation": truncation,
            "stride": stride,
            "unit": unit,
            "is_split_into_words": is_split_into_words,
        }
        if isinstance(texts, keras.KerasTensor):
            return self(texts, pairs, fields=tuple(fields), squeeze=False, **options)
        pairs = None if pairs is None else inputs.as_texts(pairs, "pairs")
        return self._encode(inputs.as_texts(texts), pairs, fields, **options)

    def _encode(
        self,
        texts: Any,
        pairs: Any,
        fields: Sequence[str],
        truncation: Truncation = "longest_first",
        stride: int | None = None,
        unit: Unit | None = None,
        is_split_into_words: bool = False,
    ) -> dict[str, Any]:
        template = self.definition.template
        slots = self._slots(template.single if pairs is None else template.pair)
        form = dataclasses.replace(
            self._plain_layout, slots=slots, truncation=truncation, stride=stride
        )
        if not any(field in OFFSET_FIELDS for field in fields):
            unit = None
        samples, tokens = self._tokenize_samples(texts, unit, is_split_into_words)
        both = [tokens]
        if pairs is not None:
            paired, tokens = self._tokenize_samples(pairs, unit, is_split_into_words)
            shapes.check_paired(samples, paired)
            both.append(tokens)
        found = layout.arrange(both, form, {*fields, "padding_mask"})
        for name, rows in found.items():
            if name == "token_ids":
                rows = self._as_out_type(rows)
            elif name in ("starts", "ends"):
                rows = tf.cast(rows, self._offset_type)
            shaped = shapes.dense_like(samples, rows) if stride is None else rows
            found[name] = outputs.for_backend(shaped)
        return outputs.with_masks(found, fields)

    def _tokenize_samples(self, texts: Any, unit: Unit | None, words: bool) -> tuple[Any, Tokens]:
        tokens = self._engines.tokenize(shapes.flatten(texts), template=False, unit=unit)
        if not words:
            return texts, tokens
        if isinstance(texts, ByteTexts):
            return texts, layout.group_words(tokens, tf.stack([0, tf.size(texts.row_splits) - 1]))
        if texts.shape.rank == 0:
            raise ValueError("With is_split_into_words=True, pass a list of words, not one string.")
        samples, word_splits = shapes.split_last_axis(texts)
        return samples, layout.group_words(tokens, word_splits)

    def _slots(self, template: tuple[Slot, ...]) -> tuple[Slot, ...]:
        return tuple(s for s in template if self._add_special_tokens or isinstance(s, TextSlot))

    def _as_out_type(self, ids: tf.Tensor) -> tf.Tensor:
        if self._token_out_type == "int32":
            return ids
        return (
            tf.cast(ids, tf.int64) if self._token_out_type == "int64" else self._lookup.pieces(ids)
        )

    @_untouched
    def detokenize(self, ids: Any, skip_special_tokens: bool = False, mask: Any = None) -> Any:
        """The text of each row of ids, leaving out the ids where `mask` is false.

        With `skip_special_tokens`, `mask` defaults to the one that this layer gave the ids.
        """
        if mask is None and skip_special_tokens:
            mask = private_api.attached_mask(ids)
        ids = inputs.as_ids(ids)
        rows, row_splits = shapes.split_last_axis(ids)
        flat = shapes.flatten(ids)
        if mask is not None:
            flat, row_splits = drop_masked(flat, row_splits, shapes.flatten(inputs.as_mask(mask)))
        texts = self._engines.detokenize(
            narrow_ids(flat), row_splits, skip_special_tokens=bool(skip_special_tokens)
        )
        return shapes.dense_like(rows, texts)

    def decode_stream(self, skip_special_tokens: bool = False) -> "DecodeStream":
        """A decoder for ids that come one by one. It never gives half a character."""
        from kerastok.core.streaming import DecodeStream

        return DecodeStream(self.compiled, skip_special_tokens)

    def show(self, text: Any) -> "TokenView":
        """The text with its tokens in colour, for a notebook or a terminal."""
        from kerastok.core.view import TokenView

        one = inputs.as_texts(text, "text")
        if isinstance(one, ByteTexts) or one.shape.rank != 0:
            raise TypeError("show takes one text, not a batch.")
        tokens = self._engines.tokenize(one[None], template=self._add_special_tokens, unit="char")
        columns: tuple[Any, ...] = (tokens.ids, tokens.starts, tokens.ends)
        ids, starts, ends = (column.numpy().tolist() for column in columns)
        names = [self._lookup.tokens[id] if id >= 0 else None for id in ids]
        return TokenView(one.numpy().decode("utf-8", "replace"), ids, starts, ends, names)

    # Keras

    @_untouched
    def __call__(self, texts: Any, *pairs: Any, **options: Any) -> Any:
        # With `pairs=None`, each call of a concrete function would first fail to bind, slowly.
        options.pop("training", None)
        if len(pairs) > 1:
            raise inputs.wrong_texts("pairs", f"{len(pairs)} arguments after texts")
        if pairs and pairs[0] is not None:
            options["pairs"] = pairs[0]
        if not isinstance(texts, keras.KerasTensor):
            # Keras's own steps don't apply to text, and would walk a list string by string.
            return self.call(texts, **options)
        inputs.check_symbolic(texts, options.get("pairs"))
        if isinstance(options.get("fields"), str):
            options["fields"] = (options["fields"],)
        if texts.shape[1:] == (None,):
            options["squeeze"] = False  # a batch that happens to be one text wide keeps its rank
        return super().__call__(texts, **options)

    def call(
        self,
        texts: Any,
        pairs: Any = None,
        fields: Sequence[str] | None = None,
        squeeze: bool = True,
        **options: Any,
    ) -> Any:
        """Like `tokenize`; with `pairs` or `fields`, like `encode`, which takes the `options`.

        Pairs give token_ids, padding_mask and segment_ids by default. With `squeeze`, the shape
        (batch, 1) is a batch of texts, as it is for Keras's TextVectorization.
        """
        squeeze = squeeze and not options.get("is_split_into_words")
        texts = shapes.drop_unit_axis(inputs.as_texts(texts), squeeze)
        if pairs is None and fields is None and not options:
            return self._tokenize(texts)
        if pairs is not None:
            pairs = shapes.drop_unit_axis(inputs.as_texts(pairs, "pairs"), squeeze)
        return self.encode(texts, pairs, fields=fields or MODEL_FIELDS, **options)

    def compute_output_spec(
        self,
        texts: Any,
        pairs: Any = None,
        fields: Sequence[str] | None = None,
        squeeze: bool = True,
        **options: Any,
    ) -> Any:
        shape = outputs.sample_shape(texts, squeeze, options)
        only_ids = pairs is None and fields is None and not options
        if only_ids and self._sequence_length is None:
            return keras.KerasTensor((*shape, None), self._token_out_type, ragged=bool(shape))
        specs = outputs.field_specs(
            shape, self._sequence_length, texts.ragged, self._token_out_type, self._offset_type
        )
        found = outputs.with_masks(specs, fields or MODEL_FIELDS)
        return found["token_ids"] if only_ids else found

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        return self.compute_output_spec(keras.KerasTensor(input_shape, "string")).shape

    def compute_mask(self, texts: Any, previous_mask: Any = None) -> Any:
        """The padding mask. A call doesn't use this: its results already carry their mask."""
        if self._sequence_length is None or isinstance(texts, keras.KerasTensor):
            return None
        return private_api.attached_mask(self(texts))

    @property
    def output(self) -> Any:
        # Keras counts on this for every call of a layer, and a pair has more outputs than a text.
        widest = max(private_api.symbolic_outputs(self), key=len, default=[])
        return widest if len(widest) > 1 else super().output

    # Saving

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["dtype"]
        stored = None if self._ready is None else base64.b64encode(self.to_bytes()).decode()
        return config | {
            "definition": stored,
            "sequence_length": self._sequence_length,
            "add_special_tokens": self._add_special_tokens,
            "split_special_tokens": self._split_special_tokens,
            "token_out_type": self._token_out_type,
            "padding_side": self._padding_side,
            "truncation_side": self._truncation_side,
            "engine": self._engine_name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        if config.get("engine") == "native" and not kernel.available():
            config["engine"] = "auto"  # the ids are the same, so a saved model opens anywhere
        if config.get("definition") is not None:
            try:
                data = base64.b64decode(config["definition"], validate=True)
            except (TypeError, ValueError):
                raise TokenizerError("The config's definition is damaged: not base64.") from None
            config["definition"] = ktok.from_bytes(data)
        return cls(**config)

    def to_bytes(self) -> bytes:
        """The definition as a .ktok file's content, without the layer's options."""
        return self._lookup.stored

    def to_file(self, file: str | os.PathLike[str] | IO[bytes]) -> None:
        """Writes a .ktok file, which `kerastok.load` reads, to a path or a binary file object."""
        if hasattr(file, "write"):
            file.write(self.to_bytes())
        else:
            atomic.write_bytes(file, self.to_bytes())

    @staticmethod
    def from_bytes(data: bytes, **options: Any) -> "Tokenizer":
        """The layer that `to_bytes` stored, with the options of `Tokenizer`."""
        return Tokenizer(ktok.from_bytes(data), **options)
