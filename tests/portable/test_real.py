"""Real tokenizers of every family, against the native kernel and `tokenizers`."""

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.hard_inputs import INPUTS, paragraph
from tests import data
from tests.portable.generating import ILL_FORMED
from tests.portable.support import FILES, id_rows, needs_kernel, real, rows, thorough, untraced

pytestmark = needs_kernel

LARGE = pytest.param("xlm-roberta", marks=pytest.mark.slow)
JSON_FILES = ["gpt2", "bert", "t5", *map(thorough, ["roberta", "llama2", "clip", "neox"]), LARGE]
ALL_FILES = [*JSON_FILES, *map(thorough, ["t5.model", "llama2.model", "cl100k"])]
SPECIALS = ["<|endoftext|>", "[MASK]", "<mask>", "<s>", "</s>", "<unk>", "<extra_id_1>"]
PARTS = data.texts(SPECIALS).map(str.encode) | st.sampled_from(ILL_FORMED) | st.binary(max_size=6)
BATCHES = st.lists(st.lists(PARTS, max_size=3).map(b"".join), max_size=5)


def hard_texts(engines, size=1500):
    added = engines.compiled.definition.added_tokens
    special = added[0].text if added else "<s>"
    texts = [text for make in INPUTS.values() for text in make(size, special)]
    return [*texts, *(" " + unit * size for unit in ["a", "ab", "-", "0", "茶"]), paragraph(size)]


@pytest.mark.parametrize("name", ALL_FILES)
@settings(max_examples=25)
@given(texts=BATCHES)
def test_engines_agree_on_any_bytes(name, texts):
    real(name).check(texts)


@pytest.mark.parametrize("name", ALL_FILES)
def test_engines_agree_on_hard_inputs(name):
    real(name).check(hard_texts(real(name)))
    real(name).check([])


@pytest.mark.parametrize("name", JSON_FILES)
@pytest.mark.parametrize("kind", ["hard", "corpora"])
def test_ids_are_those_of_tokenizers(name, kind):
    if kind == "hard":
        texts = hard_texts(real(name))
    else:
        texts = [text[:1000] for corpus in data.CORPORA for text in data.corpus(corpus)[::50][:30]]
    reference = tokenizers.Tokenizer.from_file(str(FILES[name]()))
    reference.no_truncation()
    found = real(name).portable.tokenize(texts, template=True, unit="byte")
    assert rows(found) == [encoding.ids for encoding in reference.encode_batch(texts)]
    with untraced():  # without offsets, common words are looked up whole
        short = [text[:300] for text in texts] if kind == "hard" else texts
        found = real(name).portable.tokenize(short, template=True)
    assert rows(found) == [encoding.ids for encoding in reference.encode_batch(short)]


@pytest.mark.parametrize(
    "name", ["gpt2", "bert", *map(thorough, ["llama2", "clip", "llama2.model"])]
)
@settings(max_examples=25)
@given(ids=st.lists(st.lists(st.integers(0, 300) | st.integers(0, 30_000), max_size=9), max_size=4))
def test_engines_detokenize_alike(name, ids):
    engines = real(name)
    texts = engines.portable.detokenize(*id_rows(ids), skip_special_tokens=True)
    expected = engines.native.detokenize(*id_rows(ids), skip_special_tokens=True)
    assert [text.decode() for text in texts.numpy()] == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL_FILES)
def test_engines_agree_on_every_code_point(name):
    characters = data.every_code_point()
    real(name).check(["".join(characters[i : i + 16]) for i in range(0, len(characters), 16)])
