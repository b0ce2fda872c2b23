import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import models, normalizers, pre_tokenizers

import kerastok
from kerastok.export import runtime
from tests import data
from tests.export.device import VOCABULARY, as_bytes, as_rows, as_text, call, call_on_texts
from tests.layers import helpers

ALL = ["tokenize", "tokenize_with_offsets", "detokenize", "tokenize_pair"]
PREFIX = "query: "


def export(folder, layer, *args, **options):
    path = folder / "tokenizer.tflite"
    kerastok.export_tflite(layer, path, *args, **options)
    return path


def bert(**options):
    return kerastok.BertTokenizer(VOCABULARY, lowercase=True, **options)


def ids(*values):
    return np.array(values, np.int32)


@pytest.fixture(scope="module")
def dynamic(tmp_path_factory):
    return export(tmp_path_factory.mktemp("dynamic"), bert(token_out_type="string"))


@pytest.fixture(scope="module")
def batched(tmp_path_factory):
    """Its prefix has more tokens than the spare room of a row."""
    layer = kerastok.load(helpers.layer("gpt2").to_bytes(), prefix=PREFIX)
    options = {"signatures": ["tokenize", "detokenize"], "skip_special_tokens": True}
    return export(tmp_path_factory.mktemp("batched"), layer, 12, batch_size=3, **options)


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    return export(tmp_path_factory.mktemp("fixed"), bert(), 8, signatures=ALL)


def test_tokenize_takes_any_size_in_any_order(dynamic):
    found = call_on_texts(dynamic, "tokenize", ["Teas.", "", "cup " * 5000, "tea"])
    rows = [[2, 5, 8, 9, 3], [2, 3], [2, *[6] * 5000, 3], [2, 5, 3]]
    assert found == [{"token_ids": row} for row in rows]


def test_offsets_count_bytes(dynamic):
    assert call_on_texts(dynamic, "tokenize_with_offsets", ["Téas 茶"]) == [
        {"token_ids": [2, 5, 8, 0, 3], "starts": [0, 0, 4, 6, 0], "ends": [0, 4, 5, 9, 0]}
    ]


def test_detokenize_fails_on_an_unknown_id_and_then_goes_on(dynamic):
    rows = [ids(), ids(5, 1000), ids(-1), ids(2, 5, 8, 6)]
    empty, high, low, good = call(dynamic, "detokenize", [{"token_ids": row} for row in rows])
    assert (empty, good) == ({"text": []}, {"text": list(b"[CLS] teas cup")})
    assert f"Got 1000, and bounds are [0, {len(VOCABULARY) - 1}]" in high and "Got -1," in low


def test_fixed_shapes_hold_a_token_from_every_byte(fixed):
    full, short, empty = call_on_texts(fixed, "tokenize", [",.,.,.,.", "tea", ""], 8)
    assert full["token_ids"] == [2, *[10, 9] * 4, 3, 1, 1, 1]
    assert short == {"token_ids": [2, 5, 3] + [1] * 10, "padding_mask": [1] * 3 + [0] * 10}
    assert empty["padding_mask"] == [1] * 2 + [0] * 11


def test_only_trailing_padding_is_dropped(fixed):
    (found,) = call_on_texts(fixed, "tokenize_with_offsets", [b"\xff tea\0"], 8)
    assert (found["token_ids"][:3], found["starts"][:3]) == ([2, 5, 3], [0, 2, 0])


def test_trailing_zeros_are_padding_and_others_are_text(batched):
    texts = [b"tea", b"a\0b", b"tea\0\xff"]
    found = call(batched, "tokenize", [{"text": as_rows(texts, 12)}], compiled=True)
    assert unpadded(found) == helpers.reference_ids(
        "gpt2", [PREFIX + t for t in ("tea", "a\0b", "tea")]
    )


def unpadded(results):
    pairs = (zip(found["token_ids"], found["padding_mask"], strict=True) for found in results)
    return [np.compress(mask, row).tolist() for rows in pairs for row, mask in rows]


@settings(max_examples=2)  # each starts a process, so each has many texts
@given(
    st.lists(data.texts(max_size=8), min_size=57, max_size=57), st.sampled_from([b"\0", b"\xff"])
)
def test_a_batch_has_each_texts_ids_after_the_prefix(batched, texts, fill):
    texts = [text.encode()[:12].decode(errors="ignore").rstrip("\0") for text in texts]
    texts += ["", "0123456789!?", ""]
    inputs = [{"text": as_rows(texts[at : at + 3], 12, fill)} for at in range(0, 60, 3)]
    expected = helpers.reference_ids("gpt2", [PREFIX + text for text in texts])
    assert unpadded(call(batched, "tokenize", inputs)) == expected


def test_detokenize_can_skip_special_tokens_and_ids_without_one(batched):
    tea, cup, end = helpers.reference("gpt2").encode("tea cup<|endoftext|>").ids
    rows, mask = np.zeros((2, 3, 22), np.int32)
    rows[0, :5], mask[0, :5] = [tea, -100, cup, 32110, end], 1
    mask[2, :2] = 1
    (found,) = call(batched, "detokenize", [{"token_ids": rows, "padding_mask": mask}], True)
    assert list(map(as_text, found["text"])) == ["tea cup", "", "!!"]


@pytest.mark.thorough
def test_a_batch_of_any_size_is_padded_to_its_longest(tmp_path):
    codec = bert(sequence_length="longest", add_special_tokens=False).codec
    path = export(tmp_path, codec, batch_size=2, signatures=["tokenize", "detokenize"])
    inputs = [{"text": as_rows(texts)} for texts in (["teas", "cup"], ["", ""], [" ", ""])]
    found, *empty = call(path, "tokenize", inputs)
    assert found == {"token_ids": [[5, 8], [6, 1]], "padding_mask": [[1, 1], [1, 0]]}
    assert [result["token_ids"] for result in empty] == [[[], []]] * 2
    inputs = [{name: np.int32(rows) for name, rows in one.items()} for one in (found, empty[0])]
    texts = [list(map(as_text, back["text"])) for back in call(path, "detokenize", inputs)]
    assert texts == [["teas", "cup"], ["", ""]]


@pytest.mark.thorough
def test_detokenize_takes_the_mask_where_padding_looks_like_text(tmp_path):
    path = export(tmp_path, kerastok.Detokenizer(helpers.layer("gpt2", sequence_length=4)))
    (row,) = helpers.reference_ids("gpt2", ["tea!"], 4)
    inputs = {"token_ids": ids(*row[:3], -100), "padding_mask": ids(1, 1, 0, 1)}
    assert call(path, "detokenize", [inputs]) == [{"text": list(b"tea!")}]


def test_a_text_past_max_bytes_is_an_error(fixed):
    (found,) = call_on_texts(fixed, "tokenize", ["tea cup tea"], 8)
    assert isinstance(found, str)


def test_the_interpreter_names_the_size_of_a_text_that_is_not_max_bytes(fixed):
    long, short = call_on_texts(fixed, "tokenize", ["tea cup tea", "tea"])
    assert "Given shapes, [11], [8]" in long and "Given shapes, [3], [8]" in short


def test_fixed_detokenize_has_room_for_the_longest_tokens(fixed):
    inputs = [
        {"token_ids": ids(*[4] * 13), "padding_mask": ids(*[1] * 13)},
        {"token_ids": ids(5, 8, *[-1] * 11), "padding_mask": ids(1, 1, *[0] * 11)},
    ]
    found = call(fixed, "detokenize", inputs, compiled=True)
    texts = [bytes(row["text"]).rstrip(b"\xff") for row in found]
    assert texts == [b" ".join([b"[MASK]"] * 13), b"teas"]


def test_pairs(fixed):
    inputs = {"text": as_bytes("tea", 8), "pair": as_bytes("cups", 8)}
    (found,) = call(fixed, "tokenize_pair", [inputs], compiled=True)
    assert found == {
        "token_ids": [2, 5, 3, 6, 8, 3] + [1] * 19,
        "segment_ids": [0, 0, 0, 1, 1, 1] + [0] * 19,
        "padding_mask": [1] * 6 + [0] * 19,
    }


@pytest.mark.thorough
def test_the_layers_length_and_sides_hold(tmp_path):
    layer = bert(sequence_length=5, padding_side="left", truncation_side="left")
    path = export(tmp_path, layer, signatures=["tokenize", "tokenize_pair"])
    assert call_on_texts(path, "tokenize", ["tea", "a b c d"]) == [
        {"token_ids": [1, 1, 2, 5, 3], "padding_mask": [0, 0, 1, 1, 1]},
        {"token_ids": [2, 12, 13, 14, 3], "padding_mask": [1] * 5},
    ]
    (pair,) = call(path, "tokenize_pair", [{"text": as_bytes("a b c"), "pair": as_bytes("d e")}])
    assert pair["token_ids"] == [2, 13, 3, 15, 3]


@pytest.mark.thorough
def test_ids_that_do_not_fit_fail_the_call(tmp_path):
    source = tokenizers.Tokenizer(models.WordPiece({"[UNK]": 0, "a": 1}, unk_token="[UNK]"))
    source.normalizer = normalizers.Replace("x", "a a a ")
    source.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    layer = kerastok.load(source.to_str().encode(), padding_side="left")
    path = export(tmp_path, layer, 4, signatures="tokenize")
    for compiled in (False, True):
        inputs = [{"text": as_bytes(text, 4)} for text in ("xxx", "xx")]
        failed, fitted = call(path, "tokenize", inputs, compiled)
        assert ("Failed to invoke" if compiled else "(8 != 7)") in failed
        assert fitted == {"token_ids": [0] + [1] * 6, "padding_mask": [0] + [1] * 6}


def test_a_file_that_does_not_load_is_reported_for_each_call():
    (message,) = runtime.run(b"not a model", [("tokenize", {})])
    assert "LiteRT stopped" in message
