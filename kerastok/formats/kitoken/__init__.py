"""Reads kitoken's .kit files, to give the ids of its `encode` with default arguments.

Those can differ from the ids of the file that kitoken converted.
"""

from kerastok.definition import (
    AddedToken,
    ByteLevel,
    DecodeByteLevel,
    DecodeStep,
    DecodeWordPiece,
    Definition,
    Model,
    Pattern,
    Split,
)
from kerastok.formats.kitoken import models, specials, steps
from kerastok.formats.kitoken.wire import MAGIC, Kit, parse, unsupported
from kerastok.formats.parts import with_marker_ids

_BERT_PUNCTUATION = Split(
    Pattern(r"[\x{0021}-\x{002F}\x{003A}-\x{0040}\x{005B}-\x{0060}\x{007B}-\x{007E}\p{P}]", "rust")
)
_BERT_CLEANUP = ("Replace", (("Regex", (r"[ ](\.|\?|\!|\,|n't|'m|'s|'ve|'re)",)), "$1"))
_SPLITS_BEFORE_SPACES = {
    Split(pattern, "merged_with_next")
    for pattern in (Pattern("▁", "literal"), Pattern("▁+", "rust"), Pattern(" ", "literal"))
}


def looks_like(data: bytes) -> bool:
    r"""
    >>> looks_like(b"kitoken\0\1"), looks_like(b"kitoken\ntea\n")
    (True, False)
    """
    return data.startswith(MAGIC) and data[len(MAGIC) : len(MAGIC) + 1] < b"\t"


def read(data: bytes) -> Definition:
    kit = parse(data)
    if any(kit.template_texts("WordEnd")):
        raise unsupported("WordEnd suffix")
    added_tokens = specials.added_tokens(kit)
    normalizer = specials.cuts(kit) + steps.normalizer(kit.normalization)
    splitter = steps.splitter(kit.split)
    tokens = models.tokens_by_id(kit)
    _refuse_shared_ids(added_tokens, tokens)
    model = _model(kit, tokens, splitter)
    return with_marker_ids(
        Definition(
            model,
            added_tokens,
            normalizer,
            (*splitter, ByteLevel(use_regex=False)) if _is_over_bytes(kit) else splitter,
            specials.template(kit, added_tokens),
            _decoder(kit),
        )
    )


def _is_over_bytes(kit: Kit) -> bool:
    return kit.model.name == "BytePair" and not kit.model.fields[1]


def _refuse_shared_ids(added_tokens: tuple[AddedToken, ...], tokens: list[bytes | None]) -> None:
    for added in added_tokens:
        if added.id < len(tokens) and tokens[added.id] not in (None, added.text.encode()):
            raise unsupported(f"special token {added.text!r}, which has the id of another token")


def _model(kit: Kit, tokens: list[bytes | None], splitter: tuple[Split, ...]) -> Model:
    fuse_unknown = _fuses_unknown(kit, tokens, splitter)
    prefix = kit.template_texts("WordContinuation")[:1]
    if kit.model.name == "WordPiece":
        # kitoken never starts a word with a "##" token. After BERT's split, no word could.
        if prefix != ["##"] or _BERT_PUNCTUATION not in splitter or fuse_unknown:
            raise unsupported("WordPiece model without BERT's prefix and punctuation split")
        return models.word_piece(kit, tokens)
    if any(prefix):
        raise unsupported(f"WordContinuation prefix in a {kit.model.name} model")
    if kit.model.name == "Unigram":
        return models.unigram(kit, tokens, fuse_unknown)
    if _is_over_bytes(kit):
        return models.over_bytes(kit, tokens)
    return models.over_characters(kit, tokens, fuse_unknown)


def _fuses_unknown(kit: Kit, tokens: list[bytes | None], splitter: tuple[Split, ...]) -> bool:
    """kitoken collapses unknown tokens across words too, so no word may start with one."""
    # As with a tokenizer.json, stored padding and truncation are not applied.
    processing = [step for step in kit.processing if step.name not in ("Pad", "Truncate")]
    if not processing:
        return False
    if kit.unknown is None or any(step != ("Collapse", (kit.unknown.id,)) for step in processing):
        raise unsupported(f"{processing[-1].name} processing of the id {processing[-1].fields[0]}")

    ending = steps.normalizer(kit.normalization[-2:-1])
    marks_words = ending == (steps.ESCAPE_SPACES,) and (
        steps.prefix_of(kit.normalization[-1]) == "▁"
    )
    never_found = specials.is_plain_text(kit.unknown, kit) or (
        marks_words and " " in kit.unknown.text and not kit.unknown.extract
    )
    covers_all_text = _is_over_bytes(kit) or kit.first_fallback == "Bytes"
    words_start_known = (
        marks_words and "▁".encode() in tokens and _SPLITS_BEFORE_SPACES.issuperset(splitter)
    )
    if not (never_found and (covers_all_text or words_start_known)):
        raise unsupported("Collapse processing of unknown tokens across words")
    return not covers_all_text


def _decoder(kit: Kit) -> tuple[DecodeStep, ...]:
    if kit.model.name == "WordPiece":
        return (DecodeWordPiece(cleanup=_BERT_CLEANUP in kit.decoding),)
    if not _is_over_bytes(kit):
        return steps.text_decoder(kit.decoding, kit.first_fallback == "Bytes")
    if kit.decoding:
        raise unsupported(f"{kit.decoding[0].name} decoding after a BytePair model over bytes")
    return (DecodeByteLevel(added_tokens_raw=True),)
