"""Keras's TextVectorization layer as a definition, from its config and vocabulary alone."""

import string
from typing import Any

from kerastok.definition import (
    AddedToken,
    CustomMap,
    DecodeSpaced,
    Definition,
    Pattern,
    Split,
    Step,
    Vocabulary,
    WordLevel,
)
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats.vocabulary import read_vocabulary

_PAD_ID, _UNKNOWN_ID = 0, 1
_RESERVED = {_PAD_ID: "", _UNKNOWN_ID: "[UNK]"}

# TensorFlow's ops know only ASCII's letters, punctuation and whitespace.
_LOWER = tuple(zip(string.ascii_uppercase, string.ascii_lowercase, strict=True))
_STRIP = tuple((mark, "") for mark in string.punctuation)
_NORMALIZERS: dict[str | None, tuple[Step, ...]] = {
    None: (),
    "lower": (CustomMap(_LOWER),),
    "strip_punctuation": (CustomMap(_STRIP),),
    "lower_and_strip_punctuation": (CustomMap(_LOWER + _STRIP),),
}
_SPLITTERS: dict[str | None, tuple[Step, ...]] = {
    None: (),
    "whitespace": (Split(Pattern(r"[ \t\n\v\f\r]+", "oniguruma"), "removed"),),
    "character": (Split(Pattern(r"[\s\S]", "oniguruma")),),
}


def looks_like(source: object) -> bool:
    return any(base.__name__ == "TextVectorization" for base in type(source).__mro__)


def read(layer: Any) -> Definition:
    config = _checked_config(layer)
    return Definition(
        WordLevel(_vocabulary(layer), _UNKNOWN_ID),
        tuple(AddedToken(text, id, matched=False) for id, text in _RESERVED.items()),
        _NORMALIZERS[config["standardize"]],
        _SPLITTERS[config["split"]],
        decoder=(DecodeSpaced(),) if config["split"] == "whitespace" else (),
        pad_token_id=_PAD_ID,
    )


def sequence_length(layer: Any) -> int | str | None:
    """The option that gives the layer's rows: of a set length, ragged, or padded to the longest."""
    config = _checked_config(layer)
    if config["ragged"]:
        return None
    return config["output_sequence_length"] or (1 if config["split"] is None else "longest")


def _vocabulary(layer: Any) -> Vocabulary:
    if layer.vocabulary_size() <= len(_RESERVED):
        raise TokenizerError(
            "This TextVectorization has no vocabulary yet. Call its adapt or set_vocabulary first."
        )
    # The public get_vocabulary cuts NULs off a token's end, which makes it another token.
    keys, ids = (column.numpy().tolist() for column in layer._lookup_layer.lookup_table.export())
    by_id = _RESERVED | dict(zip(ids, keys, strict=True))
    return read_vocabulary(map(by_id.get, range(max(by_id) + 1)))


def _checked_config(layer: Any) -> dict[str, Any]:
    for base in type(layer).__mro__:
        if base.__name__ == "TextVectorization":
            break
        if vars(base).keys() & {"call", "_preprocess"}:
            raise _unsupported(f"the subclass {base.__name__}, which has its own call")
    config = layer.get_config()
    allowed: dict[str, list[Any]] = {
        "output_mode": ["int"],
        "ngrams": [None, 1, (1,), [1]],
        "encoding": ["utf-8", "utf8", "UTF-8"],
        "standardize": list(_NORMALIZERS),
        "split": list(_SPLITTERS),
    }
    for name, values in allowed.items():
        if (value := config[name]) not in values:
            is_code = callable(value) or isinstance(value, dict)
            raise _unsupported(f"a function as `{name}`" if is_code else f"{name}={value!r}")
    return config


def _unsupported(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"kerastok can't reproduce a TextVectorization with {what}. It takes output_mode='int', "
        "with the built-in choices of `standardize` and `split`, and no ngrams."
    )
