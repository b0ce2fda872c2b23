import inspect

import pytest
import tensorflow as tf

import kerastok
from tests.layers.helpers import check_layer, listed

tf_text = pytest.importorskip("tensorflow_text")

VOCAB = ["they", "##'", "##re", "the", "great", "##est", "[UNK]", "'", "re"]
TEXTS = ["They're the greatest", "", "thé 茶 greatest", "they're"]


def assert_same(found, expected):
    for ours, theirs in zip(tf.nest.flatten(found), tf.nest.flatten(expected), strict=True):
        assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
        assert ours.shape.is_compatible_with(theirs.shape)
        assert listed(ours) == listed(theirs)


def test_greatest(engine):
    tokenizer = kerastok.FastBertTokenizer(VOCAB, support_detokenization=True, engine=engine)
    assert listed(tokenizer.tokenize_with_offsets(["greatest"])) == ([[4, 5]], [[0, 5]], [[5, 8]])
    assert listed(tokenizer.detokenize([[4, 5]])) == [b"greatest"]
    check_layer(tokenizer, TEXTS, listed(tf_text.FastBertTokenizer(VOCAB).tokenize(TEXTS)))


@pytest.mark.parametrize(
    "method",
    ["__init__", "tokenize", "tokenize_with_offsets", "split", "split_with_offsets", "detokenize"],
)
def test_arguments_and_defaults(method):
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(getattr(cls, method)).parameters.values()]
        for cls in (kerastok.FastBertTokenizer, tf_text.FastBertTokenizer)
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize(
    "options",
    [
        {"token_out_type": tf.int32, "lower_case_nfd_strip_accents": True},
        {"token_out_type": tf.string},
        {"no_pretokenization": True},
        {"max_bytes_per_word": 5, "unknown_token": "re"},
        {"suffix_indicator": "##r"},
    ],
)
def test_options(options):
    ours = kerastok.FastBertTokenizer(VOCAB, **options)
    ours = type(ours).from_config(ours.get_config())
    theirs = tf_text.FastBertTokenizer(VOCAB, **options)
    assert_same(ours.split(TEXTS), theirs.split(TEXTS))
    assert_same(ours.split_with_offsets(TEXTS), theirs.split_with_offsets(TEXTS))


@pytest.mark.parametrize("texts", [[["the"], ["greatest"]], [["the", "re"], [], ["greatest"]]])
def test_shapes(texts):
    tensor = tf.constant(texts) if len(texts) == 2 else tf.ragged.constant(texts)
    ours = kerastok.FastBertTokenizer(VOCAB, support_detokenization=True)
    theirs = tf_text.FastBertTokenizer(VOCAB, support_detokenization=True)
    ids = theirs.tokenize(tensor)
    assert_same(ours.tokenize(tensor), ids)
    assert_same(ours.tokenize_with_offsets(tensor), theirs.tokenize_with_offsets(tensor))
    assert_same(ours.detokenize(ids), theirs.detokenize(ids))


def test_dense_ids_detokenize_alike():
    ids = tf.constant([[[4, 5], [3, 8]]])
    ours = kerastok.FastBertTokenizer(VOCAB, support_detokenization=True)
    theirs = tf_text.FastBertTokenizer(VOCAB, support_detokenization=True)
    assert_same(ours.detokenize(ids[0]), theirs.detokenize(ids[0]))
    assert_same(ours.detokenize(ids), theirs.detokenize(ids))


@pytest.mark.parametrize("wrap", [bytes, lambda data: tf.constant(list(data), tf.uint8)])
def test_model_buffers(wrap):
    normalizer = tf_text.FastBertNormalizer(lower_case_nfd_strip_accents=True)
    buffers = {
        "fast_wordpiece_model_buffer": tf_text.FastWordpieceTokenizer(
            VOCAB, support_detokenization=True
        )._model,
        "fast_bert_normalizer_model_buffer": normalizer._model,
    }
    buffers = {name: wrap(buffer.numpy().tobytes()) for name, buffer in buffers.items()}
    theirs = tf_text.FastBertTokenizer(**buffers)
    assert_same(kerastok.FastBertTokenizer(**buffers).tokenize(TEXTS), theirs.tokenize(TEXTS))
