import base64
import io
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from kerastok.registration import LAYER_NAMES
from tests.data import ROOT
from tests.layers import helpers
from tests.layers.helpers import TEXTS, classifier, layer, listed, run_python

FIXTURES = ROOT / "saved_models" / "format-v1"
STRINGS = tf.TensorSpec([None], tf.string)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    vocabulary = folder / "vocab.txt"
    vocabulary.write_text("\n".join(helpers.PIECES), encoding="utf-8")
    model = classifier(kerastok.BertTokenizer(vocabulary, lowercase=True, sequence_length=8))
    expected = listed(model(tf.constant(TEXTS)))
    model.save(folder / "model.keras")
    vocabulary.unlink()
    return folder / "model.keras", expected


@pytest.mark.parametrize(
    "imports",
    [
        "import kerastok, keras",
        pytest.param("import keras, kerastok", marks=pytest.mark.thorough),
        # Here Keras finishes loading while our module and TensorFlow are half imported.
        pytest.param("import kerastok.graph.interface, keras", marks=pytest.mark.thorough),
    ],
)
def test_a_keras_file_opens_in_a_new_process(saved, imports):
    code = f"""
        {imports}
        import json, sys, tensorflow as tf
        model = keras.saving.load_model(sys.argv[1], safe_mode=True)
        print(json.dumps(model(tf.constant({TEXTS!a})).numpy().tolist()))
    """
    np.testing.assert_allclose(run_python(code, saved[0]), saved[1], atol=1e-6)


def test_importing_kerastok_loads_no_framework():
    code = """
        import importlib.util, json, sys
        import kerastok, kerastok.formats, kerastok.kernel
        assert importlib.util.find_spec("keras").origin
        assert kerastok.TokenizerError and kerastok.tokenize_dataset
        print(json.dumps([name for name in ("tensorflow", "keras") if name in sys.modules]))
    """
    assert run_python(code) == []


def test_public_names():
    public = {name: getattr(kerastok, name) for name in kerastok.__all__}
    layers = {name for name, value in public.items() if hasattr(value, "from_config")}
    assert layers == set(LAYER_NAMES)
    for name in layers:
        assert keras.saving.get_registered_object(f"kerastok>{name}") is public[name]
    with pytest.raises(AttributeError, match="no attribute 'lode'"):
        _ = kerastok.lode


def test_format_v1_opens_for_ever():
    model = keras.saving.load_model(FIXTURES / "model.keras")
    assert listed(model.layers[0](TEXTS)) == helpers.reference_ids("bert", length=8)
    # The embedding of an id is the id, so the model gives the mean id without the padding.
    means = [[np.mean(ids)] for ids in helpers.reference_ids("bert", ["the teapot!", ""])]
    np.testing.assert_allclose(model(tf.constant(["the teapot!", ""])), means, rtol=1e-6)

    roberta = keras.layers.deserialize(json.loads((FIXTURES / "layer.json").read_text()))
    assert listed(roberta(TEXTS)) == helpers.reference_ids("roberta")


def test_files_bytes_and_file_objects(tmp_path):
    tokenizer, path, file = layer("roberta"), tmp_path / "tea.ktok", io.BytesIO()
    tokenizer.to_file(path)
    tokenizer.to_file(file)
    assert path.read_bytes() == file.getvalue() == tokenizer.to_bytes()
    file.seek(0)
    for source in (path, str(path), file, tokenizer.to_bytes()):
        assert kerastok.load(source).definition == tokenizer.definition
    revived = kerastok.Tokenizer.from_bytes(tokenizer.to_bytes(), sequence_length=4)
    assert listed(revived(TEXTS)) == helpers.reference_ids("roberta", length=4)


def test_load_hands_each_option_to_its_owner():
    loaded = kerastok.load(layer("bert").to_bytes(), 3, False, padding_side="left", name="words")
    assert (loaded.name, listed(loaded("tea"))) == ("words", [0, 0, 5])
    with pytest.raises((TypeError, ValueError), match="max_length"):
        kerastok.load(layer("bert").to_bytes(), max_length=3)


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: "not base64!",
        lambda stored: 7,
        lambda stored: base64.b64encode(base64.b64decode(stored)[:-3]).decode(),
    ],
)
def test_a_damaged_config_is_refused(damage):
    config = layer("bert").get_config()
    with pytest.raises(kerastok.TokenizerError):
        kerastok.BertTokenizer.from_config(config | {"definition": damage(config["definition"])})


def test_saved_models_serve_without_kerastok(tmp_path):
    tokenizer = layer("bert", "native", sequence_length=8)
    model = classifier(tokenizer, keras.Input((), dtype="string"))
    predicted = model.predict(tf.constant(TEXTS), verbose=0)  # traces the native op first
    model.export(tmp_path / "exported", verbose=False)

    both = [keras.Input((), dtype="string") for _ in range(2)]
    tf.saved_model.save(keras.Model(both, tokenizer(*both)), tmp_path / "pairs")

    pieces = layer("bert", "native", sequence_length=8, token_out_type="string")
    module = tf.Module()
    module.round_trip = tf.function(lambda texts: tokenizer.detokenize(tokenizer(texts), True))
    module.round_trip(tf.constant(["teapot"]))
    module.pieces = tf.function(lambda texts: pieces(texts), input_signature=[STRINGS])
    tf.saved_model.save(module, tmp_path / "module", signatures={"pieces": module.pieces})

    code = f"""
        import json, sys
        sys.modules["kerastok"] = None
        import tensorflow as tf
        texts = tf.constant({TEXTS!a})
        exported, pairs, module = map(tf.saved_model.load, sys.argv[1:])
        serve = pairs.signatures["serving_default"]
        fields = serve(**dict.fromkeys(serve.structured_input_signature[1], texts))
        print(json.dumps([
            exported.serve(texts).numpy().tolist(),
            {{name: value.numpy().tolist() for name, value in fields.items()}},
            module.round_trip(tf.constant(["Tea cups"])).numpy()[0].decode(),
            module.pieces(texts).numpy()[0, 1].decode(),
        ]))
    """
    served, fields, text, piece = run_python(
        code, *(tmp_path / name for name in ("exported", "pairs", "module"))
    )
    np.testing.assert_allclose(served, predicted, atol=1e-6)
    assert fields == listed(tokenizer(TEXTS, TEXTS))
    assert (text, piece) == ("tea cups", "the")


@pytest.mark.parametrize(
    "use",
    [
        lambda tokenizer, texts: tokenizer(texts).values,
        lambda tokenizer, texts: tokenizer.detokenize(tf.strings.length(texts)),
        lambda tokenizer, texts: tf.cond(
            tf.size(texts) > 0, lambda: tokenizer(texts).values, lambda: tf.constant([0])
        ),
        lambda tokenizer, texts: (
            tf.data.Dataset.from_tensors(texts).map(tokenizer).get_single_element().values
        ),
    ],
)
def test_a_function_traced_with_the_native_op_is_not_saved(use, tmp_path):
    traced = tf.function(lambda texts: use(layer("bert", "native"), texts), autograph=False)
    with pytest.raises(ValueError, match='engine="portable"'):
        tf.saved_model.save(tf.Module(), tmp_path, traced.get_concrete_function(STRINGS))
    assert not (tmp_path / "saved_model.pb").exists()
