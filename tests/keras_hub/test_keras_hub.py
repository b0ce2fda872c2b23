"""Our layers in keras-hub's preprocessors and models. scripts/test-keras-hub installs it."""

import functools
import io

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerastok
from tests import test_docs
from tests.layers.helpers import TEXTS, layer, listed, reference, reference_ids

models = pytest.importorskip("keras_hub").models

pytestmark = pytest.mark.thorough

SIZES = {"num_layers": 1, "hidden_dim": 8, "intermediate_dim": 8}
HEADS = {
    "Bert": {"num_heads": 2},
    "Roberta": {"num_heads": 2},
    "GPT2": {"num_heads": 2},
    "Llama": {"num_query_heads": 2, "num_key_value_heads": 1},
    "Gemma": {"num_query_heads": 2, "num_key_value_heads": 1, "head_dim": 4},
}
PIECE_OPTIONS = {
    "Llama": {},
    "Gemma": {
        "pad_id": 0,
        "eos_id": 1,
        "bos_id": 2,
        "unk_id": 3,
        "add_dummy_prefix": False,
        "pad_piece": "<pad>",
        "eos_piece": "<eos>",
        "bos_piece": "<bos>",
    },
}


@functools.cache
def sentencepiece_model(family):
    import sentencepiece

    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the teapot", "a cup of tea"]),
        model_writer=file,
        model_type="bpe",
        vocab_size=280,
        byte_fallback=True,
        normalization_rule_name="identity",
        minloglevel=2,
        **PIECE_OPTIONS[family],
    )
    return sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())


@functools.cache
def ours(family):
    """With a length, a side and a type of its own, none of which may reach a preprocessor."""
    options = {"sequence_length": 3, "padding_side": "left", "token_out_type": "int64"}
    if family in PIECE_OPTIONS:
        proto = sentencepiece_model(family).serialized_model_proto()
        return kerastok.load(proto, add_start_token=True, **options)
    return layer(family.lower(), **options)


def backbone(family):
    return getattr(models, f"{family}Backbone")(
        vocabulary_size=ours(family).vocabulary_size(), **SIZES, **HEADS[family]
    )


def preprocessor(family, task, length=8):
    return getattr(models, f"{family}{task}Preprocessor")(
        ours(family).to_keras_hub(), sequence_length=length
    )


def eagerly_and_mapped(step, texts):
    mapped = tf.data.Dataset.from_tensors((texts,)).map(step).get_single_element()
    return listed(step(texts)), listed(mapped)


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras")


@pytest.mark.parametrize(
    "page", ["migrating.md", pytest.param("README.md", marks=pytest.mark.slow)]
)
def test_the_docs_examples(page, tmp_path, monkeypatch):
    test_docs.test_python_examples_run(page, tmp_path, monkeypatch)


def test_real_bert():
    tokenizer = kerastok.load("google-bert/bert-base-uncased", sequence_length=128)
    step = models.BertTextClassifierPreprocessor(tokenizer.to_keras_hub(), sequence_length=4)
    assert listed(step(["hello"])["token_ids"]) == [[101, 7592, 102, 0]]
    assert listed(step("hello")["token_ids"]) == [101, 7592, 102, 0]


@pytest.mark.parametrize("family", ["Bert", "Roberta"])
def test_classifier_preprocessors(family):
    for found in eagerly_and_mapped(preprocessor(family, "TextClassifier"), TEXTS):
        assert found["token_ids"] == reference_ids(family.lower(), TEXTS, 8)
    pair = reference(family.lower()).encode("the teapot", "cups").ids
    step = preprocessor(family, "TextClassifier", len(pair))
    for found in eagerly_and_mapped(lambda both: step(x=both), (["the teapot"], ["cups"])):
        assert found["token_ids"] == [pair]


@pytest.mark.parametrize("family", ["Bert", "Roberta"])
def test_masked_lm_preprocessors(family):
    step = getattr(models, f"{family}MaskedLMPreprocessor")(
        ours(family).to_keras_hub(),
        sequence_length=8,
        mask_selection_rate=1.0,
        mask_token_rate=1.0,
        random_token_rate=0.0,
    )
    ids = np.array(reference_ids(family.lower(), TEXTS, 8))
    tokens = reference(family.lower()).get_added_tokens_decoder()
    (mask_id,) = (id for id, token in tokens.items() if "mask" in token.content.lower())
    for inputs, _, _ in eagerly_and_mapped(step, TEXTS):
        assert inputs["token_ids"] == np.where(np.isin(ids, list(tokens)), ids, mask_id).tolist()


@pytest.mark.parametrize("family", ["GPT2", "Llama", "Gemma"])
def test_causal_lm_preprocessors(family):
    if family == "GPT2":
        end = reference("gpt2").token_to_id("<|endoftext|>")
        rows = [[end, *ids, end] for ids in reference_ids("gpt2")]
    else:
        rows = sentencepiece_model(family).encode(TEXTS, add_bos=True, add_eos=True)
    step = preprocessor(family, "CausalLM", 40)
    for inputs, targets, weights in eagerly_and_mapped(step, TEXTS):
        assert inputs["token_ids"] == [row + [0] * (40 - len(row)) for row in rows]
        assert [row[: sum(kept)] for row, kept in zip(targets, weights, strict=True)] == [
            row[1:] for row in rows
        ]
    assert step.generate_postprocess(step.generate_preprocess(TEXTS)) == TEXTS


@pytest.mark.parametrize("family", HEADS)
def test_our_fields_go_straight_into_a_backbone(family):
    model, tokenizer = backbone(family), ours(family)
    options = {"fields": list(model.input), "sequence_length": 8}
    texts = keras.Input((), dtype="string")
    found = keras.Model(texts, model(tokenizer(texts, **options)))(tf.constant(TEXTS))
    rows = tokenizer.codec.encode(TEXTS, **options)
    expected = model({name: field.astype("int32") for name, field in rows.items()})
    keras.tree.map_structure(np.testing.assert_array_equal, found, expected)


@pytest.mark.parametrize("family", ["Bert", pytest.param("Roberta", marks=pytest.mark.slow)])
def test_a_classifier_trains_saves_and_loads(family, tmp_path):
    model = getattr(models, f"{family}TextClassifier")(
        backbone(family), num_classes=2, preprocessor=preprocessor(family, "TextClassifier")
    )
    assert np.isfinite(model.fit(TEXTS, [0, 1, 0, 1], verbose=0).history["loss"][0])
    model.save_to_preset(str(tmp_path / "preset"))
    expected = listed(model(model.preprocessor(TEXTS)))
    for other in (reloaded(model, tmp_path), type(model).from_preset(str(tmp_path / "preset"))):
        assert listed(other(other.preprocessor(TEXTS))) == expected


@pytest.mark.parametrize("family", ["Bert", "Roberta"])
def test_our_masked_lm_feeds_theirs(family, tmp_path):
    model = getattr(models, f"{family}MaskedLM")(backbone(family))
    model.compile(keras.optimizers.Adam(0.05), run_eagerly=True)
    masker = kerastok.MaskedLM(layer(family.lower(), sequence_length=8), seed=0)
    batches = tf.data.Dataset.from_tensors(["tea", ""]).map(masker)
    losses = model.fit(batches, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]

    model.preprocessor = preprocessor(family, "MaskedLM")
    other = reloaded(model, tmp_path)
    assert np.isfinite(other(other.preprocessor(TEXTS)[0])).all()


@pytest.mark.parametrize("family", ["GPT2", "Llama", "Gemma"])
def test_a_causal_lm_generates_saves_and_loads(family, tmp_path):
    model = getattr(models, f"{family}CausalLM")(
        backbone=backbone(family), preprocessor=preprocessor(family, "CausalLM")
    )
    other = reloaded(model, tmp_path)
    for each in (model, other):
        each.compile(sampler="greedy", run_eagerly=True)
    texts = model.generate(["the tea", ""], max_length=8)
    assert texts[0].startswith("the tea") and isinstance(texts[1], str)
    assert other.generate("the tea", max_length=8) == texts[0]


@pytest.mark.slow
def test_real_gpt2_generates_as_with_its_own_tokenizer():
    model = models.GPT2CausalLM.from_preset("hf://distilbert/distilgpt2")
    model.compile(sampler="greedy")
    expected = model.generate("A cup of", max_length=12)
    tokenizer = kerastok.load("distilbert/distilgpt2").to_keras_hub()
    model.preprocessor = models.GPT2CausalLMPreprocessor(tokenizer)
    assert model.generate("A cup of", max_length=12) == expected != "A cup of"
