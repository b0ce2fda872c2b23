"""Writes a definition as a tokenizer.json that gives the same ids, or refuses it by name."""

import itertools
import json
from typing import Any

from kerastok.definition import (
    BPE,
    AddedToken,
    DecodeByteLevel,
    Definition,
    Slot,
    Template,
    TextSlot,
    TokenSlot,
    Unigram,
    Vocabulary,
    WordLevel,
    WordPiece,
)
from kerastok.definition.alphabet import unspell
from kerastok.formats import parts
from kerastok.formats.huggingface import numbers, step_writer
from kerastok.formats.huggingface.models import UNKNOWN_PENALTY
from kerastok.formats.huggingface.step_writer import Json, inexpressible
from kerastok.formats.vocabulary import Merges, token_ids

_NO_LIMIT = 2**31 - 1


def to_bytes(definition: Definition) -> bytes:
    """The start, end and pad ids, the sides and chat templates have no place, and are left out."""
    for option in ("split_special_tokens", "prefix"):
        if getattr(definition, option):
            raise inexpressible(f"`{option}`, which changes the ids")
    stages = {
        "normalizer": step_writer.normalizer(definition.normalizer),
        "pre_tokenizer": step_writer.pre_tokenizer(definition.splitter),
        "post_processor": _post_processor(definition.template, definition.vocabulary()),
        "decoder": step_writer.decoder(definition.decoder),
    }
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            _added_token(token, definition)
            for token in sorted(definition.added_tokens, key=lambda token: token.id)
        ],
        **stages,
    }
    # The model is spliced in as text, because json.dumps can't choose how a score is spelled.
    return f'{_dumps(document)[:-1]}, "model": {_model(definition)}}}\n'.encode()


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _added_token(token: AddedToken, definition: Definition) -> Json:
    if not token.matched:
        raise inexpressible(
            f"the token {token.text!r} as plain text in the input: `tokenizers` always matches it",
            "Accept that with `kerastok convert --match-special-tokens`, or write a .ktok file.",
        )
    decoded = unspell(token.text) or token.text.encode()
    decodes_raw = DecodeByteLevel(added_tokens_raw=True) in definition.decoder
    if decodes_raw and decoded != token.text.encode():
        raise inexpressible(f"the token {token.text!r}, which it would decode as other bytes")
    return {
        "id": token.id,
        "content": token.text,
        "single_word": token.single_word,
        "lstrip": token.lstrip,
        "rstrip": token.rstrip,
        "normalized": token.normalized_text is not None,
        "special": token.special,
    }


def _model(definition: Definition) -> str:
    model = definition.model
    ids = _ids(definition)
    unknown = None if model.unknown_id is None else definition.vocabulary()[model.unknown_id]
    if unknown is not None and ids.get(unknown) != model.unknown_id:
        raise inexpressible("an unknown token that is not in the model's vocabulary")
    match model:
        case WordLevel():
            return _dumps({"type": "WordLevel", "unk_token": unknown, "vocab": ids})
        case WordPiece():
            return _dumps(_word_piece(model, unknown) | {"vocab": ids})
        case BPE():
            return _dumps(_bpe(model, unknown) | {"vocab": ids, "merges": _merges(model)})
        case Unigram():
            return _unigram(model)


def _ids(definition: Definition) -> dict[str, int]:
    """`tokenizers` numbers added tokens itself. To keep other ids they must be the model's too."""
    model = definition.model
    ids = token_ids(model.vocabulary)
    outside = sorted((t for t in definition.added_tokens if t.text not in ids), key=lambda t: t.id)
    for token in definition.added_tokens:
        if ids.get(token.text, token.id) != token.id:
            raise inexpressible(f"two ids for the token {token.text!r}")
    size = len(model.vocabulary if isinstance(model, Unigram) else ids)
    if all(token.id == id for id, token in enumerate(outside, size)):
        return ids
    # That is safe where the model never sees them, and doesn't build words from them.
    always_found = not definition.normalizer and not any(token.single_word for token in outside)
    if isinstance(model, BPE) and always_found and all(t.text.isascii() for t in outside):
        return ids | {token.text: token.id for token in outside}
    raise inexpressible("added tokens whose ids don't follow the vocabulary's without a gap")


def _word_piece(model: WordPiece, unknown: str | None) -> Json:
    if model.max_word_length is not None and model.length_unit != "char":
        raise inexpressible("a limit on a word's length in bytes")
    limit = _NO_LIMIT if model.max_word_length is None else model.max_word_length
    return {
        "type": "WordPiece",
        "unk_token": unknown,
        "continuing_subword_prefix": model.prefix,
        "max_input_chars_per_word": limit,
    }


def _bpe(model: BPE, unknown: str | None) -> Json:
    if model.keep_missing:
        raise inexpressible("a byte-level vocabulary that doesn't cover all bytes")
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": unknown,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": model.end_of_word_suffix or None,
        "fuse_unk": model.fuse_unknown,
        "byte_fallback": model.byte_fallback,
        "ignore_merges": model.whole_words,
    }


def _merges(model: BPE) -> Merges:
    """With ranks, a token is only ever made by the merge that ends the merging of its own text."""
    if model.ranks is None:
        return tuple(model.merges)
    pairs = zip(model.vocabulary, model.ranks, strict=True)
    ranks = {token: rank for token, rank in pairs if token and rank is not None}
    if len(set(ranks.values())) < len(ranks) or len(ranks) < len(token_ids(model.vocabulary)):
        raise inexpressible("BPE tokens that share a rank or have none")
    last_merges = (_last_merge(token, ranks) for token in sorted(ranks, key=ranks.__getitem__))
    return tuple(filter(None, last_merges))


def _last_merge(token: str, ranks: dict[str, int]) -> tuple[str, str] | None:
    """
    >>> _last_merge("tea", {"ea": 0, "te": 1, "tea": 2})
    ('t', 'ea')
    """
    pieces = list(token)
    while len(pieces) > 2:
        joined = enumerate(map("".join, itertools.pairwise(pieces)))
        offers = [(ranks[text], index, text) for index, text in joined if text in ranks]
        if not offers:
            return None
        _, index, text = min(offers)
        pieces[index : index + 2] = [text]
    return (pieces[0], pieces[1]) if len(pieces) == 2 else None


def _unigram(model: Unigram) -> str:
    scores = [score for score in model.scores if score is not None]
    if model.precision != "float64":
        raise inexpressible("Unigram scores that are added in float32, as SentencePiece adds them")
    if None in model.vocabulary or len(scores) < len(model.scores):
        raise inexpressible("Unigram tokens that are never matched")
    if model.unknown_score != min(scores) - UNKNOWN_PENALTY:
        raise inexpressible("a score of its own for the unknown token")
    entries = []
    for token, score in zip(model.vocabulary, scores, strict=True):
        spelled = numbers.format_float(score)
        if spelled is None:
            raise inexpressible(f"the score {score!r}, which `tokenizers` would read as another")
        entries.append(f"[{_dumps(token)}, {spelled}]")
    head = {"type": "Unigram", "unk_id": model.unknown_id, "byte_fallback": model.byte_fallback}
    return f'{_dumps(head)[:-1]}, "vocab": [{", ".join(entries)}]}}'


def _post_processor(template: Template, tokens: Vocabulary) -> Json | None:
    trim = {"trim_offsets": template.trim_offsets, "add_prefix_space": template.trim_keeps_prefix}
    match template.single:
        case (TokenSlot(start), _, TokenSlot(end)):
            if template == parts.roberta_template(start, end, *trim.values()):
                markers = {"sep": [tokens[end] or "", end], "cls": [tokens[start] or "", start]}
                return {"type": "RobertaProcessing", **markers, **trim}
    processors: list[Json] = [{"type": "ByteLevel", **trim}] if template.trim_offsets else []
    if (template.single, template.pair) != (Template.single, Template.pair):
        processors.append(_template(template, tokens))
    return step_writer.sequence("processors", processors)


def _template(template: Template, tokens: Vocabulary) -> Json:
    special: dict[str, Json] = {}

    def piece(slot: Slot) -> Json:
        if isinstance(slot, TextSlot):
            return {"Sequence": {"id": "AB"[slot.index], "type_id": slot.segment}}
        name = tokens[slot.id] or f"<{slot.id}>"
        entry = {"id": name, "ids": [slot.id], "tokens": [name]}
        if special.setdefault(name, entry) != entry:
            raise inexpressible(f"two ids for the token {name!r}")
        return {"SpecialToken": {"id": name, "type_id": slot.segment}}

    single, pair = list(map(piece, template.single)), list(map(piece, template.pair))
    return {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": special}
