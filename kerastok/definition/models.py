"""The models that turn one word into ids.

A token's id is its index in `vocabulary`. None marks an id that the model doesn't use, and a
repeated token takes its last id. After a `ByteLevel` step, tokens are spelled in that alphabet.
With `byte_fallback`, an unknown character becomes the tokens "<0x00>" to "<0xFF>" of its bytes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Vocabulary = tuple[str | None, ...]


class NumberedMerges(Sequence[tuple[str, str]]):
    """Merges that are kept as ids, so that a large model's are looked up only once.

    Each row of `ids` has a merge's left, right and joined token. They equal the tuple of pairs.

    >>> NumberedMerges(("t", "e", "te"), np.array([[0, 1, 2]])) == (("t", "e"),)
    True
    """

    def __init__(self, vocabulary: Vocabulary, ids: NDArray[np.int32]) -> None:
        self.vocabulary = vocabulary
        self.ids = ids

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Any]:
        lefts, rights = (map(self.vocabulary.__getitem__, ids) for ids in self.ids.T[:2].tolist())
        return zip(lefts, rights, strict=True)

    def __getitem__(self, index: Any) -> Any:
        pairs = tuple(NumberedMerges(self.vocabulary, self.ids[index].reshape(-1, 3)))
        return pairs if isinstance(index, slice) else pairs[0]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | NumberedMerges) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))


@dataclass(frozen=True)
class WordLevel:
    """Gives a word's own id, or else `unknown_id`."""

    vocabulary: Vocabulary
    unknown_id: int


@dataclass(frozen=True)
class WordPiece:
    vocabulary: Vocabulary
    unknown_id: int
    prefix: str = "##"
    max_word_length: int | None = 100
    length_unit: Literal["char", "byte"] = "char"


@dataclass(frozen=True)
class BPE:
    """Merges the pair of lowest rank, the leftmost of equals, until none is left.

    Without `ranks`, a pair's rank is its index in `merges`. With `ranks` (tiktoken and
    SentencePiece), any two neighbours that spell a token merge, at that token's rank; a token
    whose rank is None is never made.

    A character that has no token becomes `unknown_id`, or is dropped if that is None. With
    `keep_missing`, which needs `ByteLevel`, bytes and merges need not be in the vocabulary: a
    piece that remains and has no id gives `unknown_id`, or -1 if that is None.
    """

    vocabulary: Vocabulary
    merges: tuple[tuple[str, str], ...] | NumberedMerges = ()
    ranks: tuple[int | None, ...] | None = None
    unknown_id: int | None = None
    fuse_unknown: bool = False
    byte_fallback: bool = False
    whole_words: bool = False  # a word that is a token is taken without merging
    end_of_word_suffix: str = ""
    keep_missing: bool = False


@dataclass(frozen=True)
class Unigram:
    """Takes the split with the highest sum of scores. A token scored None is never matched.

    Rounding decides near ties, so the precision is part of the model: `tokenizers` adds in
    float64, and SentencePiece in float32, taking off the running sum once it passes 100,000.
    Neighbouring unknown characters become one `unknown_id`.
    """

    vocabulary: Vocabulary
    scores: tuple[float | None, ...]
    unknown_id: int
    unknown_score: float
    byte_fallback: bool = False
    precision: Literal["float64", "float32"] = "float64"


Model = WordLevel | WordPiece | BPE | Unigram
