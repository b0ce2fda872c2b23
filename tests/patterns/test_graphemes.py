import random

import pytest

from kerastok.compile import patterns
from scripts.regenerate_unicode import cluster_counter
from tests import data
from tests.patterns.running import pieces

# One or two of each kind, short where there is a choice: only short clusters show.
KINDS = "a\r\n\x07é©😀\u0301\u0301\u200d\u200c\u0903\u093c\u094dकक\u0600\u1100\u1161\u11a8가각🇩🏻"


def check(texts):
    automaton, count = patterns.graphemes(), cluster_counter().normalize_str
    for text in texts:
        sizes = [1 if len(piece.encode()) < 6 else len(piece) for piece in pieces(automaton, text)]
        assert sum(sizes) == len(count(text)), ascii(text)


def test_clusters():
    clusters = ["e\u0301", "\r\n", "🇩🇪", "🇫🇷", "👩\u200d💻", "क्षि", "\u1100\u1161\u11a8", "\x00"]
    assert pieces(patterns.graphemes(), "".join(clusters)) == clusters


@pytest.mark.parametrize("count", [10_000, pytest.param(150_000, marks=pytest.mark.slow)])
def test_generated_texts(count):
    generator = random.Random(0)
    starts = ("".join(generator.choices(KINDS, k=generator.randint(1, 5))) for _ in range(count))
    check(start + generator.choice(["", "\u0301", "©\u0301", "क\u0301"]) for start in starts)


def test_code_points():
    check(f"a{c}\u0301 {c}a\u0301 {c}\u200d©\u0301" for c in data.every_code_point(211))
