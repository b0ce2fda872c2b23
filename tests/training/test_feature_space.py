"""`adapt(data)`, as Keras calls it."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.utils import FeatureSpace

import kerastok
from tests.layers.helpers import PIECES, listed, reference_ids

pytestmark = pytest.mark.filterwarnings("ignore:The data has only enough")

ROWS = {"text": ["the teapot", "", "tea cups", "a tea"], "price": [1.0, 2.0, 3.0, 4.0]}


def space_of(tokenizer):
    text = FeatureSpace.feature("string", tokenizer, "int")
    space = FeatureSpace({"text": text, "price": "float_normalized"}, output_mode="dict")
    space.adapt(tf.data.Dataset.from_tensor_slices(ROWS))
    return space


def learned(cls):
    tokenizer = cls(sequence_length=8)
    tokenizer.adapt(ROWS["text"], 270, verbose=False)
    return tokenizer


@pytest.mark.parametrize("cls", [kerastok.BertTokenizer, kerastok.GPT2Tokenizer])
def test_adapts_calls_saves_and_loads(cls, tmp_path):
    space = space_of(cls(vocabulary_size=270, sequence_length=8))
    expected = listed(learned(cls)(ROWS["text"]))
    space.save(tmp_path / "space.keras")
    for each in (space, keras.saving.load_model(tmp_path / "space.keras")):
        assert listed(each(ROWS)["text"]) == expected
        assert listed(each({"text": "a tea", "price": 1.0})["text"]) == expected[-1]
    batches = tf.data.Dataset.from_tensor_slices(ROWS).batch(4).map(space)
    assert listed(batches.get_single_element()["text"]) == expected


def test_a_model_on_the_encoded_features_has_the_mask(tmp_path):
    tokenizer = kerastok.GPT2Tokenizer(vocabulary_size=270, sequence_length=8)
    space = space_of(tokenizer)
    ids_as_vectors = keras.initializers.Constant(np.arange(270.0)[:, None])
    vectors = kerastok.Embedding(270, 1, ids_as_vectors)(space.get_encoded_features()["text"])
    means = keras.layers.GlobalAveragePooling1D()(vectors)
    model = keras.Model({"text": space.get_inputs()["text"]}, means)
    model.save(tmp_path / "model.keras")

    expected = [
        np.mean(tokenizer.codec.with_length(None)(text) if text else 0) for text in ROWS["text"]
    ]
    for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
        found = each({"text": tf.constant(ROWS["text"])[:, None]})
        assert found.numpy().ravel() == pytest.approx(expected)


def test_a_given_vocabulary_stays():
    with pytest.warns(UserWarning, match="keeps the vocabulary"):
        space = space_of(kerastok.BertTokenizer(PIECES, lowercase=True, sequence_length=8))
    assert listed(space(ROWS)["text"]) == reference_ids("bert", ROWS["text"], 8)


def test_a_model_is_built_before_its_tokenizer_adapts():
    tokenizer = kerastok.BertTokenizer(vocabulary_size=270, sequence_length=8)
    embedding = kerastok.Embedding(tokenizer.vocabulary_size(), 2)
    model = keras.Sequential([keras.Input((), dtype="string"), tokenizer, embedding])
    tokenizer.adapt(tf.data.Dataset.from_tensor_slices(ROWS["text"]).batch(2))
    expected = embedding(learned(kerastok.BertTokenizer)(ROWS["text"]))
    assert listed(model(tf.constant(ROWS["text"]))) == listed(expected)
