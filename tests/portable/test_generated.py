"""The two engines agree on generated tokenizers."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerastok import definition as d
from tests.portable import generating
from tests.portable.support import Engines, id_rows, needs_kernel, rows, untraced

pytestmark = needs_kernel
SEEDS = st.integers(0, 2**32)


def check_definition(seed):
    generator = random.Random(seed)
    definition = generating.definition(generator)
    engines = Engines(definition, split_special_tokens=generator.random() < 0.2)
    with untraced():
        for count in (generator.choice([0, 1, 2]), 12):
            engines.check(
                [generating.text(generator) for _ in range(count)],
                template=generating.flip(generator),
                unit=generator.choice([None, "byte", "char"]),
                as_bytes=generating.flip(generator),
            )
        for letters in (generating.LETTERS, "aab .\n"):  # one short text takes the quick pass
            text = generating.word(generator, 20, letters)
            engines.check([text], unit=generator.choice([None, "byte"]), as_bytes=True)
        ids, skip = id_rows(generating.ids(generator, definition)), generating.flip(generator)
        texts = engines.portable.detokenize(*ids, skip_special_tokens=skip)
    texts = [text.decode() for text in texts.numpy()]
    assert texts == engines.native.detokenize(*ids, skip_special_tokens=skip)


def merge_one_by_one(word, rank_of):
    parts = list(word)
    while True:
        pairs = [(rank_of(*parts[i : i + 2]), i) for i in range(len(parts) - 1)]
        pairs = [pair for pair in pairs if pair[0] is not None]
        if not pairs:
            return parts
        _, i = min(pairs)
        parts[i : i + 2] = [parts[i] + parts[i + 1]]


def check_long_words(seed):
    """Equal ranks, and merges that make a pair of lower rank, on words of many chunks."""
    generator = random.Random(seed)
    letters = generator.choice(["a", "ab", "ab", "abc"])
    tokens, merges = generating.grow(generator, letters, generator.choice([5, 20, 60]))
    if generating.flip(generator):
        model, order = d.BPE(tuple(tokens), merges), {pair: i for i, pair in enumerate(merges)}
    else:
        ranks = (0,) * len(letters) + generating.random_ranks(generator, len(tokens) - len(letters))
        model, by_token = d.BPE(tuple(tokens), ranks=ranks), dict(zip(tokens, ranks, strict=True))
        order = {(a, b): by_token.get(a + b) for a in tokens for b in tokens}

    def stretch():
        if generating.flip(generator):
            return generating.word(generator, 90, letters)
        return generating.word(generator, 3, letters) * generator.randint(1, 50)

    words = ["".join(stretch() for _ in range(generator.randint(1, 3))) for _ in range(5)]
    with untraced():
        found = Engines(d.Definition(model)).portable.tokenize(words, template=False)
    for word, ids in zip(words, rows(found), strict=True):
        assert [tokens[i] for i in ids] == merge_one_by_one(word, lambda *pair: order.get(pair))


@settings(max_examples=16)
@given(SEEDS)
def test_every_step_and_model_option(seed):
    check_definition(seed)


@settings(max_examples=8)
@given(SEEDS)
@pytest.mark.thorough
def test_long_words_merge_lowest_rank_first_and_leftmost_of_equals(seed):
    check_long_words(seed)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_unigram_words_with_and_without_ties(precision):
    draw = random.Random(0)
    tokens = ["?", *dict.fromkeys(generating.word(draw, 3, "abcd") for _ in range(60))]
    scores = tuple(-draw.uniform(1, 9) for _ in tokens)
    spaces = (d.Split(d.Pattern("whitespace", "class"), "removed"),)
    model = d.Unigram(tuple(tokens), scores, 0, -19.0, precision=precision)
    words = [generating.word(draw, draw.choice([4, 12, 150]), "aabcde") for _ in range(200)]
    with untraced():
        Engines(d.Definition(model, splitter=spaces)).check([" ".join(words), *words[:20]])


@pytest.mark.slow
@pytest.mark.parametrize(("check", "count"), [(check_definition, 30), (check_long_words, 8)])
def test_more(check, count):
    for seed in range(count):
        check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("check", [check_definition, check_long_words])
def test_many_more(check):
    for seed in range(30, 400):
        check(seed)
