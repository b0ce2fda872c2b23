"""BERT's way of hiding tokens, in the kernel (src/runtime/masking.h) and, without it, in Python."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kerastok.kernel import binding

MILLION = 1_000_000
_BITS = 2**64 - 1


class Masked(NamedTuple):
    """A row that hides fewer tokens than it has room for fills the last three with zeros."""

    ids: np.ndarray
    positions: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Recipe:
    """Both `mask_in_` methods take int32 rows, and `word_ids` that are empty for single tokens."""

    is_plain: np.ndarray  # uint8: for each id, whether it may be hidden, or stand in for another
    mask_id: int
    per_million: int  # how many tokens are hidden

    def width(self, length: int) -> int:
        """The most tokens that a row hides."""
        return (length * self.per_million + MILLION - 1) // MILLION

    def mask_in_kernel(
        self, ids: np.ndarray, padding_mask: np.ndarray, word_ids: np.ndarray, seed: int
    ) -> Masked:
        recipe = (self.is_plain, self.mask_id, self.per_million)
        return Masked(
            *binding.module().mask(*recipe, ids, padding_mask, word_ids, *ids.shape, seed)
        )

    def mask_in_python(
        self, ids: np.ndarray, padding_mask: np.ndarray, word_ids: np.ndarray, seed: int
    ) -> Masked:
        random = _Random(int(seed))
        positions, labels = np.zeros((2, len(ids), self.width(ids.shape[1])), np.int32)
        masked = Masked(ids.copy(), positions, labels, np.zeros(labels.shape, np.float32))
        can_hide = padding_mask & np.isin(ids, np.flatnonzero(self.is_plain))
        for row in range(len(ids)):
            words = _words(can_hide[row], word_ids[row] if word_ids.size else None)
            for slot, at in enumerate(self._choose(words, random)):
                positions[row, slot], labels[row, slot] = at, ids[row, at]
                masked.weights[row, slot] = 1
                masked.ids[row, at] = self._stand_in(ids[row, at], random)
        return masked

    def _choose(self, words: list[list[int]], random: "_Random") -> list[int]:
        # Rounding at random keeps the rate right for short texts: 1.2 becomes 2 one time in five.
        share = sum(map(len, words)) * self.per_million
        wanted = max((share + random.below(MILLION)) // MILLION, 1)
        chosen: list[int] = []
        while words and len(chosen) < wanted:
            drawn = random.below(len(words))
            words[drawn], words[-1] = words[-1], words[drawn]
            word = words.pop()
            if len(chosen) + len(word) <= wanted:
                chosen += word
        return sorted(chosen)

    def _stand_in(self, id: int, random: "_Random") -> int:
        tenth = random.below(10)
        if tenth != 8:
            return self.mask_id if tenth < 8 else id
        while not self.is_plain[other := random.below(len(self.is_plain))]:
            pass
        return other


def _words(can_hide: np.ndarray, word_ids: np.ndarray | None) -> list[list[int]]:
    """The positions that are hidden together.

    >>> _words(np.array([False, True, True, True]), np.array([-1, 0, 0, 1]))
    [[1, 2], [3]]
    """
    words: list[list[int]] = []
    for at in np.flatnonzero(can_hide).tolist():
        follows = words and words[-1][-1] == at - 1
        if follows and word_ids is not None and word_ids[at] == word_ids[at - 1]:
            words[-1].append(at)
        else:
            words.append([at])
    return words


class _Random:
    """SplitMix64, which is short enough to have in both languages."""

    def __init__(self, seed: int) -> None:
        self._state = seed

    def below(self, limit: int) -> int:
        bits = self._state = (self._state + 0x9E3779B97F4A7C15) & _BITS
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _BITS
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _BITS
        return (bits >> 32) * limit >> 32
