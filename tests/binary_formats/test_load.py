import json

import pytest
from kitoken import Kitoken
from sentencepiece import SentencePieceProcessor

import kerastok
from tests.binary_formats.samples import PATTERN, tekken_document, tiktoken_file, train


def loaded_ids(data, engine, folder, **options):
    (folder / "no extension").write_bytes(data)
    tokenizer = kerastok.load(folder / "no extension", engine=engine, **options)
    assert tokenizer.detokenize(tokenizer(["tea tea"]), skip_special_tokens=True) == [b"tea tea"]
    return tokenizer(["tea tea"]).to_list()[0]


@pytest.mark.parametrize("add_special_tokens", [True, False])
def test_sentencepiece(add_special_tokens, engine, tmp_path):
    model = train()
    ids = SentencePieceProcessor(model_proto=model).encode("tea tea", add_bos=add_special_tokens)
    assert loaded_ids(model, engine, tmp_path, add_special_tokens=add_special_tokens) == ids


def test_tiktoken(engine, tmp_path):
    options = {"pattern": PATTERN, "special_tokens": {"<|begin_of_text|>": 261}}
    assert loaded_ids(tiktoken_file(), engine, tmp_path, **options) == [261, 257, 258]


def test_tekken(engine, tmp_path):
    assert loaded_ids(json.dumps(tekken_document()).encode(), engine, tmp_path) == [1, 287, 288]


def test_kitoken(engine, tmp_path):
    reference = Kitoken(tiktoken_file())
    assert loaded_ids(reference.to_bytes(), engine, tmp_path) == reference.encode("tea tea")
