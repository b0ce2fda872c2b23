"""Maps from one character to a text. Maps in a row are joined, so an engine makes one pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from kerastok import limits
from kerastok.compile.checks import check_limit, utf8
from kerastok.compile.tables import CODE_POINTS, ITSELF, CodePointTable, Ints, MapCharacters
from kerastok.compile.unicode import character_map
from kerastok.errors import TokenizerError

Recipe = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class CharacterMap:
    """Code point `c` becomes `recipes[indexes[c]]`. ITSELF lets all of CJK share one recipe."""

    indexes: Ints
    recipes: list[Recipe]

    @staticmethod
    def of(texts: Mapping[int, str]) -> "CharacterMap":
        numbers: dict[Recipe, int] = {(ITSELF,): 0}
        indexes = np.zeros(CODE_POINTS, np.int32)
        indexes[list(texts)] = [
            numbers.setdefault(
                tuple([ITSELF if item == source else item for item in map(ord, text)]), len(numbers)
            )
            for source, text in texts.items()
        ]
        return CharacterMap(indexes, list(numbers))

    def then(self, other: "CharacterMap") -> "CharacterMap":
        changed = np.flatnonzero(self.indexes | other.indexes)
        both = self.indexes[changed].astype(np.int64) * len(other.recipes) + other.indexes[changed]
        distinct, inverse = np.unique(both, return_inverse=True)
        numbers: dict[Recipe, int] = {(ITSELF,): 0}
        joined = []
        for key in distinct.tolist():
            first, second = divmod(key, len(other.recipes))
            recipe: Recipe = ()
            for item in self.recipes[first]:
                recipe += other.recipes[second] if item == ITSELF else other._apply(item)
                check_limit("A character's replacement", len(recipe), limits.MAX_TOKEN_BYTES)
            joined.append(numbers.setdefault(recipe, len(numbers)))
        indexes = np.zeros(CODE_POINTS, np.int32)
        indexes[changed] = np.array(joined, np.int32)[inverse]
        return CharacterMap(indexes, list(numbers))

    def _apply(self, code_point: int) -> Recipe:
        recipe = self.recipes[self.indexes[code_point]]
        return tuple(code_point if item == ITSELF else item for item in recipe)

    def tables(self) -> MapCharacters:
        bounds = np.cumsum([0, *map(len, self.recipes)], dtype=np.int32)
        items = np.array([item for recipe in self.recipes for item in recipe], np.int32)
        return MapCharacters(CodePointTable.from_dense(self.indexes), bounds, items)


@cache
def named_map(name: str) -> CharacterMap:
    return CharacterMap.of(character_map(name))


def custom_map(pairs: tuple[tuple[str, str], ...]) -> CharacterMap:
    for character, text in pairs:
        if len(character) != 1:
            raise TokenizerError(f"A character map has {character[:80]!r} for one character.")
        size = len(utf8(character + text))
        check_limit("A character's replacement", size, limits.MAX_TOKEN_BYTES)
    return CharacterMap.of({ord(character): text for character, text in pairs})
