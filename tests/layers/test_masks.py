"""A model's results don't depend on padding, or the model says why they would."""

import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from tests.data import ROOT
from tests.layers import helpers
from tests.layers.helpers import classifier, layer, listed

FIELDS = ["token_ids", "padding_mask"]
FIXTURES = ROOT / "saved_models" / "format-v1"
TEXTS = ["tea!", "", "the teapot cup", "!"]
LABELS = np.array([1.0, 2.0, 5.0, 0.0])
NO_MASK = "dense ids with no mask.*padding_mask.*padded=False"


def head(**options):
    return keras.Sequential(
        [
            kerastok.Embedding(len(helpers.GPT2_TOKENS), 4, **options),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(1),
        ]
    )


def unpadded_scores(model):
    table, kernel, bias = model.get_weights()
    rows = helpers.reference_ids("gpt2", TEXTS)
    return np.array([table[ids].sum(0) / max(len(ids), 1) @ kernel + bias for ids in rows])


def test_a_model_trained_on_fields_scores_alike_behind_the_tokenizer(tmp_path):
    tokenizer, trained = layer("gpt2", sequence_length=16), head()
    dataset = tf.data.Dataset.from_tensors((TEXTS, LABELS))
    encoded = dataset.map(lambda text, label: (tokenizer(text, fields=FIELDS), label))
    trained.compile(keras.optimizers.Adam(0.1), "mse")
    losses = trained.fit(encoded, epochs=5, verbose=0, shuffle=False).history["loss"]
    assert losses[-1] < losses[0]
    expected = unpadded_scores(trained)
    trained.save(tmp_path / "trained.keras")
    text = keras.Input((), dtype="string")
    for scores in (
        trained.predict(encoded, verbose=0),
        trained.predict(tokenizer.codec.encode(TEXTS, fields=FIELDS), verbose=0),
        keras.saving.load_model(tmp_path / "trained.keras").predict(encoded, verbose=0),
        keras.Sequential([tokenizer, *trained.layers]).predict(tf.constant(TEXTS), verbose=0),
        keras.Sequential([tokenizer, trained])(tf.constant(TEXTS)),
        keras.Model(text, trained(tokenizer(text, fields=FIELDS)))(tf.constant(TEXTS)),
    ):
        np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_a_second_model_gets_the_mask():
    tokenizer, second = layer("gpt2", sequence_length=16), head()
    first = keras.Sequential([keras.Input((), dtype="string"), tokenizer])
    for scores in (
        second(first(tf.constant(TEXTS))),
        keras.Sequential([keras.Input((), dtype="string"), first, second])(tf.constant(TEXTS)),
    ):
        np.testing.assert_allclose(scores, unpadded_scores(second), atol=1e-6)


def test_a_nested_model_keeps_the_mask_in_a_saved_model(tmp_path):
    tokenizer, nested = layer("gpt2", sequence_length=16), head()
    keras.Sequential([keras.Input((), dtype="string"), tokenizer, nested]).export(
        tmp_path, verbose=False
    )
    served = tf.saved_model.load(tmp_path)
    np.testing.assert_allclose(served.serve(tf.constant(TEXTS)), unpadded_scores(nested), atol=1e-6)


@pytest.mark.parametrize(
    "use",
    [
        lambda tok, model, _: model.predict(
            tf.data.Dataset.from_tensors(TEXTS).map(tok), verbose=0
        ),
        lambda tok, model, _: model.predict(tok(TEXTS), verbose=0),
        lambda tok, model, _: model(tok(TEXTS).numpy()),
        lambda tok, model, _: model(tok(TEXTS)[:2]),
        lambda tok, model, _: model(tf.function(tok)(tf.constant(TEXTS))),
        lambda tok, model, _: tf.function(model)(tok(TEXTS)),
        lambda tok, model, _: model({"token_ids": tok(TEXTS).numpy()}),
        lambda tok, model, folder: (model(tok(TEXTS)), model.export(folder, verbose=False)),
    ],
)
def test_ids_that_lost_their_mask_are_refused(use, tmp_path):
    with pytest.raises(ValueError, match=NO_MASK):
        use(layer("gpt2", sequence_length=16), head(), tmp_path)


@pytest.mark.parametrize("options", [{"padded": False}, {"mask_zero": True}])
def test_ids_that_need_no_mask(options):
    model = pickle.loads(pickle.dumps(head(**options)))
    scores = model(np.array([[3, 4]]))
    table, kernel, bias = model.get_weights()
    np.testing.assert_allclose(scores, [table[[3, 4]].mean(0) @ kernel + bias], atol=1e-6)


def test_one_unpadded_text_needs_no_mask():
    embedding = kerastok.Embedding(len(helpers.GPT2_TOKENS), 2)
    vectors = embedding(layer("gpt2")("the cup"))
    (ids,) = helpers.reference_ids("gpt2", ["the cup"])
    np.testing.assert_array_equal(vectors, embedding.get_weights()[0][ids])


@pytest.mark.parametrize("length", [12, 40, "longest", None])
def test_an_empty_text_pools_to_zeros_whatever_the_padding(length):
    model = classifier(layer("gpt2", sequence_length=length), keras.Input((), dtype="string"))
    expected = unpadded_scores(model)
    for batch_size in (1, 4):
        scores = model.predict(tf.constant(TEXTS), batch_size=batch_size, verbose=0)
        np.testing.assert_allclose(scores, expected, atol=1e-6)
    np.testing.assert_allclose(model(tf.constant([""])), expected[1:2], atol=1e-6)


def test_a_stored_model_that_took_bare_ids_still_does():
    model = keras.saving.load_model(FIXTURES / "bare-ids.keras")
    assert listed(model(np.array([[1, 2, 0, 0]]))) == [[(2 + 6 + 1 + 1) / 4]]


@keras.saving.register_keras_serializable("tests")
class MeanOfIds(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.embedding = kerastok.Embedding(3, 1)

    def call(self, ids):
        return keras.layers.GlobalAveragePooling1D()(self.embedding(ids))


def test_a_stored_subclassed_model_takes_bare_ids_only_if_it_did(tmp_path):
    ids = np.array([[1, 2, 0, 0]])
    assert listed(keras.saving.load_model(FIXTURES / "subclassed.keras")(ids)) == [[2.5]]
    new = MeanOfIds()
    new({"token_ids": ids, "padding_mask": ids > 0})
    new.save(tmp_path / "new.keras")
    with pytest.raises(ValueError, match=NO_MASK):
        keras.saving.load_model(tmp_path / "new.keras")(ids)


def test_detokenize_uses_the_mask_or_asks_for_it():
    tokenizer = layer("gpt2", sequence_length=6)
    ids = tokenizer(["tea!"])
    assert listed(tokenizer.detokenize(ids)) == [b"tea!"]
    assert listed(tf.function(lambda x: tokenizer.detokenize(tokenizer(x)))(["tea!"])) == [b"tea!"]
    with pytest.raises(ValueError, match="Pass mask="):
        tokenizer.detokenize(ids.numpy())
    decode = tf.function(
        tokenizer.detokenize, input_signature=[tf.TensorSpec([None, None], tf.int32)]
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="Pass mask="):
        decode(ids)
    assert listed(decode(ids[:, :2])) == [b"tea!"]
    assert listed(tf.function(lambda x: tokenizer.detokenize(x, mask=True))(ids)) == [b"tea!!!!!"]
