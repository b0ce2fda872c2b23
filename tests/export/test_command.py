import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from kerastok.cli import main
from tests.export.device import VOCABULARY, call_on_texts


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "vocab.txt").write_text("\n".join(VOCABULARY))
    return tmp_path


def test_a_tokenizer_is_written_with_one_line_of_output(folder, capfd):
    flags = "--max-bytes 16 --signature tokenize --sequence-length 4 --no-special-tokens"
    assert main(["export", "vocab.txt", "thé.tflite", *flags.split()]) == 0
    path = folder / "thé.tflite"
    line = f"Wrote thé.tflite: {path.stat().st_size:,} bytes, checked on LiteRT.\n"
    assert capfd.readouterr() == (line, "")
    expected = {"token_ids": [5, 8, 4, 1], "padding_mask": [1, 1, 1, 0]}
    assert call_on_texts(path, "tokenize", ["teas [MASK]"], 16) == [expected]


def test_a_saved_model(folder):
    layers = [
        keras.Input((), dtype="string"),
        kerastok.BertTokenizer(VOCABULARY, sequence_length=4),
        kerastok.Embedding(len(VOCABULARY), 2),
    ]
    model = keras.Sequential(layers)
    model.save("model.keras")
    assert main(["export", "model.keras", "model.tflite", "--quantization", "float16"]) == 0
    (found,) = call_on_texts(folder / "model.tflite", "predict", ["tea"])
    np.testing.assert_allclose(found["predictions"], model(tf.constant(["tea"])), atol=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("vocab.txt vocab.txt", "must end in .tflite"),
        ("vocab.txt a.tflite --max-bytes 0", "at least 1"),
        ("missing.keras a.tflite", "missing.keras"),
        ("model.keras a.tflite --sequence-length 4", "keeps its tokenizer's settings"),
    ],
)
def test_mistakes_get_a_message(words, message, folder, capsys):
    assert main(["export", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert [file.name for file in folder.iterdir()] == ["vocab.txt"]
