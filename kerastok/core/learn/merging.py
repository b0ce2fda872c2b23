"""Greedy pair merging on NumPy arrays, many merges at a time.

Take the pairs from best to worst, up to the first that could overlap an earlier one in a word.
Merging one of them changes no count of the others. A pair that it creates is no more frequent
than the overlapping pair that it replaces, and loses ties to it. So merging them all at once gives
what merging one by one would, and a vocabulary takes hundreds of rounds, not tens of thousands.
"""

from collections.abc import Iterator

import numpy as np

_NONE = -1
_LEADERS = 2048  # how many of the best pairs a round looks at
_ROUND = 256  # and the most that it merges


def greedy_merges(
    symbols: np.ndarray, lengths: np.ndarray, weights: np.ndarray, symbol_count: int
) -> Iterator[tuple[int, int]]:
    """The most frequent pair of neighbours (the lowest of equals), until no word has two symbols.

    Word `i` is the next `lengths[i]` symbols, and occurs `weights[i]` times. Merge `k` makes the
    symbol `symbol_count + k`.

    >>> list(greedy_merges(np.array([0, 1, 2, 1, 2]), np.array([3, 2]), np.array([1, 1]), 3))
    [(1, 2), (0, 3)]
    """
    words = _Words(symbols, lengths, weights)
    while len(chosen := words.pairs.best_apart()):
        yield from words.pairs.symbols(chosen)
        words.merge(chosen, symbol_count)
        symbol_count += len(chosen)


class _Words:
    """All words as linked lists of positions, with the pair that starts at each."""

    def __init__(self, symbols: np.ndarray, lengths: np.ndarray, weights: np.ndarray) -> None:
        size, ends = len(symbols), np.cumsum(lengths)
        self._symbols = symbols.astype(np.int32)
        self._weights = np.repeat(weights.astype(np.int64), lengths)
        self._next = np.arange(1, size + 1, dtype=np.int32)
        self._next[ends - 1] = _NONE
        self._previous = np.arange(-1, size - 1, dtype=np.int32)
        self._previous[ends - lengths] = _NONE
        self._pair_at = np.full(size, _NONE, np.int32)
        self.pairs = _Pairs()
        self._add_pairs(np.flatnonzero(self._next != _NONE))

    def merge(self, chosen: np.ndarray, first_symbol: int) -> None:
        lefts, owners = self.pairs.positions(chosen)
        current = self._pair_at[lefts] == chosen[owners]
        lefts, owners = lefts[current], owners[current]
        left, right = self.pairs.symbols(chosen[-1:])[0]
        if left == right:
            apart = self._every_other_of_runs(lefts)
            lefts, owners = lefts[apart], owners[apart]
        rights = self._next[lefts]
        self._remove_pairs(lefts)
        self._remove_pairs(rights)
        self._remove_pairs(_present(self._previous[lefts]))
        self._symbols[lefts] = first_symbol + owners
        self._next[lefts] = following = self._next[rights]
        continued = following != _NONE
        self._previous[following[continued]] = lefts[continued]
        before = _present(self._previous[lefts])
        before = before[self._symbols[before] < first_symbol]  # the others are among `lefts`
        self._add_pairs(np.concatenate([before, lefts[continued]]))

    def _every_other_of_runs(self, lefts: np.ndarray) -> np.ndarray:
        """In "aaaaa", the first and the third "aa" merge."""
        index = np.arange(len(lefts))
        overlaps = np.concatenate([[False], self._next[lefts[:-1]] == lefts[1:]])
        return (index - np.maximum.accumulate(np.where(overlaps, 0, index))) % 2 == 0

    def _add_pairs(self, positions: np.ndarray) -> None:
        if len(positions):
            positions = np.sort(positions)
            lefts, rights = self._symbols[positions], self._symbols[self._next[positions]]
            self._pair_at[positions] = self.pairs.add(
                lefts, rights, positions, self._weights[positions]
            )

    def _remove_pairs(self, positions: np.ndarray) -> None:
        positions = positions[self._pair_at[positions] != _NONE]
        self.pairs.subtract(self._pair_at[positions], self._weights[positions])
        self._pair_at[positions] = _NONE


class _Pairs:
    """Each pair's count and positions.

    All of a pair's positions arise in the round that makes its newer symbol. From then on its count
    only falls, so nothing has to be looked up by key, and a pair below `_floor` stays there.
    """

    def __init__(self) -> None:
        self._keys = _Growing(np.int64)  # left << 32 | right
        self._counts = _Growing(np.int64)
        self._positions = _Growing(np.int32)
        self._bounds = _Growing(np.int64)
        self._bounds.extend(np.array([0]))
        self._leaders = np.empty(0, np.int64)  # every pair whose count reaches the floor
        self._floor = np.iinfo(np.int64).max

    def add(
        self, lefts: np.ndarray, rights: np.ndarray, positions: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Takes all occurrences of some new pairs, by position, and gives the pair of each."""
        keys = lefts.astype(np.int64) << 32 | rights
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        is_first = np.concatenate([[True], keys[1:] != keys[:-1]])
        firsts = np.flatnonzero(is_first)
        counts = np.add.reduceat(weights[order], firsts)
        known = len(self._keys.values)
        self._bounds.extend(len(self._positions.values) + np.append(firsts[1:], len(keys)))
        self._positions.extend(positions[order])
        self._keys.extend(keys[firsts])
        self._counts.extend(counts)
        self._leaders = np.append(self._leaders, known + np.flatnonzero(counts >= self._floor))
        pairs = np.empty(len(keys), np.int32)
        pairs[order] = known - 1 + np.cumsum(is_first)
        return pairs

    def subtract(self, pairs: np.ndarray, weights: np.ndarray) -> None:
        np.subtract.at(self._counts.values, pairs, weights)

    def symbols(self, pairs: np.ndarray) -> list[tuple[int, int]]:
        return [divmod(key, 1 << 32) for key in self._keys.values[pairs].tolist()]

    def positions(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the pairs ever stood, each in rising order, with the index of the pair."""
        starts = self._bounds.values[pairs]
        sizes = self._bounds.values[pairs + 1] - starts
        owners = np.repeat(np.arange(len(pairs)), sizes)
        shifts = starts - (np.cumsum(sizes) - sizes)
        return self._positions.values[np.arange(len(owners)) + shifts[owners]], owners

    def best_apart(self) -> np.ndarray:
        """The best pairs, as long as they can't overlap. Only the last may overlap itself."""
        best = self._best()
        lefts, rights = set(), set()
        for index, (left, right) in enumerate(self.symbols(best)):
            if left in rights or right in lefts:
                return best[:index]
            if left == right:
                return best[: index + 1]
            lefts.add(left)
            rights.add(right)
        return best

    def _best(self) -> np.ndarray:
        counts = self._counts.values
        self._leaders = self._leaders[counts[self._leaders] >= self._floor]
        if not len(self._leaders) and len(counts):
            self._floor = max(int(_largest(counts, _LEADERS)), 1)
            self._leaders = np.flatnonzero(counts >= self._floor)
        leaders = self._leaders
        return leaders[np.lexsort((self._keys.values[leaders], -counts[leaders]))[:_ROUND]]


class _Growing:
    def __init__(self, dtype: type) -> None:
        self._room: np.ndarray = np.empty(0, dtype)
        self.values = self._room

    def extend(self, more: np.ndarray) -> None:
        size = len(self.values) + len(more)
        if size > len(self._room):
            self._room = np.empty(2 * size, self._room.dtype)
            self._room[: len(self.values)] = self.values
        self._room[len(self.values) : size] = more
        self.values = self._room[:size]


def _largest(values: np.ndarray, rank: int) -> np.integer:
    """The value that `rank` of them reach, or the smallest."""
    index = max(len(values) - rank, 0)
    return np.partition(values, index)[index]


def _present(positions: np.ndarray) -> np.ndarray:
    return positions[positions != _NONE]
