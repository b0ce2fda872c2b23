import functools
from unittest import mock

import pytest
from hypothesis import given
from tiktoken import Encoding
from tiktoken_ext import openai_public

from kerastok.errors import TokenizerError
from kerastok.formats import tiktoken
from tests.binary_formats.running import Case, check_everything, corpus_sample
from tests.binary_formats.samples import PATTERN, TOKENS, WORDS, tiktoken_file
from tests.data import shared, texts

NAMES = ["r50k_base", "p50k_base", "cl100k_base", "o200k_base"]


def published(name):
    if name == "r50k_base":  # p50k_base extends it
        return b"".join(published("p50k_base").splitlines(keepends=True)[:50256])
    return shared(f"tokenizers/{name}.tiktoken").read_bytes()


def case_of(definition, encoding):
    special = {encoding.encode_single_token(text) for text in encoding.special_tokens_set}

    def decode(ids, skip):
        return encoding.decode([i for i in ids if not (skip and i in special)])

    return Case(definition, encoding.encode_ordinary, decode, tuple(WORDS))


@functools.cache
def real(name):
    data = published(name)
    with mock.patch("tiktoken.load.read_file_cached", return_value=data):
        return case_of(tiktoken.read(data), Encoding(**getattr(openai_public, name)()))


@pytest.mark.parametrize("name", NAMES)
def test_known_encodings(name, engine):
    case = real(name)
    case.check_ids(engine, case.generated_texts(engine))
    case.check_decoded(engine, case.random_ids(engine))


@pytest.mark.parametrize("name", NAMES)
def test_corpus_samples(name, engine):
    real(name).check_ids(engine, corpus_sample(engine))


@pytest.mark.parametrize("name", NAMES)
@given(text=texts(["<|endoftext|>"]))
def test_any_text(name, text):
    real(name).check_ids("native", [text])


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_everything(name):
    check_everything(real(name))


@pytest.mark.parametrize("name", NAMES)
def test_known_patterns_and_special_tokens_are_tiktokens(name):
    with mock.patch.object(openai_public, "load_tiktoken_bpe"):
        expected = getattr(openai_public, name)()
    definition = real(name).definition
    assert definition.splitter[0].pattern.source == expected["pat_str"]
    assert {token.text: token.id for token in definition.added_tokens} == expected["special_tokens"]
    assert definition.end_token_id == expected["special_tokens"]["<|endoftext|>"]
    assert real(name).runner("native").encode([""], template=True) == [[]]


def test_own_encoding(engine):
    """The pattern skips some text, no merge makes "pot", and one token is empty, as Whisper's."""
    tokens, special_tokens = [*TOKENS, b""], {"<|begin_of_text|>": 300, "<é Ġ>": 301}
    definition = tiktoken.read(
        tiktoken_file(tokens), pattern=PATTERN, special_tokens=special_tokens
    )
    ranks = {token: rank for rank, token in enumerate(tokens)}
    case = case_of(
        definition,
        Encoding("own", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens=special_tokens),
    )
    case.check_ids(engine, case.generated_texts(engine))
    case.check_decoded(engine, case.random_ids(engine))
    assert case.runner(engine).encode(["pot, tea"], template=True) == [[300, 260, 258]]


def test_special_tokens_replace_the_known_ones():
    with mock.patch.object(openai_public, "load_tiktoken_bpe"):
        special_tokens = openai_public.p50k_edit()["special_tokens"]
    definition = tiktoken.read(published("p50k_base"), special_tokens=special_tokens | {"b": 50283})
    assert definition.vocabulary()[-3:] == ("<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>")


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b" \n").replace(b"= ", b"=\t"),
        lambda data: data.rstrip(),
        lambda data: b"\n" + data + b"\n \n",
    ],
)
def test_files_as_people_save_them(save):
    data = save(published("p50k_base"))
    assert tiktoken.looks_like(data)
    assert tiktoken.read(data) == real("p50k_base").definition


@pytest.mark.parametrize("data", [b"", b"1 0\n2 0\n", b"#version: 0.2\nt e\n", b"tea\npot\n"])
def test_other_files_look_different(data):
    assert not tiktoken.looks_like(data)


def test_an_unknown_encoding_needs_its_pattern():
    with pytest.raises(TokenizerError, match="pattern= and special_tokens="):
        tiktoken.read(tiktoken_file())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (tiktoken_file() + b"dGU=", "Line 262 .*dGU="),
        (tiktoken_file() + b"t*e= 300", "Line 262"),
        (tiktoken_file() + b"dGVhcw== -1", "Line 262"),
        (tiktoken_file() + b"dGVhc 300", "not valid base64"),
        (tiktoken_file() + b"dGVhcw== 7", "two tokens have rank 7"),
        (tiktoken_file() + b"dGVhcw== 999999999", "limit"),
        (tiktoken_file(TOKENS[1:]), "byte 0x00"),
        (b"IQ== 0\n" * (3 << 20), "limit"),
        (b"A" * (1 << 22), "Line 1"),
    ],
    ids=range(9),
)
def test_damaged_files(data, cause):
    with pytest.raises(TokenizerError, match=cause):
        tiktoken.read(data, pattern=PATTERN)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pattern": 1}, "must be a string"),
        ({"special_tokens": ["<s>"]}, "map texts to ids"),
        ({"special_tokens": {"<s>": -1}}, "'<s>': -1"),
        ({"special_tokens": {"<s>": 257}}, "gives to b'tea'"),
        ({"special_tokens": {"<s>": 1 << 40}}, "limit"),
    ],
)
def test_wrong_options(options, cause):
    with pytest.raises(TokenizerError, match=cause):
        tiktoken.read(tiktoken_file(), **{"pattern": PATTERN} | options)
