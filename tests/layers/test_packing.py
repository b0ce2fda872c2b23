"""`kerastok.pack`, against a loop over single ids."""

import importlib.util
import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import kerastok
from kerastok.layers import packing
from tests.layers import helpers

DOCUMENTS = st.lists(st.lists(st.integers(0, 99), max_size=12), max_size=12)


def expected(documents, length):
    cells = [
        (number, id, [*ids, None][place + 1])
        for number, ids in enumerate(documents)
        for place, id in enumerate(ids)
    ]
    for start in range(0, len(cells) - length + 1, length):
        numbers, ids, targets = zip(*cells[start : start + length], strict=True)
        fields = {
            "token_ids": list(ids),
            "position_ids": [place - numbers.index(n) for place, n in enumerate(numbers)],
            "document_ids": [sorted(set(numbers)).index(n) for n in numbers],
        }
        yield fields, [id or 0 for id in targets], [float(id is not None) for id in targets]


def rows(batch):
    count = len(tf.nest.flatten(batch)[0])
    return [
        tf.nest.map_structure(lambda x, i=i: np.array(x)[i].tolist(), batch) for i in range(count)
    ]


def test_positions_restart_at_each_document():
    assert rows(kerastok.pack([[1, 2, 3], [4, 5], [6, 7, 8]], 8)) == [
        {
            "token_ids": [1, 2, 3, 4, 5, 6, 7, 8],
            "position_ids": [0, 1, 2, 0, 1, 0, 1, 2],
            "document_ids": [0, 0, 0, 1, 1, 2, 2, 2],
        }
    ]


@given(DOCUMENTS, st.integers(1, 9))
def test_eagerly(documents, length):
    if blocks := list(expected(documents, length)):
        assert rows(kerastok.pack(documents, length, targets=True)) == blocks
    else:
        with pytest.raises(ValueError, match="too few for a block"):
            kerastok.pack(documents, length)


def test_results_that_are_kept_stay_whole():
    """They are large enough for their memory to be recycled, and to be numbered in parts."""
    ids = np.arange(1, 3_000_001, dtype=np.int32)
    documents = tf.RaggedTensor.from_row_splits(ids, np.arange(0, len(ids) + 1, 600))
    dataset = tf.data.Dataset.from_tensor_slices(documents)
    batches = list(kerastok.pack(dataset, 400, batch_size=50))
    found = {name: np.concatenate([each[name] for each in batches]).ravel() for name in batches[0]}
    place = ids - 1
    np.testing.assert_array_equal(found["token_ids"], ids)
    np.testing.assert_array_equal(found["position_ids"], np.minimum(place % 400, place % 600))
    np.testing.assert_array_equal(found["document_ids"], place % 600 < place % 400)


@settings(max_examples=8)
@given(DOCUMENTS, st.integers(1, 9), st.integers(1, 3))
def test_in_a_dataset(documents, length, batch_size):
    dataset = tf.data.Dataset.from_tensor_slices(tf.ragged.constant([[], *documents], tf.int64, 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_BATCHES_A_CALL", 2)
        packed = kerastok.pack(dataset.batch(2), length, batch_size=batch_size, targets=True)
    batches = list(map(rows, packed))
    assert list(itertools.chain(*batches)) == list(expected(documents, length))
    assert {len(batch) for batch in batches[:-1]} <= {batch_size}


def test_takes_ids_in_each_form_that_a_tokenizer_gives():
    tokenizer, texts = helpers.layer("roberta"), tf.data.Dataset.from_tensor_slices(helpers.TEXTS)
    blocks = [fields for fields, _, _ in expected(helpers.reference_ids("roberta"), 4)]
    for ids in [tokenizer(helpers.TEXTS), tokenizer.codec.tokenize(helpers.TEXTS)]:
        assert rows(kerastok.pack(ids, 4)) == blocks
    batched = texts.batch(3).map(tokenizer)
    for dataset in [batched, batched.unbatch(), texts.map(tokenizer)]:
        packed = kerastok.pack(dataset, 4)
        assert packed.element_spec == dict.fromkeys(blocks[0], tf.TensorSpec([4], tf.int32))
        assert rows(next(iter(packed.batch(99)))) == blocks


def test_resumes_from_a_checkpoint(tmp_path):
    documents = tf.data.Dataset.range(600).map(lambda n: tf.range(n % 7))
    first, second = (
        tf.train.Checkpoint(at=iter(kerastok.pack(documents, 50).batch(1))) for _ in "ab"
    )
    list(itertools.islice(first.at, 3))
    second.restore(first.save(tmp_path / "saved"))
    rest = list(map(rows, first.at))
    assert len(rest) == 32 and list(map(rows, second.at)) == rest


def test_ids_that_may_be_padded_are_refused():
    tokenizer, texts = helpers.layer("gpt2", sequence_length=6), helpers.TEXTS
    dataset = tf.data.Dataset.from_tensor_slices(texts)
    eager = [tokenizer(texts), tokenizer.codec.tokenize(texts)]
    for ids in [*eager, dataset.map(tokenizer), dataset.batch(2).map(tokenizer)]:
        with pytest.raises(ValueError, match="Tokenize with no sequence_length"):
            kerastok.pack(ids, 4)
    with pytest.raises(TypeError, match="Tokenize first"):
        kerastok.pack(dataset, 4)


def train():
    """Two epochs' losses from a dataset, and then from arrays."""
    tokenizer, texts = helpers.layer("roberta"), helpers.TEXTS * 4
    names = ("token_ids", "position_ids", "document_ids")
    block = {name: keras.Input((8,), dtype="int32", name=name) for name in names}
    states = [kerastok.Embedding(300, 300, padded=False)(block[name]) for name in names]
    model = keras.Model(block, keras.layers.Add()(states))
    model.compile(keras.optimizers.Adam(0.1), keras.losses.SparseCategoricalCrossentropy(True))
    ids = tf.data.Dataset.from_tensor_slices(texts).batch(4).map(tokenizer)
    dataset = kerastok.pack(ids, 8, batch_size=99, targets=True)
    losses = model.fit(dataset, epochs=2, verbose=0, shuffle=False).history["loss"]
    x, y, weights = kerastok.pack(tokenizer(texts), 8, targets=True)
    return losses + model.fit(x, y, sample_weight=weights, epochs=2, verbose=0).history["loss"]


@pytest.mark.slow
@pytest.mark.parametrize("backend", [None, "jax", pytest.param("torch", marks=pytest.mark.slow)])
def test_a_model_trains_on_blocks(backend):
    if backend and importlib.util.find_spec(backend) is None:
        pytest.skip(f"needs {backend}")
    code = f"from {__name__} import train; print(train())"
    losses = helpers.run_python(code, KERAS_BACKEND=backend) if backend else train()
    assert losses == sorted(set(losses), reverse=True)
