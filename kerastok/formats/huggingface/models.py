"""The model of a tokenizer.json."""

import sys

import msgspec

from kerastok import limits
from kerastok.compile.checks import check_limit
from kerastok.compile.models import merge_ids
from kerastok.compile.tables import Ints
from kerastok.definition import (
    BPE,
    ByteLevel,
    Definition,
    Model,
    NumberedMerges,
    Unigram,
    Vocabulary,
    WordLevel,
    WordPiece,
)
from kerastok.definition.alphabet import ALPHABET, UTF8_BYTES
from kerastok.errors import TokenizerError
from kerastok.formats import files, vocabulary
from kerastok.formats.fields import Fields, check_each, wrong
from kerastok.formats.huggingface import merges
from kerastok.formats.huggingface.steps import component_type, refuse

UNKNOWN_PENALTY = 10.0


def read_model(model: Fields) -> Model:
    by_vocabulary = "Unigram" if isinstance(model.values.get("vocab"), list) else "WordLevel"
    implied = {"merges": "BPE", "max_input_chars_per_word": "WordPiece", "vocab": by_vocabulary}
    match component_type(model, implied):
        case "BPE":
            return _bpe(model)
        case "WordLevel":
            return _word_level(model)
        case "WordPiece":
            return _word_piece(model)
        case "Unigram":
            return _unigram(model)
        case name:
            raise refuse(f"The model {name[:40]!r}")


def _bpe(model: Fields) -> BPE:
    if model.get("dropout", float, int, default=0):
        raise refuse("BPE with dropout, whose ids are random,")
    if model.text("continuing_subword_prefix", ""):
        raise refuse("BPE with a continuing_subword_prefix")
    ids = model.get("vocab", dict)
    tokens = vocabulary.from_ids(ids, model.path("vocab"))
    return BPE(
        tokens,
        NumberedMerges(tokens, _merge_ids(model, tokens)),
        unknown_id=ids.get(model.text("unk_token", None)),
        fuse_unknown=model.flag("fuse_unk", False),
        byte_fallback=model.flag("byte_fallback", False),
        whole_words=model.flag("ignore_merges", False),
        end_of_word_suffix=model.text("end_of_word_suffix", ""),
    )


def _merge_ids(model: Fields, tokens: Vocabulary) -> Ints:
    text = model.values.get("merges")
    if isinstance(text, msgspec.Raw):
        if (ids := merges.scan(text, tokens)) is not None:
            return ids
        model = Fields({"merges": files.parse_json(bytes(text))}, model.where)
    pairs = vocabulary.merges_from_json(model.get("merges", list), model.path("merges"))
    return merge_ids(pairs, vocabulary.token_ids(tokens))


def check_unknown_token(model: Fields, definition: Definition) -> None:
    """`tokenizers` looks for BPE's unknown token only when a text needs it, and then fails."""
    bpe, unknown = definition.model, model.text("unk_token", None)
    if not isinstance(bpe, BPE) or unknown is None or bpe.unknown_id is not None:
        return
    ids = model.values["vocab"]
    if any(isinstance(s, ByteLevel) for s in definition.normalizer + definition.splitter):
        units = [ALPHABET[byte] for byte in UTF8_BYTES]
        if all(unit in ids and unit + bpe.end_of_word_suffix in ids for unit in units):
            return
    # Compiling refuses a fallback that covers only some bytes.
    if not (bpe.byte_fallback and "<0x80>" in ids):
        raise _lacks_unknown(unknown)


def _lacks_unknown(token: str) -> TokenizerError:
    return TokenizerError(
        f"The vocabulary lacks {token[:80]!r}, which is the model's unk_token, so `tokenizers` "
        "fails on any text that needs it. Add it to the vocabulary, or name a token that is there."
    )


def _word_level(model: Fields) -> WordLevel:
    ids = model.get("vocab", dict)
    tokens = vocabulary.from_ids(ids, model.path("vocab"))
    unknown = model.text("unk_token")
    if unknown not in ids:
        raise _lacks_unknown(unknown)
    return WordLevel(tokens, ids[unknown])


def _word_piece(model: Fields) -> WordPiece:
    words = _word_level(model)
    max_length = model.get("max_input_chars_per_word", int)
    if max_length < 0:
        raise wrong(model.path("max_input_chars_per_word"), "0 or more", max_length)
    return WordPiece(
        words.vocabulary,
        words.unknown_id,
        prefix=model.text("continuing_subword_prefix"),
        max_word_length=max_length if max_length < limits.MAX_TEXT_BYTES else None,
    )


def _unigram(model: Fields) -> Unigram:
    entries, where = model.get("vocab", list), model.path("vocab")
    check_limit("The number of tokens", len(entries), limits.MAX_VOCABULARY_SIZE)
    check_each(entries, where, list)
    if set(map(len, entries)) != {2}:
        raise wrong(where, "pairs of a token and its score", entries)
    tokens, scores = [token for token, _ in entries], [score for _, score in entries]
    check_each(tokens, f"The token of {where}", str)
    check_each(scores, f"The score of {where}", float, int)
    if not all(abs(score) <= sys.float_info.max for score in scores):
        raise TokenizerError(f"{where} has a score that is not finite.")
    if "unk_id" not in model:
        raise refuse("Unigram with no unk_id, which fails on any unknown character,")
    if model.id("unk_id") >= len(tokens):
        raise wrong(model.path("unk_id"), f"below {len(tokens)}", model.id("unk_id"))
    return Unigram(
        tuple(tokens),
        tuple(map(float, scores)),
        model.id("unk_id"),
        unknown_score=min(scores) - UNKNOWN_PENALTY,
        byte_fallback=model.flag("byte_fallback", False),
    )
