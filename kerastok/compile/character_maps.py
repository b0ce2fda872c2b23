"""Maps from one character to a text. Maps in a row are joined, so an engine makes one pass."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from kerastok import limits
from kerastok.compile import unicode
from kerastok.compile.checks import check_limit, utf8
from kerastok.compile.strings import bounds_of, code_points, ranges
from kerastok.compile.tables import CODE_POINTS, ITSELF, CodePointTable, Ints, MapCharacters
from kerastok.errors import TokenizerError


@dataclass(frozen=True, eq=False)
class CharacterMap:
    """Cuts the code points into runs that each have one recipe, a list of code points.

    Run `r` starts at `starts[r]`, and its recipe is `items[bounds[r]:bounds[r + 1]]`. The item
    ITSELF stands for the character that is replaced, so [32, ITSELF, 32] puts spaces around each
    of 20,000 Chinese characters.
    """

    starts: Ints
    bounds: Ints
    items: Ints

    @staticmethod
    def of(starts: Ints, ends: Ints, sizes: Ints, items: Ints) -> "CharacterMap":
        """From the runs that change, in order. The gap before each, even if empty, is a run too."""
        all_starts = np.append(0, np.column_stack([starts, ends]))
        all_sizes = np.append(1, np.column_stack([sizes, np.ones_like(sizes)]))
        all_items = np.insert(items, bounds_of(sizes), ITSELF)
        return CharacterMap(all_starts, bounds_of(all_sizes), all_items)

    def then(self, other: "CharacterMap") -> "CharacterMap":
        starts = np.sort(np.concatenate([self.starts, other.starts]))
        starts = starts[np.diff(starts, append=CODE_POINTS) > 0]
        middle_sizes, middle = self._recipes(starts)
        # ITSELF is alike for a whole run in both maps, so the run's first character stands in.
        stand_ins = np.where(middle == ITSELF, np.repeat(starts, middle_sizes), middle)
        sizes, items = other._recipes(stand_ins)
        bounds = bounds_of(sizes)[bounds_of(middle_sizes)]
        check_limit("A character's replacement", np.diff(bounds).max(), limits.MAX_TOKEN_BYTES)
        items = np.where(items == ITSELF, np.repeat(middle, sizes), items)
        return CharacterMap(starts, bounds, items)

    def _recipes(self, characters: Ints) -> tuple[Ints, Ints]:
        """The size of each character's recipe, and all of their items."""
        runs = np.searchsorted(self.starts, characters, side="right") - 1
        sizes = np.diff(self.bounds)[runs]
        check_limit("The size of a character map", sizes.sum(), limits.MAX_FILE_BYTES // 8)
        return sizes, self.items[ranges(self.bounds[runs], sizes)]

    def tables(self) -> MapCharacters:
        sizes, lengths = np.diff(self.bounds), np.diff(self.starts, append=CODE_POINTS)
        firsts = np.append(self.items, 0)[self.bounds[:-1]]
        changes = ((sizes != 1) | (firsts != ITSELF)) & (lengths > 0)
        numbers = (np.cumsum(changes) * changes).astype(np.min_scalar_type(len(changes)))
        return MapCharacters(
            CodePointTable.from_dense(np.repeat(numbers, lengths)),
            bounds_of(np.append(1, sizes[changes])),
            np.append(ITSELF, self.items[np.repeat(changes, sizes)]).astype(np.int32),
        )


@cache
def named_map(name: str) -> CharacterMap:
    return CharacterMap.of(*unicode.map_runs(name))


def custom_map(pairs: tuple[tuple[str, str], ...]) -> CharacterMap:
    for character, text in pairs:
        if len(character) != 1:
            raise TokenizerError(f"A character map has {character[:80]!r} for one character.")
        size = len(utf8(character + text))
        check_limit("A character's replacement", size, limits.MAX_TOKEN_BYTES)
    texts = dict(sorted(dict(pairs).items()))
    keys, items = code_points("".join(texts)), code_points("".join(texts.values()))
    sizes = np.array(list(map(len, texts.values())), np.int32)
    items = np.where(items == np.repeat(keys, sizes), ITSELF, items)
    return CharacterMap.of(keys, keys + 1, sizes, items)
