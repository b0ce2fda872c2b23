"""Definitions of Keras's TextVectorization, against the layer itself."""

import functools
import itertools
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import kerastok
from kerastok import formats
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats import ktok
from tests import data
from tests.export import device
from tests.formats import running

STANDARDIZE = [None, "lower", "strip_punctuation", "lower_and_strip_punctuation"]
CHOICES = list(itertools.product(STANDARDIZE, ["whitespace", "character", None]))
WORDS = ["[UNK]", "[unk]", "#", "##", "###a", "tea", "teapot", "Tea", "a\0", "É", "\x1c", "\v"]


def vectorization(**options):
    return keras.layers.TextVectorization(**options)


TEXTS = running.generated_texts(300, WORDS)


@functools.cache
def with_vocabulary(standardize, split):
    """Half of the texts' words and characters, as they are and as standardizing may leave them."""
    plain = [re.sub(r"[!-/:-@[-`{-~]", "", text) for text in TEXTS[:150]]
    forms = [form for text in TEXTS[:150] + plain for form in (text, text.lower())]
    tokens = {token for text in forms for token in (text, *text, *text.split(" "))} - {"", "[UNK]"}
    layer = vectorization(standardize=standardize, split=split, ragged=split is not None)
    layer.set_vocabulary(["", "[UNK]", *sorted(token for token in tokens if token[-1] != "\0")])
    return layer, running.Native(ktok.from_bytes(ktok.to_bytes(formats.read(layer))))


def assert_same(layer, runner, texts):
    expected = layer(tf.constant(texts))
    if isinstance(expected, tf.RaggedTensor):
        expected = expected.to_list()
    else:  # with no split, a text is one id, and an empty one is padding
        expected = [[id] if id else [] for id in expected.numpy().tolist()]
    found = running.rows(*runner.tokenize(texts)[:2])
    for text, ids, wanted in zip(texts, found, expected, strict=True):
        assert ids == wanted, ascii(text)


@pytest.mark.parametrize(("standardize", "split"), CHOICES)
def test_same_ids(standardize, split):
    assert_same(*with_vocabulary(standardize, split), TEXTS)


@given(st.sampled_from(CHOICES), st.lists(data.texts(WORDS, max_size=8), min_size=1, max_size=8))
def test_any_text(choice, texts):
    assert_same(*with_vocabulary(*choice), texts)


@pytest.mark.thorough
@pytest.mark.parametrize("split", ["whitespace", "character", None])
def test_same_ids_on_the_portable_engine(split):
    layer, _ = with_vocabulary(None, split)
    assert_same(layer, running.Portable(formats.read(layer)), TEXTS)


def test_adapted_vocabulary_keeps_tokens_that_end_in_nul():
    layer = vectorization(ragged=True)
    layer.adapt(tf.constant(TEXTS))
    assert_same(layer, running.Native(formats.read(layer)), [*TEXTS, "a a\0 a\0\0 \0"])


ROWS = ["The tea, the TEAPOT!", "", "cup of unknown tea and one more cup"]


def small(**options):
    return vectorization(vocabulary=["tea", "the", "cup", "teapot"], **options)


@pytest.mark.parametrize("options", [{}, {"output_sequence_length": 5}, {"ragged": True}])
def test_load_gives_the_layers_rows(options):
    layer = small(**options)
    tokenizer = kerastok.load(layer)
    for texts in tf.constant(ROWS), tf.constant(ROWS)[:, None], tf.constant([""]):
        expected = layer(texts)
        for found in tokenizer(texts), tf.function(tokenizer)(texts):
            assert isinstance(found, tf.RaggedTensor) == isinstance(expected, tf.RaggedTensor)
            assert listed(found) == listed(expected)
    assert kerastok.load(layer, sequence_length=2)(ROWS).shape == (3, 2)
    assert kerastok.Codec.load(layer).detokenize([[3, 2, 1, 0]], True) == ["the tea"]


def listed(ids):
    return ids.to_list() if isinstance(ids, tf.RaggedTensor) else ids.numpy().tolist()


def model_after(first):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Embedding(6, 4, mask_zero=True), keras.layers.GlobalAveragePooling1D()]
    return keras.Sequential(
        [keras.Input((), dtype="string"), first, *layers, keras.layers.Dense(2)]
    )


@pytest.mark.parametrize("length", [None, pytest.param(5, marks=pytest.mark.thorough)])
def test_keras_layers_after_it_give_the_same_scores(length, tmp_path):
    layer, texts = small(output_sequence_length=length), tf.constant(ROWS[::2])
    expected = model_after(layer)(texts)
    model = model_after(kerastok.load(layer))
    model.save(tmp_path / "model.keras")
    for each in model, keras.saving.load_model(tmp_path / "model.keras"):
        np.testing.assert_allclose(each.predict(texts, verbose=0), expected, atol=1e-6)


@pytest.mark.thorough
@pytest.mark.parametrize("length", [None, 5])
def test_export_gives_the_same_scores(length, tmp_path):
    layer, path = small(output_sequence_length=length), tmp_path / "model.tflite"
    kerastok.export_tflite(model_after(kerastok.load(layer)), path)
    found = [list(row.values()) for row in device.call_on_texts(path, "predict", ROWS[::2])]
    expected = model_after(layer)(tf.constant(ROWS[::2]))
    np.testing.assert_allclose(np.reshape(found, expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("standardize", "split"),
    [
        pytest.param(
            *choice, marks=pytest.mark.thorough if choice == CHOICES[-3] else pytest.mark.slow
        )
        for choice in CHOICES
    ],
)
def test_every_code_point(standardize, split):
    """A character that was changed, dropped or split at would give other ids than its own."""
    characters = data.every_code_point()
    tokens = characters if split == "character" else [f"a{c}" for c in characters]
    layer = vectorization(standardize=standardize, split=split, ragged=split is not None)
    layer.set_vocabulary(tf.constant(tokens))
    size = 1 if split is None else 500
    texts = [" ".join(tokens[start : start + size]) for start in range(0, len(tokens), size)]
    assert_same(layer, running.Native(formats.read(layer)), texts)


class Own(keras.layers.TextVectorization):
    def call(self, inputs):
        return super().call(inputs) + 1


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: vectorization(output_mode="multi_hot"), "output_mode='multi_hot'"),
        (lambda: vectorization(ngrams=2), "ngrams=2"),
        (lambda: vectorization(standardize=tf.strings.upper), "a function as `standardize`"),
        (lambda: vectorization(split=tf.strings.bytes_split), "a function as `split`"),
        (lambda: vectorization(encoding="latin-1"), "encoding='latin-1'"),
        (Own, "the subclass Own"),
    ],
)
def test_the_rest_is_refused_by_name(make, name):
    with pytest.raises(UnsupportedError, match=name):
        formats.read(make())


def test_layer_without_a_vocabulary_is_refused():
    with pytest.raises(TokenizerError, match="Call its adapt"):
        formats.read(vectorization())
