"""Automata against the libraries whose patterns they stand for."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, normalizers, pre_tokenizers

from kerastok.compile import patterns
from kerastok.compile.tables import CODE_POINTS
from kerastok.definition import Pattern
from kerastok.errors import UnsupportedError
from tests import data
from tests.patterns import generating, known
from tests.patterns.running import BEHAVIORS, CHECKS, check_oniguruma, matches, pieces, stretches

EXTRA = ["'ſ", "'LL", "'Ve", "K", "ǅ", "ʰ", "/", "。", "<|endoftext|>", "<|", "12345"]


@pytest.mark.parametrize("syntax", CHECKS)
@pytest.mark.parametrize("name", known.BOTH)
def test_published_patterns(name, syntax):
    generator = random.Random(name)
    parts = [*data.TRICKY, *EXTRA, *" \n'" * 6]
    texts = ["".join(generator.choices(parts, k=generator.randint(0, 8))) for _ in range(300)]
    CHECKS[syntax](known.BOTH[name], texts)


@pytest.mark.parametrize("syntax", CHECKS)
@given(data.texts(EXTRA, max_size=12))
def test_any_characters(syntax, text):
    CHECKS[syntax](known.BOTH["o200k"], [text])


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_behaviors(behavior, invert):
    for source in ("a", "a+b?", r"\s+(?!\S)|b"):
        check_oniguruma(source, generating.texts(random.Random(0)), behavior, invert)


@pytest.mark.parametrize("count", [150, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("syntax", CHECKS)
@pytest.mark.parametrize(
    ("generate", "letters"),
    [
        (generating.pattern, generating.LETTERS),
        (generating.ambiguous_pattern, "aaaaabbbc"),
        (generating.class_pattern, generating.ODD_LETTERS),
    ],
    ids=["general", "ambiguous", "classes"],
)
def test_generated_patterns_are_exact_or_refused(generate, letters, syntax, count):
    generator, compared = random.Random(0), 0
    for _ in range(count):
        try:
            CHECKS[syntax](generate(generator), generating.texts(generator, letters))
            compared += 1
        except UnsupportedError:
            continue
        except Exception as error:  # tokenizers raises nothing narrower
            if "target of repeat operator is invalid" not in str(error).lower():
                raise
    assert compared > count / 5


@pytest.mark.parametrize(
    ("source", "text", "oniguruma", "rust"),
    [
        (r"\d{1,3}+", "12345", ["12345"], ["123", "45"]),
        ("ba{2}?", "baab", ["baa", "b"], ["baa"]),
        ("a$", "a\na", ["a", "a"], ["a"]),
        ("^a", "a\na", ["a", "a"], ["a"]),
        ("(?m:a.)", "a\n", ["a\n"], []),
        ("(?m:\n^)", "\n", [], ["\n"]),
        (r"\w", "²\u200d", ["²"], ["\u200d"]),
        (r"(?i:\p{Lu})", "aA", ["A"], ["a", "A"]),
        ("[[:alpha:]]", "aé", ["a", "é"], ["a"]),
        ("(?i:[sk])", "ſK", ["ſ", "K"], ["ſ", "K"]),
    ],
)
def test_where_the_syntaxes_differ(source, text, oniguruma, rust):
    for syntax, expected in (("oniguruma", oniguruma), ("rust", rust)):
        CHECKS[syntax](source, [text])
        assert matches(patterns.matcher(Pattern(source, syntax)), text) == expected


@pytest.mark.parametrize(
    ("syntax", "source"),
    [
        ("oniguruma", r"a\Z|\p{^L}|(?<name>b)\e|x{|{}"),
        ("oniguruma", r"\p{Uppercase Letter}|\p{alpha}\x41|\u00e9|\-\é"),
        ("rust", r"\pL\PL|(?P<name>\u{e9})|\U000000e9|(?s:x.)|\x{10FFFF}|\xe9|x{"),
        ("rust", r" ?\p{L}+| ?\p{N}+"),
    ],
)
def test_less_common_spellings(syntax, source):
    texts = generating.texts(random.Random(0), "aabAxé {}-\n\x1b1\U0010ffff", 200)
    CHECKS[syntax](source, texts)


@given(data.texts())
def test_matcher_replaces_as_tokenizers_does(text):
    source = r"\A\s+|\s+\z| {2,}|\d"
    found = stretches(patterns.matcher(Pattern(source, "oniguruma")), text)
    replaced = "".join("_" if selected else piece for piece, selected in found)
    assert replaced == normalizers.Replace(Regex(source), "_").normalize_str(text)


@given(st.text("a.b", min_size=1, max_size=4), st.text("a.b"), st.sampled_from(BEHAVIORS))
def test_literals(literal, text, behavior):
    expected = pre_tokenizers.Split(literal, behavior).pre_tokenize_str(text)
    automaton = patterns.splitter(Pattern(literal, "literal"), behavior)
    assert pieces(automaton, text) == [piece for piece, _ in expected]


@given(data.texts())
def test_named_classes(text):
    expected = pre_tokenizers.Digits().pre_tokenize_str(text)
    automaton = patterns.splitter(Pattern("numeric", "class"), "contiguous")
    assert pieces(automaton, text) == [piece for piece, _ in expected]


@pytest.mark.parametrize("syntax", CHECKS)
@pytest.mark.parametrize("share", [0, 0.01, 1])
def test_set_expression_gives_back_its_mask(share, syntax):
    mask = np.random.default_rng(0).random(CODE_POINTS) < share
    automaton = patterns.matcher(Pattern(patterns.set_expression(mask), syntax), trusted=True)
    selected = automaton.marks[automaton.forward[0, automaton.backward[0]]] > 1
    assert np.array_equal(selected[automaton.classes.dense()], mask)


@pytest.mark.parametrize(("name", "states"), [("gpt2", 13), ("cl100k", 15), ("o200k", 31)])
def test_machines_are_small(name, states):
    automaton = patterns.splitter(Pattern(known.BOTH[name], "rust"))
    assert max(len(automaton.forward), *automaton.backward.shape) <= states
