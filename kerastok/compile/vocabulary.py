"""What the models' tables share: token ids, token bytes and byte fallback."""

from collections.abc import Sequence

import numpy as np

from kerastok.compile.tables import CODE_POINTS, Ints, Strings
from kerastok.definition import BPE, Unigram, Vocabulary
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import UnsupportedError


def ids_by_token(vocabulary: Vocabulary, only: Sequence[object] | None = None) -> dict[str, int]:
    """Each token's last id, among those whose entry in `only` is not None."""
    return {
        token: index
        for index, token in enumerate(vocabulary)
        if token and (only is None or only[index] is not None)
    }


def token_strings(ids: dict[str, int], count: int, byte_level: bool = False) -> Strings:
    """The tokens' bytes by id. A byte-level token outside the alphabet can't match: it is empty."""
    tokens = [""] * count
    for token, index in ids.items():
        tokens[index] = token
    if not byte_level:
        return Strings.of(list(map(str.encode, tokens)))
    byte_of = np.full(CODE_POINTS, -1, np.int16)
    byte_of[list(map(ord, ALPHABET))] = np.arange(256)
    data = byte_of[np.frombuffer("".join(tokens).encode("utf-32-le"), np.uint32)]
    sizes = np.fromiter(map(len, tokens), np.int32, count)
    owners = np.repeat(np.arange(count, dtype=np.int32), sizes)
    sizes[owners[data < 0]] = 0
    bounds = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    return Strings(data[sizes[owners] > 0].astype(np.uint8), bounds)


def fallback_ids(model: BPE | Unigram) -> Ints:
    """The id of each byte's token, or nothing if the model doesn't fall back to bytes."""
    ids = ids_by_token(model.vocabulary) if model.byte_fallback else {}
    names = [f"<0x{byte:02X}>" for byte in range(256)]
    if not any(name in ids for name in names):
        return np.zeros(0, np.int32)
    # A byte is never needed if UTF-8 has no use for it, or if it is a character with a token.
    for byte, name in enumerate(names):
        needed = chr(byte) not in ids if byte < 0x80 else byte < 0xC0 or 0xC2 <= byte <= 0xF4
        if needed and name not in ids:
            raise UnsupportedError(f"byte_fallback covers only some bytes: {name} is missing.")
    return np.array([ids.get(name, 0) for name in names], np.int32)
