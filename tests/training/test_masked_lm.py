import gc
import multiprocessing
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import kerastok
from kerastok.kernel.masking import Recipe
from tests.layers.helpers import PIECES, layer, listed, reference, reference_ids

MASK = PIECES.index("[MASK]")
TEXTS = ["the teapot, abcde cups! " * 4, "", "tea [SEP] ? [MASK] cab", "tea"]


def as_numpy(batch):
    return tf.nest.map_structure(np.asarray, batch)


def restored(batch):
    inputs, labels, weights = as_numpy(batch)
    ids = inputs["token_ids"].copy()
    rows, slots = np.nonzero(weights)
    ids[rows, inputs["mask_positions"][rows, slots]] = labels[rows, slots]
    return ids.tolist()


def in_dataset(masker, *sides):
    return tf.data.Dataset.from_tensors(sides).map(masker)


def test_the_labels_restore_the_reference_ids():
    inputs, labels, weights = batch = kerastok.MaskedLM(layer("bert", sequence_length=40))(TEXTS)
    expected = reference_ids("bert", TEXTS, 40)
    assert restored(batch) == expected != listed(inputs["token_ids"])
    assert listed(inputs["padding_mask"]) == np.not_equal(expected, 0).tolist()
    assert list(inputs) == ["token_ids", "padding_mask", "segment_ids", "mask_positions"]
    assert inputs["mask_positions"].shape == labels.shape == weights.shape == (4, 6)
    assert np.sum(weights, 1).tolist()[1:] == [0, 1, 1]


def test_berts_rates_on_every_position_and_never_a_special_token():
    words = [f"w{number}" for number in range(500)]
    tokenizer = kerastok.BertTokenizer([*PIECES[:5], *words], lowercase=True, sequence_length=80)
    text = " ".join([*words[:35], "[SEP] unknown [MASK]", *words[35:70]])
    inputs, labels, weights = as_numpy(kerastok.MaskedLM(tokenizer, seed=0)([text] * 10_000))
    chosen = weights > 0
    assert set(chosen.sum(1)) == {10, 11}
    assert chosen.sum() / (70 * 10_000) == pytest.approx(0.15, abs=0.001)

    rates = np.bincount(inputs["mask_positions"][chosen], minlength=80) / 10_000
    is_word = tokenizer(text).numpy() >= 5
    assert not rates[~is_word].any()
    assert rates[is_word] == pytest.approx(0.15, abs=0.025)

    shown = np.take_along_axis(inputs["token_ids"], inputs["mask_positions"], 1)[chosen]
    assert np.mean(shown == MASK) == pytest.approx(0.8, abs=0.01)
    assert np.mean(shown == labels[chosen]) == pytest.approx(0.1, abs=0.01)
    assert set(shown) == set(range(MASK, 505))


def test_whole_words():
    masker = kerastok.MaskedLM(layer("bert"), 0.3, whole_words=True, seed=0)
    inputs, _, weights = as_numpy(masker(TEXTS[:1] * 50, ["cab teapot"] * 50))
    encoding = reference("bert").encode(TEXTS[0], "cab teapot")
    words = list(zip(encoding.type_ids, encoding.word_ids, strict=True))
    assert inputs["segment_ids"][0].tolist() == encoding.type_ids
    seen = set()
    for positions, row_weights in zip(inputs["mask_positions"], weights, strict=True):
        chosen = positions[row_weights > 0].tolist()
        seen |= (hit := {words[at] for at in chosen})
        assert chosen == [at for at, word in enumerate(words) if word in hit]
    assert seen == {word for word in words if word[1] is not None}
    assert weights.sum() / (50 * (len(words) - 3)) == pytest.approx(0.3, abs=0.01)


def test_padding_that_looks_like_text_is_left_alone():
    tokenizer = layer("gpt2", sequence_length=8, padding_side="left")
    masker = kerastok.MaskedLM(tokenizer.with_tokens(["<mask>"], special=True), 1.0)
    inputs, labels, weights = masker(["tea!", ""])
    assert listed(inputs["mask_positions"])[0][:2] == [6, 7]
    assert listed(labels)[0][:2] == reference_ids("gpt2", ["tea!"])[0]
    assert np.sum(weights, 1).tolist() == [2, 0]


@given(st.data(), st.integers(0, 3), st.integers(0, 140), st.integers(1, 10**6), st.booleans())
def test_the_kernel_and_python_agree(data, count, length, per_million, whole_words):
    seed = data.draw(st.integers(0, 2**62))
    random = np.random.default_rng(seed)
    recipe = Recipe(random.integers(0, 4, 20).astype(bool).view(np.uint8), 3, per_million)
    ids = random.integers(-2, 22, (count, length), np.int32)
    words = np.cumsum(random.integers(0, 2, ids.shape if whole_words else (0, 0)), 1, np.int32)
    rows = (ids, random.random(ids.shape) < 0.9, words, seed)
    assert listed(recipe.mask_in_kernel(*rows)) == listed(recipe.mask_in_python(*rows))


@pytest.mark.parametrize("engine", ["native", pytest.param("portable", marks=pytest.mark.thorough)])
def test_a_seed_gives_one_series_that_is_new_in_each_epoch(engine):
    def masker(seed=7, engine=engine):
        return kerastok.MaskedLM(layer("bert", engine, sequence_length=40), seed=seed)

    dataset = in_dataset(masker(), TEXTS)
    assert dataset.element_spec[1].shape == (4, 6)
    epochs = [listed(dataset.get_single_element()) for _ in range(3)]
    assert epochs[0] != epochs[1] != epochs[2]
    eager = masker(engine="native")
    assert [listed(eager(TEXTS)) for _ in range(3)] == epochs
    assert listed(masker(8, "native")(TEXTS)) not in epochs


def test_it_may_be_made_inside_the_function_that_is_mapped():
    tokenizer = layer("bert", sequence_length=40)
    dataset = in_dataset(lambda texts: kerastok.MaskedLM(tokenizer, 0.3, True, 7)(texts), TEXTS)
    gc.collect()
    eager = kerastok.MaskedLM(tokenizer, 0.3, True, 7)
    for _ in range(2):
        assert listed(dataset.get_single_element()) == listed(eager(TEXTS))


def test_keras_sets_the_default_seed():
    def first_batch():
        return listed(kerastok.MaskedLM(layer("bert"))(TEXTS))

    keras.utils.set_random_seed(1)
    first, second = first_batch(), first_batch()
    keras.utils.set_random_seed(1)
    assert first_batch() == first != second


def test_workers_that_are_forked_for_each_epoch_choose_anew():
    masker = pickle.loads(pickle.dumps(kerastok.MaskedLM(layer("bert"), seed=0)))
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    for _ in range(2):
        worker = context.Process(target=lambda: results.put(listed(masker(TEXTS))))
        worker.start()
        worker.join()
        assert worker.exitcode == 0
    assert results.get() != results.get()


@pytest.mark.parametrize(
    "sides",
    [
        ("the teapot",),
        (TEXTS, TEXTS[::-1]),
        ({"token_ids": np.array([[5, 6, 3, 7]]), "position_ids": np.array([[0, 1, 2, 0]])},),
    ],
)
def test_kinds_of_input_eagerly_and_in_a_dataset(sides):
    tokenizer = layer("bert", token_out_type="int64")
    eager, mapped = (kerastok.MaskedLM(tokenizer, 0.5, seed=0) for _ in range(2))
    batch = eager(*sides)
    assert np.sum(batch[2]) > 0
    assert listed(batch) == listed(in_dataset(mapped, *sides).get_single_element())
    if isinstance(sides[0], dict):
        assert list(batch[0]) == ["token_ids", "position_ids", "mask_positions"]


def test_empty_batches():
    masker = kerastok.MaskedLM(layer("bert", sequence_length=10))
    assert masker([])[1].shape == (0, 2)
    assert in_dataset(masker, tf.constant([], tf.string)).get_single_element()[1].shape == (0, 2)


def test_the_fields_are_those_that_the_model_takes():
    assert "segment_ids" not in kerastok.MaskedLM(layer("roberta"))(["tea"])[0]
    inputs, _, _ = kerastok.MaskedLM(layer("bert"), fields=["token_ids", "starts"])(["tea"])
    assert list(inputs) == ["token_ids", "starts", "mask_positions"]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: kerastok.MaskedLM(layer("gpt2")), "no mask token. Add one"),
        (lambda: kerastok.MaskedLM(layer("bert").codec), "needs a layer"),
        (lambda: kerastok.MaskedLM(layer("bert"), 15), "mask_rate must be"),
        (lambda: kerastok.MaskedLM(layer("bert"), float("nan")), "mask_rate must be"),
        (lambda: kerastok.MaskedLM(layer("bert"), seed=0.5), "seed must be"),
        (lambda: kerastok.MaskedLM(layer("bert"))([["tea", "cup"]]), "flat batch"),
        (lambda: kerastok.MaskedLM(layer("bert"))([["tea", "cup"], ["a"]]), "flat batch"),
        (lambda: kerastok.MaskedLM(layer("bert"))({"text": ["tea"]}), "needs token_ids"),
        (
            lambda: kerastok.MaskedLM(layer("bert"))({"token_ids": [5, 6], "padding_mask": [1]}),
            "the shape of token_ids",
        ),
        (
            lambda: kerastok.MaskedLM(
                kerastok.WordPieceTokenizer(PIECES, split=False), whole_words=True
            ),
            "splits texts into words",
        ),
    ],
)
def test_wrong_use(use, message):
    with pytest.raises((TypeError, ValueError), match=message):
        use()
