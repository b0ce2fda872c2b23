import keras
import pytest
import tensorflow as tf

from kerastok.graph import private_api
from kerastok.layers import keras_internals


def test_only_the_saved_trace_is_saving(tmp_path):
    module = tf.Module()
    module.saving = tf.function(lambda: tf.constant(private_api.is_saving()), input_signature=[])
    assert not module.saving()
    tf.saved_model.save(module, tmp_path)
    assert tf.saved_model.load(tmp_path).saving()


def test_forbid_saving_reaches_out_of_a_branch(tmp_path):
    def branch():
        private_api.forbid_saving("no tea")
        return 1

    module = tf.Module()
    module.choose = tf.function(
        lambda flag: tf.cond(flag, branch, lambda: 0), input_signature=[tf.TensorSpec([], tf.bool)]
    )
    with pytest.raises(ValueError, match="no tea"):
        tf.saved_model.save(module, tmp_path)


def test_ragged_rows_equal_the_public_factory():
    values, row_splits = tf.constant([1, 2, 3]), tf.constant([0, 2, 2, 3], tf.int64)
    rows = private_api.ragged_rows(values, row_splits)
    public = tf.RaggedTensor.from_row_splits(values, row_splits)
    assert tf.type_spec_from_value(rows) == tf.type_spec_from_value(public)
    assert (rows + 1).to_list() == [[2, 3], [], [4]]


def test_keras_reads_an_attached_mask():
    values, mask = tf.constant([[[1.0], [5.0]]]), tf.constant([[True, False]])
    assert keras_internals.attached_mask(values) is None
    keras_internals.attach_mask(values, mask)
    assert keras_internals.attached_mask(values) is mask
    assert keras.layers.GlobalAveragePooling1D()(values).numpy().tolist() == [[1.0]]


def test_ragged_rows_are_padded_only_in_the_signature(tmp_path):
    takes_ragged = tf.function(lambda rows: rows, [tf.RaggedTensorSpec([None, None], tf.int32)])

    def count(sizes):
        rows = private_api.padded_in_signatures(tf.ragged.range(sizes))
        other = tf.cond(sizes[0] > 9, lambda: rows, lambda: takes_ragged(rows) + 1)
        return {"rows": rows, "sums": tf.reduce_sum(other, 1)}

    module = tf.Module()
    module.count = tf.function(count, [tf.TensorSpec([None], tf.int32)])
    tf.saved_model.save(module, tmp_path, module.count)
    loaded, sizes = tf.saved_model.load(tmp_path), tf.constant([1, 2])
    assert loaded.count(sizes)["rows"].to_list() == [[0], [0, 1]]
    served = loaded.signatures["serving_default"](sizes)
    assert {name: value.numpy().tolist() for name, value in served.items()} == {
        "rows": [[0, -1], [0, 1]],
        "sums": [1, 3],
    }


def test_all_layers_finds_nested_ones():
    dense = keras.layers.Dense(1)
    inner = keras.Sequential([dense])
    outer = keras.Sequential([inner])
    assert set(keras_internals.all_layers(outer)) == {outer, inner, dense}


def test_symbolic_outputs_lists_each_call():
    dense = keras.layers.Dense(1)
    first, second = dense(keras.Input((1,))), dense(keras.Input((1,)))
    assert [id(tensor) for (tensor,) in keras_internals.symbolic_outputs(dense)] == [
        id(first),
        id(second),
    ]
