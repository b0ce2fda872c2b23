"""Checks that a definition is within the limits, and that its parts agree with each other."""

import contextlib
import gc
import math
from collections.abc import Iterator

from kerastok import limits
from kerastok.definition import BPE, Definition, Model, TextSlot, TokenSlot, Unigram
from kerastok.errors import TokenizerError, UnsupportedError


def check_limit(what: str, value: int, limit: int) -> None:
    if value > limit:
        raise TokenizerError(f"{what} is {value:,}, and kerastok's limit is {limit:,}.")


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A large vocabulary's many small lists set off collections that would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        near = text[max(error.start - 40, 0) :][:80]
        raise TokenizerError(
            f"{near!a} holds a lone surrogate, which is not text. Remove it."
        ) from None


def check_definition(definition: Definition) -> None:
    size = definition.vocabulary_size()
    check_limit("The vocabulary's size", size, limits.MAX_VOCABULARY_SIZE)
    steps = len(definition.normalizer) + len(definition.splitter) + len(definition.decoder)
    check_limit("The number of steps", steps, limits.MAX_STEPS)
    added = [token.text for token in definition.added_tokens]
    added += [token.normalized_text or "" for token in definition.added_tokens]
    check_tokens(added)  # `strings.Tokens` checks the model's
    for token in definition.added_tokens:
        _check_id(f"The added token {token.text!r}", token.id, size)
    _check_id("The start token", definition.start_token_id, size)
    _check_id("The end token", definition.end_token_id, size)
    _check_id("The pad token", definition.pad_token_id, size)
    _check_template(definition, size)
    _check_model(definition.model)
    _check_usage(definition)


def _check_usage(definition: Definition) -> None:
    for side in "padding_side", "truncation_side":
        if (value := getattr(definition, side)) not in ("right", "left"):
            raise TokenizerError(f"{side} must be 'right' or 'left', not {value!r}.")
    check_limit("The prefix's size in bytes", len(utf8(definition.prefix)), limits.MAX_TOKEN_BYTES)
    check_tokens([text for pair in definition.named_tokens for text in pair])
    size = sum(len(utf8(name + source)) for name, source in definition.chat_templates)
    check_limit("The chat templates' size in bytes", size, limits.MAX_CHAT_TEMPLATE_BYTES)
    if len(dict(definition.chat_templates)) < len(definition.chat_templates):
        raise TokenizerError("Two chat templates have the same name. Give each its own.")


def _check_id(what: str, token_id: int | None, size: int) -> None:
    if token_id is not None and not 0 <= token_id < size:
        raise TokenizerError(f"{what} has the id {token_id}, outside the vocabulary of {size}.")


def check_tokens(tokens: list[str]) -> None:
    longest = max(map(len, map(utf8, tokens)), default=0)
    check_limit("The longest token's size in bytes", longest, limits.MAX_TOKEN_BYTES)


def _check_template(definition: Definition, size: int) -> None:
    template = definition.template
    for name, slots, texts in [("single", template.single, [0]), ("pair", template.pair, [0, 1])]:
        check_limit(f"The {name} template's length", len(slots), limits.MAX_TEMPLATE_LENGTH)
        if sorted(slot.index for slot in slots if isinstance(slot, TextSlot)) != texts:
            raise UnsupportedError(f"The {name} template must hold each text exactly once.")
        for slot in slots:
            check_limit("A template's segment id", abs(slot.segment), limits.MAX_VOCABULARY_SIZE)
            if isinstance(slot, TokenSlot):
                _check_id(f"A token of the {name} template", slot.id, size)


def _check_model(model: Model) -> None:
    count = len(model.vocabulary)
    _check_id("The unknown token", model.unknown_id, count)
    if isinstance(model, BPE):
        check_limit("The number of merges", len(model.merges), limits.MAX_MERGES)
        if model.ranks is not None and len(model.ranks) != count:
            raise TokenizerError(f"There are {len(model.ranks)} ranks for {count} tokens.")
    if isinstance(model, Unigram):
        if len(model.scores) != count:
            raise TokenizerError(f"There are {len(model.scores)} scores for {count} tokens.")
        if not all(map(math.isfinite, filter(None, (*model.scores, model.unknown_score)))):
            raise TokenizerError("A Unigram score is not a finite number.")
