"""SavedModels, called as TensorFlow Serving calls them: a session that fetches outputs by name."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from tests.layers.helpers import TEXTS, layer, listed, reference, reference_ids


def predict(folder, texts):
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        saved = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
        signature = saved.signature_def["serving_default"]
        (text,) = signature.inputs.values()
        names = {key: output.name for key, output in signature.outputs.items()}
        return listed(session.run(names, {text.name: texts}))


def padded(rows):
    return [row + [-1] * (max(map(len, rows)) - len(row)) for row in rows]


@pytest.mark.thorough
def test_ragged_ids_are_served_padded_and_stay_ragged_in_python(tmp_path):
    model = keras.Sequential([keras.Input((), dtype="string"), layer("gpt2")])
    model.export(tmp_path, verbose=False)
    assert predict(tmp_path, TEXTS) == {"output_0": padded(reference_ids("gpt2"))}
    assert predict(tmp_path, [""]) == {"output_0": [[]]}
    served = tf.saved_model.load(tmp_path)
    assert served.serve(tf.constant(TEXTS)).to_list() == reference_ids("gpt2")


@pytest.mark.slow
def test_a_function_of_ones_own_with_offsets_and_a_prefix(tmp_path):
    module, bert = tf.Module(), kerastok.load(layer("bert").to_bytes(), prefix="cup ")
    module.offsets = tf.function(
        lambda texts: bert.tokenize_with_offsets(texts), [tf.TensorSpec([None], tf.string)]
    )
    tf.saved_model.save(module, tmp_path, module.offsets)
    found = predict(tmp_path, ["teapot", ""])
    assert found["output_0"] == padded(reference_ids("bert", ["cup teapot", "cup "]))
    assert found["output_2"] == [[0, 0, 3, 6, 0], [0, 0, 0, -1, -1]]


@pytest.mark.slow
def test_words_padded_to_the_longest_keep_their_mask(tmp_path):
    gpt2 = layer("gpt2", sequence_length="longest", words_hold_spaces=True)
    words = keras.Input((None,), dtype="string")
    found = gpt2(words, is_split_into_words=True, fields=["token_ids", "padding_mask"])
    embedding = kerastok.Embedding(gpt2.vocabulary_size(), 2)
    mean = keras.layers.GlobalAveragePooling1D()(embedding(found))
    model = keras.Model(words, {"mean": mean, "text": kerastok.Detokenizer(gpt2)(found)})
    model.export(tmp_path, verbose=False)
    served = predict(tmp_path, [["tea", " cups!"], ["tea", ""], ["", ""]])
    assert served["text"] == [b"tea cups!", b"tea", b""]
    table = embedding.embeddings.numpy()
    means = [table[reference("gpt2").encode(text).ids].mean(0) for text in ("tea cups!", "tea")]
    np.testing.assert_allclose(served["mean"], [*means, [0, 0]], atol=1e-6)
    assert predict(tmp_path, [[""]])["mean"] == [[0, 0]]


@pytest.mark.thorough
def test_ids_that_lost_their_mask_are_refused_in_a_saved_model(tmp_path):
    ids = keras.Input((4,), dtype="int32")
    with pytest.raises(ValueError, match="no mask"):
        keras.Model(ids, kerastok.Embedding(9, 2)(ids)).export(tmp_path, verbose=False)
    back = kerastok.Detokenizer(layer("gpt2", sequence_length=4))
    keras.Model(ids, back(ids)).export(tmp_path, verbose=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Pass mask="):
        predict(tmp_path, reference_ids("gpt2", ["tea"], 4))
