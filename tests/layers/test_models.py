import copy
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from tests.layers import helpers
from tests.layers.helpers import TEXTS, classifier, layer, listed

INPUT = tf.constant(TEXTS)
LABELS = np.array([1.0, 0.0, 0.0, 1.0])


def masked_mean(model, family, texts):
    """What `classifier` predicts if padding is left out, computed without the layer."""
    table, kernel, bias = model.get_weights()
    rows = helpers.reference_ids(family, texts)
    return np.array([table[ids].mean(0) @ kernel + bias for ids in rows])


@pytest.mark.parametrize("shape", [None, (), (1,)])
@pytest.mark.parametrize("family", ["gpt2", "roberta"])
def test_sequential_masks_the_padding(family, shape):
    first = [] if shape is None else [keras.Input(shape, dtype="string")]
    model = classifier(layer(family, sequence_length=16), *first)
    texts = ["tea!", "!!", "the teapot"]
    batch = tf.constant(texts)[:, None] if shape else np.array(texts, object)
    predicted = model.predict(batch, verbose=0)
    np.testing.assert_allclose(predicted, masked_mean(model, family, texts), atol=1e-6)


def test_add_fit_and_predict(engine):
    keras.utils.set_random_seed(0)
    tokenizer = layer("bert", engine, sequence_length=8)
    model = keras.Sequential()
    model.add(tokenizer)
    model.add(kerastok.Embedding(tokenizer.vocabulary_size(), 8))
    model.add(keras.layers.GlobalAveragePooling1D())
    model.add(keras.layers.Dense(1))
    model.compile(keras.optimizers.Adam(0.1), keras.losses.BinaryCrossentropy(from_logits=True))
    model.fit(tf.data.Dataset.from_tensors((INPUT, LABELS)).repeat(30), verbose=0, shuffle=False)
    assert (model(INPUT).numpy()[:, 0] > 0).tolist() == LABELS.astype(bool).tolist()


def test_xla_is_turned_down():
    model = classifier(layer("bert", sequence_length=8), keras.Input((), dtype="string"))
    with pytest.warns(UserWarning, match="jit_compile"):
        model.compile(jit_compile=True)
    assert not model.jit_compile


def test_a_recurrent_layer_skips_the_padding():
    embedding, recurrent = kerastok.Embedding(300, 3), keras.layers.GRU(2)
    text = keras.Input((), dtype="string")
    results = [
        keras.Model(text, recurrent(embedding(layer("gpt2", sequence_length=length)(text))))(
            tf.constant(["tea!"])
        )
        for length in (2, 6)
    ]
    np.testing.assert_allclose(*results, atol=1e-6)


def test_ragged_output():
    text = keras.Input((), dtype="string")
    ids = layer("bert")(text)
    assert (ids.shape, ids.dtype, ids.ragged) == ((None, None), "int32", True)
    assert listed(keras.Model(text, ids).predict(INPUT, verbose=0)) == helpers.reference_ids("bert")
    embedded = keras.Model(text, kerastok.Embedding(30, 2)(ids))(INPUT)
    assert embedded.shape.as_list() == [4, None, 2]


def test_a_subclassed_model():
    class Classifier(keras.Model):
        def __init__(self):
            super().__init__()
            self.steps = classifier(layer("gpt2", sequence_length=16)).layers

        def call(self, texts, training=False):
            for step in self.steps:
                texts = step(texts, training=training)
            return texts

    model = Classifier()
    predicted = model.predict(tf.constant(["tea!"]), verbose=0)
    np.testing.assert_allclose(predicted, masked_mean(model, "gpt2", ["tea!"]), atol=1e-6)


def test_pairs_as_inputs(tmp_path):
    tokenizer = layer("bert", sequence_length=8)
    both = [keras.Input((), dtype="string") for _ in range(2)]
    tokenizer(both[0])  # one layer may serve single texts too
    fields = tokenizer(*both, truncation="only_second")
    assert list(fields) == ["token_ids", "padding_mask", "segment_ids"]
    tokens, segments = kerastok.Embedding(30, 3), kerastok.Embedding(2, 3)
    summed = tokens(fields["token_ids"]) + segments(fields["segment_ids"])
    pooled = keras.layers.GlobalAveragePooling1D()(summed, mask=fields["padding_mask"])
    keras.Model(both, {"pooled": pooled, **fields}).save(tmp_path / "pairs.keras")

    model = keras.saving.load_model(tmp_path / "pairs.keras")
    found = model.predict([tf.constant(["a b c", "tea"]), tf.constant(["a b c", "cup"])], verbose=0)
    assert listed(found["token_ids"]) == [[2, 14, 15, 16, 3, 14, 15, 3], [2, 5, 3, 8, 3, 0, 0, 0]]
    assert listed(found["segment_ids"]) == [[0] * 5 + [1] * 3, [0, 0, 0, 1, 1, 0, 0, 0]]
    expected = tokens.get_weights()[0][[2, 5, 3, 8, 3]] + segments.get_weights()[0][[0, 0, 0, 1, 1]]
    np.testing.assert_allclose(found["pooled"][1], np.mean(expected, 0), atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "use"),
    [
        ((), lambda tokenizer, texts: tokenizer.encode(texts, stride=1)),
        ((), lambda tokenizer, texts: tokenizer.tokenize_with_offsets(texts)),
        ((), lambda tokenizer, texts: tokenizer(texts, fields=["token_ids", "padding_mask"])),
        ((1,), lambda tokenizer, texts: tokenizer.tokenize(texts)),
        ((1,), lambda tokenizer, texts: tokenizer(texts, texts)),
        ((2,), lambda tokenizer, texts: tokenizer.encode(texts, is_split_into_words=True)),
        ((2,), lambda tokenizer, texts: tokenizer.encode(texts)),
    ],
)
def test_symbolic_results_describe_the_real_ones(shape, use):
    tokenizer = layer("bert", sequence_length=6)
    symbolic = keras.Input(shape, dtype="string")
    model = keras.Model.from_config(keras.Model(symbolic, use(tokenizer, symbolic)).get_config())
    texts = tf.reshape(INPUT, [-1, *shape])
    found = model(texts)
    assert listed(found) == listed(use(tokenizer, texts))
    for spec, tensor in zip(model.outputs, keras.tree.flatten(found), strict=True):
        assert tensor.dtype == spec.dtype
        assert tensor.shape.is_compatible_with(spec.shape)


def test_clone_pickle_and_copy():
    tokenizer = layer("roberta", sequence_length=6, padding_side="left")
    model = classifier(tokenizer, keras.Input((), dtype="string"))
    clone = keras.models.clone_model(model)
    clone.set_weights(model.get_weights())
    for other in (clone, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other(INPUT), model(INPUT))
    for other in (pickle.loads(pickle.dumps(tokenizer)), copy.deepcopy(tokenizer)):
        assert listed(other(TEXTS)) == listed(tokenizer(TEXTS))


def test_embedding_takes_a_mask_that_came_through_a_dataset():
    embedding = kerastok.Embedding(4, 2)
    pool = keras.layers.GlobalAveragePooling1D()
    pooled = pool(embedding(np.array([[0, 3]]), mask=np.array([[True, False]])))
    np.testing.assert_allclose(pooled[0], embedding.embeddings[0])
    assert embedding.compute_mask(np.array([[0, 3]])) is None


def test_a_quantized_embedding_keeps_the_mask():
    model = classifier(layer("gpt2", sequence_length=16), keras.Input((), dtype="string"))
    expected = masked_mean(model, "gpt2", ["tea!"])
    model.quantize("int8")
    assert model.layers[1].quantization_mode == "int8"
    np.testing.assert_allclose(model(tf.constant(["tea!"])), expected, atol=5e-3)


def test_mixed_precision_leaves_the_ids_alone():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = classifier(kerastok.BertTokenizer(helpers.PIECES, sequence_length=4))
        assert model(INPUT).dtype == tf.float16
    finally:
        keras.config.set_dtype_policy("float32")
    assert model.layers[0](INPUT).dtype == tf.int32


def test_a_concrete_function_has_only_the_texts_as_argument():
    function = tf.function(layer("gpt2")).get_concrete_function(tf.TensorSpec([None], tf.string))
    assert list(function.function_type.parameters) == ["texts"]
    assert function(tf.constant(TEXTS)).to_list() == helpers.reference_ids("gpt2", TEXTS)


def test_a_dataset_of_triples_gets_the_remedy():
    with pytest.raises(TypeError, match="lambda text, label"):
        tf.data.Dataset.from_tensors(("tea", "cup", 1)).map(layer("gpt2"))


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        *[
            (method, {"sequence_length": length}, "sequence_length must be")
            for method in ("__call__", "tokenize", "tokenize_with_offsets", "encode")
            for length in (0, False, "")
        ],
        ("tokenize", {"sequence_length": 1}, "can't hold the 2 tokens"),
        ("encode", {"fields": []}, "at least one"),
        ("encode", {"stride": False}, "stride must be"),
        ("encode", {"stride": 6}, "must be less than the 6"),
        ("encode", {"truncation": ""}, "truncation must be"),
        ("encode", {"is_split_into_words": True}, "add_prefix_space"),
    ],
)
def test_a_symbolic_call_refuses_what_an_eager_one_does(method, options, message):
    call = getattr(layer("roberta", sequence_length=8), method)
    for texts in (["tea"], keras.Input((), dtype="string")):
        with pytest.raises(ValueError, match=message):
            call(texts, **options)
