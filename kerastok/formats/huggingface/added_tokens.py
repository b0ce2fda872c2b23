"""Added tokens, numbered as `tokenizers` numbers them."""

import dataclasses
from collections.abc import Iterable

from kerastok import limits
from kerastok.compile import normalize
from kerastok.compile.checks import check_limit
from kerastok.definition import AddedToken, DecodeByteLevel, Definition, Unigram
from kerastok.formats.fields import Fields
from kerastok.formats.vocabulary import token_ids

NO_ID = -1


def read_token(entry: Fields, special: bool = False) -> AddedToken:
    """The token's flags. `add_tokens` gives it its id and its normalized text."""
    text, special = entry.text("content"), entry.flag("special", False) or special
    return AddedToken(
        text,
        NO_ID,
        special=special,
        normalized_text=text if entry.flag("normalized", not special) else None,
        lstrip=entry.flag("lstrip", False),
        rstrip=entry.flag("rstrip", False),
        single_word=entry.flag("single_word", False),
    )


def add_tokens(
    definition: Definition, tokens: Iterable[AddedToken], first_id: int = 0
) -> Definition:
    """A known token keeps its id and takes the new flags. Others are numbered on.

    The ids that a file states play no part, as in `tokenizers`.
    """
    ids = token_ids(definition.model.vocabulary)
    size = len(definition.model.vocabulary if isinstance(definition.model, Unigram) else ids)
    if DecodeByteLevel(added_tokens_raw=True) in definition.decoder:
        # Here an added "é" is that letter, where the vocabulary's "é" stands for the byte 0xE9.
        ids = {text: id for text, id in ids.items() if text.isascii()}
    next_id = max([first_id, size, *(token.id + 1 for token in definition.added_tokens)])
    ids.update((token.text, token.id) for token in definition.added_tokens)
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
    check_limit("An added token's length", len(token.text), limits.MAX_TOKEN_BYTES)
    return dataclasses.replace(token, normalized_text=normalize(definition.normalizer, token.text))
