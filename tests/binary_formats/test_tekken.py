import functools
import json

import pytest
from hypothesis import given
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

from kerastok import formats
from kerastok.errors import TokenizerError
from kerastok.formats.tiktoken import tekken
from tests.binary_formats.running import Case, check_everything, corpus_sample, mistral_file
from tests.binary_formats.samples import WORDS, tekken_document
from tests.data import texts


def case_of(path):
    reference = Tekkenizer.from_file(path)

    def decode(ids, skip):
        # Skipped ids are taken out first, so the bytes on both sides may join into a character.
        kept = [i for i in ids if not (skip and reference.is_special(i))]
        return reference.decode(kept, SpecialTokenPolicy.KEEP)

    encode = functools.partial(reference.encode, bos=False, eos=False)
    definition = tekken.read(json.loads(path.read_bytes()))
    assert definition.vocabulary_size() == reference.n_words
    assert (definition.start_token_id, definition.end_token_id) == (1, 2)
    assert all(reference.get_special_token(t.text) == t.id for t in definition.added_tokens)
    return Case(definition, encode, decode, tuple(WORDS))


@functools.cache
def real(name="tekken_240911.json"):
    return case_of(mistral_file(name))


def test_real_file(engine):
    case = real()
    case.check_ids(engine, case.generated_texts(engine))
    case.check_decoded(engine, case.random_ids(engine))
    assert case.runner(engine).encode(["tea"], True) == [case.encode("tea", bos=True)]
    assert case.definition.pad_token_id == 11


def test_corpus_samples(engine):
    real().check_ids(engine, corpus_sample(engine))


@given(text=texts(["<s>", "[INST]"]))
def test_any_text(text):
    real().check_ids("native", [text])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tekken_240718.json", "tekken_240911.json"])
def test_everything(name):
    check_everything(real(name))


def test_listed_special_tokens_and_a_cut_vocabulary(engine, tmp_path):
    (tmp_path / "tekken.json").write_text(json.dumps(tekken_document()))
    case = case_of(tmp_path / "tekken.json")
    case.check_ids(engine, case.generated_texts(engine))
    case.check_decoded(engine, case.random_ids(engine))


@pytest.mark.parametrize("form", ["\ufeff{}\n", "{}", "{}\n\n"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_people_save_them(form, newline):
    text = form.format(json.dumps(tekken_document(), indent=2)).replace("\n", newline)
    assert formats.read(text.encode()) == tekken.read(tekken_document())


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda file: file["config"].pop("pattern"), "pattern"),
        (lambda file: file["config"].update(default_vocab_size=1000), "needs 970"),
        (lambda file: file["config"].update(default_vocab_size=1 << 40), "limit"),
        (lambda file: file["config"].update(default_num_special_tokens=-1), "-1 special"),
        (lambda file: file["vocab"].reverse(), "position 0 has the rank 260"),
        (lambda file: file["vocab"].insert(3, None), r"vocab\[3\]"),
        (lambda file: file["vocab"][257].update(token_bytes="é"), "base64"),
        (lambda file: file["vocab"][257].update(token_bytes="dGU="), "a token twice"),
        (lambda file: file["special_tokens"][0].update(token_str="<s>"), "special token twice"),
        (lambda file: file.pop("special_tokens"), "'v13' must list"),
    ],
)
def test_damaged_files(edit, cause):
    document = tekken_document()
    edit(document)
    with pytest.raises(TokenizerError, match=cause):
        tekken.read(document)
