"""Changes that a user or a folder's settings may ask for in a tokenizer that has been read."""

import dataclasses
import operator
from collections.abc import Iterable

from kerastok import limits
from kerastok.compile import normalize
from kerastok.compile.checks import check_limit
from kerastok.compile.strings import find_tokens
from kerastok.definition import (
    AddedToken,
    ByteLevel,
    DecodeByteLevel,
    DecodeSentencePiece,
    Definition,
    Slot,
    Template,
    TextSlot,
    TokenSlot,
    WordPiece,
)
from kerastok.errors import TokenizerError
from kerastok.formats import parts
from kerastok.formats.vocabulary import token_list

NO_ID = -1  # of a token that `add_tokens` is yet to number


def with_prefix_space(definition: Definition, space: bool) -> Definition:
    match definition.splitter:
        case (ByteLevel() as step,) if step.add_prefix_space == space:
            return definition
        case (ByteLevel() as step,):
            return dataclasses.replace(
                definition,
                splitter=(ByteLevel(space, step.use_regex),),
                template=dataclasses.replace(definition.template, trim_keeps_prefix=space),
            )
    raise TokenizerError(
        "add_prefix_space is for tokenizers that split as GPT-2 and RoBERTa do, and this one "
        "doesn't. Leave it out."
    )


def with_special_tokens_matched(definition: Definition) -> Definition:
    tokens = (
        dataclasses.replace(token, matched=token.matched or token.special)
        for token in definition.added_tokens
    )
    return dataclasses.replace(definition, added_tokens=tuple(tokens), split_special_tokens=False)


def with_tokens(definition: Definition, tokens: Iterable[str], special: bool = False) -> Definition:
    """As `add_tokens` or `add_special_tokens` in `tokenizers`: a known token keeps its id."""
    texts = token_list(tokens, "tokens")
    if "" in texts:
        raise TokenizerError("A token can't be empty. Take '' out of `tokens`.")
    new = (
        AddedToken(t, NO_ID, bool(special), normalized_text=None if special else t) for t in texts
    )
    return add_tokens(definition, new, definition.vocabulary_size())


def add_tokens(
    definition: Definition, tokens: Iterable[AddedToken], first_id: int = 0
) -> Definition:
    """A known token keeps its id and takes the new flags. Others are numbered on.

    The ids that a file states play no part, as in `tokenizers`.
    """
    tokens, vocabulary = list(tokens), definition.model.vocabulary
    if not tokens:
        return definition
    ids = {token.text: token.id for token in definition.added_tokens}
    wanted = {token.text for token in tokens} - ids.keys()
    # Where added tokens decode as they are, "é" is that letter and not the vocabulary's byte 0xE9.
    decodes_raw = DecodeByteLevel(added_tokens_raw=True) in definition.decoder
    if findable := set(filter(str.isascii, wanted)) if decodes_raw else wanted:
        ids |= find_tokens(vocabulary, findable)
    next_id = max([first_id, *(token.id + 1 for token in definition.added_tokens)])
    if wanted - ids.keys():
        # `tokenizers` counts a repeated token once. Only a vocab.txt, and so WordPiece, has any.
        tokens_once = set(vocabulary) if isinstance(definition.model, WordPiece) else vocabulary
        next_id = max(next_id, len(tokens_once) - operator.countOf(tokens_once, None))
    added = {token.id: token for token in definition.added_tokens}
    for token in tokens:
        if not token.text:
            continue
        if token.text not in ids:
            ids[token.text] = next_id
            next_id += 1
        id = ids[token.text]
        special = token.special or (id in added and added[id].special)
        added[id] = dataclasses.replace(token, id=id, special=special)
    normalized = (_normalized(added[id], definition) for id in sorted(added))
    return dataclasses.replace(definition, added_tokens=tuple(normalized))


def _normalized(token: AddedToken, definition: Definition) -> AddedToken:
    if token.normalized_text is None or not definition.normalizer:
        return token
    if any(isinstance(step, DecodeSentencePiece) for step in definition.decoder):
        # SentencePiece marks a text's start, so once normalized the token would match only there.
        is_own = token.text in definition.model.vocabulary
        return token if is_own else dataclasses.replace(token, normalized_text=None)
    check_limit("An added token's length", len(token.text), limits.MAX_TOKEN_BYTES)
    return dataclasses.replace(token, normalized_text=normalize(definition.normalizer, token.text))


def with_markers(
    definition: Definition,
    *,
    pad_token: str | None = None,
    start_token: str | None = None,
    end_token: str | None = None,
    add_start_token: bool | None = None,
    add_end_token: bool | None = None,
) -> Definition:
    """Chooses the pad, start and end tokens, and whether rows have them. None changes nothing.

    Where a pair is two texts framed alike, as in Llama's `<s> A <s> B`, both frames change.
    Otherwise, as in BERT's `[CLS] A [SEP] B [SEP]`, only the row's two ends do.
    """
    start = _token_id(definition, "start_token", start_token, definition.start_token_id)
    end = _token_id(definition, "end_token", end_token, definition.end_token_id)
    for name, wanted, id in ("start", add_start_token, start), ("end", add_end_token, end):
        if wanted and id is None:
            raise TokenizerError(
                f"add_{name}_token needs a token, and this model has no {name} token. "
                f"Name one with `{name}_token`."
            )

    def framed(slots: tuple[Slot, ...]) -> tuple[Slot, ...]:
        if start_token is not None or add_start_token is not None:
            slots = _with_first(slots, start, add_start_token)
        if end_token is not None or add_end_token is not None:
            slots = _with_first(slots[::-1], end, add_end_token)[::-1]
        return slots

    template = definition.template
    pair = tuple(slot for half in _frames(template) for slot in framed(half))
    chosen = {"pad_token": pad_token, "bos_token": start_token, "eos_token": end_token}
    return dataclasses.replace(
        definition,
        template=dataclasses.replace(template, single=framed(template.single), pair=pair),
        start_token_id=start,
        end_token_id=end,
        pad_token_id=_token_id(definition, "pad_token", pad_token, definition.pad_token_id),
        named_tokens=tuple(
            (name, chosen.get(name) or text) for name, text in definition.named_tokens
        ),
    )


def _token_id(
    definition: Definition, option: str, text: str | None, default: int | None
) -> int | None:
    if text is None:
        return default
    if not isinstance(text, str):
        raise TypeError(f"`{option}` must be a token's text, such as '<pad>', not {text!r}.")
    id = definition.token_id(text)
    if id is None:
        raise TokenizerError(
            f"`{option}` is {text[:80]!r}, which the vocabulary lacks. Choose one of its tokens, "
            f"or first add this one: grown = tok.with_tokens([{text[:80]!r}], special=True), and "
            f"then load(grown.to_bytes(), {option}=...)."
        )
    return id


def _frames(template: Template) -> list[tuple[Slot, ...]]:
    """The pair template's two halves if each is like the single one, or else the whole of it."""
    ids = [slot.id if isinstance(slot, TokenSlot) else None for slot in template.pair]
    half = len(template.single)
    return (
        [template.pair[:half], template.pair[half:]] if ids == ids[:half] * 2 else [template.pair]
    )


def _with_first(slots: tuple[Slot, ...], id: int | None, wanted: bool | None) -> tuple[Slot, ...]:
    """Replaces, adds or removes the token before all else. None for `wanted` only replaces it."""
    has_token = not isinstance(slots[0], TextSlot)
    rest = slots[1:] if has_token else slots
    if id is None or not (has_token if wanted is None else wanted):
        return rest
    return (TokenSlot(id, slots[0].segment), *rest)


def named_token_id(definition: Definition, name: str) -> int | None:
    """The id of a token such as "mask_token" or "unk_token", if the model has one."""
    stated = dict(definition.named_tokens).get(name)
    if stated is not None:
        return definition.token_id(stated)
    if name == "unk_token" and definition.model.unknown_id is not None:
        return definition.model.unknown_id
    if name in ("bos_token", "cls_token"):
        return definition.start_token_id
    if name in ("eos_token", "sep_token"):
        return definition.end_token_id
    if name == "pad_token" and definition.pad_token_id:  # 0 may only mean that there is none
        return definition.pad_token_id
    return parts.usual_id(definition, name)
