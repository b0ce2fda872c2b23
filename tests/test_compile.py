"""What compiling refuses, and the plain-Python normalizer that added tokens go through."""

import dataclasses
import functools

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from kerastok import definition as d
from kerastok import formats, limits
from kerastok.compile import Compiled, normalize
from kerastok.errors import TokenizerError
from tests.data import hub_file, shared, texts

WORDS = d.Definition(d.WordPiece(("[UNK]", "tea"), unknown_id=0))
LONG = "x" * 1000


@functools.cache
def normalizers(name):
    path = hub_file(name) if "/" in name else shared(f"tokenizers/{name}.json")
    return formats.read(path).normalizer, tokenizers.Tokenizer.from_file(str(path)).normalizer


@pytest.mark.parametrize(
    "name", ["google-bert/bert-base-uncased", "google-t5/t5-small", "clip_base", "llama2"]
)
@given(texts())
def test_normalize_matches_the_reference(name, text):
    steps, reference = normalizers(name)
    assert normalize(steps, text) == reference.normalize_str(text)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": d.WordPiece(("tea",), 1)}, "unknown token has the id 1"),
        ({"model": d.WordPiece(("x" * 4097,), 0)}, "4,097.*limit is 4,096"),
        ({"model": d.WordPiece(("\ud800",), 0)}, "lone surrogate"),
        ({"model": d.BPE(("a", "b"), (("a", "b"),))}, "needs the token 'ab'"),
        ({"model": d.BPE(("a", "<0x00>"), byte_fallback=True)}, "<0x01> is missing"),
        ({"model": d.BPE(("a",), ranks=())}, "0 ranks for 1 tokens"),
        ({"model": d.Unigram(("a",), (float("nan"),), 0, -10.0)}, "not a finite number"),
        ({"added_tokens": (d.AddedToken("a", limits.MAX_VOCABULARY_SIZE),)}, "vocabulary's size"),
        ({"added_tokens": (d.AddedToken("a", 2), d.AddedToken("a", 3))}, "match the same text"),
        ({"added_tokens": (d.AddedToken("a", 2, normalized_text=""),)}, "empty once normalized"),
        ({"added_tokens": (d.AddedToken("a", 2, rstrip=True), d.AddedToken(" b", 3))}, "rstrip"),
        ({"padding_side": "top"}, "padding_side must be 'right' or 'left'"),
        ({"prefix": "x" * 4097}, "prefix's size"),
        ({"named_tokens": (("mask_token", "\ud800"),)}, "lone surrogate"),
        ({"chat_templates": (("a", "x" * (1 << 20)),)}, "chat templates' size"),
        ({"chat_templates": (("a", ""), ("a", ""))}, "same name"),
        ({"pad_token_id": 2}, "pad token has the id 2"),
        ({"template": d.Template(single=())}, "each text exactly once"),
        ({"normalizer": (d.Prepend(LONG), d.Prepend(LONG))}, "lengthen a text"),
        ({"normalizer": (d.Prepend(LONG),), "splitter": (d.Prepend(LONG),)}, "lengthen a text"),
        ({"normalizer": (d.Precompiled(b"\xff" * 2000, True),)}, "character map is damaged"),
        ({"normalizer": (d.NamedMap("lowercase"),) * 65}, "number of steps"),
        ({"decoder": (d.DecodeFuse(), d.DecodeReplace("a", "b"))}, "Fuse, Replace"),
        ({"decoder": (d.DecodeReplace("a", LONG),)}, "lengthen a token"),
    ],
)
def test_refusals_name_the_cause(changes, message):
    with pytest.raises(TokenizerError, match=message):
        Compiled(dataclasses.replace(WORDS, **changes))


MAPS = st.dictionaries(st.sampled_from("\0abc\U0010ffff"), st.text("\0abc\U0010ffff", max_size=3))


@given(st.lists(MAPS, min_size=1, max_size=3))
def test_joined_maps_act_as_one_after_another(maps):
    text = expected = "\0abcd\U0010ffff"
    for changes in maps:
        expected = expected.translate(str.maketrans(changes))
    assert normalize(tuple(d.CustomMap(tuple(m.items())) for m in maps), text) == expected
