"""The models that turn one word into ids.

A token's id is its index in `vocabulary`. None marks an id that the model doesn't use, and a
repeated token takes its last id. After a `ByteLevel` step, tokens are spelled in that alphabet.
With `byte_fallback`, an unknown character becomes the tokens "<0x00>" to "<0xFF>" of its bytes.
"""

from dataclasses import dataclass
from typing import Literal

Vocabulary = tuple[str | None, ...]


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
    merges: tuple[tuple[str, str], ...] = ()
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


Model = WordPiece | BPE | Unigram
