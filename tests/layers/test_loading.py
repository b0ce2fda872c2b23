"""The options of `load`."""

import pytest
import tiktoken
import tokenizers

import kerastok
from kerastok.errors import TokenizerError
from tests.binary_formats.samples import tiktoken_file
from tests.data import hub_file

ROBERTA = "FacebookAI/roberta-base"


def test_add_prefix_space_for_split_words():
    reference = tokenizers.Tokenizer.from_file(str(hub_file(ROBERTA)))
    reference.pre_tokenizer.add_prefix_space = reference.post_processor.add_prefix_space = True
    words = ["Hello", "teapots", "!"]
    expected = reference.encode(words, is_pretokenized=True)
    rows = kerastok.load(ROBERTA, add_prefix_space=True).encode(words, is_split_into_words=True)
    assert rows["token_ids"].numpy().tolist() == expected.ids
    assert list(zip(rows["starts"].numpy(), rows["ends"].numpy(), strict=True)) == expected.offsets


def test_add_prefix_space_is_refused_where_it_means_nothing():
    with pytest.raises(TokenizerError, match="add_prefix_space is for"):
        kerastok.load(b"[UNK]\ntea\n", add_prefix_space=True)


def test_match_special_tokens():
    tokens, special, text = [bytes([byte]) for byte in range(256)], {"<|a|>": 256}, "x<|a|> y"
    ranks = {token: rank for rank, token in enumerate(tokens)}
    reference = tiktoken.Encoding("", pat_str=".", mergeable_ranks=ranks, special_tokens=special)
    options = {"pattern": ".", "special_tokens": special}
    plain = kerastok.load(tiktoken_file(tokens), **options)
    matching = kerastok.load(tiktoken_file(tokens), match_special_tokens=True, **options)
    assert plain(text).numpy().tolist() == reference.encode_ordinary(text)
    assert matching(text).numpy().tolist() == reference.encode(text, allowed_special="all")


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        (b"[UNK]\ntea\n", {"max_length": 4}, TypeError, "'max_length'. It takes sequence_length"),
        (b'{"model_max_length": 1024}', {}, TokenizerError, "holds settings"),
        ('{"model": "https://a"}', {}, FileNotFoundError, "JSON text"),
    ],
)
def test_mistakes_are_named(source, options, error, message):
    with pytest.raises(error, match=message):
        kerastok.load(source, **options)
