"""Many strings as a few arrays. A Python loop over 250,000 tokens would take most of a load."""

import itertools
from collections.abc import Sequence

import numpy as np

from kerastok.compile.tables import Ints, Strings
from kerastok.definition import BPE, Unigram, Vocabulary
from kerastok.definition.alphabet import ALPHABET, UTF8_BYTES
from kerastok.errors import UnsupportedError


def code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le"), "<i4")


def bounds_of(sizes: np.ndarray) -> Ints:
    """
    >>> bounds_of(np.array([2, 0, 3])).tolist()
    [0, 2, 2, 5]
    """
    bounds = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=bounds[1:])
    return bounds


def ranges(starts: np.ndarray, sizes: np.ndarray) -> Ints:
    """
    >>> ranges(np.array([7, 0]), np.array([2, 3])).tolist()
    [7, 8, 0, 1, 2]
    """
    bounds = bounds_of(sizes)
    return np.arange(bounds[-1], dtype=np.int32) + np.repeat(starts - bounds[:-1], sizes)


class Tokens:
    """A vocabulary as a model can give it, with "" for each id that it never gives.

    Those are the unused ids, a repeated token's earlier ids, and those for which `only` is None.
    """

    def __init__(self, vocabulary: Vocabulary, only: Sequence[object] | None = None) -> None:
        if only is None:
            texts = [token or "" for token in vocabulary]
        else:
            pairs = zip(vocabulary, only, strict=True)
            texts = [token if token and entry is not None else "" for token, entry in pairs]
        self.sizes = np.fromiter(map(len, texts), np.int32, len(texts))
        if len({"", *texts}) <= np.count_nonzero(self.sizes):
            last = {text: id for id, text in enumerate(texts)}
            texts = [text if last[text] == id else "" for id, text in enumerate(texts)]
            self.sizes = np.fromiter(map(len, texts), np.int32, len(texts))
        self.texts = texts
        self.bounds = bounds_of(self.sizes)
        self._joined = "".join(texts)
        self.codes = code_points(self._joined)

    def ids(self) -> dict[str, int]:
        return {text: id for id, text in enumerate(self.texts) if text}

    def as_utf8(self) -> Strings:
        data = np.frombuffer(self._joined.encode(), np.uint8)
        starts = np.flatnonzero(np.append(data >> 6 != 0b10, True))  # of characters
        return Strings(data, starts[self.bounds].astype(np.int32))

    def as_bytes(self) -> Strings:
        """Reads the byte-level alphabet. A token outside it can't match, and is made empty."""
        alphabet = code_points(ALPHABET)
        byte_of = np.full(alphabet.max() + 2, -1, np.int16)
        byte_of[alphabet] = np.arange(256)
        data, sizes = byte_of.take(self.codes, mode="clip"), self.sizes.copy()
        outside = np.flatnonzero(data < 0)
        if len(outside):
            sizes[np.searchsorted(self.bounds, outside, side="right") - 1] = 0
            data = data[ranges(self.bounds[:-1], sizes)]
        return Strings(data.astype(np.uint8), bounds_of(sizes))


def fallback_ids(model: BPE | Unigram) -> Ints:
    """The id of each byte's token, or nothing if the model doesn't fall back to bytes."""
    names = [f"<0x{byte:02X}>" for byte in range(256)]
    wanted = {*names, *map(chr, range(0x80))}
    ids = find_tokens(model.vocabulary, wanted) if model.byte_fallback else {}
    if not any(name in ids for name in names):
        return np.zeros(0, np.int32)
    for byte in UTF8_BYTES:
        if names[byte] not in ids and chr(byte) not in ids:
            raise UnsupportedError(
                f"byte_fallback covers only some bytes: {names[byte]} is missing."
            )
    return np.array([ids.get(name, 0) for name in names], np.int32)


def find_tokens(vocabulary: Vocabulary, wanted: set[str]) -> dict[str, int]:
    """The last id of each wanted token that is there.

    >>> find_tokens(("a", "b", "a"), {"a", "c"})
    {'a': 2}
    """
    ids = itertools.compress(itertools.count(), map(wanted.__contains__, vocabulary))
    return {vocabulary[id] or "": id for id in ids}
