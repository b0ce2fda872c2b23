"""Real tokenizers as files, against their own libraries and the layers."""

import functools
import json
from collections.abc import Callable
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import pytest
import sentencepiece
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import kerastok
from tests import data
from tests.export.device import call, call_on_texts

GPT2, ROBERTA = "openai-community/gpt2", "FacebookAI/roberta-base"
BERT, T5 = "google-bert/bert-base-uncased", "google-t5/t5-small"
MAIN = [GPT2, ROBERTA, BERT]
OTHERS = [T5, "llama2.json", "cl100k_base.tiktoken", "mistral03.model", "fast"]
RARER = [
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "clip_base.json",
    "o200k_base.tiktoken",
    "spiece.model",
    "llama2.kit",
    "tekken",
]


def tiered(names):
    """GPT-2 always runs, one model of each other kind in CI, and the rest by hand."""
    marks = {GPT2: (), BERT: pytest.mark.thorough, T5: pytest.mark.thorough}
    return [pytest.param(name, marks=marks.get(name, pytest.mark.slow)) for name in names]


class Family(NamedTuple):
    layer: kerastok.Tokenizer
    reference: Callable


def hugging_face(path):
    reference = tokenizers.Tokenizer.from_file(str(path))
    reference.no_padding()
    reference.no_truncation()
    return Family(kerastok.load(path), lambda text: reference.encode(text).ids)


def fast_bert():
    tf_text = pytest.importorskip("tensorflow_text")
    vocab = data.hub_file(BERT, "vocab.txt").read_text("utf-8").split("\n")[:-1]
    options = {"vocab": vocab, "lower_case_nfd_strip_accents": True}
    reference = tf_text.FastBertTokenizer(**options)
    layer = kerastok.FastBertTokenizer(**options)
    return Family(layer, lambda text: reference.tokenize([text]).values.numpy().tolist())


def tekken():
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    path = files("mistral_common") / "data" / "tekken_240718.json"
    reference = functools.partial(Tekkenizer.from_file(path).encode, bos=False, eos=False)
    return Family(kerastok.load(path, add_special_tokens=False), reference)


@functools.cache
def family(name):
    if name in ("fast", "tekken"):
        return fast_bert() if name == "fast" else tekken()
    if "/" in name:
        return hugging_face(data.hub_file(name))
    is_t5 = name == "spiece.model"
    path = data.hub_file(T5, name) if is_t5 else data.shared(f"tokenizers/{name}")
    if path.suffix == ".json":
        return hugging_face(path)
    layer = kerastok.load(path, add_special_tokens=False)
    if path.suffix == ".model":
        return Family(layer, sentencepiece.SentencePieceProcessor(model_file=str(path)).encode)
    if path.suffix == ".kit":
        from kitoken import Kitoken

        return Family(layer, Kitoken.from_file(str(path)).encode)
    from tests.binary_formats.test_tiktoken import real

    return Family(layer, real(path.stem).encode)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def export(name, signatures=("tokenize",), max_bytes=None):
        path = tmp_path_factory.mktemp("families") / "tokenizer.tflite"
        kerastok.export_tflite(family(name).layer, path, max_bytes, signatures=signatures)
        return path

    return export


def assert_exact(name, path, texts):
    layer, reference = family(name)
    found = call_on_texts(path, "tokenize", texts)
    for text, row, ids in zip(texts, found, layer(texts).to_list(), strict=True):
        assert row == {"token_ids": reference(text)}, text
        assert row == {"token_ids": ids}, text


def corpus_samples(count):
    corpora = map(data.corpus, data.CORPORA)
    return [text[:1500] for corpus in corpora for text in corpus[:: len(corpus) // count]]


@pytest.mark.parametrize("name", tiered(MAIN + OTHERS))
def test_corpus_samples(name, exported):
    assert_exact(name, exported(name), corpus_samples(40))


@pytest.mark.parametrize("name", tiered([*MAIN, T5, "google-bert/bert-base-cased"]))
def test_known_hard_cases(name, exported):
    cases = json.loads(data.shared("cases/texts.json").read_bytes())
    cases = [case for case in cases if case["tokenizer"] == name]
    found = call_on_texts(exported(name), "tokenize", [case["text"] for case in cases])
    assert cases
    assert found == [{"token_ids": case["ids"]} for case in cases]


@pytest.mark.parametrize("name", tiered(MAIN + OTHERS))
@settings(max_examples=2)  # each starts a process, so each has many texts
@given(texts=st.lists(data.texts(), min_size=40, max_size=40))
def test_generated_texts(name, exported, texts):
    assert_exact(name, exported(name), [*texts, *data.TRICKY])


@pytest.mark.parametrize("name", tiered(MAIN))
def test_ill_formed_bytes_are_replaced(name, exported):
    texts = [b"\xff", b"tea\xff", b"a\xe2\x82 b\xf0\x9f\x8d", b"\xed\xa0\x80\xc0\xaf"]
    expected = [family(name).reference(text.decode("utf-8", "replace")) for text in texts]
    found = call_on_texts(exported(name), "tokenize", texts)
    assert [row["token_ids"] for row in found] == expected


@pytest.mark.parametrize("name", tiered([GPT2, BERT]))
def test_tokenize_alone_is_at_most_two_megabytes(name, exported):
    assert exported(name).stat().st_size <= 2_000_000


@pytest.mark.thorough
def test_a_buffer_that_ends_in_zeros(exported):
    (found,) = call_on_texts(exported(GPT2, max_bytes=16), "tokenize", [b"Hello" + bytes(11)], 16)
    assert found["token_ids"][: sum(found["padding_mask"])] == [15496]


@pytest.mark.slow
@pytest.mark.parametrize("name", MAIN)
@pytest.mark.parametrize("corpus", data.CORPORA)
def test_whole_corpora(name, corpus, exported):
    assert_exact(name, exported(name), data.corpus(corpus))


@pytest.mark.slow
@pytest.mark.parametrize("name", MAIN + OTHERS)
def test_hard_input(name, exported):
    letters = np.random.default_rng(0).integers(97, 123, 100_000, np.uint8).tobytes().decode()
    runs = [unit * 20_000 for unit in ("a", "7", "茶", "\u0301")]
    assert_exact(name, exported(name), [letters, " " * 20_000 + "a", *runs])


@pytest.mark.slow
@pytest.mark.parametrize("name", MAIN + OTHERS + RARER)
def test_every_signature_in_fixed_shapes(name, exported):
    layer, reference = family(name)
    path = exported(name, None, 6000)
    texts = corpus_samples(20)
    rows = call_on_texts(path, "tokenize_with_offsets", texts, 6000)
    ids, starts, ends = layer.tokenize_with_offsets(texts)
    assert ids.to_list() == [reference(text) for text in texts]
    for field, expected in {"token_ids": ids, "starts": starts, "ends": ends}.items():
        assert [row[field][: sum(row["padding_mask"])] for row in rows] == expected.to_list()
    inputs = [{key: np.int32(row[key]) for key in ("token_ids", "padding_mask")} for row in rows]
    decoded = call(path, "detokenize", inputs[::6], compiled=True)
    expected = layer.detokenize(ids).numpy().tolist()[::6]
    assert [bytes(row["text"]).rstrip(b"\xff") for row in decoded] == expected
