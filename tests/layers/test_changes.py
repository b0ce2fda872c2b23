"""What may change in a layer after it is made, and subclasses of layers and models."""

import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from tests.data import ROOT
from tests.layers import helpers
from tests.layers.helpers import PIECES, TEXTS, listed

INPUT = tf.constant(TEXTS)


def bert(**options):
    return kerastok.BertTokenizer(PIECES, lowercase=True, **options)


@keras.saving.register_keras_serializable("tests")
class Learner(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.tokenizer = kerastok.GPT2Tokenizer(sequence_length=4, vocabulary_size=262)
        self.embedding = kerastok.Embedding(self.tokenizer.vocabulary_size(), 3)
        self.pooling = keras.layers.GlobalAveragePooling1D()

    def call(self, texts):
        return self.pooling(self.embedding(self.tokenizer(texts)))


def test_the_length_can_be_set_until_something_depends_on_it():
    tokenizer = bert()
    assert listed(tokenizer(TEXTS)) == helpers.reference_ids("bert")
    dataset = tf.data.Dataset.from_tensors(TEXTS).map(tokenizer)
    tokenizer.sequence_length = 5
    assert listed(dataset.get_single_element()) == helpers.reference_ids("bert")
    assert listed(tokenizer(TEXTS)) == helpers.reference_ids("bert", length=5)
    assert tokenizer.codec.sequence_length == tokenizer.get_config()["sequence_length"] == 5


@pytest.mark.parametrize(
    "use",
    [
        lambda tokenizer: tokenizer(keras.Input((), dtype="string")),
        lambda tokenizer: helpers.classifier(tokenizer)(INPUT),
        lambda tokenizer: tf.function(tokenizer)(INPUT),
    ],
)
def test_the_length_is_fixed_once_a_graph_uses_it(use):
    tokenizer = bert(sequence_length=8)
    use(tokenizer)
    tokenizer.sequence_length = 8
    with pytest.raises(
        ValueError, match=r"sequence_length of .* tokenizer\(texts, sequence_length=32"
    ):
        tokenizer.sequence_length = 32
    assert tokenizer(TEXTS).shape == (4, 8)


def test_two_towers_have_their_own_lengths(tmp_path):
    tokenizer, text = bert(), keras.Input((), dtype="string")
    lengths = [4, 9, "longest"]
    model = keras.Model(text, [tokenizer(text, sequence_length=length) for length in lengths])
    assert [output.shape for output in model.outputs] == [(None, 4), (None, 9), (None, None)]
    model.save(tmp_path / "towers.keras")
    longest = max(map(len, helpers.reference_ids("bert")))
    expected = [helpers.reference_ids("bert", length=length) for length in (4, 9, longest)]
    for found in (
        model(INPUT),
        model.predict(INPUT, verbose=0),
        keras.saving.load_model(tmp_path / "towers.keras")(INPUT),
        [tokenizer(TEXTS, sequence_length=length) for length in lengths],
    ):
        assert list(map(listed, found)) == expected
    assert listed(tokenizer(TEXTS)) == helpers.reference_ids("bert")


def test_a_subclassed_model_stores_what_its_layer_learned(tmp_path):
    model = Learner()
    model.tokenizer.adapt(["the teapot", "a cup of tea"] * 2, verbose=False)
    model.tokenizer.sequence_length = 7
    expected = model(INPUT)
    for _ in range(2):
        model.save(tmp_path / "learner.keras")
        vocabulary = model.tokenizer.get_vocabulary()
        model = keras.saving.load_model(tmp_path / "learner.keras")
        assert model.tokenizer.get_vocabulary() == vocabulary
        np.testing.assert_allclose(model.predict(INPUT, verbose=0), expected, atol=1e-6)


@keras.saving.register_keras_serializable("tests")
class Unstated(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "tea"]
        self.tokenizer = kerastok.BertTokenizer(vocabulary, sequence_length=3)

    def call(self, texts):
        return self.tokenizer(texts)


def test_a_stored_subclassed_model_keeps_its_casing(tmp_path):
    tea = tf.constant(["Tea"])
    old = keras.saving.load_model(ROOT / "saved_models/format-v1/unstated-casing.keras")
    for model, expected in (old, [[2, 1, 3]]), (Unstated(), [[2, 4, 3]]):
        assert listed(model(tea)) == expected
        model.save(tmp_path / "again.keras")
        assert (
            listed(keras.saving.load_model(tmp_path / "again.keras").predict(tea, verbose=0))
            == expected
        )


def test_a_subclass_gets_training():
    class Noisy(kerastok.BertTokenizer):
        def call(self, texts, training=False):
            return super().call(tf.strings.join([texts, "!"]) if training else texts)

    class Outer(keras.Model):
        def call(self, texts):
            return noisy(texts)

    noisy = Noisy(PIECES, lowercase=True, sequence_length=5)
    plain, changed = (helpers.reference_ids("bert", [text], 5) for text in ("tea", "tea!"))
    tea = tf.constant(["tea"])
    for call in (noisy, keras.Sequential([keras.Input((), dtype="string"), noisy]), Outer()):
        assert listed(call(tea, training=True)) == changed
        assert listed(call(tea, training=False)) == listed(call(tea)) == plain
    symbolic = keras.Input((), dtype="string")
    assert listed(keras.Model(symbolic, noisy(symbolic, training=True))(tea)) == changed


def test_with_tokens_keeps_the_class_and_options(engine):
    original, reference = bert(sequence_length=5, engine=engine), helpers.reference("bert")
    reference.add_special_tokens(["<tea>"])
    grown = original.with_tokens(["<tea>"], special=True)
    assert type(grown) is kerastok.BertTokenizer
    assert grown.name != original.name
    assert listed(grown(["a<tea>"])) == [[*reference.encode("a<tea>").ids, 0]]
    assert pickle.loads(pickle.dumps(grown)).definition == grown.definition
    assert original.vocabulary_size() == len(PIECES)


def test_a_pickled_layer_of_format_v1_opens_for_ever():
    stored = pickle.loads((ROOT / "saved_models/format-v1/layer.pickle").read_bytes())
    assert listed(stored(["A teapot [SEP]", "tea"])) == [[2, 6, 4, 5, 1, 3], [0, 0, 0, 2, 4, 3]]


def test_a_stored_layer_takes_words_as_it_did():
    config = helpers.layer("gpt2").get_config()
    words = ["tea", "cup"]
    with pytest.raises(ValueError, match="add_prefix_space"):
        kerastok.GPT2Tokenizer.from_config(config).encode(words, is_split_into_words=True)
    del config["words_hold_spaces"]
    found = kerastok.GPT2Tokenizer.from_config(config).encode(words, is_split_into_words=True)
    expected = helpers.reference("gpt2").encode(words, is_pretokenized=True).ids
    assert listed(found["token_ids"]) == expected
