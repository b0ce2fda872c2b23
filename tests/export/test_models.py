import runpy

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import kerastok
from kerastok.export import ExportError
from kerastok.export.models import blame
from tests.data import ROOT
from tests.export.device import VOCABULARY, as_bytes, as_rows, as_text, call, call_on_texts
from tests.layers import helpers

TEXTS = [
    "tea",
    "",
    "The cups, the teas.",
    "zebra 茶 [MASK] quartz",
    "a b c d e f g h i j k l m n o p",
]
WIDTH = 32


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


def tokenizer(**options):
    return kerastok.BertTokenizer(VOCABULARY, lowercase=True, **{"sequence_length": 12} | options)


def embedding():
    """With values so large that a lost mask or a wrong id shows in the predictions."""
    wide = keras.initializers.RandomNormal(stddev=1)
    return kerastok.Embedding(len(VOCABULARY), WIDTH, embeddings_initializer=wide)


def sequential(*middle, **options):
    model = keras.Sequential([tokenizer(**options), embedding(), *middle, layers.Dense(3)])
    model(tf.constant(["tea"]))
    return model


def pooling(**options):
    return sequential(layers.GlobalAveragePooling1D(), layers.Dropout(0.5), **options)


def convolution():
    return sequential(
        layers.Conv1D(WIDTH, 3, activation="relu"),
        layers.BatchNormalization(),
        layers.GlobalMaxPooling1D(),
    )


def recurrent():
    both_ways = layers.Bidirectional(layers.LSTM(16, return_sequences=True))
    return sequential(both_ways, layers.GRU(16))


def attention():
    text = keras.Input((1,), dtype="string")
    x = embedding()(tokenizer()(text))
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 16)(x, x))
    return keras.Model(
        text, layers.Dense(3, activation="softmax")(layers.GlobalAveragePooling1D()(x))
    )


def nested():
    front = keras.Sequential([keras.Input((), dtype="string"), tokenizer(), embedding()])
    back = keras.Sequential([layers.GlobalAveragePooling1D(), layers.Dense(3)])
    text = keras.Input((), dtype="string")
    return keras.Model(text, back(front(text)))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.tokenizer, self.embedding = tokenizer(token_out_type="int64"), embedding()

    def call(self, texts):
        found = self.tokenizer.encode(texts)
        weights = keras.ops.cast(found["padding_mask"], self.compute_dtype)[..., None]
        return keras.ops.sum(self.embedding(found["token_ids"]) * weights, axis=1)


def subclassed():
    model = Subclassed()
    model(tf.constant(["tea"]))
    return model


def assert_predicts(path, model, size=0, tolerance=1e-4):
    found = [row["predictions"][0] for row in call_on_texts(path, "predict", TEXTS, size)]
    np.testing.assert_allclose(found, model(tf.constant(TEXTS)), atol=tolerance)


@pytest.mark.filterwarnings("ignore:.*does not support masking")
@pytest.mark.parametrize(
    ("make", "max_bytes"),
    [
        pytest.param(convolution, 64, marks=pytest.mark.slow),
        pytest.param(recurrent, 64, marks=pytest.mark.thorough),
        pytest.param(attention, 64, marks=pytest.mark.slow),
        pytest.param(nested, None, marks=pytest.mark.slow),
        pytest.param(subclassed, None, marks=pytest.mark.slow),
    ],
)
def test_a_model_predicts_from_bytes(make, max_bytes, path):
    model = make()
    kerastok.export_tflite(model, path, max_bytes)
    assert_predicts(path, model, max_bytes or 0)


@pytest.mark.slow
def test_a_fitted_model_exports_and_goes_on_training(engine, path):
    model = pooling(engine=engine)
    model.compile("adam", "mse")
    texts, targets = tf.constant(TEXTS), np.eye(5, 3)
    model.fit(texts, targets, verbose=0)
    kerastok.export_tflite(model, path)
    assert_predicts(path, model)
    before = model.predict(texts, verbose=0)
    model.fit(texts, targets, verbose=0)
    assert not np.array_equal(model.predict(texts, verbose=0), before)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*does not support masking")
@pytest.mark.parametrize("make", [pooling, convolution, recurrent, attention])
@pytest.mark.parametrize("quantization", [None, "int8", "float16"])
@pytest.mark.parametrize("max_bytes", [None, 64])
def test_every_model_in_every_form(make, quantization, max_bytes, path):
    model = make()
    kerastok.export_tflite(model, path, max_bytes, quantization=quantization)
    assert_predicts(path, model, max_bytes or 0, 0.1 if quantization else 1e-4)


@pytest.mark.thorough
def test_a_model_on_ragged_ids(path):
    text = keras.Input((), dtype="string")
    model = keras.Model(text, embedding()(tokenizer(sequence_length=None)(text)))
    kerastok.export_tflite(model, path)
    found = call_on_texts(path, "predict", TEXTS)
    for row, expected in zip(found, model(tf.constant(TEXTS)), strict=True):
        np.testing.assert_allclose(row["predictions"][0], expected, atol=1e-4)
    with pytest.raises(ExportError, match="Give the tokenizer a sequence_length"):
        kerastok.export_tflite(model, path, max_bytes=64)


@pytest.mark.thorough
def test_a_pair_and_a_number_as_inputs(path):
    text, pair = keras.Input((), dtype="string"), keras.Input((), dtype="string")
    age = keras.Input((2,), name="age")
    found = tokenizer()(text, pair)
    x = layers.Add()([embedding()(found["token_ids"]), embedding()(found["segment_ids"])])
    x = layers.Concatenate()([layers.GlobalAveragePooling1D()(x), age])
    model = keras.Model([text, pair, age], {"score": layers.Dense(1)(x), **found})
    kerastok.export_tflite(model, path, max_bytes=64)

    ages = np.arange(10, dtype=np.float32).reshape(5, 2)
    inputs = [
        {"text": as_bytes(first, 64), "pair": as_bytes(second, 64), "age": row[None]}
        for first, second, row in zip(TEXTS, TEXTS[::-1], ages, strict=True)
    ]
    results = call(path, "predict", inputs, compiled=True)
    expected = model([tf.constant(TEXTS), tf.constant(TEXTS[::-1]), tf.constant(ages)])
    assert results[0]["segment_ids"] == [[0, 0, 0] + [1] * 9]
    for name, values in expected.items():
        np.testing.assert_allclose([row[name][0] for row in results], values, atol=1e-4)


@pytest.mark.slow
def test_windows_become_the_batch(path):
    text = keras.Input((), dtype="string", name="document")
    found = tokenizer(sequence_length=5).encode(text, stride=1, fields=["token_ids"])
    kerastok.export_tflite(keras.Model({"document": text}, found), path)
    rows = [[2, 11, 12, 13, 3], [2, 13, 14, 3, 1]]
    assert call_on_texts(path, "predict", ["a b c d"]) == [{"token_ids": rows}]


@pytest.mark.parametrize(
    ("quantization", "share"),
    [
        pytest.param("int8", 0.3, marks=pytest.mark.thorough),
        pytest.param("float16", 0.55, marks=pytest.mark.slow),
    ],
)
def test_quantization_shrinks_weights_and_leaves_ids_exact(quantization, share, path):
    text = keras.Input((), dtype="string")
    ids = tokenizer()(text)
    pooled = layers.GlobalAveragePooling1D()(kerastok.Embedding(100_000, 64)(ids))
    logits = layers.Dense(32)(pooled)
    model = keras.Model(text, {"ids": ids, "logits": logits, "labels": logits > 0})
    kerastok.export_tflite(model, path, max_bytes=64, quantization=quantization)
    assert path.stat().st_size < share * 4 * model.count_params()
    found, expected = call_on_texts(path, "predict", TEXTS, 64), model(tf.constant(TEXTS))
    assert [row["ids"][0] for row in found] == expected["ids"].numpy().tolist()
    np.testing.assert_allclose([row["logits"][0] for row in found], expected["logits"], atol=2e-3)


@pytest.mark.thorough
def test_a_layer_that_cannot_convert_is_named(path, capfd):
    odd = layers.Lambda(lambda x: tf.math.digamma(tf.abs(x)), output_shape=(WIDTH,), name="odd")
    model = sequential(layers.GlobalAveragePooling1D(), keras.Sequential([odd], name="inner"))
    path.write_bytes(b"the old file")
    with pytest.raises(ExportError, match=r"^The layer 'odd' \(Lambda\) can't .* needs Digamma\."):
        kerastok.export_tflite(model, path)
    assert [(file.name, file.read_bytes()) for file in path.parent.iterdir()] == [
        ("model.tflite", b"the old file")
    ]
    assert capfd.readouterr() == ("", "")


def test_a_layer_that_changes_the_text_is_named(path):
    text = keras.Input((), dtype="string")
    stripped = Strip(name="trim")(text)
    with pytest.raises(ExportError, match=r"layer 'trim' \(Strip\) works on strings"):
        kerastok.export_tflite(keras.Model(text, tokenizer()(stripped)), path)


@pytest.mark.slow
def test_a_layer_that_reads_the_text_beside_the_tokenizer_is_named(path):
    text = keras.Input((), dtype="string")
    model = keras.Model(text, [tokenizer()(text), layers.Hashing(8, name="bucket")(text)])
    with pytest.raises(ExportError, match=r"layer 'bucket' \(Hashing\) works on strings"):
        kerastok.export_tflite(model, path)


class Strip(layers.Layer):
    def call(self, texts):
        return tf.strings.strip(texts)


def test_models_that_a_file_cannot_hold_are_refused(path):
    def refusal(model):
        with pytest.raises(ValueError) as caught:
            kerastok.export_tflite(model, path)
        return str(caught.value)

    words, text = keras.Input((None,), dtype="string"), keras.Input((), dtype="string")
    assert "fixed number of texts" in refusal(keras.Model(words, tokenizer()(words)))
    pieces = tokenizer(token_out_type="string")(text)
    assert "tensor of numbers" in refusal(keras.Model(text, pieces))
    assert "no weights yet" in refusal(keras.Sequential([tokenizer(), embedding()]))
    assert "no kerastok tokenizer" in refusal(
        keras.Sequential([keras.Input((2,)), layers.Dense(1)])
    )
    assert not list(path.parent.iterdir())


@pytest.mark.thorough
@pytest.mark.skipif(keras.__version__.startswith("3.12."), reason="has no LiteRT export")
def test_keras_own_litert_export_points_to_ours(path):
    model = pooling()
    model.predict(tf.constant(TEXTS), verbose=0)
    with pytest.raises(Exception, match=r"Use kerastok\.export_tflite\(model, path\)") as caught:
        model.export(path, format="litert")
    assert "NEEDS_kerastok.export_tflite" in str(caught.value).splitlines()[0]
    assert not list(path.parent.iterdir())


@pytest.mark.slow
def test_the_converter_refuses_a_function_on_the_portable_engine():
    layer = tokenizer(engine="portable")
    traced = tf.function(layer).get_concrete_function(tf.TensorSpec([None], tf.string))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
    converter.target_spec.supported_ops |= {tf.lite.OpsSet.SELECT_TF_OPS}
    with pytest.raises(Exception, match=r"Use kerastok\.export_tflite"):
        converter.convert()


def test_a_batch_of_dicts_with_an_empty_text_and_an_argmax(path):
    text, layer = keras.Input((1,), dtype="string"), tokenizer(add_special_tokens=False)
    found = layer(text, fields=["token_ids", "padding_mask"], sequence_length="longest")
    scores = layers.Dense(3)(layers.GlobalAveragePooling1D()(embedding()(found)))
    model = keras.Model(text, {"scores": scores, "best": keras.ops.argmax(scores, -1)})
    before = [dict(vars(one)) for one in model.layers]
    report = kerastok.export_tflite(model, path, 32, batch_size=2, samples=TEXTS)
    assert (report.samples, report.outputs["best"].agreement) == (5, 1)
    assert report.outputs["scores"].largest < 1e-4
    assert [one.keys() for one in before] == [
        vars(one).keys() - {"graph_calls"} for one in model.layers
    ]

    batches = [TEXTS[:2], TEXTS[2:4], ["", ""]]
    results = call(path, "predict", [{"text": as_rows(texts, 32)} for texts in batches], True)
    for texts, result in zip(batches, results, strict=True):
        expected = model(tf.constant(texts)[:, None])
        np.testing.assert_allclose(result["scores"], expected["scores"], atol=1e-4, equal_nan=False)
        assert result["best"] == expected["best"].numpy().tolist()


@pytest.mark.thorough
def test_words_that_hold_their_spaces_and_texts_as_output(path):
    gpt2 = helpers.layer("gpt2", words_hold_spaces=True)
    words = keras.Input((3,), dtype="string")
    fields = ["token_ids", "padding_mask", "word_ids"]
    found = gpt2(words, is_split_into_words=True, fields=fields, sequence_length=6)
    model = keras.Model(words, {**found, "joined": kerastok.Detokenizer(gpt2)(found)})
    kerastok.export_tflite(model, path, 8, batch_size=2)
    samples = [["tea", " cups", "!"], ["the", "", ""]]
    text = np.stack([as_rows(sample, 8) for sample in samples])
    (result,) = call(path, "predict", [{"text": text}], compiled=True)
    assert list(map(as_text, result["joined"])) == ["tea cups!", "the"]
    theirs = helpers.reference("gpt2").encode(samples[0], is_pretokenized=True)
    assert result["token_ids"][0] == [*theirs.ids, 0, 0]
    assert result["word_ids"][0] == [*theirs.word_ids, -1, -1]


def test_a_decoder_of_any_length_that_ends_in_a_detokenizer(path):
    """Its scores choose the id after each one: "tea" gives "cup", and "." an id with no token."""
    after = np.roll(np.eye(len(VOCABULARY) + 9), 1, 1)
    after[9] = after[-2]
    ids = keras.Input((None,), dtype="int32", name="token_ids")
    scores = kerastok.Embedding(*after.shape, padded=False, weights=after)(ids)
    model = keras.Model(ids, kerastok.Detokenizer(tokenizer())(keras.ops.argmax(scores, -1)))
    kerastok.export_tflite(model, path, samples=[{"token_ids": [5, 6]}])
    rows = [[5], [6, 5, 7, 9, 2], [1]]
    found = call(path, "predict", [{"token_ids": np.int32([row])} for row in rows])
    assert [as_text(result["predictions"]) for result in found] == ["cup", "the cups", ""]
    with pytest.raises(ExportError, match=r"'token_ids' has the shape .* leave max_bytes out"):
        kerastok.export_tflite(model, path, 64)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_the_text_to_text_example_generates(path, capsys):
    runpy.run_path(str(ROOT / "examples" / "text_to_text.py"))["main"](path)
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "7 -> seven",
        "42 -> four two",
        "901 -> nine zero one",
    ]


def test_the_layer_that_made_an_op_is_told_from_its_namesake():
    first, second = layers.Dense(1, name="dense"), layers.Activation("relu", name="dense_1")
    model = keras.Sequential([first, second], name="model")
    assert blame(model, 'loc("model/dense_1/Relu@f")') == "layer 'dense_1' (Activation)"
    assert blame(model, "model/dense_2/MatMul") == "layer 'dense' (Dense)"
    assert blame(model, "model_1/dense_1/MatMul") == "layer 'dense' (Dense)"
    assert blame(model, "Erf") == "model 'model'"


@pytest.mark.parametrize(
    ("policy", "make"),
    [
        pytest.param("mixed_float16", attention, marks=pytest.mark.thorough),
        pytest.param("mixed_bfloat16", pooling, marks=pytest.mark.slow),
        pytest.param("mixed_bfloat16", recurrent, marks=pytest.mark.slow),
        pytest.param("mixed_float16", subclassed, marks=pytest.mark.slow),
        pytest.param("bfloat16", pooling, marks=pytest.mark.slow),
    ],
)
def test_a_model_with_mixed_precision(policy, make, path):
    keras.config.set_dtype_policy(policy)
    try:
        model = make()
    finally:
        keras.config.set_dtype_policy("float32")
    report = kerastok.export_tflite(model, path)
    assert report.outputs["predictions"].largest < 1e-4
    assert model.layers[-1].dtype_policy.name == policy
    plain = make()
    plain.set_weights(model.get_weights())
    assert_predicts(path, plain)
