import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from kerastok.layers import keras_internals
from tests.data import texts
from tests.layers import helpers
from tests.layers.helpers import TEXTS, layer, listed

NESTED = [
    "teapot",
    ["tea", "a cup"],
    [["tea"], ["a cup"]],
    [["tea", ""], ["a cup", "the teapots!"]],
    [["tea", "cups"], [], ["a"]],
    [[["tea"], []], [["a", "cups"]]],
    [[["tea", "a"]], [["b", "cups"]]],
]


def each_text(nested, function):
    if isinstance(nested, list):
        return [each_text(item, function) for item in nested]
    return function(nested)


@pytest.mark.parametrize("length", [None, 4])
@pytest.mark.parametrize("nested", NESTED)
def test_any_rank(nested, length):
    tokenizer = layer("bert", sequence_length=length)
    expected = each_text(nested, lambda text: helpers.reference_ids("bert", [text], length)[0])
    decoded = each_text(
        nested,
        lambda text: (
            helpers.reference("bert")
            .decode(helpers.reference_ids("bert", [text], length)[0])
            .encode()
        ),
    )

    def both_ways(texts):
        ids = tokenizer.tokenize(texts)
        return ids, tokenizer.tokenize_with_offsets(texts)[0], tokenizer.detokenize(ids, True)

    assert listed(both_ways(nested)) == (expected, expected, decoded)
    tensor = tf.ragged.constant(nested, row_splits_dtype=tf.int32)
    assert listed(tf.function(both_ways)(tensor)) == (expected, expected, decoded)


def test_ragged_texts_with_a_dense_inner_axis():
    nested = [[["tea", "a"], ["cups", ""]], []]
    texts = tf.ragged.constant(nested, ragged_rank=1)
    for length in (None, 4):
        tokenizer = layer("gpt2", sequence_length=length)
        ids = tokenizer(texts)
        assert listed(tokenizer.detokenize(ids, True)) == each_text(nested, str.encode)


def test_a_call_takes_a_column_as_a_batch():
    tokenizer = layer("bert", sequence_length=4)
    assert tokenizer([["tea"], ["cup"]]).shape == (2, 4)
    assert tokenizer.tokenize([["tea"], ["cup"]]).shape == (2, 1, 4)
    choices = keras.Input((None,), dtype="string")
    assert keras.Model(choices, tokenizer(choices))(tf.constant([["tea"]])).shape == (1, 1, 4)


def test_static_shapes_are_kept():
    dataset = tf.data.Dataset.from_tensor_slices(TEXTS).batch(2, drop_remainder=True)
    assert dataset.map(layer("bert")).element_spec.shape.as_list() == [2, None]
    assert dataset.map(layer("bert", sequence_length=5)).element_spec.shape == (2, 5)


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        np.array,
        lambda texts: np.array(texts, object),
        lambda texts: np.array([text.encode() for text in texts]),
        lambda texts: [text.encode() for text in texts],
        lambda texts: [np.str_(text) for text in texts],
        lambda texts: [tf.constant(text) for text in texts],
    ],
)
def test_kinds_of_input(make):
    assert listed(layer("gpt2")(make(TEXTS))) == helpers.reference_ids("gpt2")


def test_an_empty_batch(engine):
    for empty in ([], np.array([], str), tf.zeros([0], tf.string)):
        assert listed(layer("bert", engine)(empty)) == []
    assert layer("bert", engine, sequence_length=4)([]).shape == (0, 4)
    assert listed(layer("bert", engine).detokenize([])) == b""
    assert listed(layer("bert", engine).detokenize([[], []])) == [b"", b""]


@pytest.mark.parametrize(
    ("texts", "found"),
    [
        (7, "7 (int)"),
        (None, "None"),
        (["tea", None], "None"),
        (np.array(["tea", float("nan")], object), "nan (float)"),
        ([[1, 2]], "1 (int)"),
        (np.zeros(2), "0.0 (float)"),
        (tf.constant([1]), "a tensor of int32"),
        (tf.ragged.constant([[1.0]]), "a tensor of float32"),
        ({"text": "tea"}, "(dict)"),
        (iter(["tea"]), "(list_iterator)"),
        ([keras.KerasTensor((None,), "string")] * 2, "tokenizer(texts, pairs)"),
    ],
)
def test_wrong_input_says_what_is_expected(texts, found):
    with pytest.raises(TypeError, match="texts must be a string, or a list") as caught:
        layer("bert")(texts)
    assert found in str(caught.value)


def test_other_wrong_inputs():
    bert = layer("bert")
    labelled = tf.data.Dataset.from_tensor_slices((["tea"], [1]))
    with pytest.raises(TypeError, match=r"Use dataset\.map"):
        bert(labelled)
    with pytest.raises(TypeError, match="dataset with labels"):
        labelled.map(bert)
    with pytest.raises(TypeError, match='dtype="string"'):
        bert(keras.Input(()))
    with pytest.raises(ValueError, match="same nesting depth"):
        bert(["tea", ["cup"]])
    with pytest.raises(ValueError, match="rank of texts must be known"):
        tf.function(bert).get_concrete_function(tf.TensorSpec(None, tf.string))


@pytest.mark.parametrize("ids", ["tea", [1.5], [[1], [None]], tf.constant([1.0])])
def test_wrong_ids_say_what_is_expected(ids):
    with pytest.raises(TypeError, match="ids must be a list, array or tensor of integers"):
        layer("bert").detokenize(ids)


@pytest.mark.parametrize("id", [-7, 4321, 2**32 + 5])
def test_an_id_outside_the_vocabulary_is_named(engine, id):
    with pytest.raises(ValueError, match=str(id)):
        layer("bert", engine).detokenize([5, id])
    with pytest.raises(tf.errors.InvalidArgumentError, match=str(id)):
        tf.function(layer("bert", engine).detokenize)(tf.constant([5, id], tf.int64))


def test_kinds_of_ids():
    for ids in ([5, 6], np.array([5, 6], np.uint16), tf.constant([5, 6], tf.int64)):
        assert listed(layer("bert").detokenize(ids)) == b"teapot"
    assert listed(layer("bert").detokenize(5)) == b"tea"
    assert listed(layer("bert").detokenize([np.array([5, 6]), [8]])) == [b"teapot", b"cup"]


def test_detokenizing_in_a_graph(engine):
    gpt2 = layer("gpt2", engine)
    dataset = tf.data.Dataset.from_tensor_slices(TEXTS).batch(4).map(gpt2).map(gpt2.detokenize)
    assert listed(dataset.get_single_element()) == [text.encode() for text in TEXTS]


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_mask_is_right_when_the_pad_id_is_a_real_token(engine, side):
    gpt2 = layer("gpt2", engine, sequence_length=4, padding_side=side)
    ids = gpt2(["!tea!", "!"])
    mask = [[True, True, True, False], [True, False, False, False]]
    mask = mask if side == "right" else [row[::-1] for row in mask]
    assert listed(ids)[1] == [0, 0, 0, 0]
    assert listed(keras_internals.attached_mask(ids)) == mask
    assert listed(gpt2.compute_mask(["!tea!", "!"])) == mask
    assert listed(gpt2.detokenize(ids, skip_special_tokens=True)) == [b"!tea!", b"!"]
    assert listed(gpt2.detokenize(ids.numpy(), mask=mask)) == [b"!tea!", b"!"]


@given(
    family=st.sampled_from(["bert", "gpt2", "roberta"]),
    batch=st.lists(texts(max_size=6), max_size=3),
    length=st.sampled_from([2, 5]),
    padding_side=st.sampled_from(["right", "left"]),
    truncation_side=st.sampled_from(["right", "left"]),
)
def test_a_call_and_encode_agree(family, batch, length, **sides):
    tokenizer = layer(family, sequence_length=length, **sides)
    ids, expected = tokenizer(batch), listed(tokenizer.encode(batch))
    assert ids.dtype == tf.int32
    assert listed(ids) == expected["token_ids"]
    assert listed(keras_internals.attached_mask(ids)) == expected["padding_mask"]


def test_offsets(engine):
    bert = layer("bert", engine)
    ids = [2, 13, 5, 6, 3]
    assert listed(bert.tokenize_with_offsets("茶 Teapot")) == (
        ids,
        [0, 0, 4, 7, 0],
        [0, 3, 7, 10, 0],
    )
    in_characters = layer("bert", engine, sequence_length=4).tokenize_with_offsets("茶 Tea", "char")
    assert listed(in_characters) == ([2, 13, 5, 3], [0, 0, 2, 0], [0, 1, 5, 0])


@pytest.mark.parametrize("length", [None, 5])
def test_token_out_type(length):
    pieces = [b"[CLS]", b"tea", b"##pot", b"[SEP]", b""][: length or 4]
    assert (
        listed(layer("bert", sequence_length=length, token_out_type="string")("teapot")) == pieces
    )
    assert layer("bert", sequence_length=length, token_out_type=tf.int64)("tea").dtype == tf.int64
    assert layer("bert", sequence_length=length, dtype="int64")("tea").dtype == tf.int64


def test_the_common_path_is_one_op():
    tokenize = tf.function(layer("gpt2", "native"))
    graph = tokenize.get_concrete_function(tf.TensorSpec([None], tf.string)).graph
    plumbing = {"Placeholder", "Const", "Identity", "NoOp"}
    assert len([op for op in graph.get_operations() if op.type not in plumbing]) == 1


@given(
    st.lists(st.lists(st.sampled_from(["", "tea", "the cup"]), max_size=2), min_size=1, max_size=3)
)
def test_lists_with_empty_rows_lose_nothing(nested):
    tokenizer = layer("gpt2")
    ids = [helpers.reference_ids("gpt2", row) for row in nested]
    assert listed(tokenizer.tokenize(nested)) == ids
    assert listed(tokenizer.tokenize([np.array(row, object) for row in nested])) == ids
    flat = [row for rows in ids for row in rows] + [[]]
    texts = [text.encode() for row in nested for text in row] + [b""]
    assert tokenizer.detokenize(flat).numpy().tolist() == texts
    mask = [[True] * len(row) for row in flat]
    assert tokenizer.detokenize(flat, mask=mask).numpy().tolist() == texts


def test_a_wrong_item_after_an_empty_row_is_named():
    with pytest.raises(TypeError, match=r"got 1 \(int\)"):
        layer("gpt2")([[], [1]])


def test_one_field_may_be_named_by_itself():
    tokenizer = layer("gpt2", sequence_length=4)
    assert list(tokenizer.encode("tea", fields="starts")) == ["starts"]
    assert list(tokenizer(keras.Input((), dtype="string"), fields="starts")) == ["starts"]
