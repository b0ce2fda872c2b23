"""`fast_bert_definition` on the kernel, against tensorflow-text."""

import contextlib
import functools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerastok.compile import Compiled
from kerastok.definition import CustomMap, NamedMap
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats.fast_bert import fast_bert_definition
from kerastok.kernel import Kernel, available
from tests import data

text = pytest.importorskip("tensorflow_text")
pytestmark = pytest.mark.skipif(not available(), reason="needs the native kernel")

VOCAB = ["they", "##'", "##re", "the", "great", "##est", "[UNK]", "##", "'", "茶", "a.b", ""]
LETTERS = "aabbx#@.é茶"


def wordpiece_buffer(
    vocab,
    suffix_indicator="##",
    max_bytes_per_word=100,
    unknown_token="[UNK]",
    no_pretokenization=False,
    listed=True,
):
    from tensorflow_text.core.pybinds import pywrap_fast_wordpiece_tokenizer_model_builder as module

    return module.build_fast_wordpiece_model(
        vocab, max_bytes_per_word, suffix_indicator, unknown_token, no_pretokenization, listed
    )


@functools.cache
def normalizer_buffer(uncased):
    from tensorflow_text.core.pybinds import pywrap_fast_bert_normalizer_model_builder as module

    return module.build_fast_bert_normalizer_model(uncased)


def reference(vocab, lower_case_nfd_strip_accents=False, **options):
    """Buffers given as tensors save tensorflow-text a slow conversion."""
    import tensorflow as tf

    buffers = wordpiece_buffer(vocab, **options), normalizer_buffer(lower_case_nfd_strip_accents)
    model, normalizer = (tf.constant(np.frombuffer(buffer, np.uint8)) for buffer in buffers)
    return text.FastBertTokenizer(
        fast_wordpiece_model_buffer=model, fast_bert_normalizer_model_buffer=normalizer
    )


@functools.lru_cache(maxsize=1)
def kernel_of(definition):
    return Kernel(Compiled(definition))


def check(definition, expected, texts):
    kernel = kernel_of(definition)
    batch = kernel.tokenize_texts(texts, template=True, unit="byte")
    ids, starts, ends = expected.tokenize_with_offsets(texts)
    same_rows = np.array_equal(batch.row_splits, ids.row_splits)
    for ours, theirs in ((batch.ids, ids), (batch.starts, starts), (batch.ends, ends)):
        if not (same_rows and np.array_equal(ours, theirs.values)):
            rows = np.split(ours, batch.row_splits[1:-1])
            for one, row, expected_row in zip(texts, rows, theirs.to_list(), strict=True):
                assert row.tolist() == expected_row, one
    decoded = kernel.detokenize(batch.ids, batch.row_splits, skip_special_tokens=False)
    assert decoded == [text.decode() for text in expected.detokenize(ids).numpy()]


def bert_vocabulary(name):
    path = data.hub_file(f"google-bert/bert-base-{name}", "vocab.txt")
    return path.read_text("utf-8").removesuffix("\n").split("\n")


def test_the_documented_example():
    kernel = kernel_of(fast_bert_definition(VOCAB[:7]))
    batch = kernel.tokenize_texts(["greatest"], template=True, unit="byte")
    assert [batch.ids.tolist(), batch.starts.tolist(), batch.ends.tolist()] == [
        [4, 5],
        [0, 5],
        [5, 8],
    ]


@pytest.mark.parametrize("name", ["uncased", "cased", "multilingual-cased"])
@pytest.mark.parametrize("step", [97, pytest.param(1, marks=pytest.mark.slow)])
def test_bert_vocabularies_on_code_points(name, step):
    options = {"vocab": bert_vocabulary(name), "lower_case_nfd_strip_accents": name == "uncased"}
    texts = [f"{c}a{c}b {c}" for c in data.every_code_point(step)]
    check(fast_bert_definition(**options), reference(**options), texts)


@pytest.mark.parametrize("uncased", [False, True])
@pytest.mark.parametrize("step", [20, pytest.param(1, marks=pytest.mark.slow)])
def test_corpora(uncased, step):
    vocab = bert_vocabulary("uncased" if uncased else "multilingual-cased")
    texts = [one for name in data.CORPORA for one in data.corpus(name)[::step]]
    options = {"vocab": vocab, "lower_case_nfd_strip_accents": uncased}
    check(fast_bert_definition(**options), reference(**options), texts)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("uncased", [False, True])
def test_generated_texts(uncased, whole):
    vocab = VOCAB + [start + c for c in "aes1é4ᄒ" for start in ("", "##")]
    options = {"lower_case_nfd_strip_accents": uncased, "no_pretokenization": whole}
    definition, expected = fast_bert_definition(vocab, **options), reference(vocab, **options)

    @settings(max_examples=20)
    @given(st.lists(data.texts(["great", "est"], max_size=8), min_size=1, max_size=20))
    def agree(texts):
        check(definition, expected, texts)

    agree()


def generated_options(generator):
    def word(longest):
        return "".join(generator.choices(LETTERS, k=generator.randint(1, longest)))

    whole = generator.random() < 0.6
    indicator = generator.choice(["##", "##", "@#", "xx", "x", "x#", "é茶"] + ["", "#"] * whole)
    tokens = {generator.choice(["", indicator]) + word(n) for n in [1] * 16 + [3] * 12}
    tokens |= {token for token in (indicator, "", "a\tb") if generator.random() < 0.3}
    unknown = generator.choice(["[UNK]", "ab", "."])
    options = {
        "vocab": sorted(tokens | {unknown}),
        "suffix_indicator": indicator,
        "max_bytes_per_word": generator.choice([100, 100, 6, 5, 4] + [2, 1] * whole),
        "unknown_token": unknown,
        "no_pretokenization": whole,
    }
    parts = [*LETTERS, indicator, indicator, " ", "\t", "\u3000", "z", "—", "𠀀"]
    texts = ["".join(generator.choices(parts, k=generator.randint(0, 7))) for _ in range(300)]
    return options, texts


@pytest.mark.parametrize("count", [40, pytest.param(300, marks=pytest.mark.slow)])
def test_generated_vocabularies(count):
    refused = 0
    for seed in range(count):
        options, texts = generated_options(random.Random(seed))
        try:
            definition = fast_bert_definition(**options)
        except UnsupportedError:
            refused += 1
            continue
        expected = reference(**options)
        check(definition, expected, texts)
        if seed % 4 == 0:
            buffer = wordpiece_buffer(**options, listed=False)
            check(fast_bert_definition(fast_wordpiece_model_buffer=buffer), expected, texts)
    assert refused < count / 4


def test_every_pair_of_ids_detokenizes_alike():
    rows = [[first, second] for first in range(len(VOCAB)) for second in range(len(VOCAB))]
    kernel = kernel_of(fast_bert_definition(VOCAB))
    splits = np.arange(0, 2 * len(rows) + 1, 2)
    decoded = kernel.detokenize(np.ravel(rows), splits, skip_special_tokens=False)
    assert decoded == [text.decode() for text in reference(VOCAB).detokenize(rows).numpy()]


@pytest.mark.parametrize("uncased", [False, True])
@pytest.mark.parametrize("whole", [False, True])
def test_buffers_give_the_definition_of_their_arguments(uncased, whole):
    options = {"suffix_indicator": "##", "max_bytes_per_word": 7, "no_pretokenization": whole}
    from_buffers = fast_bert_definition(
        ["ignored"],
        lower_case_nfd_strip_accents=not uncased,
        fast_wordpiece_model_buffer=wordpiece_buffer(VOCAB, **options),
        fast_bert_normalizer_model_buffer=normalizer_buffer(uncased),
    )
    assert isinstance(from_buffers.normalizer[0], NamedMap)
    assert from_buffers == fast_bert_definition(
        VOCAB, lower_case_nfd_strip_accents=uncased, **options
    )


def test_a_real_vocabulary_is_recovered_from_its_trie():
    vocab = bert_vocabulary("uncased")
    buffer = wordpiece_buffer(vocab, no_pretokenization=True, listed=False)
    assert fast_bert_definition(fast_wordpiece_model_buffer=buffer).vocabulary() == tuple(vocab)


def test_a_normalizer_buffer_with_other_data_is_followed():
    buffer = normalizer_buffer(True).replace(b" abcdefghijk", b" ebcdafghijk")
    definition = fast_bert_definition(VOCAB, fast_bert_normalizer_model_buffer=buffer)
    assert isinstance(definition.normalizer[0], CustomMap)
    expected = text.FastBertTokenizer(
        VOCAB, support_detokenization=True, fast_bert_normalizer_model_buffer=buffer
    )
    check(definition, expected, ["GRAET GREAT THA", "they're"])


@pytest.mark.parametrize("kind", ["fast_wordpiece", "fast_bert_normalizer"])
def test_damaged_buffers_get_a_clear_error(kind):
    name = f"{kind}_model_buffer"
    buffers = [wordpiece_buffer(VOCAB, no_pretokenization=True), normalizer_buffer(False)]
    good, other = buffers if kind == "fast_wordpiece" else buffers[::-1]
    for buffer in (b"", b"[UNK]\nthe\n", bytes(4096), good[:100], good[: len(good) // 2], other):
        with pytest.raises(TokenizerError, match=f"{name} is damaged"):
            fast_bert_definition(VOCAB, **{name: buffer})
    generator = random.Random(0)
    for _ in range(150):
        changed = bytearray(good)
        changed[generator.randrange(generator.choice([120, len(good)]))] = generator.randrange(256)
        with contextlib.suppress(TokenizerError):
            assert fast_bert_definition(VOCAB, **{name: bytes(changed)}).vocabulary_size() > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a vocab"),
        ({"vocab": ["a", "[UNK]", "a"]}, "'a' is in the vocabulary 2 times"),
        ({"vocab": ["a"]}, r"lacks the unknown token '\[UNK\]'"),
        ({"vocab": VOCAB, "max_bytes_per_word": -1}, "max_bytes_per_word can't be -1"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(TokenizerError, match=message):
        fast_bert_definition(**options)


@pytest.mark.parametrize(
    ("vocab", "options", "word", "ids", "message"),
    [
        (["[UNK]", "a"], {"suffix_indicator": ""}, "a a z", [0], "empty suffix_indicator"),
        (["[UNK]", "a"], {"max_bytes_per_word": 2}, "茶za", [0, 0, 1], "below 4"),
        (["[UNK]", "a", "a b"], {}, "a a", [0], "'a b' holds whitespace"),
        (["[UNK]", "#", "###s"], {"no_pretokenization": True}, "##s", [0], "'###s' is not supp"),
    ],
)
def test_what_tensorflow_text_does_unlike_wordpiece_is_refused(vocab, options, word, ids, message):
    assert reference(vocab, **options).tokenize([word]).to_list() == [ids]
    with pytest.raises(UnsupportedError, match=message):
        fast_bert_definition(vocab, **options)
