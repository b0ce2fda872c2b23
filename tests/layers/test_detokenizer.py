import json
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from tests.layers.helpers import layer, listed, reference

TEXTS = ["tea cup!", "", "the teapot"]  # "!" is also the pad id
ENCODED = [text.encode() for text in TEXTS]
FIELDS = ["token_ids", "padding_mask"]


@pytest.fixture(scope="module")
def gpt2():
    return layer("gpt2", sequence_length=8)


def test_special_tokens_and_ids_without_a_token_are_left_out(engine):
    bert, theirs = layer("bert", engine), reference("bert")
    ids = theirs.encode("the teapots").ids
    assert kerastok.Detokenizer(bert)([*ids, -100, 999]) == theirs.decode(ids)
    keeping = kerastok.Detokenizer(bert, skip_special_tokens=False)
    assert keeping(np.array(ids)) == theirs.decode(ids, skip_special_tokens=False)
    with pytest.raises(ValueError, match="-100"):
        keeping([-100])


def test_padding_is_left_out_eagerly_and_in_a_dataset(gpt2):
    back = kerastok.Detokenizer(gpt2)
    found = gpt2(TEXTS, fields=FIELDS)
    bare = {name: rows.numpy() for name, rows in found.items()}
    assert listed(back(gpt2(TEXTS))) == listed(back(bare)) == ENCODED
    assert listed(back(bare["token_ids"], mask=bare["padding_mask"])) == ENCODED
    assert listed(back(layer("gpt2")(TEXTS))) == ENCODED
    with pytest.raises(ValueError, match="Pass mask="):
        back(bare["token_ids"])
    rows = tf.data.Dataset.from_tensor_slices(bare)
    assert [listed(text) for text in rows.map(back)] == ENCODED
    assert [listed(texts) for texts in rows.batch(3).map(back)] == [ENCODED]


@pytest.mark.thorough
def test_a_model_predicts_saves_and_exports(gpt2, tmp_path):
    text, back = keras.Input((), dtype="string"), kerastok.Detokenizer(gpt2)
    sources = [gpt2(text), gpt2(text, fields=FIELDS), layer("gpt2")(text)]
    model = keras.Model(text, [back(ids) for ids in sources])
    assert [(output.shape, output.dtype) for output in model.outputs] == [((None,), "string")] * 3
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    loaded.export(tmp_path / "served", verbose=False)
    served, texts = tf.saved_model.load(tmp_path / "served"), tf.constant(TEXTS)
    for outputs in (model.predict(texts, verbose=0), loaded(texts), served.serve(texts)):
        assert list(map(listed, outputs)) == [ENCODED] * 3


def test_in_a_sequential_model(gpt2):
    both = keras.Sequential([gpt2, kerastok.Detokenizer(gpt2)])
    assert listed(both(tf.constant(TEXTS))) == ENCODED
    alone = keras.Sequential([kerastok.Detokenizer(gpt2)])
    assert listed(alone(np.array([reference("gpt2").encode("tea cup").ids]))) == [b"tea cup"]


def test_the_config_and_a_pickle_keep_the_tokenizer_and_the_option():
    back = kerastok.Detokenizer(layer("bert"), skip_special_tokens=False)
    config = json.loads(json.dumps(keras.layers.serialize(back)))
    for revived in (keras.layers.deserialize(config), pickle.loads(pickle.dumps(back))):
        assert revived([2, 5, 6]) == "[CLS] teapot"


def test_mistakes_are_named(gpt2):
    with pytest.raises(TypeError, match=r"kerastok\.load makes one"):
        kerastok.Detokenizer("openai-community/gpt2")
    with pytest.raises(TypeError, match="argmax"):
        kerastok.Detokenizer(gpt2)(keras.Input((4, 9)))
    with pytest.raises(ValueError, match="needs token_ids"):
        kerastok.Detokenizer(gpt2)({"input_ids": [1]})
