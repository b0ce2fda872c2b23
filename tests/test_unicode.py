"""The pinned data against its libraries, by other routes than those that made it."""

import functools
import random

import numpy as np
import pytest
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

from kerastok.compile import unicode
from kerastok.compile.unicode import storage
from kerastok.errors import UnsupportedError
from scripts import regenerate_unicode
from tests import data

STEPS = [37, pytest.param(1, marks=pytest.mark.slow)]


def sample(step):
    return data.every_code_point(step) + [chr(c) for c in range(0x3100)]


@functools.cache
def composites(source):
    return {(a, b): composite for a, b, composite in unicode.compositions(source).tolist()}


def normal_form(text, form, source):
    name = ("nfkd" if "K" in form else "nfd") + ("_kitoken" if source == "kitoken" else "")
    classes = unicode.combining_classes(source)
    runs = [[]]
    for c in map(ord, text.translate(unicode.character_map(name))):
        runs += [] if classes[c] else [[]]
        runs[-1].append(c)
    result, starter = [], None
    for c in (c for run in runs for c in sorted(run, key=classes.__getitem__)):
        if form.endswith("C") and starter is not None:
            blocked = starter < len(result) - 1 and classes[result[-1]] >= classes[c]
            if not blocked and (composite := composites(source).get((result[starter], c))):
                result[starter] = composite
                continue
        starter = starter if classes[c] else len(result)
        result.append(c)
    return "".join(map(chr, result))


@pytest.mark.parametrize("source", ["tokenizers", "kitoken"])
@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normal_forms(form, source):
    if source == "kitoken":
        pytest.importorskip("kitoken")
        normalize = regenerate_unicode.kitoken_form(form)
    else:
        normalize = getattr(normalizers, form)().normalize_str
    generator = random.Random(0)
    marks = np.flatnonzero(unicode.combining_classes("kitoken")).tolist()
    pairs = [
        row for row in unicode.compositions("kitoken").tolist() if not 0xAC80 < row[2] < 0xD7A4
    ]
    texts = [
        "".join(map(chr, generator.sample(marks, len(marks)))),
        "가\u11a7",
        "".join(sample(37)),
    ]
    for row in pairs:
        pool = [*row, *row, generator.choice(marks), *generator.choice(pairs)]
        texts += ["".join(map(chr, generator.choices(pool, k=4))) for _ in range(3)]
    for text in texts:
        assert normal_form(text, form, source) == normalize(text), ascii(text[:20])


@pytest.mark.parametrize("step", STEPS)
def test_maps_make_up_bert_normalizer(step):
    names = ["bert_clean", "bert_space_cjk", "nfd", "strip_nonspacing_marks", "lowercase"]
    text = ours = "x".join(sample(step))
    for name in names:
        ours = ours.translate(unicode.character_map(name))
    assert ours.split("x") == normalizers.BertNormalizer().normalize_str(text).split("x")


@pytest.mark.parametrize(
    ("name", "normalizer"),
    [("nmt", normalizers.Nmt()), ("strip_marks", normalizers.StripAccents())],
)
def test_other_maps(name, normalizer):
    text = "".join(sample(37))
    assert list(text.translate(unicode.character_map(name))) == list(normalizer.normalize_str(text))


@pytest.mark.parametrize("step", STEPS)
def test_bert_splits_at_whitespace_and_punctuation(step):
    split = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    spaces, punctuation = map(unicode.character_set, ("whitespace", "punctuation"))
    for c in sample(step):
        assert len(split(f"a{c}a")) == 1 + spaces[ord(c)] + 2 * punctuation[ord(c)], ascii(c)


@pytest.mark.parametrize("step", STEPS)
def test_word_is_what_single_word_tokens_avoid(step):
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, "?"))
    tokenizer.add_tokens([AddedToken("<t>", single_word=True)])
    word = unicode.character_set("word")
    for c in sample(step):
        assert (1 not in tokenizer.encode(c + "<t>").ids) == word[ord(c)], ascii(c)


@pytest.mark.parametrize("read", [unicode.character_set, unicode.character_map])
def test_unknown_names_are_refused(read):
    with pytest.raises(UnsupportedError, match=r"named '\.\./vowels'"):
        read("../vowels")


@pytest.mark.slow
@pytest.mark.parametrize("archive", regenerate_unicode.PROBES)
def test_the_script_gives_the_pinned_data(archive):
    arrays = regenerate_unicode.PROBES[archive]()
    assert arrays.keys() == storage.members(archive)
    for name, array in arrays.items():
        assert np.array_equal(array, storage.read(archive, name)), name
