"""Translates kitoken's special tokens, as its `encode` treats them by default.

It searches for all of them, the `extract` ones before normalizing and the rest after. Control
tokens then stay plain text, but an `extract` one is normalized and encoded apart from its
neighbours.
"""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

from kerastok.definition import AddedToken, Pattern, Slot, Split, Template, TextSlot, TokenSlot
from kerastok.formats.files import damaged
from kerastok.formats.kitoken.steps import escape
from kerastok.formats.kitoken.wire import KIND, Kit, Special, unsupported
from kerastok.formats.parts import roberta_template, start_or_end_template
from kerastok.formats.vocabulary import check_size

_NO_ID = 0xFFFFFFFF  # what kitoken makes of SentencePiece's -1
_MAX_LENGTH = 128
_END = ""

Trie = dict[str, Any]


def is_plain_text(special: Special, kit: Kit) -> bool:
    kind = special.kind.name
    return kind == "Control" or (kind == "Unknown" and kit.source == "tokenizers")


def added_tokens(kit: Kit) -> tuple[AddedToken, ...]:
    texts = [special.text for special in kit.specials]
    if "" in texts or len(set(texts)) < len(texts):
        raise damaged(KIND, "a special token is empty or listed twice")
    if max(map(len, texts), default=0) > _MAX_LENGTH:
        raise unsupported(f"special tokens of more than {_MAX_LENGTH} characters")
    found = {special.text for extract in (True, False) for special in _findable(kit, extract)}
    for extract in True, False:
        _refuse_overlaps(kit, list(_findable(kit, extract)))

    tokens = []
    for special in kit.specials:
        plain = is_plain_text(special, kit)
        if special.id == _NO_ID and plain:
            continue
        check_size(special.id + 1)
        matched = not plain and special.text in found
        normalized = special.text if matched and not special.extract else None
        tokens.append(AddedToken(special.text, special.id, plain, matched, normalized))
    if len({token.id for token in tokens}) < len(tokens):
        raise unsupported("special tokens that share an id")
    return tuple(sorted(tokens, key=lambda token: token.id))


def cuts(kit: Kit) -> tuple[Split, ...]:
    """The split, if any is needed, around the `extract` tokens that stay plain text."""
    texts = [special.text for special in _findable(kit, True) if is_plain_text(special, kit)]
    return (Split(Pattern(_expression(_trie(texts)), "rust")),) if texts else ()


def _findable(kit: Kit, extract: bool) -> Iterator[Special]:
    """The first listed token wins, so without those behind a prefix of theirs the longest does."""
    earlier: set[str] = set()
    for special in kit.specials:
        text = special.text
        if special.extract == extract and earlier.isdisjoint(text[:n] for n in range(len(text))):
            earlier.add(text)
            yield special


def _refuse_overlaps(kit: Kit, specials: list[Special]) -> None:
    """A token that stays plain text would hide a matched one that starts inside it."""
    matched = _trie(special.text for special in specials if not is_plain_text(special, kit))
    for special in specials:
        text = special.text
        if is_plain_text(special, kit) and any(_meets(matched, text[n:]) for n in range(len(text))):
            raise unsupported(f"control token {text!r}, which overlaps a priority token")


def _trie(texts: Iterable[str]) -> Trie:
    root: Trie = {}
    for text in texts:
        node = root
        for character in text:
            node = node.setdefault(character, {})
        node[_END] = {}
    return root


def _meets(node: Trie, text: str) -> bool:
    """Whether `text` starts with a text of the trie, or the other way round."""
    for character in text:
        if character not in node:
            return _END in node
        node = node[character]
    return True


def _expression(node: Trie) -> str:
    r"""Matches the trie's longest text. It stays short for a thousand numbered tokens.

    >>> _expression(_trie(["a1", "a2", "a"]))
    '[\\x{61}](?:[\\x{31}\\x{32}]|)'
    """
    by_rest = collections.defaultdict(list)
    for character in sorted(node.keys() - {_END}):
        by_rest[_expression(node[character])].append(escape(character))
    branches = [f"[{''.join(characters)}]{rest}" for rest, characters in by_rest.items()]
    branches += [""] * (_END in node)
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


def template(kit: Kit, tokens: tuple[AddedToken, ...]) -> Template:
    """kitoken stores templates, and leaves it to the caller to apply them."""
    ids = {token.text: token.id for token in tokens}
    start, end, part_start, part_end = (
        [ids[text] for text in kit.template_texts(position) if text in ids]
        for position in ("SequenceStart", "SequenceEnd", "SubSequenceStart", "SubSequenceEnd")
    )
    if kit.source != "tokenizers":  # it then lists both tokens, whichever the model uses
        return start_or_end_template(next(iter(start), None), next(iter(end), None))
    if len(start) == len(end) == 1 and not part_start + part_end:
        return roberta_template(start[0], end[0], trim_offsets=False, keeps_prefix=False)

    def slots(token_ids: list[int], segment: int) -> tuple[TokenSlot, ...]:
        return tuple(TokenSlot(token_id, segment) for token_id in token_ids)

    first: tuple[Slot, ...] = (*slots(start + part_start, 0), TextSlot(0), *slots(part_end, 0))
    second: tuple[Slot, ...] = (*slots(part_start, 1), TextSlot(1, 1), *slots(part_end + end, 1))
    return Template(first + slots(end, 0), first + second)
