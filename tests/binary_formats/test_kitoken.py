import functools

import pytest
from hypothesis import given
from kitoken import Kitoken

from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats import kitoken
from tests.binary_formats.running import Case, check_everything, corpus_sample, mistral_file
from tests.binary_formats.samples import WORDS, tiktoken_file, train
from tests.data import hub_file, shared, texts

SOURCES = {
    "llama2.json": lambda: shared("tokenizers/llama2.json"),
    "mistral03.json": lambda: shared("tokenizers/mistral03.json"),
    "mistral_v7": lambda: mistral_file("mistral_instruct_tokenizer_241114.model.v7"),
    "cl100k": lambda: shared("tokenizers/cl100k_base.tiktoken"),
    "tekken": lambda: mistral_file("tekken_240718.json"),
    "roberta": lambda: hub_file("FacebookAI/roberta-base"),
    "bert_cased": lambda: hub_file("google-bert/bert-base-cased"),
    "t5.json": lambda: hub_file("google-t5/t5-small"),
    "t5.model": lambda: hub_file("google-t5/t5-small", "spiece.model"),
    "modernbert": lambda: hub_file("answerdotai/ModernBERT-base"),
    "neox": lambda: shared("tokenizers/gpt_neox.json"),
}
NAMES = ["llama2.kit", *SOURCES]


def converted(path):
    return Kitoken.from_file(str(path)).to_bytes()


def case_of(data):
    reference = Kitoken(data)
    config = reference.config()
    for step in config["normalization"]:
        if "CharsMap" in step:
            # kitoken drops the map's last unit, and aborts on the characters that look it up.
            step["CharsMap"]["map"]["array"].append(0)
            reference.set_config(config)

    def decode(ids, skip):
        return reference.decode(ids, not skip).decode(errors="replace")

    return Case(kitoken.read(data), reference.encode, decode, (*WORDS, "<pad>", "<0x80>", "⁇"))


@functools.cache
def real(name):
    if name == "llama2.kit":
        return case_of(shared("tokenizers/llama2.kit").read_bytes())
    return case_of(converted(SOURCES[name]()))


def configured(source, **config):
    tokenizer = Kitoken(source)
    tokenizer.set_config(tokenizer.config() | config)
    return tokenizer.to_bytes()


def check(case, engine):
    generated = case.generated_texts(engine)
    case.check_ids(engine, generated)
    case.check_decoded(engine, list(map(case.encode, generated)))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "bert_cased"])
def test_real_files(name, engine):
    case = real(name)
    check(case, engine)
    # kitoken decodes to bytes, so it doesn't say how to show ill-formed ones.
    vocabulary = case.definition.vocabulary()
    high_bytes = {i for i, token in enumerate(vocabulary) if token and token.startswith("<0x")}
    case.check_decoded(engine, case.random_ids(engine, leave_out=high_bytes))


def test_graphemes_are_kitokens(engine):
    marks = map(chr, [*range(0x890, 0x904), *range(0x1AB0, 0x1AF0)])
    real("t5.json").check_ids(engine, [f"{mark}aª{mark}b\0{mark}" for mark in marks])


def test_wordpiece(engine):
    case = real("bert_cased")
    generated = case.generated_texts(engine)
    case.check_ids(engine, generated)
    id_rows = list(map(case.encode, generated))
    assert case.runner(engine).decode(id_rows, False) == [case.decode(i, False) for i in id_rows]


def test_wordpiece_decoding_keeps_do_not():
    case = real("bert_cased")
    ids = case.encode("I do not.")
    assert case.decode(ids, False) == "I don't."
    assert case.runner("native").decode([ids], False) == ["I do not."]


@pytest.mark.parametrize("name", NAMES)
def test_corpus_samples(name, engine):
    real(name).check_ids(engine, corpus_sample(engine))


@pytest.mark.parametrize("name", NAMES)
@given(text=texts(["<s>", "<unk>", "[REF]", "[INST]", "<|endoftext|>"]))
def test_any_text(name, text):
    real(name).check_ids("native", [text])


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_everything(name):
    check_everything(real(name))


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("llama2.kit", [1]),
        ("llama2.json", [1]),
        ("tekken", [1]),
        ("cl100k", []),
        ("roberta", [0, 2]),
        ("bert_cased", [101, 102]),
        ("t5.json", [1]),
    ],
)
def test_templates(name, ids):
    assert real(name).runner("native").encode([""], template=True) == [ids]


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_small_sentencepiece_models(model_type, engine):
    model = train(
        model_type=model_type, normalization_rule_name="identity", user_defined_symbols=["ea", "ß"]
    )
    check(case_of(Kitoken(model).to_bytes()), engine)


def split(behavior, **pattern):
    return {"split": [{"Pattern": {"pattern": pattern, "behavior": behavior}}]}


def normalization(*steps):
    return {"normalization": list(steps)}


def strip(left, right):
    return {"Strip": {"character": " ", "left": left, "right": right}}


def extend(pad, right=0):
    return {"Extend": {"character": "a", "left": 1, "right": right, "pad": pad}}


def replace(replacement, **pattern):
    return {"Replace": {"pattern": pattern, "replacement": replacement}}


BEHAVIORS = ["Match", "Remove", "Isolate", "Merge", "MergeLeft", "MergeRight"]
# Every two of these characters merge, so a cut in the wrong place changes the ids.
PAIRS = tiktoken_file(
    [bytes([byte]) for byte in range(256)] + [bytes([a, b]) for a in b" abet" for b in b" abet"]
)


@pytest.mark.parametrize(
    "config",
    [
        *(split(behavior, Character=" ") for behavior in BEHAVIORS),
        *(split(behavior, Regex="[ae]b?| ") for behavior in BEHAVIORS),
        split("Isolate", String="ab"),
        normalization(strip(1, 2), {"Collapse": {"character": " "}}),
        normalization(extend(pad=True), strip(0, 1)),
        normalization("NMT"),
        *(normalization({"Unicode": {"scheme": form}}) for form in ("NFC", "NFD", "NFKC", "NFKD")),
        normalization("NMT", strip(1, 1), extend(pad=False)),
        normalization(strip(2, 9), extend(pad=True)),
        normalization(replace("", String="ab"), extend(pad=False)),
        normalization({"Prepend": {"prepend": "te"}}, replace("$1", Character="e")),
    ],
    ids=str,
)
def test_steps(config):
    check(case_of(configured(PAIRS, **config)), "native")


def test_stored_truncation_is_not_applied():
    truncate = {"Truncate": {"length": 1, "stride": 0, "direction": "Right"}}
    assert kitoken.read(configured(PAIRS, processing=[truncate])) == kitoken.read(configured(PAIRS))


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ({"split": ["UnicodeScript"]}, "UnicodeScript split"),
        (split("Isolate", Character="é"), "Isolate split at the character 'é'"),
        (normalization({"CaseFold": {"upper": True}}), "CaseFold"),
        (normalization({"Append": {"append": "a"}}), "Append"),
        (normalization(extend(pad=False, right=1)), "Extend"),
        (normalization(replace("$1", Regex="(a)")), "group reference"),
        (normalization(replace("", Regex="."), extend(pad=False)), "Extend .* after this Replace"),
        ({"processing": [{"Collapse": {"id": 7}}]}, "Collapse processing"),
        ({"decoding": [strip(1, 0)]}, "Strip decoding"),
        ({"templates": [{"content": "</w>", "position": "WordEnd"}]}, "WordEnd"),
    ],
)
def test_refused_steps(config, name):
    with pytest.raises(UnsupportedError, match=name):
        kitoken.read(configured(PAIRS, **config))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"byte_fallback": True}, "Unigram model with the fallback Bytes"),
        ({"remove_extra_whitespaces": False}, "doesn't collapse unknown"),
        ({"add_dummy_prefix": False}, "across words"),
        ({"user_defined_symbols": ["s>"]}, "overlaps a priority token"),
    ],
)
def test_refused_models(options, name):
    with pytest.raises(UnsupportedError, match=name):
        kitoken.read(Kitoken(train(normalization_rule_name="identity", **options)).to_bytes())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"kitoken", "cut short"),
        (b"kitoken\0\2", "version 0.2"),
        (b"kitoken\0\1\0\0\0\7", "model 7 doesn't exist"),
        (b"kitoken\0\1\0\0\0\0\xff\xff\xff\xff\x0f", "limit"),
        (b"kitoken\0\1\1\xff", "not UTF-8"),
    ],
)
def test_damaged_files(data, cause):
    assert kitoken.looks_like(data)
    with pytest.raises(TokenizerError, match=cause):
        kitoken.read(data)
