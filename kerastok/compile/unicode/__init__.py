"""Unicode data as the reference libraries have it, so that ids never depend on Python's.

The libraries use different versions of Unicode, even within `tokenizers`, so each set and map is
pinned by itself. `scripts/regenerate_unicode.py` rebuilds them. Results are shared between
callers: don't change them.
"""

import functools
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kerastok.compile.tables import CODE_POINTS, Bytes, Ints
from kerastok.compile.unicode import storage
from kerastok.errors import UnsupportedError

Source = Literal["tokenizers", "kitoken"]

_ARCHIVES = ("tokenizers", "tensorflow_text", "graphemes", "kitoken")


def _archive_with(kind: str, name: str) -> str:
    for archive in _ARCHIVES:
        if f"{kind}.{name}" in storage.members(archive):
            return archive
    raise UnsupportedError(
        f"There is no character {kind} named {name!r}. "
        "If a newer kerastok wrote this tokenizer, upgrade kerastok."
    )


@functools.cache
def character_set(name: str) -> NDArray[np.bool_]:
    """Whether each code point is in the set.

    From `tokenizers`: "whitespace", "numeric" (its Digits), "punctuation" (its Punctuation and
    BertPreTokenizer), "word" (beside a `single_word` token) and the "grapheme_" sets. From
    tensorflow-text: "fast_bert_whitespace" and "fast_bert_punctuation", which includes CJK.

    >>> character_set("punctuation")[[ord("$"), ord("€")]].tolist()
    [True, False]
    """
    mask = storage.to_mask(set_bounds(name))
    mask.flags.writeable = False
    return mask


def set_bounds(name: str) -> Ints:
    """Where each run of the members of a `character_set` starts and ends."""
    return storage.read(_archive_with("set", name), f"set.{name}")


@functools.cache
def character_map(name: str) -> dict[int, str]:
    """The new text of each code point that the map changes.

    From `tokenizers`: "lowercase", "nfd", "nfkd", "nmt", "strip_marks" (its StripAccents), and
    BertNormalizer's "bert_clean", "bert_space_cjk" and "strip_nonspacing_marks". From
    tensorflow-text's FastBertNormalizer: "fast_bert_cased" and "fast_bert_uncased". From
    kitoken: "nfd_kitoken" and "nfkd_kitoken".

    >>> "Tea½".translate(character_map("nfkd"))
    'Tea1⁄2'
    """
    return storage.unpack_map(*_packed_map(name))


def map_runs(name: str) -> tuple[Ints, Ints, Ints, Ints]:
    """`character_map` as the arrays of `storage.unpack_runs`, which are far quicker to make."""
    return storage.unpack_runs(*_packed_map(name))


def _packed_map(name: str) -> tuple[NDArray, NDArray]:
    archive = _archive_with("map", name)
    return storage.read(archive, f"map.{name}"), storage.read(archive, f"texts.{name}")


@functools.cache
def combining_classes(source: Source = "tokenizers") -> Bytes:
    """Each code point's canonical combining class."""
    marks, classes = storage.read(source, "combining_classes")
    dense = np.zeros(CODE_POINTS, np.uint8)
    dense[marks] = classes
    dense.flags.writeable = False
    return dense


@functools.cache
def compositions(source: Source = "tokenizers") -> Ints:
    """Rows of a starter, a following character and their composite, Hangul included."""
    rows = np.cumsum(storage.read(source, "compositions"), axis=0, dtype=np.int32)
    rows.flags.writeable = False
    return rows
