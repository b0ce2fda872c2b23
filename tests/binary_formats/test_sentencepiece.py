import functools
import random

import pytest
from hypothesis import given
from sentencepiece import SentencePieceProcessor

from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats import sentencepiece
from kerastok.formats.sentencepiece.proto import PieceType
from tests.binary_formats.running import Case, check_everything, corpus_sample, mistral_file
from tests.binary_formats.samples import WORDS, edited, train
from tests.data import corpus, hub_file, shared, texts

FILES = {
    "llama2": lambda: shared("tokenizers/llama2.model"),
    "mistral03": lambda: shared("tokenizers/mistral03.model"),
    "mistral_v7": lambda: mistral_file("mistral_instruct_tokenizer_241114.model.v7"),
    "t5": lambda: hub_file("google-t5/t5-small", "spiece.model"),
    "xlm_roberta": lambda: hub_file("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
}
SYMBOLS = ["<sep>", "<sep>>", "ea", "Ａ", "ﬁ½", "▁▁", "▁pot", "a b", " !", "\n", "😀"]
OPTIONS = {
    "default": {},
    "byte_fallback": {"byte_fallback": True, "character_coverage": 0.98},
    "user_symbols": {"user_defined_symbols": SYMBOLS},
    "control_symbols": {"control_symbols": ["<cls>", "e", "茶"], "unk_piece": "?"},
    "moved_ids": {"unk_id": 3, "bos_id": -1, "eos_id": 7, "pad_id": 0, "unk_surface": ""},
    "case_folding": {"normalization_rule_name": "nmt_nfkc_cf", "add_dummy_prefix": False},
    "nfkc": {"normalization_rule_name": "nfkc", "split_digits": True},
    "identity": {"normalization_rule_name": "identity", "user_defined_symbols": SYMBOLS},
    "keeps_spaces": {"remove_extra_whitespaces": False, "user_defined_symbols": [*SYMBOLS, "  "]},
    "no_space_handling": {"remove_extra_whitespaces": False, "add_dummy_prefix": False},
    "across_words": {"split_by_whitespace": False, "split_by_unicode_script": False},
    "space_pieces": {"allow_whitespace_only_pieces": True, "remove_extra_whitespaces": False},
    "space_suffix": {"treat_whitespace_as_suffix": True, "add_dummy_prefix": False},
}


def case_of(model):
    processor = SentencePieceProcessor(model_proto=model)

    def decode(ids, skip):
        return processor.decode([i for i in ids if not (skip and processor.is_unknown(i))])

    return Case(sentencepiece.read(model), processor.encode, decode, (*WORDS, *SYMBOLS, "<0x41>"))


@functools.cache
def real(name):
    return case_of(FILES[name]().read_bytes())


@functools.cache
def small(model_type):
    return train(model_type=model_type)


def check(case, engine):
    case.check_ids(engine, case.generated_texts(engine))
    case.check_decoded(engine, case.random_ids(engine))


@pytest.fixture(params=["unigram", "bpe"])
def model_type(request):
    return request.param


@pytest.mark.parametrize("name", FILES)
def test_real_models(name, engine):
    check(real(name), engine)


@pytest.mark.parametrize("name", FILES)
def test_corpus_samples(name, engine):
    real(name).check_ids(engine, corpus_sample(engine))


@pytest.mark.parametrize("name", FILES)
@given(text=texts(["<s>", "<unk>", "[REF]"]))
def test_any_text(name, text):
    real(name).check_ids("native", [text])


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_everything(name):
    check_everything(real(name))


def test_unigram_rounds_as_sentencepiece_in_a_long_text():
    real("t5").check_ids("native", [" ".join(corpus("code"))[:300_000]])


@pytest.mark.parametrize("name", OPTIONS)
def test_training_options(name, model_type, engine):
    check(case_of(train(model_type=model_type, **OPTIONS[name])), engine)


@pytest.mark.parametrize("remove_extra_whitespaces", [True, False])
def test_own_normalization_rules(remove_extra_whitespaces, model_type, engine, tmp_path):
    rules = {"a": "b", "ab": " x ", "aba": "", " t": "T", "e": "▁", "!": " ", "1": ""}
    path = tmp_path / "rules.tsv"
    path.write_text(
        "".join(
            "\t".join(" ".join(f"{ord(c):X}" for c in side) for side in rule) + "\n"
            for rule in rules.items()
        )
    )
    model = train(
        model_type=model_type,
        normalization_rule_tsv=str(path),
        remove_extra_whitespaces=remove_extra_whitespaces,
    )
    check(case_of(model), engine)


def tie_scores(proto):
    generator = random.Random(0)
    for piece in proto.pieces:
        piece.score = generator.choice([0.0, -0.0, -1.0, -2.0, 1.0])


def keep_spaces_unescaped(proto):
    proto.normalizer_spec.escape_whitespaces = False
    for piece in proto.pieces:
        piece.piece = piece.piece.replace("▁", " ")


def add_unused_and_long_pieces(proto):
    proto.pieces.add(piece="<unused0>", type=PieceType.UNUSED)
    proto.pieces.add(piece="ab" * 100, score=-1)
    proto.pieces.add(piece="teapot茶")


@pytest.mark.parametrize("edit", [tie_scores, keep_spaces_unescaped, add_unused_and_long_pieces])
def test_edited_models(edit, model_type, engine):
    check(case_of(edited(small(model_type), edit)), engine)


def restrict_vocabulary(proto):
    for piece in proto.pieces[3::3]:
        if len(piece.piece) > 1:
            piece.type = PieceType.UNUSED


def test_unigram_skips_unused_pieces(engine):
    check(case_of(edited(small("unigram"), restrict_vocabulary)), engine)


def test_templates(engine):
    llama, t5 = real("llama2"), real("t5")
    assert llama.runner(engine).encode(["tea", ""], True) == [[1, *llama.encode("tea")], [1]]
    assert t5.runner(engine).encode(["tea"], True) == [[*t5.encode("tea"), 1]]
    assert (llama.definition.start_token_id, llama.definition.end_token_id) == (1, 2)
    assert (t5.definition.start_token_id, t5.definition.pad_token_id) == (None, 0)


@pytest.mark.parametrize("name", FILES)
def test_vocabulary(name):
    processor = SentencePieceProcessor(str(FILES[name]()))
    pieces = processor.id_to_piece(list(range(len(processor))))
    assert real(name).definition.vocabulary() == tuple(pieces)
    assert sentencepiece.looks_like(FILES[name]().read_bytes())


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"model_type": "word"}, "model_type=word"),
        ({"model_type": "char"}, "model_type=char"),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
        ({"user_defined_symbols": ["a  b"]}, "two spaces in a row"),
    ],
)
def test_refused_options(options, name):
    with pytest.raises(UnsupportedError, match=name):
        sentencepiece.read(train(**options))


@pytest.mark.parametrize(
    ("option", "name"),
    [("normalization_rule_tsv", "two spaces"), ("denormalization_rule_tsv", "denormalization")],
)
def test_refused_rules(option, name, tmp_path):
    (tmp_path / "rules.tsv").write_text("9\t20 20\n")
    with pytest.raises(UnsupportedError, match=name):
        sentencepiece.read(train(**{option: str(tmp_path / "rules.tsv")}))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (restrict_vocabulary, "UNUSED"),
        (lambda proto: proto.pieces.add(piece="e☕"), "character '☕'"),
        (lambda proto: proto.pieces.add(piece="e"), "'e' twice"),
        (lambda proto: proto.pieces.add(piece=""), "is empty"),
        (lambda proto: proto.pieces.add(piece="☕", score=float("nan")), "finite"),
        (lambda proto: proto.pieces.pop(0), "0 unknown pieces"),
        (lambda proto: setattr(proto.trainer_spec, "byte_fallback", True), "byte pieces"),
    ],
)
def test_refused_pieces(edit, cause):
    with pytest.raises(TokenizerError, match=cause):
        sentencepiece.read(edited(small("bpe"), edit))
