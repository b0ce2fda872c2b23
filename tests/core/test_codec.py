import copy
import functools
import io
import pickle

import numpy as np
import pyarrow as pa
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from kerastok import Codec
from tests.data import hub_file, texts
from tests.layers.helpers import run_python

BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"
T5, ROBERTA = "google-t5/t5-small", "FacebookAI/roberta-base"
TEXTS = ["Hello, world!", "", "Crème brûlée 茶", "tea"]


@functools.cache
def codec(name, **options):
    return Codec.load(hub_file(name), **options)


def reference(name):
    return tokenizers.Tokenizer.from_file(str(hub_file(name)))


@functools.cache
def shared_reference(name):
    return reference(name)


def ids_of(name, batch):
    return [encoding.ids for encoding in shared_reference(name).encode_batch(batch)]


def test_rows_are_flat_indexable_and_listable():
    rows, expected = codec(GPT2).tokenize(TEXTS), ids_of(GPT2, TEXTS)
    assert rows.to_list() == [row.tolist() for row in rows] == expected
    assert (rows.ids.dtype, rows.row_splits.dtype) == (np.int32, np.int64)
    assert rows.ids.tolist() == [id for row in expected for id in row]
    assert (len(rows), rows[-1].tolist(), rows[1:3].to_list()) == (4, expected[-1], expected[1:3])
    assert codec(GPT2).tokenize("tea").tolist() == expected[-1]
    with pytest.raises(IndexError):
        rows[4]
    with pytest.raises(ValueError, match="differ in length"):
        np.asarray(rows)


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        np.array,
        lambda batch: np.array(batch, object),
        lambda batch: np.array(batch, np.dtypes.StringDType()),
        lambda batch: [text.encode() for text in batch],
        pa.array,
        lambda batch: pa.array(["before", *batch, "after"], pa.large_string())[1:-1],
        lambda batch: pa.array(batch, pa.string_view()),
        lambda batch: pa.array(batch).dictionary_encode(),
        lambda batch: pa.chunked_array([batch[:1], [], batch[1:]], pa.string()),
    ],
)
def test_kinds_of_input(make):
    assert codec(GPT2).tokenize(make(TEXTS)).to_list() == ids_of(GPT2, TEXTS)
    expected = codec(BERT).encode(TEXTS, TEXTS[::-1])
    np.testing.assert_equal(codec(BERT).encode(make(TEXTS), make(TEXTS[::-1])), expected)


@pytest.mark.parametrize("empty", [[], np.array([], str), pa.array([], pa.string()), pa.array([])])
def test_an_empty_batch(empty):
    assert codec(BERT).tokenize(empty).to_list() == []
    assert codec(BERT).encode(empty, sequence_length=4)["token_ids"].shape == (0, 4)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (["tea", None], "None"),
        (pa.array(["tea", None]), "nulls"),
        (pa.array([1]), "int64"),
        (pa.array([{"text": "tea"}]), "struct"),
        ({"text": "tea"}, "dict"),
    ],
)
def test_wrong_input_is_named(wrong, message):
    with pytest.raises(TypeError, match=message):
        codec(GPT2).tokenize(wrong)


@pytest.mark.parametrize("make", [list, pa.array])
def test_words(make):
    words = [["The", "teapots"], [], ["a cup", "", "!"]]
    made = reference(BERT)
    made.enable_padding()
    expected = made.encode_batch(words, is_pretokenized=True)
    found = codec(BERT).encode(make(words), is_split_into_words=True)
    assert found["token_ids"].tolist() == [row.ids for row in expected]
    assert found["word_ids"].tolist() == [
        [-1 if word is None else word for word in row.word_ids] for row in expected
    ]


@pytest.mark.parametrize("name", [GPT2, ROBERTA, "answerdotai/ModernBERT-base"])
def test_words_that_would_run_together_are_refused(name):
    words = ["green", "tea"]
    with pytest.raises(ValueError, match="add_prefix_space=True"):
        codec(name).encode(words, is_split_into_words=True)
    spaced = codec(name, add_prefix_space=True).encode(words, is_split_into_words=True)
    assert [spaced["token_ids"].tolist()] == ids_of(name, [" green tea"])
    own = codec(name, words_hold_spaces=True).encode(["green", " tea"], is_split_into_words=True)
    assert [own["token_ids"].tolist()] == ids_of(name, ["green tea"])


def test_words_that_get_their_space_are_taken():
    found = codec(T5).encode(["green", "tea"], is_split_into_words=True)
    assert [found["token_ids"].tolist()] == ids_of(T5, ["green tea"])


def test_a_lone_surrogate_counts_as_the_replacement_character():
    scraped, repaired = "a\ud83d b\udc00\ud800é", "a\ufffd b\ufffd\ufffdé"
    expected = shared_reference(GPT2).encode(repaired)
    ids, starts, ends = codec(GPT2).tokenize_with_offsets(scraped, "char")
    assert ids.tolist() == expected.ids
    assert list(zip(starts.tolist(), ends.tolist(), strict=True)) == expected.offsets
    assert codec(GPT2).encode([scraped], [scraped])["token_ids"].tolist() == [expected.ids * 2]
    assert codec(GPT2).show(scraped).text == repaired
    learned = Codec.learn([scraped], 258, verbose=False)
    assert learned.definition == Codec.learn([repaired], 258, verbose=False).definition


def test_longest_pads_each_batch_to_its_own_length():
    made = reference(BERT)
    made.enable_padding()
    for batch in (TEXTS, TEXTS[-1:]):
        rows = codec(BERT, sequence_length="longest").tokenize(batch)
        assert np.asarray(rows).tolist() == [row.ids for row in made.encode_batch(batch)]


def test_detokenizing_leaves_padding_out_or_asks_for_the_mask():
    padded = codec(GPT2, sequence_length=6)
    assert padded.detokenize(padded.tokenize(["Hello!"])) == ["Hello!"]
    found = padded.encode(["Hello!"])
    assert padded.detokenize(found["token_ids"], mask=found["padding_mask"]) == ["Hello!"]
    assert padded.detokenize(found["token_ids"]) == ["Hello!"]
    assert padded.detokenize(padded.tokenize("Hello!")) == "Hello!"
    texts = ["Hello!", "a cup of tea"]
    assert (
        codec(GPT2).detokenize(codec(GPT2).encode(texts, fields="token_ids")["token_ids"]) == texts
    )
    assert list(map(padded.detokenize, padded.tokenize(texts, sequence_length="longest"))) == texts
    for ids in (found["token_ids"].copy(), found["token_ids"][0], found["token_ids"].tolist()):
        with pytest.raises(ValueError, match="Pass mask="):
            padded.detokenize(ids)
    assert padded.detokenize(found["token_ids"], mask=True) == ["Hello!!!!!"]
    assert padded.detokenize([[15496, 0]]) == ["Hello!"]  # no row of the tokenizer's length
    for options in ({"sequence_length": "longest"}, {"sequence_length": 3, "padding_side": "left"}):
        other = codec(GPT2, **options)
        with pytest.raises(ValueError, match="Pass mask="):
            other.detokenize(other.encode(["a", "a cup of"])["token_ids"].copy())


def test_skipping_leaves_out_ids_that_have_no_token():
    ids = [8774, 32110, -100, 2**40]
    assert codec(T5).detokenize([ids], skip_special_tokens=True) == ["Hello"]
    stream = codec(T5).decode_stream(skip_special_tokens=True)
    assert "".join([*map(stream.step, ids), stream.flush()]) == "Hello"
    for id in [*ids[1:], 2**70]:
        with pytest.raises(ValueError, match=f"No token has the id {id}"):
            codec(T5).detokenize([8774, id])
        with pytest.raises(ValueError, match=f"No token has the id {id}"):
            codec(T5).decode_stream().step(id)


def test_look_ups():
    bert, gpt2 = codec(BERT), codec(GPT2)
    assert (bert.mask_token_id, bert.unknown_token_id, bert.end_token_id) == (103, 100, 102)
    assert bert.special_token_ids == [0, 100, 101, 102, 103]
    assert (gpt2.mask_token_id, gpt2.special_token_ids) == (None, [50256])
    assert (gpt2.id_to_token(15496), gpt2.token_to_id("Hello")) == ("Hello", 15496)


@pytest.mark.parametrize("special", [False, True])
def test_with_tokens_makes_a_new_tokenizer(special):
    made = reference(GPT2)
    (made.add_special_tokens if special else made.add_tokens)(["<tea>"])
    grown = codec(GPT2).with_tokens(["<tea>"], special=special)
    for other in (grown, Codec.load(grown.to_bytes())):
        assert other.tokenize("a<tea>").tolist() == made.encode("a<tea>").ids == [64, 50257]
    assert [codec(GPT2).tokenize("a<tea>").tolist()] == ids_of(GPT2, ["a<tea>"])


def test_a_real_end_token_stays_unmasked_and_survives_a_cut():
    gpt2 = codec(GPT2, sequence_length=3, pad_token="<|endoftext|>", add_end_token=True)
    found = gpt2.encode(["Hello", "Hello, world"])
    assert found["token_ids"].tolist() == [[15496, 50256, 50256], [15496, 11, 50256]]
    assert found["padding_mask"].tolist() == [[True, True, False], [True, True, True]]


@pytest.mark.parametrize("name", [BERT, GPT2, T5])
@given(batch=st.lists(texts(), min_size=1, max_size=3))
def test_a_prefix_gives_the_ids_of_the_joined_text(name, batch):
    prefix = "qüery: "
    expected = shared_reference(name).encode_batch([prefix + text for text in batch])
    ids, starts, ends = codec(name, prefix=prefix).tokenize_with_offsets(batch, "char")
    assert ids.to_list() == [row.ids for row in expected]
    if name != T5:  # whose offsets differ on purpose, after a deleted character
        moved = [
            [max(at - len(prefix), 0) for span in row.offsets for at in span] for row in expected
        ]
        assert np.stack([starts.ids, ends.ids], 1).ravel().tolist() == [
            at for r in moved for at in r
        ]


def test_what_guards_or_changes_a_text_survives_a_file():
    guarded = codec(GPT2, split_special_tokens=True, prefix="a ")
    made = reference(GPT2)
    made.encode_special_tokens = True
    file = io.BytesIO()
    guarded.to_file(file)
    assert (
        Codec.load(file.getvalue())("<|endoftext|>").tolist() == made.encode("a <|endoftext|>").ids
    )
    trusting = Codec.load(file.getvalue(), split_special_tokens=False, prefix="")
    assert trusting("<|endoftext|>").tolist() == [50256]


def test_pickle_and_copy_keep_the_options():
    original = codec(BERT, sequence_length=5, padding_side="left", token_out_type="int64")
    for other in (pickle.loads(pickle.dumps(original)), copy.deepcopy(original)):
        assert other.options == original.options
        np.testing.assert_equal(other.encode(TEXTS), original.encode(TEXTS))


def test_nothing_imports_a_framework(tmp_path):
    code = """
        import json, pickle, sys
        import kerastok
        codec = kerastok.Codec.load(sys.argv[1], sequence_length=8)
        rows = codec.encode(["a cup of tea"], ["a pot"], stride=0)
        codec.encode([["a", "cup"]], is_split_into_words=True)
        codec.tokenize_with_offsets("tea"), repr(codec.show("tea"))
        codec.decode_stream().step(5572)
        codec.with_tokens(["<tea>"]).to_file(sys.argv[2])
        kerastok.Codec.learn(["a cup of tea"], 20, like="bert", verbose=False)
        text = pickle.loads(pickle.dumps(codec)).detokenize(codec(["tea"]), True)
        print(json.dumps([text, sorted({"tensorflow", "keras"} & set(sys.modules))]))
    """
    assert run_python(code, hub_file(BERT), tmp_path / "a.ktok") == [["tea"], []]
