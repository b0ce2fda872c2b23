"""Looks up a definition's tokens."""

import functools
import operator
from typing import NoReturn

import numpy as np

from kerastok.definition import Definition
from kerastok.formats import adjust


class Vocabulary:
    """Each table is built when it is first needed."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition

    @property
    def start_token_id(self) -> int | None:
        return self.definition.start_token_id

    @property
    def end_token_id(self) -> int | None:
        return self.definition.end_token_id

    @property
    def pad_token_id(self) -> int:
        """The id that pads rows; 0 for a model that has no such token."""
        return self.definition.pad_token_id or 0

    @property
    def mask_token_id(self) -> int | None:
        return adjust.named_token_id(self.definition, "mask_token")

    @property
    def unknown_token_id(self) -> int | None:
        return adjust.named_token_id(self.definition, "unk_token")

    @property
    def special_token_ids(self) -> list[int]:
        """The ids that `skip_special_tokens` leaves out, in order."""
        return sorted(self._special_ids)

    def vocabulary_size(self) -> int:
        return len(self._tokens)

    def get_vocabulary(self) -> list[str | None]:
        """The token of each id; None where an id has none."""
        return list(self._tokens)

    def token_to_id(self, token: str) -> int:
        if token not in self._ids:
            raise ValueError(f"The token {token!r} is not in the vocabulary.")
        return self._ids[token]

    def id_to_token(self, id: int) -> str:
        id = operator.index(id)
        token = self._tokens[id] if 0 <= id < len(self._tokens) else None
        return refuse_id(id, len(self._tokens)) if token is None else token

    @functools.cached_property
    def pieces(self) -> np.ndarray:
        """The token of each id, and an empty string where there is none, as for the id -1."""
        return np.array([*(token or "" for token in self._tokens), ""], object)

    @functools.cached_property
    def _tokens(self) -> tuple[str | None, ...]:
        return self.definition.vocabulary()

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        ids = {token: id for id, token in enumerate(self._tokens) if token is not None}
        return ids | {token.text: token.id for token in self.definition.added_tokens}

    @functools.cached_property
    def _special_ids(self) -> frozenset[int]:
        return frozenset(token.id for token in self.definition.added_tokens if token.special)


def refuse_id(id: int, size: int) -> NoReturn:
    raise ValueError(f"No token has the id {id}; the vocabulary has {size} ids.")
