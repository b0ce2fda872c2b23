"""Many strings as a few arrays. A Python loop over 250,000 tokens would take most of a load."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kerastok import limits
from kerastok.compile.checks import check_limit, check_tokens, utf8
from kerastok.compile.tables import Bytes, Ints, Strings
from kerastok.definition import BPE, Unigram, Vocabulary
from kerastok.definition.alphabet import ALPHABET, UTF8_BYTES
from kerastok.errors import UnsupportedError

_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it spreads low bits over the high ones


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


def hashes(data: Bytes, starts: np.ndarray, sizes: np.ndarray) -> NDArray[np.uint64]:
    """A 64-bit hash of each stretch of `data`, taken eight bytes at a time.

    >>> found = hashes(np.frombuffer(b"teatea", np.uint8), np.array([0, 1, 3]), np.full(3, 3))
    >>> (found == found[0]).tolist()
    [True, False, True]
    """
    padded = np.append(data, np.zeros(8, np.uint8))
    words = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))  # one starts at every byte

    def mixed(so_far: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        value = words[starts]
        value &= _FIRST_BYTES.take(sizes, mode="clip")
        value += so_far
        value *= _ODD
        value ^= value >> 32
        value *= _ODD
        return value

    found = mixed(sizes.astype(np.uint64) * _ODD, starts, sizes)
    longer, done = np.flatnonzero(sizes > 8), 8
    while len(longer) and done <= limits.MAX_TOKEN_BYTES * 6:  # as escapes may spell a token
        found[longer] = mixed(found[longer], starts[longer] + done, sizes[longer] - done)
        done += 8
        longer = longer[sizes[longer] > done]
    return found


class Tokens:
    """A vocabulary as a model can give it: each id that it never gives has an empty token.

    Those are the unused ids, a repeated token's earlier ids, and those for which `only` is None.
    Token `i` is `codes[bounds[i]:bounds[i + 1]]`, of `sizes[i]` code points.
    """

    def __init__(self, vocabulary: Vocabulary, only: Sequence[object] | None = None) -> None:
        texts = [token or "" for token in vocabulary]
        if only is not None:
            left_out = [id for id, entry in enumerate(only) if entry is None]
            check_tokens([texts[id] for id in left_out])
            for id in left_out:
                texts[id] = ""
        self._keep(texts)
        data, bounds = self._utf8.data, self._utf8.bounds
        sizes = np.diff(bounds)
        check_limit(
            "The longest token's size in bytes", sizes.max(initial=0), limits.MAX_TOKEN_BYTES
        )
        if not np.diff(np.sort(hashes(data, bounds[:-1], sizes)[sizes > 0])).all():
            last = self.ids()
            self._keep([text if last.get(text) == id else "" for id, text in enumerate(texts)])

    def _keep(self, texts: list[str]) -> None:
        self.texts, joined = texts, "".join(texts)
        data = np.frombuffer(utf8(joined), np.uint8)
        self.sizes = np.fromiter(map(len, texts), np.int32, len(texts))
        self.bounds, self.codes = bounds_of(self.sizes), code_points(joined)
        extra = sum((self.codes >= least).view(np.uint8) for least in (0x80, 0x800, 0x10000))
        self._utf8 = Strings(data, self.bounds + bounds_of(np.asarray(extra))[self.bounds])

    def ids(self) -> dict[str, int]:
        return {text: id for id, text in enumerate(self.texts) if text}

    def as_utf8(self) -> Strings:
        return self._utf8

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
