"""Makes a layer from any tokenizer file."""

from typing import Any

from kerastok import formats
from kerastok.engines.choice import EngineName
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


def load(
    source: Any,
    sequence_length: int | None = None,
    add_special_tokens: bool = True,
    engine: EngineName = "auto",
    **options: Any,
) -> Tokenizer:
    """The tokenizer of a hub id, a folder, a file, bytes or a binary file object.

    `options` are those of `Tokenizer`; `revision`, `token` and `cache_dir` for the hub; and
    `pattern` and `special_tokens` for a tiktoken file.
    """
    layer_options = {name: options.pop(name) for name in _LAYER_OPTIONS if name in options}
    return Tokenizer(
        formats.read(source, **options),
        sequence_length=sequence_length,
        add_special_tokens=add_special_tokens,
        engine=engine,
        **layer_options,
    )
