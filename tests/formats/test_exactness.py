"""Both engines give what `tokenizers` gives: ids, words, offsets and decoded text."""

import itertools
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerastok import formats
from kerastok.definition import BPE, ByteLevel, Precompiled, TextSlot
from kerastok.definition.alphabet import spell
from tests import data
from tests.formats import documents, models, running

# The portable engine builds its indexes slowly, so only --slow gives it more than one of a kind.
ON_BOTH_ENGINES = [
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    "clip_base.json",
    "llama2.json",
]


def on_engines(names, quick_on_portable, thorough_on_portable):
    def tier(name, engine):
        if engine == "native":
            return pytest.mark.thorough if name in models.LARGE else []
        if name in quick_on_portable:
            return []
        return pytest.mark.thorough if name in thorough_on_portable else pytest.mark.slow

    return pytest.mark.parametrize(
        ("name", "runner_class"),
        [
            pytest.param(name, runner_class, id=f"{name}-{engine}", marks=tier(name, engine))
            for name in names
            for engine, runner_class in running.RUNNERS.items()
        ],
    )


def reference_offsets_are_off(definition, tokenizer):
    """The texts that docs/formats.md lists under "Offsets"."""
    model = definition.model
    maps = any(isinstance(step, Precompiled) for step in definition.normalizer)
    byte_level = any(isinstance(s, ByteLevel) for s in definition.normalizer + definition.splitter)
    drops = isinstance(model, BPE) and model.unknown_id is None
    added = [token.text for token in definition.added_tokens]

    def is_off(text):
        if maps:
            starts = [text, *(rest for token in added for rest in text.split(token)[1:])]
            if any(s and not tokenizer.normalizer.normalize_str(s[0]) for s in starts):
                return True
        units = spell(text.encode()) if byte_level else text.replace(" ", "")
        return drops and any(tokenizer.token_to_id(unit) is None for unit in units)

    return is_off


def check(runner, definition, tokenizer, texts):
    running.assert_same(runner, tokenizer, texts, reference_offsets_are_off(definition, tokenizer))


def check_any_ids_decode(runner, definition, tokenizer):
    generator = random.Random(0)
    ids = [id for id, token in enumerate(definition.vocabulary()) if token is not None]
    pool = ids[:400] + ids[-20:]
    id_rows = [generator.choices(generator.choice([ids, pool]), k=n % 9 + 1) for n in range(200)]
    running.assert_same_decoding(runner, tokenizer, id_rows)


def added_texts(definition):
    return [token.text for token in definition.added_tokens[:6] + definition.added_tokens[-2:]]


@on_engines(models.ALL, ON_BOTH_ENGINES[:1], ON_BOTH_ENGINES[:3])
def test_published_tokenizer(name, runner_class):
    definition, tokenizer = models.definition(name), running.reference(models.path(name))
    runner = runner_class(definition)
    texts = running.generated_texts(int(1000 * runner.sample_scale), added_texts(definition))
    check(runner, definition, tokenizer, texts + data.every_code_point(step=1499))
    check_any_ids_decode(runner, definition, tokenizer)


@on_engines(models.ALL, [], [])
def test_corpus_sample(name, runner_class):
    definition, tokenizer = models.definition(name), running.reference(models.path(name))
    count = int(25 * runner_class.sample_scale)
    corpora = map(data.corpus, data.CORPORA)
    texts = [text[:600] for c in corpora for text in random.Random(0).sample(c, count)]
    check(runner_class(definition), definition, tokenizer, texts)


@on_engines(["cases"], [], ["cases"])
def test_cases_that_other_tensorflow_tokenizers_get_wrong(name, runner_class):
    cases = json.loads(data.shared(f"{name}/texts.json").read_bytes())
    for model in sorted({case["tokenizer"] for case in cases}):
        own = [case for case in cases if case["tokenizer"] == model]
        definition = models.definition(model.removeprefix("tokenizers/"))
        batch = runner_class(definition).tokenize([case["text"] for case in own], unit="char")
        spans = list(map(list, zip(batch.starts, batch.ends, strict=True)))
        assert running.rows(batch.ids, batch.row_splits) == [case["ids"] for case in own]
        assert running.rows(spans, batch.row_splits) == [case["char_offsets"] for case in own]


@on_engines(
    documents.DOCUMENTS,
    ["WordLevel", "BPE byte_fallback", "Unigram"],
    list(documents.DOCUMENTS)[::32],
)
def test_component(name, runner_class):
    document = documents.DOCUMENTS[name]
    definition, tokenizer = formats.read(documents.encoded(document)), running.reference(document)
    runner = runner_class(definition)
    extra = [*documents.ADDED, *documents.SPECIAL, "bet"]
    check(
        runner,
        definition,
        tokenizer,
        running.generated_texts(int(400 * runner.sample_scale), extra),
    )
    check_any_ids_decode(runner, definition, tokenizer)
    vocabulary = {token: id for id, token in enumerate(definition.vocabulary())}
    assert vocabulary == tokenizer.get_vocab()


@on_engines(["NFC", "NFD", "NFKC"], [], ["NFC"])
def test_offsets_in_runs_of_marks(name, runner_class):
    document = documents.DOCUMENTS[f"normalizer {name}"]
    runs = itertools.product("aêİﬁ", *["\u0301\u0323\u0334\u094d\u0344e"] * 3)
    runner = runner_class(formats.read(documents.encoded(document)))
    running.assert_same(runner, running.reference(document), list(map("".join, runs)))


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC"])
def test_offsets_of_marks_after_a_prepended_one(form):
    steps = [documents.kind("Prepend", prepend="▁"), documents.kind(form)]
    document = documents.document(normalizer=documents.kind("Sequence", normalizers=steps))
    runs = itertools.product("eêﬁ\u0301", *["\u0301\u0323\u0334e"] * 2)
    runner = running.Native(formats.read(documents.encoded(document)))
    running.assert_same(runner, running.reference(document), list(map("".join, runs)))


@pytest.mark.parametrize("name", documents.POST_PROCESSORS)
def test_pair_template(name):
    document = documents.DOCUMENTS[f"post-processor {name}"]
    tokenizer = running.reference(document)
    texts = [tokenizer.token_to_id("a"), tokenizer.token_to_id("b")]
    slots = formats.read(documents.encoded(document)).template.pair
    encoding = tokenizer.encode("a", "b")
    assert [texts[s.index] if isinstance(s, TextSlot) else s.id for s in slots] == encoding.ids
    assert [slot.segment for slot in slots] == encoding.type_ids


def _some(components):
    return st.lists(st.sampled_from(list(components.values())), max_size=3)


@given(
    _some(documents.NORMALIZERS),
    _some(documents.PRE_TOKENIZERS),
    st.sampled_from([documents.bpe(), documents.word_piece(), documents.unigram()]),
    st.lists(data.texts(documents.SPECIAL), min_size=1, max_size=5),
)
def test_components_in_any_order(normalizers, pre_tokenizers, model, texts):
    document = documents.document(
        model,
        normalizer=documents.kind("Sequence", normalizers=normalizers),
        pre_tokenizer=documents.kind("Sequence", pretokenizers=pre_tokenizers),
    )
    runner = running.Native(formats.read(documents.encoded(document)))
    running.assert_same_ids(
        runner, running.reference(document), texts + running.generated_texts(50)
    )


@pytest.mark.parametrize(
    ("name", "text", "spans", "reference_spans"),
    [
        (
            "google-t5/t5-small",
            "\x07a b",
            [[0, 2], [0, 2], [3, 4], [3, 4]],
            [(0, 1), (0, 1), (2, 3), (2, 3)],
        ),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "\x04!", [[1, 2]], [(0, 1)]),
    ],
)
def test_offsets_are_right_where_the_reference_is_off(name, text, spans, reference_spans):
    batch = running.Native(models.definition(name)).tokenize([text], template=False, unit="char")
    tokenizer = running.reference(models.path(name))
    assert list(map(list, zip(batch.starts, batch.ends, strict=True))) == spans
    assert tokenizer.encode(text, add_special_tokens=False).offsets == reference_spans


def batches(texts, size):
    return (texts[start : start + size] for start in range(0, len(texts), size))


@pytest.mark.slow
@pytest.mark.parametrize("name", models.ALL)
def test_whole_corpora(name):
    definition, tokenizer = models.definition(name), running.reference(models.path(name))
    runner = running.Native(definition)
    for corpus in map(data.corpus, data.CORPORA):
        for texts in batches(corpus, 256):
            running.assert_same_ids(runner, tokenizer, texts)
            check(runner, definition, tokenizer, texts[::16])


@pytest.mark.slow
@pytest.mark.parametrize("name", models.ALL)
def test_every_code_point(name):
    runner = running.Native(models.definition(name))
    tokenizer = running.reference(models.path(name))
    texts = ["".join(f"a{c}1 {c}" for c in some) for some in batches(data.every_code_point(), 32)]
    for some in batches(texts, 1024):
        running.assert_same_ids(runner, tokenizer, some)
