"""What a layer derives from its definition."""

import functools
import operator

import tensorflow as tf

from kerastok.definition import Definition
from kerastok.formats import ktok


class Lookup:
    """Each table is built when it is first needed."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition

    @functools.cached_property
    def tokens(self) -> tuple[str | None, ...]:
        return self._definition.vocabulary()

    @functools.cached_property
    def stored(self) -> bytes:
        return ktok.to_bytes(self._definition)

    def token(self, id: int) -> str:
        id = operator.index(id)
        token = self.tokens[id] if 0 <= id < len(self.tokens) else None
        if token is None:
            raise ValueError(
                f"No token has the id {id}; the vocabulary has {len(self.tokens)} ids."
            )
        return token

    def id(self, token: str) -> int:
        if token not in self._ids:
            raise ValueError(f"The token {token!r} is not in the vocabulary.")
        return self._ids[token]

    def pieces(self, ids: tf.Tensor) -> tf.Tensor:
        """The token of each id, and an empty string for -1."""
        return tf.gather(self._pieces, ids + 1)

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        ids = {token: id for id, token in enumerate(self.tokens) if token is not None}
        return ids | {token.text: token.id for token in self._definition.added_tokens}

    @functools.cached_property
    def _pieces(self) -> tf.Tensor:
        with tf.init_scope():  # it outlives the function being traced
            return tf.constant(["", *(token or "" for token in self.tokens)])
