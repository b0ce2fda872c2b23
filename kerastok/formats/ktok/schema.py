"""The names and types in a .ktok file, which stay readable for ever.

Add names here; never change or remove one. A field that is added later needs a default that keeps
the meaning of the files without it. docs/formats.md lists this table.
"""

from kerastok import definition as d
from kerastok import limits
from kerastok.formats.ktok.members import (
    BYTES,
    CHARACTER,
    COUNT,
    FLAG,
    ID,
    MERGES,
    NUMBER,
    RANKS,
    SCORES,
    TEXT,
    TOKENS,
    choice,
    later,
    optional,
    pair,
    record,
    sequence,
    union,
)

PATTERN = record(d.Pattern, source=TEXT, syntax=choice("literal", "oniguruma", "rust", "class"))
BEHAVIOR = choice("isolated", "removed", "contiguous", "merged_with_previous", "merged_with_next")

STEP = union(
    unicode_form=(
        d.UnicodeForm,
        {"form": choice("NFC", "NFD", "NFKC", "NFKD"), "library": choice("tokenizers", "kitoken")},
    ),
    bert=(
        d.BertNormalize,
        {"clean_text": FLAG, "space_cjk": FLAG, "strip_accents": FLAG, "lowercase": FLAG},
    ),
    named_map=(d.NamedMap, {"name": TEXT}),
    custom_map=(d.CustomMap, {"pairs": sequence(pair(CHARACTER, TEXT))}),
    precompiled=(
        d.Precompiled,
        {"charsmap": BYTES, "by_grapheme": FLAG, "protected": sequence(TEXT)},
    ),
    replace=(d.Replace, {"pattern": PATTERN, "content": TEXT}),
    strip=(d.Strip, {"left": FLAG, "right": FLAG}),
    prepend=(d.Prepend, {"text": TEXT}),
    tile_offsets=(d.TileOffsets, {}),
    split=(d.Split, {"pattern": PATTERN, "behavior": BEHAVIOR, "invert": FLAG}),
    metaspace=(
        d.Metaspace,
        {"replacement": CHARACTER, "prepend": choice("always", "first", "never"), "split": FLAG},
    ),
    byte_level=(d.ByteLevel, {"add_prefix_space": FLAG, "use_regex": FLAG}),
)

MODEL = union(
    word_level=(d.WordLevel, {"vocabulary": TOKENS, "unknown_id": ID}),
    word_piece=(
        d.WordPiece,
        {
            "vocabulary": TOKENS,
            "unknown_id": ID,
            "prefix": TEXT,
            "max_word_length": optional(COUNT),
            "length_unit": choice("char", "byte"),
        },
    ),
    bpe=(
        d.BPE,
        {
            "vocabulary": TOKENS,
            "merges": MERGES,
            "ranks": optional(RANKS),
            "unknown_id": optional(ID),
            "fuse_unknown": FLAG,
            "byte_fallback": FLAG,
            "whole_words": FLAG,
            "end_of_word_suffix": TEXT,
            "keep_missing": FLAG,
        },
    ),
    unigram=(
        d.Unigram,
        {
            "vocabulary": TOKENS,
            "scores": SCORES,
            "unknown_id": ID,
            "unknown_score": NUMBER,
            "byte_fallback": FLAG,
            "precision": choice("float64", "float32"),
        },
    ),
)

DECODE_STEP = union(
    byte_level=(d.DecodeByteLevel, {"added_tokens_raw": FLAG}),
    word_piece=(d.DecodeWordPiece, {"prefix": TEXT, "cleanup": FLAG, "keeps_bare_prefix": FLAG}),
    spaced=(d.DecodeSpaced, {}),
    metaspace=(d.DecodeMetaspace, {"replacement": CHARACTER, "strip_first": FLAG}),
    suffix=(d.DecodeSuffix, {"suffix": TEXT}),
    replace=(d.DecodeReplace, {"old": TEXT, "new": TEXT}),
    byte_fallback=(d.DecodeByteFallback, {}),
    fuse=(d.DecodeFuse, {}),
    strip=(d.DecodeStrip, {"content": CHARACTER, "start": COUNT, "stop": COUNT}),
    sentencepiece=(
        d.DecodeSentencePiece,
        {
            "surfaces": sequence(pair(ID, TEXT)),
            "byte_fallback": FLAG,
            "strip_first": FLAG,
            "strip_while_empty": FLAG,
        },
    ),
)

ADDED_TOKEN = record(
    d.AddedToken,
    text=TEXT,
    id=ID,
    special=FLAG,
    matched=FLAG,
    normalized_text=optional(TEXT),
    lstrip=FLAG,
    rstrip=FLAG,
    single_word=FLAG,
)

SLOTS = sequence(
    union(
        token=(d.TokenSlot, {"id": ID, "segment": COUNT}),
        text=(d.TextSlot, {"index": COUNT, "segment": COUNT}),
    )
)

DEFINITION = record(
    d.Definition,
    model=MODEL,
    added_tokens=sequence(ADDED_TOKEN),
    normalizer=sequence(STEP, limits.MAX_STEPS),
    splitter=sequence(STEP, limits.MAX_STEPS),
    template=record(
        d.Template, single=SLOTS, pair=SLOTS, trim_offsets=FLAG, trim_keeps_prefix=FLAG
    ),
    decoder=sequence(DECODE_STEP, limits.MAX_STEPS),
    start_token_id=optional(ID),
    end_token_id=optional(ID),
    pad_token_id=optional(ID),
    split_special_tokens=later(FLAG),
    prefix=later(TEXT),
    padding_side=later(choice("right", "left")),
    truncation_side=later(choice("right", "left")),
    named_tokens=later(sequence(pair(TEXT, TEXT))),
    chat_templates=later(sequence(pair(TEXT, TEXT))),
)
