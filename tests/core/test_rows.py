"""The kernel's rows against `tokenizers`, its own uncut tokens, and the portable engine's rows."""

import functools

import numpy as np
import pytest
import tensorflow as tf
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import kerastok
from kerastok.kernel.layout import FIELDS
from tests.data import hub_file, texts
from tests.layers.helpers import layer

MODELS = [
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
# Long stretches that give few tokens, or have no seam, make the kernel read on.
PARTS = ["green tea ", "a ", " " * 90, "\x00" * 70, "茶" * 30, "international ", "X" * 50, "é b"]
PARTS += ["чай и ", "QmFzZTY0+/" * 5, "😀" * 12, "お茶を。", "e\u0301" * 9, "<mask>", "</s>"]
LONG = st.lists(st.sampled_from(PARTS) | texts(max_size=3), max_size=25).map("".join)
SIDES = st.sampled_from(["right", "left"])


@functools.cache
def both(name, side, prefix, all_seams=True):
    path = hub_file(name)
    codec = kerastok.Codec.load(path, truncation_side=side, prefix=prefix)
    if all_seams:
        codec.kernel.learn_seams()
    return codec, tokenizers.Tokenizer.from_file(str(path))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "form",
    [("right", "", False), ("left", "a b: ", False), ("right", "a: ", True), ("left", "", True)],
)
@settings(max_examples=60)
@given(
    samples=st.lists(st.tuples(LONG, LONG), min_size=1, max_size=3),
    paired=st.booleans(),
    length=st.integers(5, 24),
)
def test_reading_only_part_of_a_text_changes_no_row(name, form, samples, paired, length):
    side, prefix, _ = form
    codec, reference = both(name, *form)
    reference.enable_truncation(length, direction=side)
    reference.enable_padding(length=length, pad_id=codec.pad_token_id)
    firsts, seconds = map(list, zip(*samples, strict=True))
    joined = [prefix + text for text in firsts]
    expected = reference.encode_batch(list(zip(joined, seconds, strict=True)) if paired else joined)
    encode = functools.partial(
        codec.encode, firsts, seconds if paired else None, sequence_length=length
    )
    assert encode(fields="token_ids")["token_ids"].tolist() == [row.ids for row in expected]
    words = [[-1 if word is None else word for word in row.word_ids] for row in expected]
    assert encode()["word_ids"].tolist() == words


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("word", ["tea ", "и ", "中"])
def test_the_part_of_a_text_that_is_cut_off_is_not_read(side, word):
    codec = kerastok.Codec.load(hub_file(MODELS[0]), 4, truncation_side=side)
    expected = [[101, *[codec.token_to_id(word.strip())] * 2, 102]]
    assert codec.encode([word * 300_000], fields="token_ids")["token_ids"].tolist() == expected
    # More than the kernel takes in one text, and in memory that is never touched.
    text, words = np.zeros((1 << 30) + 1, np.uint8), np.frombuffer(word.encode() * 100, np.uint8)
    text[: len(words)] = text[-len(words) :] = words
    packed = kerastok.kernel.PackedTexts(text, np.array([0, len(text)]))
    found = codec.kernel.encode(packed, None, codec.layout(), ("token_ids",), "byte")
    assert found["token_ids"].tolist() == expected


@pytest.mark.parametrize("name", MODELS)
@given(
    text=st.lists(st.binary(max_size=4) | st.sampled_from(PARTS).map(str.encode), max_size=30).map(
        b"".join
    ),
    side=SIDES,
)
def test_cut_rows_of_any_bytes_hold_the_uncut_tokens(name, text, side):
    codec, _ = both(name, side, "")
    added = len(codec.layout().token_slots)
    whole = codec.encode(text)
    cut = codec.encode(text, sequence_length=added + 3)
    kept = slice(3) if side == "right" else slice(-3, None)
    for field in ("token_ids", "starts", "ends"):
        expected = whole[field][whole["sequence_ids"] == 0][kept]
        assert cut[field][cut["sequence_ids"] == 0].tolist() == expected.tolist()
    alone = codec.encode(text, sequence_length=added + 3, fields="token_ids")
    assert alone["token_ids"].tolist() == cut["token_ids"].tolist()


SHORT = st.lists(st.sampled_from(["tea", " the", "pot", " cups", "!", " é", " a"]), max_size=9)
FORMS = [
    ("bert", {"sequence_length": 10}, {"paired": True}),
    ("roberta", {"sequence_length": 13, "padding_side": "left"}, {"paired": True, "stride": 1}),
    ("gpt2", {"sequence_length": 5, "truncation_side": "left"}, {"stride": 2}),
    ("bert", {"sequence_length": "longest"}, {"paired": True, "is_split_into_words": True}),
    ("bert", {"sequence_length": 9}, {"paired": True, "truncation": "only_second"}),
    (
        "roberta",
        {"sequence_length": 9, "truncation_side": "left"},
        {"paired": True, "truncation": "only_first"},
    ),
]


@functools.cache
def traced(number, engine):
    family, options, arguments = FORMS[number]
    arguments = dict(arguments)
    paired = arguments.pop("paired", False)
    tokenizer = layer(family, engine, **options)
    words = arguments.get("is_split_into_words")
    spec = (
        tf.RaggedTensorSpec([None, None], tf.string) if words else tf.TensorSpec([None], tf.string)
    )

    def encode(texts, pairs, encoder=tokenizer):
        return encoder.encode(texts, pairs if paired else None, **arguments)

    graph = tf.function(
        lambda texts, pairs: encode(texts, pairs), input_signature=[spec] * 2, autograph=False
    )
    return functools.partial(encode, encoder=tokenizer.codec), graph, words


@pytest.mark.parametrize(
    "number", [0, 1, *(pytest.param(n, marks=pytest.mark.thorough) for n in range(2, 6))]
)
@given(samples=st.lists(st.tuples(SHORT, SHORT), min_size=1, max_size=3))
def test_the_kernel_its_op_and_the_portable_engine_lay_out_equal_rows(number, samples):
    in_kernel, native, words = traced(number, "native")
    graphs = native, traced(number, "portable")[1]
    sides = [
        list(side) if words else list(map("".join, side)) for side in zip(*samples, strict=True)
    ]
    tensors = [tf.ragged.constant(side, tf.string, ragged_rank=int(bool(words))) for side in sides]
    try:
        expected = in_kernel(*sides)
    except ValueError:
        for graph in graphs:
            with pytest.raises(tf.errors.InvalidArgumentError, match="sequence_length"):
                graph(*tensors)
        return
    for graph in graphs:
        found = graph(*tensors)
        np.testing.assert_equal({field: found[field].numpy() for field in FIELDS}, expected)
