"""Tells the special tokens that a template writes from those that are spelled in a message.

Before a template runs, each special token in its own text gets a mark: a secret, and the token's
id. With the secret ^4711, "<|im_end|>" becomes "^47110000002<|im_end|>". The result is tokenized
by a twin of the tokenizer whose special tokens are spelled that way. No message knows the secret,
so however its text is cut, changed or joined, it is plain text to the twin.
"""

import bisect
import dataclasses
import re
import secrets
from collections.abc import Iterator

import numpy as np

from kerastok.compile import normalize
from kerastok.definition import BPE, AddedToken, Definition, Model, NumberedMerges

_SECRET_DIGITS, _NUMBER_DIGITS = 18, 7


class Marks:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.tokens = {t.id: t for t in definition.added_tokens if t.special}
        self.ids = {token.text: id for id, token in self.tokens.items()}
        self._sorted = sorted(self.ids)
        self._added = {t.text for t in definition.added_tokens if t.matched or t.special}
        self._lengths = sorted(set(map(len, self._added)), reverse=True)
        firsts = "|".join({re.escape(text[0]) for text in self._added if text})
        self._firsts = re.compile(firsts or "(?!)")
        # Digits outlast changes of case, JSON and normalizers. No token may reach into the sign.
        used = "".join(self._added)
        sign = next((sign for sign in "^`@$;&" if sign not in used), "\x7f")
        self.secret = f"{sign}{secrets.randbelow(10**_SECRET_DIGITS):0{_SECRET_DIGITS}}"
        self.width = len(self.secret) + _NUMBER_DIGITS
        self._pattern = re.compile(rf"{re.escape(self.secret)}([0-9]{{{_NUMBER_DIGITS}}})")
        # Such tokens are matched or not by what stands beside them.
        self.may_not_match = any(
            token.single_word or (token.normalized_text is not None and definition.normalizer)
            for token in self.tokens.values()
        )

    def mark(self, number: int) -> str:
        return f"{self.secret}{number:0{_NUMBER_DIGITS}}"

    def marked(self, token: str) -> str:
        """The text with its mark, if it is a special token."""
        return self.mark(self.ids[token]) + token if token in self.ids else token

    def find_marks(self, text: str) -> Iterator[tuple[int, int]]:
        """The place and number of each mark."""
        return ((match.start(), int(match[1])) for match in self._pattern.finditer(text))

    def unmarked(self, text: str) -> str:
        return self._pattern.sub("", text) if self.secret in text else text

    def last_token(self, text: str) -> AddedToken | None:
        """The marked token that the text ends with."""
        match = self._pattern.match(text, max(text.rfind(self.secret), 0))
        token = self.tokens.get(int(match[1])) if match else None
        return token if token and text.endswith(self.mark(token.id) + token.text) else None

    def token_at(self, text: str, at: int) -> str:
        """The longest added token that starts there, special or not; else an empty string."""
        found = (text[at : at + length] for length in self._lengths)
        return next((token for token in found if token in self._added), "")

    def find_tokens(self, text: str, unfinished: bool = False) -> Iterator[tuple[int, str]]:
        """The place and text of each special token that the tokenizer would find.

        With `unfinished`, also each place where one may start that the text leaves unfinished,
        as in "<|" and "<|%s|>". Those have no text.
        """
        end = 0
        for match in self._firsts.finditer(text):
            if (at := match.start()) < end:
                continue
            token = self.token_at(text, at)
            end = at + len(token)
            if token in self.ids:
                yield at, token
            elif unfinished and self._starts_token(text[at : at + self._lengths[0]]):
                yield at, ""

    def _starts_token(self, rest: str) -> bool:
        start = rest[0] + re.split("[%{]", rest[1:], maxsplit=1)[0]
        index = bisect.bisect_right(self._sorted, start)
        return index < len(self._sorted) and self._sorted[index].startswith(start)

    def twin(self) -> Definition:
        """The tokenizer that makes special tokens of marked text, and of nothing else."""
        definition = self._definition
        tokens = (self._marked_token(t) if t.special else t for t in definition.added_tokens)
        model = _without(definition.model, set(self.tokens))
        return dataclasses.replace(definition, model=model, added_tokens=tuple(tokens))

    def _marked_token(self, token: AddedToken) -> AddedToken:
        mark, normalized = self.mark(token.id), token.normalized_text
        if normalized is not None:
            steps = self._definition.normalizer
            is_as_written = normalize(steps, token.text) != normalized
            normalized = mark + normalized if is_as_written else normalize(steps, mark + token.text)
        return dataclasses.replace(token, text=mark + token.text, normalized_text=normalized)


def _without(model: Model, ids: set[int]) -> Model:
    """A model that can't spell these tokens itself, as T5's spells "</s>" from plain text.

    A single character stays, since there is no other way to write it.
    """
    tokens = list(model.vocabulary)
    gone = {tokens[id]: id for id in ids if id < len(tokens) and len(tokens[id] or "") > 1}
    if not gone:
        return model
    for id in gone.values():
        tokens[id] = None
    vocabulary = tuple(tokens)
    if not isinstance(model, BPE):
        return dataclasses.replace(model, vocabulary=vocabulary)
    merges = model.merges
    if isinstance(merges, NumberedMerges):
        is_gone = np.isin(merges.ids, list(gone.values())).any(axis=1)
        merges = NumberedMerges(vocabulary, merges.ids[~is_gone])
    else:
        merges = tuple(pair for pair in merges if gone.keys().isdisjoint([*pair, "".join(pair)]))
    return dataclasses.replace(model, vocabulary=vocabulary, merges=merges)
