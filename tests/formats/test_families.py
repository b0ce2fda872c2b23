import json
import string
import warnings

import numpy as np
import pytest

from kerastok import formats
from kerastok.definition import BPE, ByteLevel, Definition
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import TokenizerError
from kerastok.formats import families
from tests import data
from tests.formats import models, running

TOY = {"<|endoftext|>": 0, "butter": 1, "fly": 2}
TOY_MERGES = ["b u", "t t", "e r", "bu tt", "butt er", "f l", "fl y"]
BERT = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "tea",
    "##s",
    "é",
    "e",
    "茶",
    "茶杯",
    "!",
    "tea!",
    "@@s",
]


def model_of(name):
    return json.loads(models.path(name).read_bytes())["model"]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("openai-community/gpt2", lambda m: families.gpt2_definition(m["vocab"], m["merges"])),
        ("FacebookAI/roberta-base", lambda m: families.roberta_definition(m["vocab"], m["merges"])),
        ("google-bert/bert-base-cased", lambda m: families.bert_definition(m["vocab"])),
        (
            "google-bert/bert-base-uncased",
            lambda m: families.bert_definition(m["vocab"], lowercase=True),
        ),
    ],
)
def test_family_equals_its_published_tokenizer(name, make):
    with warnings.catch_warnings(action="error"):
        definition = make(model_of(name))
    published = models.definition(name)
    texts = running.generated_texts(500, [token.text for token in published.added_tokens])
    running.assert_same(running.Native(definition), running.reference(models.path(name)), texts)
    for field in ("template", "start_token_id", "end_token_id", "pad_token_id"):
        assert getattr(definition, field) == getattr(published, field)


def test_toy_gpt2_vocabulary():
    with pytest.warns(UserWarning, match="doesn't cover all bytes.*the id 3, of a new token <unk>"):
        toy = families.gpt2_definition(TOY, TOY_MERGES)
    assert running.ids_of(toy, "butterfly", "butterfly, butter<|endoftext|>") == [
        [1, 2],
        [1, 2, 3, 3, 1, 0],
    ]
    assert (toy.start_token_id, toy.end_token_id, toy.pad_token_id) == (0, 0, 0)


def test_stored_toy_vocabulary_keeps_its_minus_one():
    merges = tuple(tuple(merge.split()) for merge in TOY_MERGES)
    stored = Definition(BPE(tuple(TOY), merges, keep_missing=True), splitter=(ByteLevel(),))
    assert running.ids_of(stored, "fly,") == [[2, -1]]


def test_real_vocabulary_that_lacks_bytes_drops_them_as_tokenizers_does():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with pytest.warns(UserWarning, match="is dropped"):
        definition = families.byte_pair_definition(*map(model_of(name).get, ["vocab", "merges"]))
    expected = running.reference(models.path(name)).encode("a\x04!").ids
    assert running.ids_of(definition, "a\x04!") == [expected]


@pytest.mark.parametrize("more", [[], ["NASA"], [f"Name{n}" for n in range(200)]])
def test_a_few_names_leave_a_vocabulary_uncased(tmp_path, more):
    tokens = [*models.definition("google-bert/bert-base-uncased").model.vocabulary, *more]
    path = tmp_path / "vocab.txt"
    path.write_text("\n".join(tokens), "utf-8")
    for definition in formats.read(path), formats.read(tmp_path), families.bert_definition(path):
        assert running.ids_of(definition, "Hello World") == [[101, 7592, 2088, 102]]


def test_casing_is_asked_for_where_it_is_unclear():
    for name in ("google-bert/bert-base-cased", "google-bert/bert-base-multilingual-cased"):
        assert not families.is_uncased(models.definition(name).model.vocabulary)
    uncased = models.definition("google-bert/bert-base-uncased").model.vocabulary
    for more in ([f"Name{n}" for n in range(9000)], string.ascii_uppercase):
        with pytest.raises(TokenizerError, match=r"unclear.*lowercase=True or lowercase=False"):
            families.bert_definition([*uncased, *more])
        assert families.bert_definition([*uncased, *more], lowercase=True).normalizer[0].lowercase


def test_toy_vocabulary_uses_its_unknown_token():
    with pytest.warns(UserWarning, match="the id of <unk>"):
        toy = families.byte_pair_definition(TOY | {"<unk>": 3}, TOY_MERGES)
    assert running.ids_of(toy, "fly!") == [[2, 3]]


@pytest.mark.parametrize(
    ("options", "text", "ids"),
    [
        ({}, "teas Tea é tea!", [4, 5, 1, 6, 4, 10]),
        ({"lowercase": True}, "TÉA É Tea", [1, 6, 4]),
        ({"strip_accents": True}, "téa é", [4, 7]),
        ({}, "茶杯", [8, 1]),
        ({"split_on_cjk": False}, "茶杯", [9]),
        ({"split": False}, "tea!", [11]),
        ({"suffix_indicator": "@@"}, "teas", [4, 12]),
        ({"oov_token": "[PAD]"}, "cup", [0]),
        ({"special_tokens": ["[SEP]"]}, "tea[SEP]", [4, 3]),
        ({"special_tokens": ["[SEP]"], "special_tokens_in_strings": False}, "[SEP]", [1, 1, 1]),
    ],
)
def test_word_piece_options(options, text, ids):
    assert running.ids_of(families.word_piece_definition(BERT, **options), text) == [ids]


def test_byte_pair_options():
    definition = families.byte_pair_definition(
        [*ALPHABET, "Ġa", "<x>"], [("Ġ", "a")], unsplittable_tokens=["<x>"], add_prefix_space=True
    )
    assert running.ids_of(definition, "a<x>") == [[256, 257]]


@pytest.mark.parametrize(
    ("make", "tokens"),
    [
        (families.bert_definition, families.BERT_TOKENS),
        (lambda tokens: families.gpt2_definition(tokens, []), ["<|endoftext|>"]),
        (lambda tokens: families.roberta_definition(tokens, []), families.ROBERTA_TOKENS),
        (families.word_piece_definition, ["[UNK]"]),
    ],
)
def test_missing_special_token_is_named_with_the_remedy(make, tokens):
    for missing in tokens:
        with pytest.raises(TokenizerError, match="Add it") as error:
            make([*ALPHABET, *(token for token in tokens if token != missing)])
        assert repr(missing) in str(error.value)


def test_vocabulary_from_other_containers():
    expected = families.bert_definition(BERT)
    by_id = {token: np.int64(id) for id, token in enumerate(BERT)}
    for container in (tuple(BERT), np.array(BERT), map(str.encode, BERT), by_id):
        assert families.bert_definition(container) == expected
    for wrong in (set(BERT), 7, None):
        with pytest.raises(TypeError, match="list of tokens, a dict"):
            families.bert_definition(wrong)


def test_one_string_is_not_taken_for_a_list_of_letters():
    with pytest.raises(TypeError, match="list of tokens"):
        families.word_piece_definition(BERT, special_tokens="[SEP]")


@pytest.mark.parametrize(
    ("vocabulary_of", "merges_of"),
    [
        ("openai-community/gpt2", "answerdotai/ModernBERT-base"),
        ("google-bert/bert-base-cased", "openai-community/gpt2"),
    ],
)
def test_another_models_merges_are_refused(vocabulary_of, merges_of):
    with pytest.raises(TokenizerError, match="don't belong together"):
        families.byte_pair_definition(
            model_of(vocabulary_of)["vocab"], model_of(merges_of)["merges"]
        )


def test_another_toys_merges_are_refused():
    with pytest.raises(TokenizerError, match="don't belong together"):
        families.gpt2_definition(TOY, ["t e", "te a"])


def test_merges_that_are_cut_short_are_noticed():
    model = model_of("openai-community/gpt2")
    with pytest.warns(UserWarning, match="may not belong together"):
        families.gpt2_definition(model["vocab"], model["merges"][:30_000])


def test_roberta_from_its_published_files():
    name = "FacebookAI/roberta-base"
    paths = data.hub_file(name, "vocab.json"), data.hub_file(name, "merges.txt")
    ids = running.ids_of(families.roberta_definition(*paths), "this must be the place")
    assert ids == [[0, 9226, 531, 28, 5, 317, 2]]
