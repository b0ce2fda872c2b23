import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import kerastok
from tests.layers.helpers import layer, listed, reference

WORDS = [["teapot", "cup"], [], ["cab", "", "tea"]]
LABELS = [[1, 2], [], [3, 4, 5]]
EXPECTED = (
    [[0, 1, 1, 2, 0, 0], [0] * 6, [0, 3, 3, 3, 5, 0]],
    [[0, 1, 0, 1, 0, 0], [0] * 6, [0, 1, 0, 0, 1, 0]],
)


def word_ids():
    return layer("bert").codec.encode(WORDS, is_split_into_words=True)["word_ids"]


def in_dataset(*arguments):
    return tf.data.Dataset.from_tensors(arguments).map(kerastok.align_labels).get_single_element()


@pytest.mark.parametrize(
    "form",
    [list, tf.ragged.constant, lambda rows: tf.ragged.constant(rows).to_tensor(9).numpy()],
)
def test_arrays_give_arrays_and_tensors_give_tensors(form):
    for ids, kind in ((word_ids(), np.ndarray), (tf.constant(word_ids()), tf.Tensor)):
        labels, weights = kerastok.align_labels(ids, form(LABELS))
        assert listed((labels, weights)) == EXPECTED
        assert isinstance(labels, kind) and isinstance(weights, kind)
        assert (labels.dtype, weights.dtype) == (np.int32, np.float32)


def test_in_a_dataset_batched_or_not():
    tokenizer = layer("bert", sequence_length=6)

    def aligned(words, labels):
        rows = tokenizer.encode(words, is_split_into_words=True)
        return kerastok.align_labels(rows["word_ids"], labels)

    texts = tf.data.Dataset.from_tensor_slices(tuple(map(tf.ragged.constant, (WORDS, LABELS))))
    padded = texts.map(lambda *rows: rows).padded_batch(3)
    for dataset in (texts.batch(3).map(aligned), padded.map(aligned), texts.map(aligned).batch(3)):
        assert [spec.shape.as_list() for spec in dataset.element_spec] == [[None, 6]] * 2
        assert listed(dataset.get_single_element()) == EXPECTED


def test_all_tokens_and_vectors():
    vectors = [[[0.5, label] for label in row] for row in LABELS]
    labels, weights = kerastok.align_labels(word_ids(), vectors, all_tokens=True)
    assert labels[..., 1].tolist() == EXPECTED[0] and labels.dtype == np.float32
    assert weights.tolist() == np.not_equal(EXPECTED[0], 0).tolist()
    in_graph, _ = in_dataset(word_ids(), tf.ragged.constant(vectors, ragged_rank=1))
    assert listed(in_graph) == labels.tolist()


@given(st.lists(st.lists(st.sampled_from(["tea", "cups", "abc", "?"]), max_size=9), min_size=1))
def test_windows_follow_the_references_words(texts):
    labels = [[100 * row + at + 1 for at in range(len(words))] for row, words in enumerate(texts)]
    rows = layer("bert").codec.encode(texts, stride=2, is_split_into_words=True, sequence_length=7)
    found, weights = kerastok.align_labels(rows["word_ids"], labels, rows["sample_index"])

    tokenizer = reference("bert")
    tokenizer.enable_truncation(7, stride=2)
    tokenizer.enable_padding(length=7)
    expected = [
        [0 if word is None else row[word] for word in window.word_ids]
        for words, row in zip(texts, labels, strict=True)
        for first in [tokenizer.encode(words, is_pretokenized=True)]
        for window in [first, *first.overflowing]
    ]
    assert found.tolist() == expected
    assert weights.sum(1).tolist() == [len(set(row) - {0}) for row in expected]


def test_one_texts_windows():
    arguments = np.array([[-1, 0, 1], [-1, 1, 2]]), np.array([7, 8, 9]), np.array([0, 0])
    for labels, _ in (kerastok.align_labels(*arguments), in_dataset(*arguments)):
        assert listed(labels) == [[0, 7, 8], [0, 8, 9]]


@pytest.mark.parametrize("align", [kerastok.align_labels, in_dataset])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[1], [], [3, 4, 5]], "more words than labels"),
        ([[1, 2], []], "one row for each text"),
        ([["B", "I"], [], ["O"] * 3], "must be numbers"),
    ],
)
def test_wrong_labels(align, labels, message):
    with pytest.raises((TypeError, ValueError, tf.errors.InvalidArgumentError), match=message):
        align(word_ids(), tf.ragged.constant(labels))
