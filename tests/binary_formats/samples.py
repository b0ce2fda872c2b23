"""Small files of each format, made for the tests."""

import base64
import io
import random

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from tests.data import TRICKY

WORDS = "the tea Hello water kettle pot cup leaves green black steep 1234 茶の é ab aba".split()  # noqa: SIM905
PATTERN = r" ?\p{L}+|\p{N}|\s+"
TOKENS = [bytes([byte]) for byte in range(256)] + [b"te", b"tea", b" tea", b"\xe8\x8c", b"pot"]


def train(**options):
    generator = random.Random(0)
    parts = [*WORDS * 6, *(part for part in TRICKY[::2] if "\0" not in part), *[" "] * 80]
    lines = ("".join(generator.choices(parts, k=20)) for _ in range(300))
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines,
        model_writer=model,
        vocab_size=500 if options.get("byte_fallback") else 250,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def edited(model, edit):
    proto = sentencepiece_model_pb2.ModelProto.FromString(model)
    edit(proto)
    return proto.SerializeToString()


def tiktoken_file(tokens=TOKENS):
    return b"".join(b"%s %d\n" % (base64.b64encode(t) or b"=", i) for i, t in enumerate(tokens))


def tekken_document(special_tokens=("<unk>", "<s>", "</s>", "[THINK]")):
    return {
        "config": {
            "pattern": PATTERN,
            "num_vocab_tokens": len(TOKENS),
            "default_vocab_size": 30 + len(TOKENS) - 1,
            "default_num_special_tokens": 30,
            "version": "v13",
        },
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
            for rank, token in enumerate(TOKENS)
        ],
        "special_tokens": [
            {"rank": rank, "token_str": text, "is_control": True}
            for rank, text in enumerate(special_tokens)
        ],
    }
