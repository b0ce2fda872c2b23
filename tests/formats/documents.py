"""Small tokenizer.json documents of our own making, with every component and flag."""

import itertools
import json
import random

from kerastok.definition.alphabet import ALPHABET
from tests import data

CHARACTERS = sorted(set("".join(data.TRICKY) + "_") - set("ßД茶🇪²"))  # some stay unknown
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
MERGES = [
    tuple(merge.split("+"))
    for merge in [
        *["t+e", "te+a", "e+a", "a+a", "aa+a", "aa+aa", "b+e", "a+b", "ab+e", "t+h", "th+e"],
        *[".+.", "..+.", "1+2", "'+s", "#+#", "_+t", "_+_", "_t+he", "_+a", "_+tea", "b+e"],
    ]
]
SPECIAL = ["<unk>", "<s>", "</s>"]


def numbered(tokens):
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


def bpe(units=CHARACTERS, space="▁", more=(), **options):
    merges = [[part.replace("_", space) for part in merge] for merge in MERGES]
    if suffix := options.get("end_of_word_suffix"):
        units = [*units, *(unit + suffix for unit in units)]
        merges += [[left, right + suffix] for left, right in merges]
    made = [token for left, right in merges for token in (left, right, left + right)]
    vocabulary = numbered([*SPECIAL, *units, *made, "bet", *more])
    return {"type": "BPE", "unk_token": "<unk>", "vocab": vocabulary, "merges": merges} | options


def word_piece(prefix="##", limit=100):
    pieces = [*CHARACTERS, "tea", "te", "the", "ab", "hello"]
    return {
        "type": "WordPiece",
        "unk_token": "<unk>",
        "continuing_subword_prefix": prefix,
        "max_input_chars_per_word": limit,
        "vocab": numbered([*SPECIAL, *pieces, *(prefix + piece for piece in pieces[::2])]),
    }


def word_level():
    words = [*SPECIAL, *CHARACTERS, "tea", "te", "the", "##", "##a", "#a", "..."]
    return {"type": "WordLevel", "unk_token": "<unk>", "vocab": numbered(words)}


def unigram(more=(), **options):
    generator = random.Random(0)
    longer = [(left + right).replace("_", "▁") for left, right in MERGES]
    tokens = [*SPECIAL, *CHARACTERS, *longer, "ß.", *more]
    entries = [[token, -generator.uniform(1, 12)] for token in tokens]
    return {"type": "Unigram", "unk_id": 0, "vocab": entries} | options


def added(content, special=False, **flags):
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    return {"id": 0, "content": content, "special": special} | plain | flags


def document(model=None, **stages):
    special = [added(text, special=True) for text in SPECIAL]
    stages["added_tokens"] = special + stages.get("added_tokens", [])
    return {"version": "1.0", "model": model or bpe()} | stages


def encoded(document):
    return json.dumps(document).encode()


def kind(name, **fields):
    return {"type": name, **fields}


def byte_level(add_prefix_space=False, trim_offsets=False, use_regex=True):
    options = {"trim_offsets": trim_offsets, "use_regex": use_regex}
    return kind("ByteLevel", add_prefix_space=add_prefix_space, **options)


def metaspace(scheme="always", split=True, replacement="▁"):
    return kind("Metaspace", replacement=replacement, prepend_scheme=scheme, split=split)


def bert(clean=True, cjk=True, accents=None, lowercase=True):
    options = {"strip_accents": accents, "lowercase": lowercase}
    return kind("BertNormalizer", clean_text=clean, handle_chinese_chars=cjk, **options)


def replace(content, **pattern):
    return kind("Replace", pattern=pattern, content=content)


def split(behavior, invert=False, **pattern):
    return kind("Split", pattern=pattern, behavior=behavior, invert=invert)


def template(single, pair):
    def pieces(text):
        for name, _, segment in (piece.partition(":") for piece in text.split()):
            key = "Sequence" if name in "AB" else "SpecialToken"
            yield {key: {"id": name, "type_id": int(segment or 0)}}

    ids = {"<s>": [1], "</s>": [2], "both": [2, 1]}
    tokens = {k: {"id": k, "ids": v, "tokens": [SPECIAL[i] for i in v]} for k, v in ids.items()}
    fields = {"single": list(pieces(single)), "pair": list(pieces(pair))}
    return kind("TemplateProcessing", special_tokens=tokens, **fields)


def byte_document(model=None, **stages):
    defaults = {"pre_tokenizer": byte_level(), "decoder": byte_level()}
    return document(model or bpe(ALPHABET, "Ġ", unk_token=None), **defaults | stages)


BEHAVIORS = ["Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
FLAGS = [False, True]
WORDS = kind("WhitespaceSplit")
MARKERS = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
LLAMA_DECODER = [
    replace(" ", String="▁"),
    kind("ByteFallback"),
    kind("Fuse"),
    kind("Strip", content=" ", start=1, stop=0),
]

NORMALIZERS = {
    **{name: kind(name) for name in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt"]},
    "StripAccents": kind("StripAccents"),
    "Bert": bert(),
    "Bert cased": bert(lowercase=False),
    "Bert with accents": bert(accents=False),
    "Bert accents only": bert(False, False, True, False),
    "Strip": kind("Strip", strip_left=True, strip_right=True),
    "Strip left": kind("Strip", strip_left=True, strip_right=False),
    "Strip right": kind("Strip", strip_left=False, strip_right=True),
    "Prepend": kind("Prepend", prepend="▁a"),
    "Replace character": replace("▁", String=" "),
    "Replace string": replace("茶b", String="..."),
    "Replace regex": replace(" ", Regex=r"\s{2,}|\d+"),
    "Replace by nothing": replace("", Regex="[ab]+"),
    "Sequence": kind(
        "Sequence",
        normalizers=[
            replace('"', String="'s"),
            kind("Sequence", normalizers=[kind("NFKD"), kind("StripAccents")]),
            kind("Lowercase"),
        ],
    ),
    "no type": {"normalizers": [{"strip_left": True, "strip_right": True}, {"prepend": "a"}]},
}

PRE_TOKENIZERS = {
    **{name: kind(name) for name in ["BertPreTokenizer", "Whitespace", "WhitespaceSplit"]},
    "CharDelimiterSplit": kind("CharDelimiterSplit", delimiter="."),
    **{f"Digits {flag}": kind("Digits", individual_digits=flag) for flag in FLAGS},
    "Punctuation": kind("Punctuation"),
    **{f"Punctuation {name}": kind("Punctuation", behavior=name) for name in BEHAVIORS[1:]},
    **{
        f"Split {name} {invert}": split(name, invert, Regex=r"[ab]|\s+")
        for name, invert in itertools.product(BEHAVIORS, FLAGS)
    },
    "Split string": split("MergedWithNext", String=".."),
    **{
        f"Metaspace {scheme} {flag}": metaspace(scheme, flag)
        for scheme, flag in itertools.product(["always", "first", "never"], FLAGS)
    },
    "Metaspace other": metaspace(replacement="_"),
    "Metaspace old": kind("Metaspace", replacement="▁", add_prefix_space=True),
    "Sequence": kind("Sequence", pretokenizers=[WORDS, metaspace("first"), kind("Punctuation")]),
}

POST_PROCESSORS = {
    "Bert": kind("BertProcessing", **MARKERS),
    "Roberta old": kind("RobertaProcessing", **MARKERS),
    **{
        f"Roberta {trim} {space}": kind(
            "RobertaProcessing", trim_offsets=trim, add_prefix_space=space, **MARKERS
        )
        for trim, space in itertools.product(FLAGS, FLAGS)
    },
    **{f"ByteLevel {space}": byte_level(space, trim_offsets=True) for space in FLAGS},
    "Template": template("both A:1 </s>", "B:2 both:1 A </s>:3"),
    "Sequence": kind(
        "Sequence", processors=[byte_level(True, True), template("<s> A", "<s> A <s>:1 B:1")]
    ),
}

ADDED = ["ab", " t", "É", "<x>", "<x>b", "tea", "Hello"]


def _with_flags(**flags):
    texts = [text for text in ADDED if not (flags.get("rstrip") and text.startswith(" "))]
    return [added(text, special=text == "<x>", **flags) for text in texts]


DOCUMENTS = {
    **{f"normalizer {k}": document(normalizer=v) for k, v in NORMALIZERS.items()},
    "normalizer ByteLevel": byte_document(normalizer=kind("ByteLevel"), pre_tokenizer=None),
    **{f"pre-tokenizer {k}": document(pre_tokenizer=v) for k, v in PRE_TOKENIZERS.items()},
    **{
        f"pre-tokenizer ByteLevel {space} {regex}": byte_document(
            pre_tokenizer=byte_level(space, use_regex=regex), post_processor=byte_level(space, True)
        )
        for space, regex in itertools.product(FLAGS, FLAGS)
    },
    **{f"post-processor {k}": byte_document(post_processor=v) for k, v in POST_PROCESSORS.items()},
    **{
        f"added tokens {flag}": byte_document(
            normalizer=kind("Lowercase"),
            post_processor=byte_level(trim_offsets=True),
            added_tokens=_with_flags(**dict.fromkeys(flag.split(), True)),
        )
        for flag in [
            "",
            "lstrip",
            "rstrip",
            "single_word",
            "normalized",
            "lstrip rstrip normalized",
        ]
    },
    "added tokens after Prepend": document(
        normalizer=kind("Prepend", prepend="▁"), added_tokens=[added("<x>", normalized=True)]
    ),
    "added tokens repeated and empty": document(
        added_tokens=[added("<x>"), added(""), added("Hello"), added("<x>", lstrip=True)]
    ),
    "BPE fuse_unk": document(bpe(fuse_unk=True), pre_tokenizer=metaspace(split=False)),
    "BPE without unk": document(bpe(unk_token=None), pre_tokenizer=WORDS),
    "BPE ignore_merges": document(bpe(ignore_merges=True), pre_tokenizer=WORDS),
    "BPE dropout 0": document(bpe(dropout=0.0)),
    "BPE old": document(
        {
            "vocab": bpe()["vocab"],
            "unk_token": "<unk>",
            "merges": list(map(" ".join, bpe()["merges"])),
        }
    ),
    "BPE suffix": document(
        bpe(end_of_word_suffix="</w>"),
        pre_tokenizer=WORDS,
        decoder=kind("BPEDecoder", suffix="</w>"),
        post_processor=template("A tea", "A B")
        | {"special_tokens": {"tea": {"id": "tea", "ids": [9], "tokens": ["tea"]}}},
    ),
    "BPE byte_fallback": document(
        bpe(more=BYTES, byte_fallback=True, fuse_unk=True),
        pre_tokenizer=metaspace("first", split=False),
        decoder=kind("Sequence", decoders=LLAMA_DECODER),
    ),
    "BPE byte_fallback without bytes": document(bpe(byte_fallback=True)),
    "WordLevel": document(word_level(), pre_tokenizer=kind("Whitespace")),
    "WordLevel old": document(
        {"unk_token": "<unk>", "vocab": word_level()["vocab"]}, pre_tokenizer=WORDS
    ),
    "WordPiece": document(
        word_piece(), pre_tokenizer=WORDS, decoder=kind("WordPiece", prefix="##", cleanup=True)
    ),
    "WordPiece short words": document(
        word_piece("▁", limit=3),
        pre_tokenizer=WORDS,
        decoder=kind("WordPiece", prefix="▁", cleanup=False),
    ),
    "WordPiece no prefix": document(word_piece(""), pre_tokenizer=WORDS),
    "WordPiece byte-level": byte_document(word_piece()),
    "Unigram": document(unigram(), pre_tokenizer=metaspace(), decoder=metaspace()),
    "Unigram whole text": document(unigram(), decoder=metaspace("never")),
    "Unigram byte_fallback": document(
        unigram(BYTES, byte_fallback=True), decoder=kind("Sequence", decoders=LLAMA_DECODER)
    ),
    "Unigram byte-level": byte_document(unigram(ALPHABET)),
    "decoder Strip": document(decoder=kind("Strip", content="a", start=2, stop=0)),
    "decoder empty": document(decoder=kind("Sequence", decoders=[])),
}
