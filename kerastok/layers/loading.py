"""Makes a layer from any tokenizer file."""

import inspect
from typing import Any

from kerastok import formats
from kerastok.formats import adjust
from kerastok.graph.choice import EngineName
from kerastok.layers.tokenizer import Tokenizer

_LAYER_OPTIONS = (
    "split_special_tokens",
    "token_out_type",
    "padding_side",
    "truncation_side",
    "name",
    "dtype",
    "trainable",
)
_READING_OPTIONS = ("revision", "token", "cache_dir", "pattern", "special_tokens", "lowercase")


def load(
    source: Any,
    sequence_length: int | None = None,
    add_special_tokens: bool = True,
    engine: EngineName = "auto",
    *,
    add_prefix_space: bool | None = None,
    match_special_tokens: bool = False,
    **options: Any,
) -> Tokenizer:
    """The tokenizer of a hub id, a folder, a file, bytes or a binary file object.

    Args:
        add_prefix_space: Whether GPT-2's or RoBERTa's first word gets a space, as the others have.
        match_special_tokens: Finds special tokens in text also where the format's library doesn't.
        **options: Those of `Tokenizer`; `revision`, `token` and `cache_dir` for the hub; `pattern`
            and `special_tokens` for a tiktoken file; and `lowercase` for a vocab.txt.
    """
    if unknown := options.keys() - {*_LAYER_OPTIONS, *_READING_OPTIONS}:
        known = ", ".join(
            [*list(inspect.signature(load).parameters)[1:-1], *_LAYER_OPTIONS, *_READING_OPTIONS]
        )
        raise TypeError(f"load takes no option {min(unknown)!r}. It takes {known}.")
    layer_options = {name: options.pop(name) for name in _LAYER_OPTIONS if name in options}
    definition = formats.read(source, **options)
    if add_prefix_space is not None:
        definition = adjust.with_prefix_space(definition, bool(add_prefix_space))
    if match_special_tokens:
        definition = adjust.with_special_tokens_matched(definition)
    return Tokenizer(
        definition,
        sequence_length=sequence_length,
        add_special_tokens=add_special_tokens,
        engine=engine,
        **layer_options,
    )
