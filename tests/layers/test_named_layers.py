import json
import warnings

import pytest
import tensorflow as tf

import kerastok
from tests.data import hub_file, shared
from tests.layers import helpers
from tests.layers.helpers import GPT2_TOKENS, MERGES, PIECES, TEXTS, check_layer, layer, listed

TOY = {"<|endoftext|>": 0, "butter": 1, "fly": 2}
TOY_MERGES = ["b u", "t t", "e r", "bu tt", "butt er", "f l", "fl y"]


@pytest.mark.parametrize(("family", "length"), [("bert", 6), ("gpt2", None), ("roberta", 6)])
def test_model_layers(engine, family, length):
    expected = helpers.reference_ids(family, length=length)
    check_layer(layer(family, engine, sequence_length=length), TEXTS, expected)


def test_word_piece(engine):
    tokenizer = kerastok.WordPieceTokenizer(
        PIECES, lowercase=True, strip_accents=True, special_tokens=["[MASK]"], engine=engine
    )
    texts = [*TEXTS, "[MASK] tea"]
    check_layer(tokenizer, texts, [ids[1:-1] for ids in helpers.reference_ids("bert", texts)])


def test_byte_pair(engine):
    tokenizer = kerastok.BytePairTokenizer(
        GPT2_TOKENS, MERGES, iter(["<|endoftext|>"]), engine=engine
    )
    texts = [*TEXTS, "tea<|endoftext|>"]
    check_layer(tokenizer, texts, helpers.reference_ids("gpt2", texts))


def test_loaded_layer(engine, tmp_path):
    helpers.reference("bert").save(str(tmp_path / "tokenizer.json"))
    check_layer(kerastok.load(tmp_path, engine=engine), TEXTS, helpers.reference_ids("bert"))


def test_vocabularies_as_dicts_and_paths(tmp_path):
    ids = {token: id for id, token in enumerate(GPT2_TOKENS)}
    (tmp_path / "vocab.json").write_text(json.dumps(ids))
    (tmp_path / "merges.txt").write_text("\n".join(MERGES), encoding="utf-8")
    (tmp_path / "vocab.txt").write_text("\n".join(PIECES), encoding="utf-8")
    from_files = kerastok.GPT2Tokenizer(tmp_path / "vocab.json", str(tmp_path / "merges.txt"))
    assert from_files.definition == layer("gpt2").definition
    assert kerastok.GPT2Tokenizer(ids, MERGES).definition == layer("gpt2").definition
    assert kerastok.BertTokenizer(tmp_path / "vocab.txt", True).definition == (
        layer("bert").definition
    )


def test_toy_gpt2(engine):
    with pytest.warns(UserWarning, match="doesn't cover all bytes"):
        tokenizer = kerastok.GPT2Tokenizer(TOY, TOY_MERGES, engine=engine)
    texts = ["butterfly", "butterfly, butter<|endoftext|>"]
    assert listed(tokenizer(texts)) == [[1, 2], [1, 2, 3, 3, 1, 0]]
    assert "unsplittable_tokens" not in tokenizer.get_config()


def test_missing_pieces_as_strings():
    with warnings.catch_warnings(action="ignore"):
        tokenizer = kerastok.GPT2Tokenizer(TOY, TOY_MERGES, token_out_type=tf.string)
    assert listed(tokenizer("fly,")) == [b"fly", b"<unk>"]


@pytest.mark.parametrize(
    ("family", "start", "end", "pad"),
    [("bert", 2, 3, 0), ("gpt2", 267, 267, 0), ("roberta", 0, 2, 1)],
)
def test_marker_ids(family, start, end, pad):
    made = layer(family)
    assert (made.start_token_id, made.end_token_id, made.pad_token_id) == (start, end, pad)


@pytest.mark.parametrize(
    ("make", "token"),
    [
        (lambda: kerastok.GPT2Tokenizer(helpers.BYTE_TOKENS, MERGES), "<|endoftext|>"),
        (lambda: kerastok.RobertaTokenizer(GPT2_TOKENS, MERGES), "<s>"),
        (lambda: kerastok.BertTokenizer(["[PAD]", "[UNK]", "[CLS]"]), "[SEP]"),
        (lambda: kerastok.WordPieceTokenizer(["tea"]), "[UNK]"),
    ],
)
def test_a_missing_special_token_is_named(make, token):
    with pytest.raises(kerastok.TokenizerError, match="Add it") as caught:
        make()
    assert token in str(caught.value)


def test_vocabulary_methods():
    bert = layer("bert")
    assert bert.get_vocabulary() == PIECES
    assert bert.vocabulary_size() == len(PIECES)
    assert (bert.token_to_id("##pot"), bert.id_to_token(tf.constant(6))) == (6, "##pot")
    with pytest.raises(ValueError, match="'coffee' is not in"):
        bert.token_to_id("coffee")
    for id in (-1, len(PIECES)):
        with pytest.raises(ValueError, match=f"id {id};"):
            bert.id_to_token(id)


def test_split_special_tokens(engine):
    plain = helpers.reference("gpt2")
    plain.encode_special_tokens = True
    tokenizer = layer("gpt2", engine, split_special_tokens=True)
    revived = type(tokenizer).from_config(tokenizer.get_config())
    assert listed(revived("a<|endoftext|>")) == plain.encode("a<|endoftext|>").ids


def test_real_roberta(engine):
    tokenizer = kerastok.load(hub_file("FacebookAI/roberta-base"), engine=engine)
    assert listed(tokenizer("this must be the place")) == [0, 9226, 531, 28, 5, 317, 2]


def test_roberta_from_three_files():
    tokenizer = kerastok.load(shared("tokenizers/roberta-three-files"))
    assert listed(tokenizer("lower newer")) == [0, 4, 5, 6, 19, 114, 13, 7, 6, 19, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequence_length": 0}, "at least 1"),
        ({"sequence_length": 2.5}, "must be an integer"),
        ({"sequence_length": 1}, "can't hold the 2 tokens"),
        ({"engine": "fast"}, "engine must be"),
        ({"padding_side": "top"}, "padding_side must be"),
        ({"truncation_side": "top"}, "truncation_side must be"),
        ({"token_out_type": tf.float32}, "token_out_type must be"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        kerastok.BertTokenizer(PIECES, **options)


def test_a_vocabulary_needs_its_merges():
    with pytest.raises(ValueError, match="both vocabulary and merges"):
        kerastok.GPT2Tokenizer(GPT2_TOKENS)


def test_the_base_layer_points_to_load():
    with pytest.raises(TypeError, match=r"kerastok\.load"):
        kerastok.Tokenizer("tokenizer.json")
