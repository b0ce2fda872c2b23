"""A whole tokenizer as plain data."""

from dataclasses import dataclass
from typing import Literal

from kerastok.definition.decoders import DecodeStep
from kerastok.definition.models import Model, Vocabulary
from kerastok.definition.steps import Step

Side = Literal["right", "left"]


@dataclass(frozen=True)
class AddedToken:
    """A token beside the model's, or one of the model's that needs flags.

    If `matched`, it is found in the raw text or, if it has a `normalized_text`, as that string in
    the normalized text. `lstrip` and `rstrip` swallow the whitespace beside it. `special` tokens
    are the ones that `skip_special_tokens` and `split_special_tokens` act on.
    """

    text: str
    id: int
    special: bool = True
    matched: bool = True
    normalized_text: str | None = None
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False


@dataclass(frozen=True)
class TokenSlot:
    id: int
    segment: int = 0


@dataclass(frozen=True)
class TextSlot:
    index: int  # 0 for the text, 1 for its pair
    segment: int = 0


Slot = TokenSlot | TextSlot


@dataclass(frozen=True)
class Template:
    """Where the model's tokens stand around one text, and around a pair.

    With `trim_offsets`, a token's span leaves out the spaces at its ends. `trim_keeps_prefix`
    spares a single space before a text's first token.
    """

    single: tuple[Slot, ...] = (TextSlot(0),)
    pair: tuple[Slot, ...] = (TextSlot(0), TextSlot(1, segment=1))
    trim_offsets: bool = False
    trim_keeps_prefix: bool = False


@dataclass(frozen=True)
class Definition:
    """Everything that decides a tokenizer's ids. It is the only thing that kerastok stores.

    With `split_special_tokens`, special tokens in a text are plain text. `prefix` is put before
    each text, but not before its pair. The two sides are the defaults of the options so named.
    `named_tokens` pairs names such as "mask_token" with their text, as a model's folder states
    them, where a chat template uses them or the other fields don't tell them; the name
    "additional_special_tokens" may repeat. `chat_templates` pairs names, of which the usual one is
    "default", with Jinja source.
    """

    model: Model
    added_tokens: tuple[AddedToken, ...] = ()
    normalizer: tuple[Step, ...] = ()
    splitter: tuple[Step, ...] = ()
    template: Template = Template()
    decoder: tuple[DecodeStep, ...] = ()
    start_token_id: int | None = None
    end_token_id: int | None = None
    pad_token_id: int | None = None
    split_special_tokens: bool = False
    prefix: str = ""
    padding_side: Side = "right"
    truncation_side: Side = "right"
    named_tokens: tuple[tuple[str, str], ...] = ()
    chat_templates: tuple[tuple[str, str], ...] = ()

    def vocabulary_size(self) -> int:
        return max([len(self.model.vocabulary), *(token.id + 1 for token in self.added_tokens)])

    def vocabulary(self) -> Vocabulary:
        """Every id's token, added ones included; None where an id has none."""
        tokens = list(self.model.vocabulary)
        tokens += [None] * (self.vocabulary_size() - len(tokens))
        for token in self.added_tokens:
            tokens[token.id] = token.text
        return tuple(tokens)

    def token_id(self, text: str) -> int | None:
        """One token's id, found by a search. A repeated token takes its last id."""
        added = [token.id for token in self.added_tokens if token.text == text]
        tokens = self.model.vocabulary
        if added or text not in tokens:
            return max(added, default=None)
        return len(tokens) - 1 - tokens[::-1].index(text)

    def __repr__(self) -> str:
        return f"<Definition: {type(self.model).__name__}, {self.vocabulary_size()} ids>"
