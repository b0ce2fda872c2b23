"""What keeps a wrong file from being written."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from kerastok.export import ExportError, checks, conversion, models, samples
from kerastok.graph import private_api
from tests.binary_formats.samples import train
from tests.export.device import VOCABULARY
from tests.layers.helpers import run_python


@pytest.fixture(scope="module")
def layer():
    return kerastok.BertTokenizer(VOCABULARY, sequence_length=6)


class Unsteady(keras.layers.Layer):
    """Gives other values in the file, as a faulty conversion would."""

    def call(self, x):
        return x * 1.01 if private_api.is_saving() else x


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.*does not support masking")
@pytest.mark.parametrize(
    "policy", [pytest.param("float32", marks=pytest.mark.slow), "mixed_float16"]
)
def test_a_file_that_disagrees_is_not_written(layer, policy, tmp_path):
    embedding = kerastok.Embedding(len(VOCABULARY), 2, dtype=policy)
    model = keras.Sequential([keras.Input((), dtype="string"), layer, embedding, Unsteady()])
    with pytest.raises(ExportError, match="disagree on 'predictions'"):
        kerastok.export_tflite(model, tmp_path / "model.tflite")
    assert not list(tmp_path.iterdir())


def test_a_file_that_fails_is_not_written(layer, tmp_path):
    too_small = kerastok.Embedding(4, 2)
    model = keras.Sequential([keras.Input((), dtype="string"), layer, too_small])
    with pytest.raises(ExportError, match="fails"):
        kerastok.export_tflite(model, tmp_path / "model.tflite")
    assert not list(tmp_path.iterdir())


def test_flex_ops_are_found():
    function = tf.function(tf.math.erf).get_concrete_function(tf.TensorSpec([2]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    converter.target_spec.supported_ops = [tf.lite.OpsSet.SELECT_TF_OPS]
    with pytest.raises(ExportError, match="FlexErf"):
        conversion.check_ops(converter.convert())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_bytes": 0}, "at least 1"),
        ({"max_bytes": 2.5}, "must be an integer"),
        ({"max_bytes": np.int64(2**40)}, "at most 1048576"),
        ({"signatures": []}, "at least one"),
        ({"signatures": ["predict"]}, "'tokenize_pair', not 'predict'"),
        ({"quantization": True}, "'int8', 'float16', not True"),
        ({"batch_size": 0}, "batch_size must be an integer of at least 1"),
        ({"batch_size": 10**9}, "at most 1024"),
        ({"batch_size": 1024, "max_bytes": 2048}, "max_bytes times batch_size"),
        ({"labels": ["a"]}, "a tokenizer has no classes"),
        ({"samples": []}, "samples is empty"),
        ({"samples": [7]}, "must be a text"),
        ({"samples": [{"txet": "a"}]}, "of the inputs text, not {'txet'"),
        ({"samples": ["teapot"], "max_bytes": 4}, "'teapot' has 6 bytes"),
    ],
)
def test_wrong_options_are_named(layer, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        kerastok.export_tflite(layer, tmp_path / "a.tflite", **options)


def test_wrong_sources_and_paths_are_named(layer, tmp_path):
    with pytest.raises(TypeError, match=r"use kerastok\.load"):
        kerastok.export_tflite("openai-community/gpt2", tmp_path / "a.tflite")
    with pytest.raises(ValueError, match="adapt"):
        kerastok.export_tflite(kerastok.WordPieceTokenizer(), tmp_path / "a.tflite")
    with pytest.raises(FileNotFoundError, match="missing"):
        kerastok.export_tflite(layer, tmp_path / "missing" / "a.tflite")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_logging_still_works_after_an_export(tmp_path):
    code = f"""
        import json, logging, os, kerastok
        layer = kerastok.WordPieceTokenizer(["[UNK]", "a"])
        kerastok.export_tflite(layer, {str(tmp_path / "a.tflite")!r}, signatures=["tokenize"])
        with open({str(tmp_path / "log")!r}, "w") as log:
            os.dup2(log.fileno(), 2)
        logging.warning("tea is ready")
        print(json.dumps(None))
    """
    run_python(code)
    assert (tmp_path / "log").read_text() == "WARNING:root:tea is ready\n"


@pytest.mark.slow
def test_ids_chosen_by_float_scores_must_all_agree(monkeypatch, tmp_path):
    unigram = kerastok.load(train(model_type="unigram"))
    run = checks.runtime.run

    def one_wrong_id(*arguments, **options):
        results = run(*arguments, **options)
        longest = max(results, key=lambda result: result["token_ids"].size)
        longest["token_ids"] = np.append(longest["token_ids"][:-1], np.int32(-5))
        return results

    monkeypatch.setattr(checks.runtime, "run", one_wrong_id)
    with pytest.raises(ExportError, match="disagree on 'token_ids'"):
        kerastok.export_tflite(unigram, tmp_path / "a.tflite", signatures=["tokenize"])


@pytest.fixture(scope="module")
def classifier(layer, request):
    """The scores of "tea" tie, and those of "cup" don't. It gives its ids too."""
    scores = np.tile([1.0, 0.99], (len(VOCABULARY), 1))
    scores[5] = [1, 1 - 1e-6]
    text = keras.Input((), dtype="string")
    ids = layer(text)
    policy = getattr(request, "param", "float32")
    first = kerastok.Embedding(*scores.shape, weights=scores, dtype=policy)(ids)[:, 1]
    return keras.Model(text, {"ids": ids, "scores": first, "label": keras.ops.argmax(first, -1)})


@pytest.fixture
def check(classifier, monkeypatch):
    """Checks a stand-in for a file, which gives Keras's results but for `change` on `text`."""
    signature = models.signature(classifier, None, 1)
    examples = samples.examples(signature, [b"tea", b"cup", b"a", b"b", b"c"], 1)

    def run(text, change, leeway=checks.ROUNDING):
        results = [one.outputs | (change if one.samples == [text] else {}) for one in examples]
        monkeypatch.setattr(checks.runtime, "run", lambda *_, **__: results)
        cases = [checks.Case("predict", signature, examples)]
        return checks.Check(leeway, classifier.weights, 1).run(b"", cases, False)

    return run


any_precision = pytest.mark.parametrize("classifier", ["float32", "mixed_bfloat16"], indirect=True)


@any_precision
def test_scores_must_be_those_of_float32_within_a_thousandth(check):
    """In bfloat16, 0.99 is 0.988."""
    assert check(b"cup", {"scores": np.float32([[1, 0.99]])})["scores"].largest == 0
    with pytest.raises(ExportError, match="disagree on 'scores'"):
        check(b"cup", {"scores": np.float32([[1, 0.9885]])})


@any_precision
def test_a_label_may_differ_only_at_a_near_tie(check):
    assert check(b"tea", {"label": np.int32([1])})["label"].agreement == 0.8
    with pytest.raises(ExportError, match=r"disagree on 'label', in 'predict' of \[b'cup'\]"):
        check(b"cup", {"label": np.int32([1])})


def test_quantizing_may_move_scores_and_labels_but_never_ids(check):
    moved = {"scores": np.float32([[0.5, 0.75]]), "label": np.int32([1])}
    report = checks.Report(5, check(b"cup", moved, checks.QUANTIZED))
    assert str(report).splitlines() == [
        "Compared with Keras on 5 samples:",
        "  ids: 100.00% equal",
        "  label: 80.00% equal",
        "  scores: moved by 0.074 on average and 0.5 at most; same top score in 80.00%",
    ]
    with pytest.raises(ExportError, match="disagree on 'scores'"):
        check(b"cup", {"scores": moved["scores"]})
    with pytest.raises(ExportError, match="disagree on 'ids'"):
        check(b"cup", {"ids": np.int32([[2, 7, 3, 1, 1, 1]])}, checks.QUANTIZED)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b", "c"], "any of the outputs"),
        ({"scores": ["a", "b", "c"]}, "3 names, but the output 'scores' has 2 scores"),
        ({"ids": ["a"]}, "gives the index"),
        ({"score": ["a", "b"]}, "labels names 'score'"),
        ({0: "a", 1: "b"}, "labels names 0, .* Pass a list"),
        (["a", "b\nc"], "one line of text"),
        ([0, 1], "one line of text, not 0"),
    ],
)
def test_labels_that_do_not_fit_are_refused(classifier, labels, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        kerastok.export_tflite(classifier, tmp_path / "a.tflite", labels=labels)
