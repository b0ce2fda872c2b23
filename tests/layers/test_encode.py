import functools

import pytest
import tensorflow as tf
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import kerastok
from kerastok.graph.portable import PortableEngine
from kerastok.kernel.layout import FIELDS
from tests.data import hub_file, texts
from tests.layers import helpers
from tests.layers.helpers import byte_texts, layer, listed

FAMILIES = ["bert", "gpt2", "roberta"]
WORDS = ["tea", " the", "teapot", " cups", "!", " é", "茶", "abcde", " a", " "]
SENTENCES = st.lists(st.sampled_from(WORDS), max_size=9).map("".join)


def expected_fields(encodings, windows):
    rows = [
        (sample, row)
        for sample, encoding in enumerate(encodings)
        for row in [encoding, *(encoding.overflowing if windows else [])]
    ]

    def column(read):
        return [[-1 if value is None else value for value in read(row)] for _, row in rows]

    return {
        "token_ids": column(lambda row: row.ids),
        "padding_mask": column(lambda row: row.attention_mask),
        "segment_ids": column(lambda row: row.type_ids),
        "starts": column(lambda row: [start for start, _ in row.offsets]),
        "ends": column(lambda row: [end for _, end in row.offsets]),
        "word_ids": column(lambda row: row.word_ids),
        "sample_index": [sample for sample, _ in rows],
    }


def compare(tokenizer, reference, firsts, seconds, truncation, stride, words=False):
    length = tokenizer.sequence_length
    reference.enable_padding(
        length=length, pad_id=tokenizer.pad_token_id, direction=tokenizer.padding_side
    )
    if length:
        reference.enable_truncation(
            length, stride=stride or 0, strategy=truncation, direction=tokenizer.truncation_side
        )
    encode = functools.partial(
        tokenizer.encode, firsts, seconds, truncation, stride, is_split_into_words=words
    )
    try:
        encodings = reference.encode_batch(
            firsts if seconds is None else list(zip(firsts, seconds, strict=True)),
            is_pretokenized=words,
            add_special_tokens=tokenizer.add_special_tokens,
        )
    except BaseException as error:  # it panics where windows can't advance
        assert "stride" in str(error) or "too short" in str(error)
        with pytest.raises(ValueError, match="sequence_length"):
            encode()
        return
    expected = expected_fields(encodings, stride is not None)
    found = listed(encode())
    assert {name: found[name] for name in expected} == expected


@settings(max_examples=250)
@given(
    family=st.sampled_from(FAMILIES),
    samples=st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=3),
    truncation=st.sampled_from([None, "longest_first", "only_first", "only_second"]),
    length=st.sampled_from([None, 9, 12, 17]),
    stride=st.sampled_from([None, 0, 1, 3]),
    padding_side=st.sampled_from(["right", "left"]),
    truncation_side=st.sampled_from(["right", "left"]),
)
def test_equals_tokenizers(family, samples, truncation, length, stride, **sides):
    firsts, seconds = map(list, zip(*samples, strict=True))
    compare(
        layer(family, sequence_length=length, **sides),
        helpers.reference(family),
        firsts,
        seconds if truncation else None,
        truncation or "longest_first",
        stride if length else None,
    )


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=8)
@given(samples=st.lists(st.tuples(texts(WORDS), texts(WORDS)), min_size=1, max_size=4))
def test_windows_of_pairs_on_each_engine(engine, family, samples):
    firsts, seconds = map(list, zip(*samples, strict=True))
    tokenizer = layer(family, engine, sequence_length=16)
    compare(tokenizer, helpers.reference(family), firsts, seconds, "longest_first", None)
    compare(tokenizer, helpers.reference(family), firsts, None, "longest_first", 2)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("length", "stride"), [(None, None), (14, 1)])
def test_already_split_words(engine, family, length, stride):
    firsts = [["the", "teapots", "", "tea cups!"], [], ["Café", " 茶"]]
    seconds = [["tea"], ["a", "cup"], []]
    tokenizer = layer(family, engine, sequence_length=length, words_hold_spaces=True)
    for pairs in (None, seconds):
        compare(tokenizer, helpers.reference(family), firsts, pairs, "longest_first", stride, True)


def test_one_list_of_words_is_one_sample():
    found = layer("bert").encode(["teapots", "a cup"], is_split_into_words=True)
    assert listed(found["word_ids"]) == [-1, 0, 0, 0, 1, 1, -1]
    with pytest.raises(ValueError, match="list of words"):
        layer("bert").encode("tea", is_split_into_words=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_pairs_without_the_template(family):
    tokenizer = layer(family, sequence_length=5, add_special_tokens=False)
    pair = ["the teapot", "a"], ["cups of tea", ""]
    compare(tokenizer, helpers.reference(family), *pair, "longest_first", None)


@pytest.mark.parametrize("length", [3, 4])
def test_a_pair_with_room_for_almost_nothing(length):
    tokenizer = layer("bert", sequence_length=length)
    pair = ["tea cups", "tea", ""], ["tea", "tea cups", ""]
    compare(tokenizer, helpers.reference("bert"), *pair, "longest_first", None)


@pytest.mark.parametrize(
    "model", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "openai-community/gpt2"]
)
def test_question_answering_windows_of_real_models(model):
    path = hub_file(model)
    contexts = ["Tea reached Lisbon from Macau; “chá” is 茶. " * 9, "Short."]
    questions = ["Where did tea come from?", "Why?"]
    reference = tokenizers.Tokenizer.from_file(str(path))
    compare(kerastok.load(path, 32), reference, questions, contexts, "only_second", 8)


def test_sequence_ids_tell_the_texts_apart_where_segments_do_not():
    found = listed(layer("roberta", sequence_length=8).encode("tea", "cup!"))
    assert found["segment_ids"] == [0] * 8
    assert found["sequence_ids"] == [-1, 0, -1, -1, 1, 1, -1, -1]


def test_offsets_in_bytes():
    found = layer("bert").encode("茶 tea", unit="byte", fields=["starts", "ends"])
    assert listed(found) == {"starts": [0, 0, 4, 0], "ends": [0, 3, 7, 0]}


def test_windows_in_a_dataset(engine):
    tokenizer = layer("bert", engine, sequence_length=7)
    questions, contexts = ["tea", "cup"], ["a b c d e", "a"]
    expected = listed(tokenizer.encode(questions, contexts, "only_second", 1))
    assert expected["sample_index"] == [0, 0, 1]
    dataset = tf.data.Dataset.from_tensor_slices((questions, contexts))

    def encode(question, context):
        return tokenizer.encode(question, context, "only_second", 1)

    assert listed(dataset.batch(2).map(encode).get_single_element()) == expected
    rows = dataset.map(encode).unbatch()
    assert rows.element_spec["token_ids"].shape == (7,)
    assert [listed(row["token_ids"]) for row in rows] == expected["token_ids"]


@pytest.mark.parametrize("length", [None, 4])
def test_an_empty_batch(engine, length):
    stride = 1 if length else None
    found = layer("gpt2", engine, sequence_length=length).encode([], [], stride=stride)
    assert found["token_ids"].shape == (0, length or 0)


@pytest.mark.parametrize(
    ("length", "arguments", "message"),
    [
        (None, {"stride": 1}, "set sequence_length"),
        (6, {"stride": 4}, "less than the 4"),
        (6, {"stride": -1}, "at least 0"),
        (6, {"truncation": "only_second"}, "needs pairs"),
        (6, {"truncation": True}, "truncation must be one of"),
        (6, {"unit": "word"}, "unit must be one of"),
        (6, {"fields": ["input_ids"]}, "not 'input_ids'"),
        (6, {"pairs": ["a", "b"]}, "shape of texts"),
        (2, {"pairs": ["a"]}, "can't hold the 3 tokens"),
    ],
)
def test_bad_arguments(length, arguments, message):
    with pytest.raises(ValueError, match=message):
        layer("bert", sequence_length=length).encode(["tea"], **arguments)


def test_one_pair_is_not_spread_over_many_texts():
    encode = tf.function(
        layer("bert").encode, input_signature=[tf.TensorSpec([None], "string")] * 2
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="as many pairs as texts"):
        encode(["a", "b"], ["a"])


def on_bytes(tokenizer, sides, *options):
    layout = tokenizer.codec.layout(True, *options)
    return PortableEngine(tokenizer.compiled).encode(sides, layout, FIELDS, unit="char")


def test_bytes_give_the_same_as_strings():
    tokenizer = layer("roberta", sequence_length=12)
    firsts, seconds = helpers.TEXTS, helpers.TEXTS[::-1]
    found = on_bytes(tokenizer, [byte_texts(firsts), byte_texts(seconds)], "longest_first", 1)
    assert listed(found) == listed(tokenizer.encode(firsts, seconds, stride=1))


@pytest.mark.parametrize(("side", "stride"), [("right", None), ("left", 1)])
@pytest.mark.thorough
def test_pairs_run_on_builtin_ops(side, stride):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    tokenizer = layer("bert", sequence_length=8, padding_side=side, truncation_side=side)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.uint8)] * 2)
    def encode(text, pair):
        both = [helpers.ByteTexts(data, tf.stack([0, tf.size(data)])) for data in (text, pair)]
        return on_bytes(tokenizer, both, "only_second", stride)

    module = tf.Module()
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [encode.get_concrete_function()], module
    )
    run = litert.Interpreter(model_content=converter.convert()).get_signature_runner()

    def run_on(text, pair):
        return run(text=byte_texts([text]).data.numpy(), pair=byte_texts([pair]).data.numpy())

    for text, pair in [("teapot", "a b c d 茶 e cups"), ("tea", "cup"), ("tea", " ")]:
        expected = tokenizer.encode([text], [pair], "only_second", stride)
        assert listed(run_on(text, pair)) == listed(expected)
    with pytest.raises(RuntimeError, match=r"\(5 != 4\)"):
        run_on("a b c d e", "no room")
