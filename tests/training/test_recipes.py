"""The recipes of docs/training.md, on two devices and on harder input than the page shows."""

import pytest

from tests.layers.helpers import run_python

CODE = """
    import json, tensorflow as tf
    from tests.test_docs import blocks

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    page = "".join(blocks("training.md", "python"))
    exec(page.replace("MirroredStrategy()", 'MirroredStrategy(["CPU:0", "CPU:1"])'))
    assert strategy.num_replicas_in_sync == 2

    with strategy.scope():
        masked = tf.data.Dataset.from_tensors(texts * 8).map(kerastok.MaskedLM(bert, seed=0))
    first, second = (masked.get_single_element()[1].numpy().tolist() for _ in range(2))
    assert first != second

    model = transformer(gpt2.vocabulary_size(), depth=2)
    left = kerastok.Codec(gpt2.definition, padding_side="left")
    scores = [
        model(codec.encode(texts, fields=FIELDS, sequence_length=length))
        for codec in (gpt2.codec, left)
        for length in ("longest", 16, 300)
    ]
    scores.append(np.concatenate([model(gpt2([text], fields=FIELDS)) for text in texts]))
    served = keras.Model(strings, model(gpt2(strings, fields=FIELDS, sequence_length=64)))
    scores.append(served(tf.constant(texts)))
    print(json.dumps([np.ravel(each).tolist() for each in scores]))
"""


@pytest.mark.thorough
def test_the_recipes():
    first, *others = run_python(CODE)
    assert len(set(first)) == 4 and first[1] == 0
    assert others == [pytest.approx(first, abs=1e-5)] * 7
