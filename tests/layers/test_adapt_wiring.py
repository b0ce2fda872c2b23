import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from kerastok.core.inputs import iterate_texts
from kerastok.layers.tensors import text_batches
from tests.layers.helpers import layer, listed

LEARNERS = [
    kerastok.WordPieceTokenizer,
    kerastok.BertTokenizer,
    kerastok.BytePairTokenizer,
    kerastok.GPT2Tokenizer,
    kerastok.RobertaTokenizer,
]
TEXTS = ["tea", "茶", "", "a cup"]


@pytest.mark.parametrize("cls", LEARNERS)
def test_a_layer_waits_in_a_model_for_its_vocabulary(cls):
    waiting = cls.from_config(json.loads(json.dumps(cls(sequence_length=6).get_config())))
    model = keras.Sequential([keras.Input((), dtype="string"), waiting])
    for use in (lambda: model(tf.constant(["tea"])), waiting.vocabulary_size, waiting.to_bytes):
        with pytest.raises(ValueError, match=r"tokenizer\.adapt\("):
            use()
    waiting.adapt(["tea cup", "tea pot"] * 3, 280, verbose=False)
    revived = cls.from_config(json.loads(json.dumps(waiting.get_config())))
    assert listed(revived.detokenize(model(tf.constant(["tea cup"])), True)) == [b"tea cup"]


def test_options_shape_what_is_learned():
    tokenizer = kerastok.WordPieceTokenizer(
        lowercase=True, suffix_indicator="+", oov_token="?", special_tokens=["<x>"]
    )
    tokenizer.adapt(["TEA"], 100, verbose=False)
    assert tokenizer.get_vocabulary()[:3] == ["[PAD]", "?", "<x>"]
    assert {"t", "+e"} <= set(tokenizer.get_vocabulary())


@pytest.mark.parametrize(
    "make",
    [
        iter,
        np.array,
        tf.constant,
        lambda texts: [text.encode() for text in texts],
        lambda texts: tf.ragged.constant([texts[:1], texts[1:]]),
        tf.data.Dataset.from_tensor_slices,
        lambda texts: tf.data.Dataset.from_tensor_slices(texts).batch(3),
        lambda texts: tf.data.Dataset.from_tensor_slices(texts).batch(3).as_numpy_iterator(),
    ],
)
def test_kinds_of_data(make):
    assert list(iterate_texts(text_batches(make(TEXTS)))) == TEXTS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("corpus.txt", "not one string"),
        ([("tea", 1)], "only strings, but has 1"),
        ([{"text": "tea"}], "only strings"),
        (lambda: tf.data.Dataset.from_tensors(("tea", 1)), "Select the text first"),
    ],
)
def test_wrong_data(data, message):
    with pytest.raises(TypeError, match=message):
        kerastok.BertTokenizer().adapt(data() if callable(data) else data, 100, verbose=False)


def test_a_vocabulary_is_not_replaced():
    with pytest.raises(ValueError, match="already has a vocabulary"):
        layer("bert").adapt(TEXTS, 100)
