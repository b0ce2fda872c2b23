import itertools

import keras
import numpy as np
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import kerastok
from kerastok.dataset.reading import read_tokens
from tests import data
from tests.dataset.support import (
    REFERENCE,
    expected_tokens,
    made_up_tokenizer,
    read,
    some_texts,
    write,
)


@pytest.fixture
def documents(job, small_batches):
    texts = some_texts(70)
    write(job.input / "a.parquet", texts[:40])
    write(job.input / "b/empty.parquet", [""])
    write(job.input / "c.parquet", texts[40:])
    job.run()
    return expected_tokens(texts)


def test_ragged_documents(job, documents):
    dataset = kerastok.read_tokens(job.output)
    assert dataset.element_spec == tf.RaggedTensorSpec([None, None], tf.int32)
    assert len(dataset) == 3
    assert [row for batch in dataset for row in batch.to_list()] == documents
    assert [row.numpy().tolist() for row in read_tokens(job.output, batch_size=None)] == documents


@pytest.mark.parametrize("batch_size", [None, 100])
def test_ragged_targets(job, documents, batch_size):
    dataset = read_tokens(job.output, targets=True, batch_size=batch_size)
    inputs, targets = next(iter(dataset if batch_size else dataset.ragged_batch(100)))
    assert inputs.to_list() == [ids[:-1] for ids in documents]
    assert targets.to_list() == [ids[1:] for ids in documents]


@pytest.mark.parametrize("length", [1, 16, 1000])
def test_packed_blocks(job, documents, length):
    def blocks(ids):
        return np.reshape(ids[: len(ids) // length * length], (-1, length))

    dataset = read_tokens(job.output, length, separator_id=7)
    assert dataset.element_spec == tf.TensorSpec([None, length], tf.int32)
    separated = [each for ids in documents for each in [*ids, 7]]
    np.testing.assert_array_equal(np.concatenate(list(dataset)), blocks(separated))
    stream = list(itertools.chain(*documents))
    inputs, targets = zip(*read_tokens(job.output, length, targets=True), strict=True)
    np.testing.assert_array_equal(np.concatenate(inputs), blocks(stream[:-1]))
    np.testing.assert_array_equal(np.concatenate(targets), blocks(stream[1:]))


def test_shuffling_is_seeded_and_new_in_each_epoch(job, documents):
    def two_epochs():
        dataset = read_tokens(job.output, batch_size=100, shuffle=True, seed=1)
        return [[batch.to_list() for batch in dataset] for _ in range(2)]

    [first], [second] = epochs = two_epochs()
    assert documents != first != second
    assert sorted(first) == sorted(second) == sorted(documents)
    assert two_epochs() == epochs


def test_fit(job, documents):
    size = REFERENCE.get_vocab_size()
    model = keras.Sequential([keras.layers.Embedding(size, size)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.1), loss)
    dataset = read_tokens(job.output, 16, targets=True, shuffle=True)
    first, second = model.fit(dataset, epochs=2, shuffle=False, verbose=0).history["loss"]
    assert second < first


def test_reads_tables_without_a_record(job, documents):
    before = len(read_tokens(job.output, 4, batch_size=None))
    for path in job.output.rglob("*.parquet"):
        pq.write_table(read(path).replace_schema_metadata(), path)
    assert len(list(read_tokens(job.output, 4, batch_size=None))) == before


def test_reads_the_stored_version_1_output():
    [batch] = read_tokens(data.ROOT / "saved_models/format-v1/dataset")
    assert batch.to_list() == expected_tokens(["hot tea", "茶"])


def test_mistakes_are_named(job, documents):
    with pytest.raises(ValueError, match=r"a\.parquet.*has no tokens"):
        read_tokens(job.input)
    with pytest.raises(FileNotFoundError, match="absent"):
        read_tokens(job.root / "absent")
    with pytest.raises(ValueError, match="too few for a block"):
        read_tokens(job.output, 10**6)
    with pytest.raises(ValueError, match="sequence_length is 0"):
        read_tokens(job.output, 0)
    made_up_tokenizer(merges=[]).save(str(job.tokenizer))
    job.run(max_files=1)
    with pytest.raises(ValueError, match="different tokenizers"):
        read_tokens(job.output)
