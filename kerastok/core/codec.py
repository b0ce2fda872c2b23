"""A tokenizer and its options, with no framework."""

import copy
import dataclasses
import functools
import os
from collections.abc import Iterable, Sequence
from typing import IO, TYPE_CHECKING, Any, Self, get_args

import numpy as np

from kerastok.compile import Compiled
from kerastok.core import inputs, loading
from kerastok.core.inputs import on_flat_texts
from kerastok.core.options import (
    OPTION_NAMES,
    EngineName,
    HasOptions,
    Length,
    Options,
    checked_length,
)
from kerastok.core.ragged import Axes, Ragged, last_splits, mask_of, nest, splits_of, with_mask
from kerastok.core.streaming import DecodeStream
from kerastok.core.view import TokenView
from kerastok.core.vocabulary import Vocabulary
from kerastok.definition import Definition, TextSlot, WordPiece
from kerastok.errors import check_choice, check_count
from kerastok.formats import adjust, atomic, ktok
from kerastok.kernel import Kernel
from kerastok.kernel.layout import FIELDS, SPAN_FIELDS, Layout, Truncation, Unit, checked_fields

if TYPE_CHECKING:
    from kerastok.core.chat import ChatEncoder
    from kerastok.graph.eager import PortableKernel

ASK_FOR_MASK = (
    "Some rows end in the pad id, which is also the token {token!r}, and the ids have lost their "
    'mask. Pass mask=, as in encode(texts)["padding_mask"], or mask=True if they hold no padding.'
)


class Codec(Vocabulary, HasOptions):
    """Turns text into a model's token ids and back, with NumPy results. `Codec.load` makes one.

    It never changes, so threads and processes may share it. It takes the arguments of `Options`,
    and `threads`, the most that one call uses: by default, the cores that no other call is using.

    >>> codec = Codec.load(b"[UNK]\\ntea\\n##pot\\n")
    >>> codec.tokenize(["teapot", "tea"]), codec.detokenize([[1, 2]])
    (<Ragged [[1, 2], [1]]>, ['teapot'])
    """

    def __init__(self, definition: Definition, *, threads: int = 0, **options: Any) -> None:
        if not isinstance(definition, Definition):
            raise TypeError(
                f"This takes a Definition, not a {type(definition).__name__}. "
                "To read a file or a hub id, use kerastok.load or kerastok.Codec.load."
            )
        check_count("threads", threads, 0)
        given = Options(**options)
        if given.split_special_tokens is not None:
            split = given.split_special_tokens
            definition = dataclasses.replace(definition, split_special_tokens=split)
        super().__init__(definition)
        self.options = dataclasses.replace(
            given,
            split_special_tokens=definition.split_special_tokens,
            padding_side=given.padding_side or definition.padding_side,
            truncation_side=given.truncation_side or definition.truncation_side,
        )
        self.threads = int(threads)
        self.compiled = Compiled(definition)
        self._layouts: dict[tuple[Any, ...], Layout] = {}
        self.layout()  # refuses a length that can't hold the template
        self.kernel: Kernel | PortableKernel
        if self.options.uses_kernel():
            self.kernel = Kernel(self.compiled)
        else:
            from kerastok.graph import eager

            self.kernel = eager.PortableKernel(self.compiled)

    # Making one

    @classmethod
    def load(
        cls,
        source: Any,
        sequence_length: Length = None,
        add_special_tokens: bool = True,
        engine: EngineName = "auto",
        **options: Any,
    ) -> Self:
        """The tokenizer of a hub id, a folder, a file, bytes or a binary file object.

        It takes the options of `kerastok.load`, which docs/api.md lists.
        """
        options["sequence_length"] = sequence_length
        definition, options = loading.read(source, options, ["threads"])
        return cls(definition, add_special_tokens=add_special_tokens, engine=engine, **options)

    @classmethod
    def learn(
        cls,
        data: Any,
        vocabulary_size: int,
        like: str = "gpt2",
        verbose: bool = True,
        **options: Any,
    ) -> Self:
        """A tokenizer with at most `vocabulary_size` tokens, learned from texts.

        `like` is "gpt2", "roberta", "byte_pair", "bert" or "word_piece". The `options` are those
        of the layer so named.
        """
        from kerastok.core.learn import learn

        # Wrong options are refused before the long work.
        own = Options(**{name: options.pop(name) for name in OPTION_NAMES if name in options})
        check_count("threads", threads := options.pop("threads", 0), 0)
        definition = learn(like, data, vocabulary_size, verbose, options)
        return cls(definition, threads=threads, **vars(own))

    @classmethod
    def from_bytes(cls, data: bytes, **options: Any) -> Self:
        """The tokenizer that `to_bytes` stored."""
        return cls(ktok.from_bytes(data), **options)

    def with_tokens(self, tokens: Iterable[str], special: bool = False) -> Self:
        """A new tokenizer that also has these tokens. New ones get the next ids."""
        definition = adjust.with_tokens(self.definition, tokens, special)
        return type(self)(definition, threads=self.threads, **vars(self.options))

    def with_length(self, sequence_length: Length) -> Self:
        """A tokenizer with another `sequence_length`, which shares this one's tables."""
        other = copy.copy(self)
        other.options = dataclasses.replace(self.options, sequence_length=sequence_length)
        other._layouts = {}
        other.layout()
        return other

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpickle, (self.to_bytes(), vars(self.options), self.threads)

    @classmethod
    def _unpickle(cls, data: bytes, options: dict[str, Any], threads: int) -> Self:
        return cls.from_bytes(data, threads=threads, **vars(Options(**options).for_this_machine()))

    def __repr__(self) -> str:
        return f"<Codec: {type(self.definition.model).__name__}, {self.vocabulary_size()} ids>"

    @property
    def sequence_length(self) -> Length:
        return self.options.sequence_length

    # Text to ids

    def tokenize(self, texts: Any, *, sequence_length: Length = None) -> Any:
        """The ids of each text, as `Ragged` rows; for one string, as a vector.

        With a `sequence_length`, the rows are padded and cut, and have a `mask`.
        """
        return self._rows(texts, ("token_ids",), None, sequence_length)[0]

    __call__ = tokenize

    def tokenize_with_offsets(
        self, texts: Any, unit: Unit = "byte", sequence_length: Length = None
    ) -> tuple[Any, ...]:
        """The ids, and where each starts and ends in its text, by "byte" or by "char"."""
        check_choice("unit", unit, get_args(Unit))
        return self._rows(texts, SPAN_FIELDS, unit, sequence_length)

    def _rows(
        self, texts: Any, fields: tuple[str, ...], unit: Unit | None, length: Length
    ) -> tuple[Any, ...]:
        if length is None and self.options.sequence_length is None:
            batch, axes = on_flat_texts(self._tokenize_flat, texts, unit)
            columns = [batch.ids] if unit is None else [batch.ids, batch.starts, batch.ends]
            columns[0] = self._as_out_type(batch.ids)
            splits, mask = batch.row_splits, None
        else:
            wanted = (*fields, "padding_mask")
            layout = self.layout(sequence_length=length)
            found, axes = on_flat_texts(self._encode_flat, texts, layout, wanted, unit)
            *columns, mask = (found[field].ravel() for field in wanted)
            splits = last_splits(found["padding_mask"].shape)
        if not axes:
            return tuple(columns if mask is None else [with_mask(columns[0], mask), *columns[1:]])
        return tuple([nest(Ragged(column, splits, mask), axes) for column in columns])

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
            sequence_length: For this call, in place of the tokenizer's.
        """
        fields = checked_fields(fields, unit)
        layout = self.layout(pairs is not None, truncation, stride, sequence_length)
        needs_mask = self._pads_with_text and "token_ids" in fields  # for `detokenize`
        adds_mask = needs_mask and "padding_mask" not in fields
        wanted = (*fields, "padding_mask") if adds_mask else fields
        found = self.lay_out(texts, pairs, layout, wanted, unit, is_split_into_words)
        if needs_mask and isinstance(found["token_ids"], np.ndarray):
            with_mask(found["token_ids"], found["padding_mask"])
        return {field: found[field] for field in fields}

    def lay_out(
        self,
        texts: Any,
        pairs: Any,
        layout: Layout,
        fields: tuple[str, ...],
        unit: Unit,
        is_split_into_words: bool,
    ) -> dict[str, Any]:
        """The work of `encode`, for a caller that has checked the arguments and keeps the mask."""
        if is_split_into_words:
            found, axes = self._encode_words(texts, pairs, layout, fields, unit)
        else:
            found, axes = on_flat_texts(self._encode_flat, texts, layout, fields, unit, pairs=pairs)
        if len(axes) != 1 and layout.stride is None:
            return {field: nest(rows, axes) for field, rows in found.items()}
        return found

    def _encode_words(self, texts: Any, pairs: Any, *arguments: Any) -> tuple[Any, Axes]:
        words, axes = inputs.flat_texts(texts)
        pair_words, pair_axes = (None, axes) if pairs is None else inputs.flat_texts(pairs, "pairs")
        self.check_words(bool(axes and pair_axes))
        inputs.check_paired(axes[:-1], pair_axes[:-1])
        splits, pair_splits = (last_splits(side).astype(np.int32) for side in (axes, pair_axes))
        both_splits = splits, None if pairs is None else pair_splits
        return self._encode_flat(words, *arguments, pairs=pair_words, splits=both_splits), axes[:-1]

    def _tokenize_flat(self, texts: Any, unit: Unit | None) -> Any:
        template = self.options.add_special_tokens
        return self.kernel.tokenize_texts(texts, template=template, unit=unit, threads=self.threads)

    def _encode_flat(
        self,
        texts: Any,
        layout: Layout,
        fields: Any,
        unit: Any,
        *,
        pairs: Any = None,
        splits: Any = (None, None),
    ) -> dict[str, np.ndarray]:
        found = self.kernel.encode(texts, pairs, layout, fields, unit, splits, self.threads)
        if self.options.token_out_type != "int32" and "token_ids" in found:
            found["token_ids"] = self._as_out_type(found["token_ids"])
        return found

    def _as_out_type(self, ids: np.ndarray) -> np.ndarray:
        out_type = self.options.token_out_type
        return self.pieces[ids] if out_type == "string" else ids.astype(out_type, copy=False)

    def layout(
        self,
        has_pairs: bool = False,
        truncation: Truncation = "longest_first",
        stride: int | None = None,
        sequence_length: Length = None,
    ) -> Layout:
        """The form of the rows of a call with these arguments."""
        key = (has_pairs, truncation, stride, sequence_length, type(stride), type(sequence_length))
        if layout := self._layouts.get(key):
            return layout
        options, template = self.options, self.definition.template
        length = checked_length(sequence_length) or options.sequence_length
        slots = template.pair if has_pairs else template.single
        layout = self._layouts[key] = Layout(
            tuple(s for s in slots if options.add_special_tokens or isinstance(s, TextSlot)),
            None if isinstance(length, str) else length,
            -1 if options.token_out_type == "string" else self.pad_token_id,
            options.padding_side or "right",
            options.truncation_side or "right",
            truncation,
            stride,
        )
        return layout

    def check_words(self, have_word_axis: bool) -> None:
        """Refuses `is_split_into_words` where the words would not be tokenized as a text's are."""
        if not have_word_axis:
            raise ValueError("With is_split_into_words=True, pass a list of words, not one string.")
        if self.definition.prefix:
            raise ValueError(
                "is_split_into_words=True can't be used with a prefix. Load the tokenizer without "
                "it, and put the prefix's words first."
            )
        if not self.options.words_hold_spaces and self._runs_words_together:
            raise ValueError(
                "This tokenizer keeps spaces in its tokens, so is_split_into_words=True would run "
                "the words together. For GPT-2 and RoBERTa, make it with add_prefix_space=True. Or "
                "start each word with its space, and make it with words_hold_spaces=True."
            )

    @functools.cached_property
    def _runs_words_together(self) -> bool:
        if isinstance(self.definition.model, WordPiece):
            return False
        apart, joined = (
            self.kernel.tokenize_texts(texts, template=False).ids for texts in (["a", "a"], ["a a"])
        )
        return not np.array_equal(apart, joined)

    def encode_chat(
        self,
        conversations: Any,
        add_generation_prompt: bool = False,
        tools: Any = None,
        *,
        chat_template: str | None = None,
        split_special_tokens: bool = True,
        assistant_mask: bool = True,
        sequence_length: Length = None,
        **template_variables: Any,
    ) -> dict[str, Any]:
        """Dense token_ids, padding_mask and assistant_mask, by the model's chat template.

        Args:
            conversations: A list of messages such as {"role": "user", "content": "Hi"}, or a list
                of such lists.
            add_generation_prompt: Whether to open a turn for the assistant at the end.
            tools: JSON schemas of functions that the model may call.
            chat_template: Jinja source to use instead, or the name of one of the model's.
            split_special_tokens: False lets messages spell special tokens, as `transformers` does.
            assistant_mask: False leaves that field out, which saves time.
            sequence_length: For this call, in place of the tokenizer's.
            **template_variables: Others that the template reads, such as `enable_thinking`.
        """
        template_variables.update(add_generation_prompt=add_generation_prompt, tools=tools)
        length = self.sequence_length if sequence_length is None else sequence_length
        trusts = split_special_tokens is not None and not split_special_tokens
        return self._chat.encode(
            conversations, template_variables, chat_template, trusts, length, assistant_mask
        )

    @functools.cached_property
    def _chat(self) -> "ChatEncoder":
        from kerastok.core.chat import ChatEncoder  # Jinja is slow to import

        return ChatEncoder(self)

    # Ids to text

    def detokenize(self, ids: Any, skip_special_tokens: bool = False, mask: Any = None) -> Any:
        """The text of each row of ids, as a list; for one row, as a string.

        Ids where `mask` is false are left out. It defaults to the one that they were made with.
        `skip_special_tokens` also leaves out ids that have no token, such as -100.
        """
        values, axes = inputs.flat_ids(ids)
        axes = axes or (1,)
        row_splits = last_splits(axes)
        mask = mask_of(ids) if mask is None else mask
        if mask is not None:
            kept = inputs.flat_mask(mask, len(values))
            values, row_splits = values[kept], splits_of(kept)[row_splits]
        elif isinstance(axes[-1], int) and self.may_hold_padding(axes[-1], len(axes)):
            ends = row_splits[:-1] if self.options.padding_side == "left" else row_splits[1:] - 1
            if (values[ends] == self.pad_token_id).any():
                raise ValueError(ASK_FOR_MASK.format(token=self.pieces[self.pad_token_id]))
        skip = bool(skip_special_tokens)
        texts = self.kernel.detokenize(values, row_splits, skip_special_tokens=skip)
        if len(axes) <= 2:
            return texts if len(axes) == 2 else texts[0]
        return nest(np.array(texts, object), axes[:-1]).tolist()

    def may_hold_padding(self, width: int | None, rank: int) -> bool:
        """Whether dense ids may be padded rows in which padding looks like text."""
        length = self.options.sequence_length
        if length is None or width == 0 or not self._pads_with_text:
            return False
        return rank > 1 if length == "longest" else width in (length, None)

    @functools.cached_property
    def _pads_with_text(self) -> bool:
        """As GPT-2 does, whose pad id is also "!"."""
        return self.pad_token_id not in self._special_ids

    def decode_stream(self, skip_special_tokens: bool = False) -> DecodeStream:
        """A decoder for ids that come one by one. It never gives half a character."""
        return DecodeStream(self.compiled, skip_special_tokens)

    def show(self, text: Any) -> TokenView:
        """The text with its tokens in colour, for a notebook or a terminal."""
        texts: Any
        texts, axes = inputs.flat_texts(text, "text")
        if axes:
            raise TypeError("show takes one text, not a batch.")
        batch = self._tokenize_flat(texts, "char")
        (shown,) = inputs.iterate_texts(texts)
        return TokenView(shown, batch.ids, batch.starts, batch.ends, self.pieces[batch.ids])

    # Saving

    def to_bytes(self) -> bytes:
        """The definition as a .ktok file's content. Of the options, it has split_special_tokens."""
        return self._stored

    @functools.cached_property
    def _stored(self) -> bytes:
        return ktok.to_bytes(self.definition)

    def to_file(self, file: str | os.PathLike[str] | IO[bytes]) -> None:
        """Writes a .ktok file, which `load` reads, to a path or a binary file object."""
        if hasattr(file, "write"):
            file.write(self.to_bytes())
        else:
            atomic.write_bytes(file, self.to_bytes())
