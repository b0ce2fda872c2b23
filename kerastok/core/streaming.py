"""Decodes ids as a model generates them."""

import codecs
import operator
import weakref
from typing import Any

import numpy as np

from kerastok.compile import Compiled
from kerastok.compile.tables import ByteRepair, IdFlag, Strings
from kerastok.core.vocabulary import refuse_id

_Utf8Decoder = codecs.getincrementaldecoder("utf-8")
_REPLACEMENT = "\ufffd".encode()
_UNUSED, _SPECIAL = IdFlag.UNUSED.value, IdFlag.SPECIAL.value

# For each tokenizer, the text of the ids seen so far that give it whatever comes before or after.
_plain_texts: weakref.WeakKeyDictionary[Compiled, dict[int, str]] = weakref.WeakKeyDictionary()


class DecodeStream:
    """Gives text as soon as no later id can change it.

    The results of `step` and a last `flush` join to exactly what `detokenize` gives for all ids.

    >>> from kerastok.definition.alphabet import ALPHABET
    >>> from kerastok.formats.families import byte_pair_definition
    >>> stream = DecodeStream(Compiled(byte_pair_definition(list(ALPHABET), [])))
    >>> [stream.step(byte) for byte in "né".encode()], stream.flush()
    (['n', '', 'é'], '')
    """

    def __init__(self, compiled: Compiled, skip_special_tokens: bool = False) -> None:
        self._tables = compiled.decode
        self._skips_special = bool(skip_special_tokens)
        self._plain_texts = _plain_texts.setdefault(compiled, {})
        self._text = _Utf8Decoder("replace")
        self._run = _ByteRun(self._tables.byte_repair)
        self._restart()

    def _restart(self) -> None:
        self._at_start = not self._tables.edge_is_last
        self._undecided: int | None = None  # an id whose text depends on whether it is the last
        self._is_settled = False  # past the start, with nothing held back

    def step(self, ids: Any) -> str:
        """Takes one id, or a list or vector of them. A bad id leaves the stream as it was."""
        if type(ids) is not int:
            return "".join(map(self.step, list(filter(self._is_kept, _integers(ids)))))
        if self._is_settled and (text := self._plain_texts.get(ids)) is not None:
            return text
        if not self._is_kept(ids):
            return ""
        was_settled, text = self._is_settled, self._text.decode(self._take(ids))
        holds_back = self._undecided is not None or self._run.is_open or self._text.getstate()[0]
        self._is_settled = not (self._at_start or holds_back)
        if was_settled and self._is_settled and not self._tables.flags.item(ids) & _SPECIAL:
            self._plain_texts[ids] = text
        return text

    def flush(self) -> str:
        """Ends the text, and gives what was held back. The stream can then take a new text."""
        rest = b"" if self._undecided is None else self._write(self._undecided, at_edge=True)
        text = self._text.decode(rest + self._run.close(), final=True)
        self._restart()
        return text

    def _is_kept(self, id: int) -> bool:
        size = len(self._tables.flags)
        flags = self._tables.flags.item(id) if 0 <= id < size else _UNUSED
        if self._skips_special:
            return not flags & (_UNUSED | _SPECIAL)
        return not flags & _UNUSED or refuse_id(id, size)

    def _take(self, id: int) -> bytes:
        tables = self._tables
        if not tables.edge_is_last:
            at_edge = self._at_start
            self._at_start = at_edge and bool(tables.flags.item(id) & IdFlag.TRANSPARENT.value)
            return self._write(id, at_edge)
        earlier = b"" if self._undecided is None else self._write(self._undecided, at_edge=False)
        self._undecided = id if self._piece(id, True) != self._piece(id, False) else None
        return earlier + (self._write(id, at_edge=False) if self._undecided is None else b"")

    def _write(self, id: int, at_edge: bool) -> bytes:
        piece = self._piece(id, at_edge)
        if self._tables.flags.item(id) & IdFlag.BYTE.value:
            return self._run.add(_string(self._tables.texts, id), piece)
        return self._run.close() + piece

    def _piece(self, id: int, at_edge: bool) -> bytes:
        edge_texts = self._tables.edge_texts if at_edge else None
        return _string(edge_texts or self._tables.texts, id)


class _ByteRun:
    """Holds the pieces of neighbouring BYTE ids until it is known whether their bytes are bad."""

    def __init__(self, repair: ByteRepair) -> None:
        self._whole_run = repair == ByteRepair.WHOLE_RUN
        self._checker = _Utf8Decoder("surrogateescape")
        self._held: list[bytes] = []
        self._spoiled = False
        self.is_open = False

    def add(self, byte: bytes, piece: bytes) -> bytes:
        self.is_open = True
        if self._spoiled:
            return _REPLACEMENT
        self._held.append(piece)
        return self._settle(self._checker.decode(byte))

    def close(self) -> bytes:
        if not self.is_open:
            return b""
        self.is_open = False
        rest = self._settle(self._checker.decode(b"", final=True))
        self._spoiled = False
        return rest + self._release(len(self._held))

    def _settle(self, characters: str) -> bytes:
        """`characters` are what the oldest unjudged bytes spell, with a surrogate for a bad one."""
        settled = b""
        for character in characters:
            bad = "\udc80" <= character <= "\udcff"
            if self._whole_run and bad:
                self._spoiled = True
                self._checker.reset()
                return self._reject(len(self._held))
            if not self._whole_run:
                settled += self._reject(1) if bad else self._release(len(character.encode()))
        return settled

    def _release(self, count: int) -> bytes:
        pieces = b"".join(self._held[:count])
        del self._held[:count]
        return pieces

    def _reject(self, count: int) -> bytes:
        del self._held[:count]
        return _REPLACEMENT * count


def _integers(ids: Any) -> list[int]:
    values = ids.tolist() if hasattr(ids, "tolist") else np.asarray(ids, object).tolist()
    try:
        return list(map(operator.index, values if isinstance(values, list) else [values]))
    except TypeError:
        raise TypeError(
            "step takes one integer id or a flat list of them. Use one stream for each text."
        ) from None


def _string(strings: Strings, index: int) -> bytes:
    return strings.data[strings.bounds[index] : strings.bounds[index + 1]].tobytes()
