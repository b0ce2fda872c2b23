"""What keeps a wrong file from being written."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from kerastok.export import ExportError, checks
from tests.binary_formats.samples import train
from tests.export.device import VOCABULARY
from tests.layers.helpers import run_python


@pytest.fixture(scope="module")
def layer():
    return kerastok.BertTokenizer(VOCABULARY, sequence_length=6)


class Unsteady(keras.layers.Layer):
    """Gives other values in a graph, as a faulty conversion would."""

    def call(self, x):
        return x if tf.executing_eagerly() else x * 2


@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_a_file_that_disagrees_is_not_written(layer, tmp_path):
    embedding = kerastok.Embedding(len(VOCABULARY), 2)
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
        checks.check_ops(converter.convert())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_bytes": 0}, "at least 1"),
        ({"max_bytes": 2.5}, "must be an integer"),
        ({"max_bytes": np.int64(2**40)}, "at most 1048576"),
        ({"signatures": []}, "at least one"),
        ({"signatures": ["predict"]}, "'tokenize_pair', not 'predict'"),
        ({"quantization": True}, "'int8', 'float16', not True"),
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
