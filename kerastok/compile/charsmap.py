"""Unpacks SentencePiece's character map: a size, a darts-clone trie, and NUL-ended texts."""

import numpy as np

from kerastok import limits
from kerastok.compile import patterns
from kerastok.compile.checks import check_limit, utf8
from kerastok.compile.strings import bounds_of, ranges
from kerastok.compile.tables import Rewrite, Strings
from kerastok.definition import Precompiled
from kerastok.errors import TokenizerError


def rewrite_tables(step: Precompiled) -> Rewrite:
    # No map at all is a trie with no keys.
    charsmap = step.charsmap or (1024).to_bytes(4, "little") + bytes(1024)
    size = int.from_bytes(charsmap[:4], "little")
    check_limit("The character map's size in bytes", len(charsmap), limits.MAX_CHARSMAP_BYTES)
    if size == 0 or size % 1024 or size > len(charsmap) - 4:
        raise _damaged("its trie has an impossible size")
    units = np.frombuffer(charsmap, "<u4", size // 4, 4).astype(np.int64)
    bases = np.arange(len(units)) ^ (units >> 10 << (units >> 6 & 8))
    reached, depth = _walk(units, bases)

    ends_key = reached & (units >> 8 & 1 == 1)
    starts, numbers = np.unique(units[bases[ends_key]] & 0x7FFFFFFF, return_inverse=True)
    values = np.full(len(units), -1, np.int32)
    values[ends_key] = numbers
    protected = [utf8(text) for text in dict.fromkeys(step.protected) if text]
    longest = max(map(len, protected), default=0)
    check_limit("A user-defined symbol's size in bytes", longest, limits.MAX_TOKEN_BYTES)
    return Rewrite(
        root=int(bases[0]),
        labels=np.where(reached, units & 0xFF, -1).astype(np.int32),
        children=np.where(reached, bases, 0).astype(np.int32),
        values=values,
        depth=depth,
        replacements=_texts_at(np.frombuffer(charsmap, np.uint8, offset=4 + size), starts),
        protected=Strings.of(protected),
        graphemes=patterns.graphemes() if step.by_grapheme else None,
    )


def _walk(units: np.ndarray, bases: np.ndarray) -> tuple[np.ndarray, int]:
    """Which nodes some key passes, and the longest key's size."""
    all_labels = units & 0x800000FF
    children = np.flatnonzero((all_labels > 0) & (all_labels < 256))
    parents = children ^ all_labels[children]  # as bases
    reached = np.zeros(len(units), np.bool_)
    # The bases at this depth, each with the number of bytes that its character still lacks.
    current, left = bases[:1], np.zeros(1, np.int64)
    for depth in range(limits.MAX_CHARSMAP_KEY_BYTES + 1):
        if current.max() >= len(units):
            raise _damaged("its trie points outside itself")
        states = np.zeros((len(units), 4), np.bool_)
        states[current, left] = True
        found, lacking = np.divmod(np.flatnonzero(states.take(parents, axis=0)), 4)
        if not len(found):
            return reached, depth
        nodes = children[found]
        labels = all_labels[nodes]
        follows = np.searchsorted([0xC0, 0xE0, 0xF0], labels, side="right")
        left = np.where(lacking > 0, lacking - 1, follows)
        if ((labels >> 6 == 2) != (lacking > 0)).any() or (units[nodes] >> 8 & 1)[left > 0].any():
            raise _damaged("a key is not UTF-8")
        reached[nodes] = True
        current = bases[nodes]
    raise _damaged(f"a key is longer than {limits.MAX_CHARSMAP_KEY_BYTES} bytes")


def _texts_at(pool: np.ndarray, starts: np.ndarray) -> Strings:
    ends = np.flatnonzero(pool == 0)
    try:
        sizes = ends[np.searchsorted(ends, starts)] - starts
        if (
            sizes.max(initial=0) >= limits.MAX_TOKEN_BYTES
            or sizes.sum() > limits.MAX_CHARSMAP_BYTES
        ):
            raise _damaged("its replacements are too long")
        with_ends = pool[ranges(starts, sizes + 1)]
        with_ends.tobytes().decode()
    except (IndexError, UnicodeDecodeError):
        raise _damaged("a replacement is cut off or not UTF-8") from None
    return Strings(with_ends[with_ends != 0], bounds_of(sizes))


def _damaged(cause: str) -> TokenizerError:
    return TokenizerError(f"The character map is damaged: {cause}. Fetch the tokenizer again.")
