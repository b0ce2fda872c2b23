"""Learning vocabularies, directly and through `adapt`."""

import json
import random
from collections import Counter
from itertools import pairwise

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

import kerastok
from kerastok import kernel
from kerastok.core.learn import counting, learn_byte_pairs, learn_wordpiece, merging
from kerastok.definition import ByteLevel
from kerastok.definition.alphabet import spell
from kerastok.formats import families
from tests import data
from tests.layers import helpers

BERT = families.bert_definition(families.BERT_TOKENS, lowercase=True)
LINES = [*(data.ROOT / "LICENSE").read_text().splitlines(), "Crème brûlée, 茶茶茶 ####### 😀😀"]
LAYERS = {
    "WordPieceTokenizer": ["[PAD]", "[UNK]"],
    "BertTokenizer": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
    "BytePairTokenizer": [],
    "GPT2Tokenizer": ["<|endoftext|>"],
    "RobertaTokenizer": ["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
}


def byte_pairs(texts, size, special=()):
    return learn_byte_pairs(texts, size, special, [ByteLevel()], False)


def wordpiece(texts, size, special=("[UNK]",), prefix="##"):
    return learn_wordpiece(texts, size, special, BERT.normalizer, BERT.splitter, prefix, False)


def bert_reference(model):
    reference = Tokenizer(model)
    reference.normalizer = normalizers.BertNormalizer(lowercase=True)
    reference.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return reference


def one_by_one(words, weights, new):
    while True:
        counts = Counter()
        for word, weight in zip(words, weights, strict=True):
            for pair in pairwise(word):
                counts[pair] += weight
        if not counts:
            return
        best = min(counts, key=lambda pair: (-counts[pair], pair))
        yield best
        for word in words:
            for index in range(len(word)):
                if tuple(word[index : index + 2]) == best:
                    word[index : index + 2] = [new]
        new += 1


@pytest.mark.parametrize("leaders", [2, 2048])
@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.lists(st.integers(0, 1) | st.integers(0, 7), min_size=1, max_size=12),
            st.integers(1, 4),
        ),
        min_size=1,
        max_size=10,
    )
)
def test_merging_in_rounds_equals_merging_one_by_one(leaders, counted):
    words, weights = zip(*counted, strict=True)
    arrays = np.concatenate(words), np.array(list(map(len, words))), np.array(weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(merging, "_LEADERS", leaders)
        merges = list(merging.greedy_merges(*arrays, 8))
    assert merges == list(one_by_one(list(map(list, words)), weights, 8))


@pytest.mark.parametrize(
    ("name", "count", "size"),
    [
        (None, None, 1200),
        *((name, 100, 4000) for name in data.CORPORA),
        *(pytest.param(name, None, 32000, marks=pytest.mark.slow) for name in data.CORPORA),
    ],
)
def test_byte_pairs_are_those_of_the_tokenizers_trainer(name, count, size):
    texts = data.corpus(name)[:count] if name else LINES
    reference = Tokenizer(models.BPE())
    reference.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<|a|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    reference.train_from_iterator(texts, trainer)
    model = json.loads(reference.to_str())["model"]
    tokens, merges = byte_pairs(iter(texts), size, ["<|a|>"])
    assert list(map(list, merges)) == model["merges"]
    assert tokens == sorted(model["vocab"], key=model["vocab"].get)


@pytest.mark.parametrize("name", data.CORPORA)
def test_wordpiece_is_as_compact_as_the_tokenizers_trainer(name):
    seen, unseen = data.corpus(name)[:600:2], data.corpus(name)[1:600:2]
    theirs = bert_reference(models.WordPiece())
    trainer = trainers.WordPieceTrainer(
        vocab_size=6000, special_tokens=["[UNK]"], show_progress=False
    )
    theirs.train_from_iterator(seen, trainer)
    tokens = wordpiece(seen, 6000)
    ours = bert_reference(models.WordPiece({token: id for id, token in enumerate(tokens)}))
    our_ids, their_ids = (
        [id for row in made.encode_batch_fast(unseen) for id in row.ids] for made in (ours, theirs)
    )
    assert len(tokens) == len(set(tokens)) == 6000
    assert len(our_ids) <= 1.01 * len(their_ids)
    assert our_ids.count(0) == their_ids.count(0)


@given(st.lists(data.texts(), max_size=4))
def test_words_are_split_as_in_tokenizers(texts):
    # These two agree on the characters of older Unicode versions alone.
    texts = ["".join(c for c in text if c < "\u0370" or c in data.TRICKY) for text in texts]
    bert, gpt2 = bert_reference(models.WordPiece()), pre_tokenizers.ByteLevel(True)
    split = (bert.pre_tokenizer.pre_tokenize_str(bert.normalizer.normalize_str(t)) for t in texts)
    found = counting.count_words(texts, (), BERT.normalizer, BERT.splitter, False)
    assert found == Counter(word.encode() for words in split for word, _ in words)
    found = counting.count_words(texts, (), (), [ByteLevel(add_prefix_space=True)], False)
    assert {spell(word): count for word, count in found.items()} == Counter(
        word for text in texts for word, _ in gpt2.pre_tokenize_str(text)
    )


@pytest.mark.thorough
def test_the_result_depends_on_nothing_but_the_texts(monkeypatch):
    expected = json.loads(json.dumps([wordpiece(LINES, 600), byte_pairs(LINES, 600)]))
    code = """
        import json, sys
        from kerastok.definition import ByteLevel
        from kerastok.formats import families
        from kerastok.core.learn import learn_byte_pairs, learn_wordpiece
        texts = json.loads(sys.argv[1])
        bert = families.bert_definition(families.BERT_TOKENS, lowercase=True)
        pieces = learn_wordpiece(texts, 600, ["[UNK]"], bert.normalizer, bert.splitter)
        pairs = learn_byte_pairs(texts, 600, [], [ByteLevel()])
        print(json.dumps([[pieces, pairs], "tensorflow" in sys.modules]))
    """
    for seed in (1, 2):
        texts = json.dumps(random.Random(seed).sample(LINES, len(LINES)))
        result = helpers.run_python(code, texts, PYTHONHASHSEED=str(seed))
        assert result == [expected, not kernel.available()]
    monkeypatch.setattr(counting, "_BATCH_BYTES", 3000)
    monkeypatch.setattr(kernel, "available", lambda: False)
    assert wordpiece(LINES, 600) == expected[0]
    assert byte_pairs(LINES, 600)[0] == expected[1][0]


def test_special_tokens_come_first_and_teach_nothing():
    tokens, merges = byte_pairs(["<|end|>ab<|end|>"] * 3, 259, ["<|end|>", "<pad>", "<|end|>"])
    assert tokens[:3] == ["<|end|>", "<pad>", "!"] and merges == [("a", "b")]


def test_a_token_is_listed_once_however_it_arises():
    with pytest.warns(UserWarning, match="only enough for"):
        tokens = learn_wordpiece(["##a", "a##a", "#a"], 50, ["[UNK]"], (), (), "##", False)
    assert len(tokens) == len(set(tokens)) and {"a##a", "##a"} <= set(tokens)


def test_wordpiece_takes_any_prefix():
    assert wordpiece(["ab"], 5, prefix="@") == ["[UNK]", "a", "b", "@b", "ab"]
    assert wordpiece(["ab"], 4, prefix="") == ["[UNK]", "a", "b", "ab"]


def test_no_token_is_longer_than_a_layer_takes():
    tokenizer = kerastok.BytePairTokenizer()
    with pytest.warns(UserWarning, match="only enough for 268 tokens, not 300"):
        tokenizer.adapt(["a" * 2**20], 300, verbose=False)
    assert helpers.listed(tokenizer("a" * 8192)) == [267, 267]


@pytest.mark.parametrize(
    ("learn", "texts", "size", "message"),
    [
        (byte_pairs, ["a"], 255, "vocabulary_size=255 is too small.* Use 256 or more"),
        (wordpiece, ["abc"], 5, "vocabulary_size=5 is too small.* Use 6 or more"),
        (byte_pairs, ["a"], 10**9, "vocabulary_size"),
        (byte_pairs, [], 300, "the data has no words"),
        (wordpiece, ["", " \n", "[UNK]"], 300, "the data has no words"),
        (wordpiece, ["a" * 101], 300, "Every word has over 100 characters"),
    ],
)
def test_what_cannot_be_learned_is_explained(learn, texts, size, message):
    with pytest.raises(ValueError, match=message):
        learn(texts, size)


@pytest.mark.parametrize("verbose", [True, False])
def test_progress_is_shown_if_asked_for(capsys, verbose):
    kerastok.GPT2Tokenizer().adapt(LINES, 300, verbose=verbose)
    shown = capsys.readouterr().err
    assert ("Counting words" in shown and "300/300" in shown) if verbose else not shown


@pytest.mark.parametrize("name", LAYERS)
def test_an_adapted_layer_works_and_saves(name, engine, tmp_path):
    tokenizer = getattr(kerastok, name)(engine=engine)
    tokenizer.adapt(tf.data.Dataset.from_tensor_slices(LINES).batch(7), 500, verbose=False)
    tokens = tokenizer.get_vocabulary()
    assert len(tokens) == 500 and tokens[: len(LAYERS[name])] == LAYERS[name]
    text = "the License brûlée 茶"
    ids = helpers.listed(tokenizer(text))
    assert {"License", "ĠLicense"} & {tokens[id] for id in ids}
    assert tokenizer.detokenize(ids, skip_special_tokens=True).numpy().decode() == text
    revived = keras.layers.deserialize(json.loads(json.dumps(keras.layers.serialize(tokenizer))))
    assert revived.definition == tokenizer.definition
    tokenizer.to_file(tmp_path / "learned.ktok")
    assert kerastok.load(tmp_path / "learned.ktok").definition == tokenizer.definition


def test_special_tokens_that_a_layer_splits_are_learned_from():
    tokenizer = kerastok.WordPieceTokenizer(special_tokens_in_strings=False)
    tokenizer.adapt(["[UNK]"], 11, verbose=False)
    assert [tokenizer.id_to_token(id) for id in tokenizer("[UNK]")] == ["[", "UNK", "]"]


@pytest.mark.parametrize("name", ["BertTokenizer", "GPT2Tokenizer"])
@pytest.mark.slow
def test_an_adapted_model_exports(name, tmp_path):
    from ai_edge_litert.interpreter import Interpreter

    tokenizer = getattr(kerastok, name)(sequence_length=8)
    tokenizer.adapt(iter(LINES), 400, verbose=False)
    model = helpers.classifier(tokenizer, keras.Input((), dtype="string"))
    texts = tf.constant(["the License, 茶"])
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(
        keras.saving.load_model(tmp_path / "model.keras")(texts), model(texts)
    )
    model.export(tmp_path / "saved", verbose=False)
    served = tf.saved_model.load(tmp_path / "saved")
    np.testing.assert_allclose(served.serve(texts), model(texts), atol=1e-6)
    kerastok.export_tflite(tokenizer, tmp_path / "tokenizer.tflite")
    tokenize = Interpreter(str(tmp_path / "tokenizer.tflite")).get_signature_runner("tokenize")
    ids = tokenize(text=np.frombuffer(texts[0].numpy(), np.uint8))["token_ids"]
    assert ids.tolist() == helpers.listed(tokenizer(texts[0]))


def test_a_table_is_refused():
    pandas = pytest.importorskip("pandas")
    with pytest.raises(TypeError, match="Pass its column"):
        kerastok.BertTokenizer().adapt(pandas.DataFrame({"text": LINES}), 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"prefix": "query: "},
            r"no option 'prefix' .* Codec\.load\(learned\.to_bytes\(\), prefix",
        ),
        ({"lowercase": True}, "no option 'lowercase' with like='gpt2'. It takes add_prefix_space"),
        ({"sequence_length": 0}, "sequence_length must be"),
        ({"threads": -1}, "threads must be"),
    ],
)
def test_wrong_options_are_refused_before_any_text_is_read(options, message):
    texts = iter(["tea"])
    with pytest.raises((TypeError, ValueError), match=message):
        kerastok.Codec.learn(texts, 260, **options)
    assert list(texts) == ["tea"]
