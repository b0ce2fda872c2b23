"""Turns word counts into a byte-level BPE or a WordPiece vocabulary."""

import operator
import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kerastok.compile.checks import check_limit
from kerastok.core.learn.counting import count_words, progress_bar
from kerastok.core.learn.merging import greedy_merges
from kerastok.definition import AddedToken, ByteLevel, Step, WordPiece
from kerastok.definition.alphabet import ALPHABET
from kerastok.limits import MAX_TOKEN_BYTES, MAX_VOCABULARY_SIZE

_NO_WORDS = "There is nothing to learn from: the data has no words. Was an iterator used up before?"


def learn_byte_pairs(
    texts: Iterable[str],
    vocabulary_size: int,
    special_tokens: Sequence[str],
    splitter: Sequence[Step],
    show_progress: bool = True,
    *,
    added_tokens: Sequence[AddedToken] | None = None,
) -> tuple[list[str], list[tuple[str, str]]]:
    """The special tokens, the 256 bytes and the learned tokens, with the merges that make them.

    `added_tokens` are cut out of the texts, as the layer will; by default, the special tokens are.

    >>> tokens, merges = learn_byte_pairs(["tea teas"], 259, ["<s>"], [ByteLevel()], False)
    >>> tokens[0], tokens[-2:], merges
    ('<s>', ['ea', 'tea'], [('e', 'a'), ('t', 'ea')])
    """
    if not any(isinstance(step, ByteLevel) for step in splitter[-1:]):
        raise ValueError("For byte-level BPE, the splitter's last step must be ByteLevel.")
    alphabet = sorted(ALPHABET)
    vocabulary = _start(special_tokens, alphabet, vocabulary_size, "the 256 bytes")
    counts = count_words(texts, _cut_out(special_tokens, added_tokens), (), splitter, show_progress)
    if not counts:
        raise ValueError(_NO_WORDS)
    symbol_of_byte = np.array(list(map(alphabet.index, ALPHABET)), np.int32)
    symbols = symbol_of_byte[np.frombuffer(b"".join(counts), np.uint8)]
    pairs = greedy_merges(symbols, _ints(map(len, counts)), _ints(counts.values()), len(alphabet))
    merges = _grow(vocabulary, vocabulary_size, alphabet, pairs, "", show_progress)
    return list(vocabulary), merges


def learn_wordpiece(
    texts: Iterable[str],
    vocabulary_size: int,
    special_tokens: Sequence[str],
    normalizer: Sequence[Step],
    splitter: Sequence[Step],
    prefix: str = "##",
    show_progress: bool = True,
    *,
    added_tokens: Sequence[AddedToken] | None = None,
) -> list[str]:
    """The special tokens, the texts' characters and the learned tokens.

    `added_tokens` are cut out of the texts, as the layer will; by default, the special tokens are.

    >>> learn_wordpiece(["tea", "ten"], 9, ["[UNK]"], (), (), show_progress=False)
    ['[UNK]', 'a', 'e', 'n', 't', '##a', '##e', '##n', 'te']
    """
    _start(special_tokens, [], vocabulary_size, "the data's characters")
    cut_out = _cut_out(special_tokens, added_tokens)
    found = count_words(texts, cut_out, normalizer, splitter, show_progress)
    longest = WordPiece.max_word_length or MAX_TOKEN_BYTES
    counts = {word: n for data, n in found.items() if len(word := data.decode()) <= longest}
    if not counts:
        too_long = f"Every word has over {longest} characters, which WordPiece takes for unknown."
        raise ValueError(too_long if found else _NO_WORDS)
    lengths = _ints(map(len, counts))
    alphabet, symbols = _word_piece_symbols("".join(counts), lengths, prefix)
    needs = "the data's characters, alone and inside words"
    vocabulary = _start(special_tokens, alphabet, vocabulary_size, needs)
    pairs = greedy_merges(symbols, lengths, _ints(counts.values()), len(alphabet))
    _grow(vocabulary, vocabulary_size, alphabet, pairs, prefix, show_progress)
    return list(vocabulary)


def _word_piece_symbols(
    words: str, lengths: np.ndarray, prefix: str
) -> tuple[list[str], np.ndarray]:
    """Every character as a word's start, then those seen later in a word, with the prefix."""
    code_points = np.frombuffer(words.encode("utf-32-le"), "<u4")
    continues = np.full(len(code_points), bool(prefix))
    continues[np.cumsum(lengths) - lengths] = False
    first, later = np.unique(code_points), np.unique(code_points[continues])
    symbols = np.searchsorted(first, code_points)
    symbols[continues] = len(first) + np.searchsorted(later, code_points[continues])
    return [*map(chr, first), *(prefix + chr(code_point) for code_point in later)], symbols


def _start(
    special_tokens: Sequence[str], alphabet: list[str], size: int, needs: str
) -> dict[str, None]:
    check_limit("vocabulary_size", operator.index(size), MAX_VOCABULARY_SIZE)
    vocabulary = dict.fromkeys([*special_tokens, *alphabet])
    if size < len(vocabulary):
        raise ValueError(
            f"vocabulary_size={size} is too small for {len(set(special_tokens))} special tokens "
            f"and {needs}. Use {len(vocabulary)} or more."
        )
    return vocabulary


def _grow(
    vocabulary: dict[str, None],
    size: int,
    alphabet: list[str],
    pairs: Iterator[tuple[int, int]],
    prefix: str,
    show_progress: bool,
) -> list[tuple[str, str]]:
    """Adds the pairs' tokens until the vocabulary is full, and gives the merges."""
    tokens: list[str | None] = [*alphabet]
    merges = []
    with progress_bar("Learning tokens", " tokens", size, show_progress) as bar:
        bar.update(len(vocabulary))
        while len(vocabulary) < size and (pair := next(pairs, None)):
            left, right = tokens[pair[0]], tokens[pair[1]]
            token = left and right and left + right.removeprefix(prefix)
            if not (left and right and token) or len(token.encode()) > MAX_TOKEN_BYTES:
                tokens.append(None)  # no layer would take it
                continue
            tokens.append(token)
            merges.append((left, right))
            bar.update(token not in vocabulary)
            vocabulary[token] = None
    if len(vocabulary) < size:
        warnings.warn(
            f"The data has only enough for {len(vocabulary):,} tokens, not {size:,}.", stacklevel=5
        )
    return merges


def _cut_out(
    special_tokens: Sequence[str], added_tokens: Sequence[AddedToken] | None
) -> Sequence[AddedToken]:
    if added_tokens is not None:
        return added_tokens
    return [AddedToken(text, id) for id, text in enumerate(dict.fromkeys(special_tokens))]


def _ints(values: Iterable[int]) -> np.ndarray:
    return np.fromiter(values, np.int64)
