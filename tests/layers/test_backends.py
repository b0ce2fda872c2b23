import importlib.util

import pytest

from tests.layers import helpers
from tests.layers.helpers import run_python

CODE = """
    import json, keras, numpy as np, tensorflow as tf, kerastok
    from tests.layers.helpers import classifier, layer

    def listed(tensor):
        assert keras.ops.is_tensor(tensor), type(tensor)
        return keras.ops.convert_to_numpy(tensor).tolist()

    def error_of(action):
        try:
            action()
        except (TypeError, ValueError) as error:
            return str(error)

    texts, labels = ["tea!", "the cup"], np.array([1.0, 0.0], "float32")
    tokenizer = layer("gpt2", sequence_length=6)
    ids = tokenizer(texts)
    found = {"ids": listed(ids), "ragged": layer("gpt2")(texts).to_list()}
    found["mask"] = listed(tokenizer.encode(texts, texts)["padding_mask"])
    found["texts"] = [text.decode() for text in tokenizer.detokenize(ids, True).numpy()]

    embedding = kerastok.Embedding(300, 1, keras.initializers.Constant(np.arange(300.0)[:, None]))
    found["means"] = listed(keras.layers.GlobalAveragePooling1D()(embedding(ids)))

    inputs = {
        "token_ids": keras.Input((6,), dtype="int32"),
        "padding_mask": keras.Input((6,), dtype="bool"),
    }
    embedded = embedding(inputs["token_ids"], mask=inputs["padding_mask"])
    model = keras.Model(inputs, keras.layers.GlobalAveragePooling1D()(embedded))
    dataset = tf.data.Dataset.from_tensor_slices((texts, labels)).batch(2)
    encoded = dataset.map(lambda text, label: (tokenizer(text, fields=list(inputs)), label))
    found["predicted"] = model.predict(encoded, verbose=0).tolist()
    model.compile("sgd", "mse")
    found["losses"] = model.fit(encoded, epochs=2, verbose=0, shuffle=False).history["loss"]

    found["errors"] = [
        error_of(lambda: classifier(tokenizer, keras.Input((), dtype="string"))),
        error_of(lambda: classifier(tokenizer)(ids)),
        error_of(lambda: classifier(tokenizer).predict(dataset, verbose=0)),
        error_of(lambda: tokenizer(ids)),
    ]
    print(json.dumps(found))
"""


@pytest.mark.parametrize("backend", ["jax", pytest.param("torch", marks=pytest.mark.slow)])
def test_other_backends(backend):
    if importlib.util.find_spec(backend) is None:
        pytest.skip(f"needs {backend}")
    found = run_python(CODE, KERAS_BACKEND=backend)
    texts = ["tea!", "the cup"]
    rows = helpers.reference_ids("gpt2", texts)
    assert found["ragged"] == rows
    assert found["ids"] == helpers.reference_ids("gpt2", texts, 6)
    assert found["mask"] == [[True] * 4 + [False] * 2, [True] * 6]
    assert found["texts"] == texts
    for means in (found["means"], found["predicted"]):
        assert [mean for (mean,) in means] == pytest.approx([sum(row) / len(row) for row in rows])
    assert found["losses"][1] < found["losses"][0]
    for error in found["errors"]:
        assert "Tokenize before the model" in error
