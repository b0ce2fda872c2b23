"""A compiled tokenizer: integer tables, and what an engine must do with each.

The tables hold all knowledge of Unicode and of the vocabulary. An engine builds the indexes that
suit it (hash tables, tries) from them.

An engine reads a text as `bytes.decode("utf-8", "replace")` does. Character `i` starts with the
span `(i, i + 1)`, and the text starts as one piece. The steps run in order, each on every piece
by itself; a piece that becomes empty is dropped, and a piece that `MatchTokens` made is a
finished token that later steps leave alone. The model turns each remaining piece into ids. A
token's span runs from the start of its first character's span to the end of its last one's,
whole characters even if it has only some of their bytes, and is then trimmed. Spans in bytes are
those spans, through the position of each character in the input. A token's word is the index of
its piece in its text, finished tokens included.
"""

import itertools
from dataclasses import dataclass
from enum import IntEnum, IntFlag

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Bytes = NDArray[np.uint8]

CODE_POINTS = 0x110000
BLOCK = 128


@dataclass(frozen=True, eq=False)
class CodePointTable:
    """The value of code point `c` is `values[blocks[c // BLOCK] * BLOCK + c % BLOCK]`."""

    blocks: Ints
    values: Ints

    @staticmethod
    def from_dense(dense: NDArray[np.integer]) -> "CodePointTable":
        rows = dense.reshape(-1, BLOCK)
        # Most blocks repeat the one before them, and need no look-up of their own.
        is_new = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
        seen: dict[bytes, int] = {}
        found = [seen.setdefault(row.tobytes(), len(seen)) for row in rows[is_new].astype(np.int32)]
        blocks = np.array(found, np.int32)[np.cumsum(is_new) - 1]
        return CodePointTable(blocks, np.frombuffer(b"".join(seen), np.int32))

    def dense(self) -> Ints:
        return self.values.reshape(-1, BLOCK)[self.blocks].ravel()

    def __getitem__(self, code_point: int) -> int:
        return int(self.values[self.blocks[code_point // BLOCK] * BLOCK + code_point % BLOCK])


@dataclass(frozen=True, eq=False)
class Strings:
    """String `i` is `data[bounds[i]:bounds[i + 1]]`."""

    data: Bytes
    bounds: Ints

    @staticmethod
    def of(strings: list[bytes]) -> "Strings":
        bounds = np.cumsum([0, *map(len, strings)], dtype=np.int32)
        return Strings(np.frombuffer(b"".join(strings), np.uint8), bounds)

    def to_list(self) -> list[bytes]:
        data, bounds = self.data.tobytes(), self.bounds.tolist()
        return [data[start:end] for start, end in itertools.pairwise(bounds)]

    def __len__(self) -> int:
        return len(self.bounds) - 1


class Mark(IntFlag):
    BEGINS = 1  # a stretch begins at this character; always set on a piece's first one
    SELECTED = 2  # the same for every character of a stretch


@dataclass(frozen=True, eq=False)
class Automaton:
    """Divides a piece into stretches in two passes, so any pattern takes linear time.

    From the right, `b[i] = backward[b[i + 1], classes[text[i]]]` with `b[n] = 0` sums up what
    follows. From the left, `f[i] = forward[f[i - 1], b[i]]` with `f[-1] = 0` then never has to
    back up. Character `i` gets `marks[f[i]]`.
    """

    classes: CodePointTable
    backward: Ints  # [backward states, classes]
    forward: Ints  # [forward states, backward states]
    marks: Ints  # [forward states]


class TokenFlag(IntFlag):
    LSTRIP = 1
    RSTRIP = 2
    SINGLE_WORD = 4
    IGNORED = 8


class CharacterKind(IntFlag):
    WHITESPACE = 1
    WORD = 2


@dataclass(frozen=True, eq=False)
class MatchTokens:
    """Finds `tokens` (distinct, not empty), leftmost first and then longest, without overlap.

    A match stays plain text if it is IGNORED, or SINGLE_WORD with a WORD character beside it; the
    search goes on after it all the same. Otherwise it becomes a finished token, which takes in
    the WHITESPACE before it (LSTRIP; up to the previous token) and after it (RSTRIP). No token
    starts with whitespace if any is RSTRIP.
    """

    tokens: Strings
    ids: Ints
    flags: Ints
    kinds: CodePointTable


ITSELF = -1


@dataclass(frozen=True, eq=False)
class MapCharacters:
    """Replaces `c` by `items[bounds[r]:bounds[r + 1]]`, where `r = recipes[c]`.

    An item is a code point or ITSELF. Recipe 0 is `[ITSELF]`. Each new character keeps c's span.
    """

    recipes: CodePointTable
    bounds: Ints
    items: Ints


@dataclass(frozen=True, eq=False)
class ReorderMarks:
    """Stably sorts each run of characters with a combining class above 0.

    A character has its own span if it starts its piece, or if its span starts elsewhere than the
    previous character's. Once sorted, those characters take the run's own spans in their old
    order. Any other takes the span of the character now before it, or the run's first span.
    """

    combining_classes: CodePointTable


@dataclass(frozen=True, eq=False)
class Compose:
    """Unicode's canonical composition, Hangul included.

    The own spans (see `ReorderMarks`) are dealt out again in order. Each remaining character uses
    up as many as its parts had, and takes the first of them, or else the last one used up. Where
    that starts as its old span does, it keeps the old one.
    """

    combining_classes: CodePointTable
    pairs: Ints  # [pairs, 3]: starter, following character, composite


@dataclass(frozen=True, eq=False)
class ReplaceMatches:
    """Replaces each SELECTED stretch by `content`, which takes the span of its last character."""

    automaton: Automaton
    content: Bytes


@dataclass(frozen=True, eq=False)
class PrependText:
    """Puts `text` before a piece, with the span of its first character.

    Not if that character is one of `unless`, or if `first_only` and its span starts after 0.
    """

    text: Bytes
    unless: Ints
    first_only: bool


GRAPHEME_BYTES = 5


@dataclass(frozen=True, eq=False)
class Rewrite:
    """Replaces keys of a trie over bytes.

    From `base = root`, byte `x` leads to `node = base ^ x` if `labels[node] == x`, and on with
    `base = children[node]`. A key ends there if `values[node] >= 0`, and that indexes
    `replacements`. Keys are whole characters and at most `depth` bytes. `base ^ x` is in range.

    Without `graphemes`, from left to right: the longest `protected` string is copied, or else the
    longest key is replaced, or else one character is copied.

    With `graphemes`: a stretch of at most GRAPHEME_BYTES bytes that starts with a key is replaced
    whole, by its shortest key. In other stretches each character that is a key is replaced. The
    span of a piece's first new character then starts where its first old one's did.

    Character `k` of a replacement takes the span of character `k` of what it replaces, or of the
    last one.
    """

    root: int
    labels: Ints
    children: Ints
    values: Ints
    depth: int
    replacements: Strings
    protected: Strings
    graphemes: Automaton | None


@dataclass(frozen=True, eq=False)
class SpellBytes:
    """Replaces each byte `x` by the character `alphabet[x]`, with its character's span."""

    alphabet: Ints


@dataclass(frozen=True, eq=False)
class TileSpans:
    """Ends each span where the next one starts, and a piece's last one at the end of the text."""


@dataclass(frozen=True, eq=False)
class SplitPieces:
    """Makes each stretch a piece, and drops the SELECTED ones."""

    automaton: Automaton


StepTables = (
    MatchTokens
    | MapCharacters
    | ReorderMarks
    | Compose
    | ReplaceMatches
    | PrependText
    | Rewrite
    | SpellBytes
    | TileSpans
    | SplitPieces
)


@dataclass(frozen=True, eq=False)
class WordPieceTables:
    """Takes the longest token again and again; after the first, only those that start `prefix`.

    A word that gets stuck, or is longer than `max_length`, is one `unknown_id`. In every model's
    `tokens`, the index is the id, an empty string is never matched, and the rest are distinct.
    """

    tokens: Strings
    prefix: Bytes
    unknown_id: int
    max_length: int
    length_in_bytes: bool


@dataclass(frozen=True, eq=False)
class BytePairTables:
    """Starts with a symbol for each unit, and merges the lowest-ranked pair, leftmost first.

    A symbol is an index into `tokens`, and is its own id below `id_count`; above, it gives
    `missing_id`. A unit is a byte if `byte_level`, or else a character. Its symbol is in
    `symbols`, or in `final_symbols` for a word's last unit. Where that is -1, the unit's bytes
    become `fallback[byte]` if that isn't empty; otherwise the unit becomes `unknown`, once for a
    run of them if `fuse_unknown`, or is dropped if `unknown` is -1.

    If `ranks` is empty, a pair's rank is its row in `merges`, where pairs are distinct. Otherwise
    any two symbols whose tokens join to token `t` merge at `ranks[t]`, unless that is -1; ranks
    are below `len(ranks)` and may repeat. With `whole_words`, a word that is a token is that token.

    `cuts` divides a word into stretches that give the same tokens when merged apart.
    """

    tokens: Strings
    id_count: int
    missing_id: int
    byte_level: bool
    symbols: CodePointTable
    final_symbols: CodePointTable | None
    fallback: Ints
    unknown: int
    fuse_unknown: bool
    merges: Ints  # [merges, 3]: left, right, result
    ranks: Ints
    whole_words: bool
    cuts: Automaton | None


RESET_SCORE = 100_000.0


@dataclass(frozen=True, eq=False)
class UnigramTables:
    """Finds the best path through a word.

    For each character position from the left, each token that starts there offers
    `score + best[start]` to its end, shorter tokens first, and wins only if it is the first offer
    or strictly higher. If none is one character long, `unknown_id` offers `unknown_score` for it.
    Sums are float64. With `single_precision` they are float32, and before a position whose best
    is beyond ±RESET_SCORE, that best is subtracted from itself and from all offers made so far.

    A run of `unknown_id` on the path is one token. If `fallback` isn't empty, the run's bytes
    become `fallback[byte]` instead, each with the run's span, unless it is just the text of that
    token.
    """

    tokens: Strings
    scores: NDArray[np.float64]
    unknown_id: int
    unknown_score: float
    fallback: Ints
    single_precision: bool


ModelTables = WordPieceTables | BytePairTables | UnigramTables


@dataclass(frozen=True, eq=False)
class Trim:
    """Narrows the span of token `t`, in characters, as `tokenizers` does.

    `left` is `lefts[t]` plus the whitespace characters that an added token took in before it, and
    `right` likewise; both are 0 for the id -1. With `keeps_prefix`, a `left` of 1 counts as 0 for
    a text's first token or a span that starts at 0. Then `start = min(start + left, end)` and, if
    `end >= right`, `end = max(end - right, start)`.
    """

    lefts: Ints
    rights: Ints
    keeps_prefix: bool


@dataclass(frozen=True, eq=False)
class EncodeTables:
    """`before` and `after` are the template's ids for one text: span (0, 0) and word -1."""

    steps: tuple[StepTables, ...]
    model: ModelTables
    trim: Trim | None
    before: Ints
    after: Ints


class IdFlag(IntFlag):
    UNUSED = 1  # no token has this id
    SPECIAL = 2
    BYTE = 4
    TRANSPARENT = 8


class ByteRepair(IntEnum):
    WHOLE_RUN = 0  # in a run that is not well-formed, every byte is bad
    EACH_BYTE = 1  # only the bytes that are not part of a well-formed character are bad


@dataclass(frozen=True, eq=False)
class DecodeTables:
    """Turns a row of ids into text.

    An id that is out of range or UNUSED is an error. SPECIAL ids are taken out first, if the
    caller skips them. Id `t` then writes `texts[t]`, or `edge_texts[t]` at the edge: the row's
    last id if `edge_is_last`, or else each id that has only TRANSPARENT ones before it. A BYTE id's
    `texts[t]` is one byte; if `byte_repair` finds it bad in its run of BYTE ids, it writes U+FFFD.
    Last, the row's bytes are repaired as `bytes.decode("utf-8", "replace")` does.
    """

    texts: Strings
    edge_texts: Strings | None  # None if they are `texts`
    edge_is_last: bool
    flags: Ints
    byte_repair: ByteRepair
