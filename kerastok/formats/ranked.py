"""What the formats share whose BPE ranks tokens instead of listing merges."""

from collections.abc import Iterable, Sequence, Set

from kerastok.definition import (
    BPE,
    ByteLevel,
    Pattern,
    Slot,
    Split,
    Step,
    Template,
    TextSlot,
    TokenSlot,
)
from kerastok.definition.alphabet import spell
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.limits import MAX_VOCABULARY_SIZE


def check_size(size: int) -> None:
    if size > MAX_VOCABULARY_SIZE:
        raise TokenizerError(
            f"The vocabulary has {size:,} ids or more, and the limit is {MAX_VOCABULARY_SIZE:,}."
        )


def byte_pair_model(tokens: Sequence[bytes | None]) -> BPE:
    """tiktoken's BPE, where a token's index is both its id and its rank."""
    present = set(tokens)
    for byte in range(256):
        if bytes([byte]) not in present:
            raise TokenizerError(
                f"The vocabulary has no token for the byte 0x{byte:02X}, so it can't encode every "
                "text. Check that the file is complete."
            )
    text = spell(b"".join(filter(None, tokens)))  # one call, as there may be 200,000 tokens
    end = 0
    return BPE(
        tuple([None if t is None else text[end : (end := end + len(t))] for t in tokens]),
        ranks=tuple([rank if token else None for rank, token in enumerate(tokens)]),
        whole_words=True,
    )


def byte_pair_splitter(pattern: str) -> tuple[Step, ...]:
    """tiktoken's words: the pattern's matches, without the text between them."""
    return Split(Pattern(pattern, "rust"), "removed", invert=True), ByteLevel(use_regex=False)


def check_merges_start_from_tokens(merged: Iterable[str], tokens: Set[str]) -> None:
    """Refuses a merge of a character that has no token: engines merge ids, not strings."""
    for token in merged:
        if len(token) > 1:
            for character, rest in (token[0], token[1:]), (token[-1], token[:-1]):
                if character not in tokens and (len(rest) == 1 or rest in tokens):
                    raise UnsupportedError(
                        f"The BPE token {token!r} is merged from the character {character!r}, "
                        "which has no token of its own. kerastok doesn't support that."
                    )


def start_or_end_template(start: int | None, end: int | None = None) -> Template:
    """For files that don't say: the start token (as Llama), or else the end token (as T5)."""

    def around(index: int) -> tuple[Slot, ...]:
        text = TextSlot(index, segment=index)
        if start is not None:
            return TokenSlot(start, index), text
        return (text,) if end is None else (text, TokenSlot(end, index))

    return Template(around(0), around(0) + around(1))
