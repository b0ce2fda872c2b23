import importlib.util

import pytest

from tests.layers.helpers import run_python

pytestmark = pytest.mark.thorough

CODE = """
    import json, keras, tensorflow as tf, kerastok
    from tests.layers.helpers import layer

    def listed(batch):
        tensors = keras.tree.flatten(batch)
        assert all(map(keras.ops.is_tensor, tensors))
        return [keras.ops.convert_to_numpy(tensor).tolist() for tensor in tensors]

    def mapped(function, *data):
        batch = tf.data.Dataset.from_tensors(data).map(function).get_single_element()
        return [tensor.numpy().tolist() for tensor in keras.tree.flatten(batch)]

    def tagged(words, labels):
        rows = tokenizer.encode(words, is_split_into_words=True)
        return kerastok.align_labels(rows["word_ids"], labels)

    tokenizer = layer("bert", sequence_length=6)
    eager, in_graph = (kerastok.MaskedLM(tokenizer, seed=0) for _ in range(2))
    words, labels = [["teapot", "cup"]], [[1, 2]]
    print(json.dumps({
        "masked": [listed(eager(["tea", ""])), mapped(in_graph, ["tea", ""])],
        "of ids": listed(eager({"token_ids": tokenizer(["tea"])})[1]),
        "tagged": [listed(tagged(words, keras.ops.array(labels))), mapped(tagged, words, labels)],
    }))
"""


@pytest.mark.parametrize("backend", ["jax", pytest.param("torch", marks=pytest.mark.slow)])
def test_other_backends(backend):
    if importlib.util.find_spec(backend) is None:
        pytest.skip(f"needs {backend}")
    found = run_python(CODE, KERAS_BACKEND=backend)
    eager, mapped = found["masked"]
    assert eager == mapped and eager[-2:] == [[[5], [0]], [[1], [0]]]
    assert found["of ids"] == [[[5]]]
    assert found["tagged"] == [[[[0, 1, 1, 2, 0, 0]], [[0, 1, 0, 1, 0, 0]]]] * 2
