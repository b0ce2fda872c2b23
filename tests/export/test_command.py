import contextlib
import io
import re
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given
from hypothesis import strategies as st

import kerastok
from kerastok.cli import main
from kerastok.export import metadata
from tests.export.device import VOCABULARY, as_rows, call, call_on_texts


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "vocab.txt").write_text("\n".join(VOCABULARY))
    return tmp_path


@pytest.mark.thorough
def test_a_tokenizer_is_written_with_one_line_of_output(folder, capfd):
    tf.config.list_physical_devices()  # TensorFlow logs its first search for a GPU
    capfd.readouterr()
    flags = "--max-bytes 16 --signature tokenize --sequence-length 4 --no-special-tokens"
    assert main(["export", "vocab.txt", "thé.tflite", *flags.split()]) == 0
    path = folder / "thé.tflite"
    line = f"Wrote thé.tflite: {path.stat().st_size:,} bytes, checked on LiteRT.\n"
    assert capfd.readouterr() == (line, "")
    expected = {"token_ids": [5, 8, 4, 1], "padding_mask": [1, 1, 1, 0]}
    assert call_on_texts(path, "tokenize", ["teas [MASK]"], 16) == [expected]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """A model, the file that the command made of it, and what the command printed."""
    home = tmp_path_factory.mktemp("classifier")
    layers = [
        keras.Input((), dtype="string"),
        kerastok.BertTokenizer(VOCABULARY, sequence_length=4),
        kerastok.Embedding(len(VOCABULARY), 2),
        keras.layers.GlobalAveragePooling1D(),
    ]
    model = keras.Sequential(layers, name="teas")
    model.save(home / "model.keras")
    (home / "labels.txt").write_bytes("\ufeffthé \r\ncoffee\x1b[2J\r\n\r\n".encode())
    (home / "samples.txt").write_text("tea\n\nthe cups\n")
    flags = "--quantization float16 --labels labels.txt --samples samples.txt --batch-size 2"
    with contextlib.chdir(home), contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["export", "model.keras", "model.tflite", *flags.split()]) == 0
    return model, home / "model.tflite", printed.getvalue()


def test_a_saved_model(classifier):
    model, path, printed = classifier
    (found,) = call(path, "predict", [{"text": as_rows(["tea", "cups"])}])
    np.testing.assert_allclose(found["predictions"], model(tf.constant(["tea", "cups"])), atol=1e-4)
    moved = re.search(r"on 3 samples:\n  predictions: moved by \S+ on average and (\S+)", printed)
    assert 0 < float(moved[1]) < 1e-4


def test_labels_are_a_zip_archive_at_the_end(classifier):
    with zipfile.ZipFile(classifier[1]) as archive:
        assert archive.read("labels.txt").decode() == "thé\ncoffee\x1b[2J\n"


def test_weights_are_aligned_so_that_litert_need_not_copy_them(classifier):
    content = classifier[1].read_bytes()
    start = np.frombuffer(content, np.uint8).ctypes.data
    buffers = [buffer.data for buffer in schema.ModelT.InitFromPackedBuf(content).buffers]
    assert {(data.ctypes.data - start) % 16 for data in buffers if data is not None} == {0}


def test_inspect_shows_what_a_file_takes_and_gives(classifier, capsys):
    assert main(["inspect", str(classifier[1])]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == [
        "signature       predict  Runs the Keras model teas.",
        "  takes         text: uint8 [2, any]  "
        "UTF-8 bytes, a row for each text, padded with 0 or 0xFF.",
        "  gives         predictions: float32 [2, 2]  A score for each label.",
        "                  0 thé",
        "                  1 coffee\\x1b[2J",
    ]


def test_inspect_shows_a_file_with_no_metadata(folder, capsys):
    function = tf.function(tf.abs).get_concrete_function(tf.TensorSpec([None, 3]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    (folder / "other.tflite").write_bytes(converter.convert())
    assert main(["inspect", "other.tflite"]) == 0
    assert re.search(r"takes +\S+: float32 \[any, 3\]\n", capsys.readouterr().out)


@given(st.data())
def test_a_damaged_file_is_shown_or_refused(classifier, data):
    content = bytearray(classifier[1].read_bytes())
    starts = [0, max(content.find(b"M001") - 4, 0), len(content) - 400]
    at = data.draw(st.sampled_from(starts)) + data.draw(st.integers(0, 399))
    content[at] = data.draw(st.integers(0, 255))
    try:
        shown = metadata.interfaces(bytes(content[: data.draw(st.sampled_from([at, None]))]))
    except kerastok.TokenizerError as error:
        assert ".tflite file" in str(error)
    else:
        assert shown


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("vocab.txt vocab.txt", "must end in .tflite"),
        ("vocab.txt a.tflite --max-bytes 0", "at least 1"),
        ("vocab.txt a.tflite --samples missing.txt", "missing.txt"),
        ("vocab.txt a.tflite --labels vocab.txt", "a tokenizer has no classes"),
        ("missing.keras a.tflite", "missing.keras"),
        ("model.keras a.tflite --sequence-length 4", "keeps its tokenizer's settings"),
    ],
)
def test_mistakes_get_a_message(words, message, folder, capsys):
    assert main(["export", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert [file.name for file in folder.iterdir()] == ["vocab.txt"]
