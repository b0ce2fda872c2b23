import json
import math

import msgspec
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from kerastok import formats
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats.huggingface import merges, numbers
from tests.formats import documents, models, running
from tests.formats.documents import added, bpe, document, kind, unigram, word_piece


def read(document):
    return formats.read(documents.encoded(document))


def twice(processor):
    return kind("Sequence", processors=[processor, processor])


@pytest.mark.parametrize(
    ("refused", "name"),
    [
        (document({"type": "Future", "vocab": {"a": 0}}), "Future"),
        (document(bpe(dropout=0.1)), "dropout"),
        (document(bpe(continuing_subword_prefix="##")), "continuing_subword_prefix"),
        (document(unigram(unk_id=None)), "unk_id"),
        (document(normalizer=kind("Future")), "Future"),
        (document(pre_tokenizer=kind("UnicodeScripts")), "UnicodeScripts"),
        (document(pre_tokenizer=kind("FixedLength", length=3)), "FixedLength"),
        (document(decoder=kind("CTC")), "CTC"),
        (document(decoder=documents.replace("", Regex="a+")), "Replace"),
        (document(post_processor=kind("Future")), "Future"),
        (document(post_processor=twice(documents.template("<s> A", "A B"))), "two templates"),
        (document(post_processor=twice(documents.byte_level(True, True))), "twice"),
        (document(post_processor=documents.template("A A", "A B")), "exactly once"),
        (document(version="2.0"), "version '2.0'"),
    ],
)
def test_unsupported_component_is_refused_by_name(refused, name):
    with pytest.raises(UnsupportedError, match=name):
        read(refused)


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        (document(bpe(merges=[["a", "q"]])), "don't belong together.*'q'"),
        (document(bpe(merges=["a b c"])), r"model.merges\[0\] must be two tokens"),
        (document(bpe(vocab={"a": 0, "b": 0})), "'a' and 'b' both have the id 0"),
        (document(bpe(vocab={"a": 10**12})), r"model.vocab\['a'\] must be from 0 to the limit"),
        (document(word_piece() | {"unk_token": "[UNK]"}), r"lacks '\[UNK\]'"),
        (document(bpe(unk_token="[UNK]")), r"lacks '\[UNK\]'.*unk_token"),
        (document(documents.word_level() | {"unk_token": "[UNK]"}), r"lacks '\[UNK\]'"),
        (document(unigram(vocab=[["a", math.nan]])), "not finite"),
        (document(unigram(unk_id=9999)), "model.unk_id must be below"),
        (document(normalizer=kind("Prepend")), "normalizer.prepend is missing"),
        (document(added_tokens=[added(7)]), r"added_tokens\[3\].content must be a string, not 7"),
        (document(added_tokens=[added("\ud800")]), "surrogate"),
    ],
)
def test_damaged_file_says_where(damaged, message):
    with pytest.raises(TokenizerError, match=message):
        read(damaged)


def test_absent_unknown_token_that_no_text_needs_is_accepted():
    falls_back = document(bpe(more=documents.BYTES, byte_fallback=True, unk_token="[UNK]"))
    all_bytes = documents.byte_document()
    all_bytes["model"]["unk_token"] = "[UNK]"
    for stated in falls_back, all_bytes:
        runner, texts = running.Native(read(stated)), running.generated_texts(50)
        running.assert_same_ids(runner, running.reference(stated), texts)


PIECES = st.text(
    ['"', "\\", ",", "[", "]", " ", "\n", "\1", "é", "😀", "a"], min_size=1, max_size=11
)


@settings(max_examples=200)
@given(st.lists(st.tuples(PIECES, PIECES), min_size=1, max_size=6), *[st.booleans()] * 3)
def test_scanned_merges_are_those_that_are_parsed(pairs, as_lines, escaped, lacks_one):
    tokens = tuple(dict.fromkeys(token for pair in pairs for token in (*pair, "".join(pair))))
    tokens = tokens[lacks_one:]
    entries = list(map(" ".join, pairs)) if as_lines else pairs
    text = json.dumps(entries, ensure_ascii=escaped, indent=1)
    found = merges.scan(msgspec.Raw(text.encode()), tokens)
    if (
        lacks_one
        or (as_lines and " " in "".join(tokens))
        or (escaped and not "".join(tokens).isascii())
    ):
        assert found is None
    else:
        assert found.tolist() == [[*map(tokens.index, (*pair, "".join(pair)))] for pair in pairs]


@pytest.mark.parametrize(
    "text",
    [
        '[["t","e",1,"t","e"]]',
        '[["t","e"],1,["t","e"]]',
        '[{"t":"e"}]',
        '[["t"],["e"]]',
        '["t e",["t","e"]]',
        '["t","e"]',
        '["t e t e"]',
        '[[["t","e"]]]',
        "[]",
    ],
)
def test_what_is_no_list_of_merges_is_not_scanned(text):
    assert merges.scan(msgspec.Raw(text.encode()), ("t", "e", "te")) is None


def test_stated_ids_of_added_tokens_are_ignored_as_in_tokenizers():
    stated = document(added_tokens=[added("<x>") | {"id": 900}, added("tea") | {"id": 901}])
    tokenizer = running.reference(stated)
    assert running.ids_of(read(stated), "<x>tea") == [tokenizer.encode("<x>tea").ids]
    assert read(stated).vocabulary_size() == tokenizer.get_vocab_size() < 900


def test_stored_padding_and_truncation_are_not_applied():
    definition = models.definition("sentence-transformers/all-MiniLM-L6-v2")
    assert list(map(len, running.ids_of(definition, "tea", "tea " * 300))) == [3, 302]


def test_old_metaspace_without_prefix_space():
    old = document(pre_tokenizer=kind("Metaspace", replacement="▁", add_prefix_space=False))
    tokenizer = running.reference(document(pre_tokenizer=documents.metaspace("never")))
    assert running.ids_of(read(old), "a tea") == [tokenizer.encode("a tea").ids]


@pytest.mark.parametrize(
    ("name", "start", "end", "pad"),
    [
        ("openai-community/gpt2", 50256, 50256, 0),
        ("FacebookAI/roberta-base", 0, 2, 1),
        ("google-bert/bert-base-uncased", 101, 102, 0),
        ("google-t5/t5-small", None, 1, 0),
        ("answerdotai/ModernBERT-base", 50281, 50282, 50283),
        ("sentence-transformers/all-mpnet-base-v2", 0, 2, 1),
        ("clip_base.json", 49406, 49407, 0),
        ("gpt_neox.json", 0, 0, 1),
        ("llama2.json", 1, 2, 0),
    ],
)
def test_start_end_and_pad_ids(name, start, end, pad):
    found = models.definition(name)
    assert (found.start_token_id, found.end_token_id, found.pad_token_id) == (start, end, pad)


def scores_in_tokenizers(text):
    model = json.loads(tokenizers.Tokenizer.from_str(text).to_str())["model"]
    return [score for _, score in model["vocab"]]


def test_scores_are_read_as_tokenizers_reads_them():
    name = "google-t5/t5-small"
    text = models.path(name).read_text("utf-8")
    nearest = [score for _, score in json.loads(text)["model"]["vocab"]]
    assert list(models.definition(name).model.scores) == scores_in_tokenizers(text) != nearest


DECIMALS = st.from_regex(
    r"-?(0|[1-9][0-9]{0,24})\.[0-9]{1,28}([eE][-+]?[0-9]{1,2})?", fullmatch=True
)


@given(st.lists(DECIMALS | st.floats(-1e300, 1e300).map(repr), min_size=1))
def test_any_decimal_is_read_as_tokenizers_reads_it(decimals):
    entries = ", ".join(f'["{index}", {text}]' for index, text in enumerate(decimals))
    text = f'{{"model": {{"type": "Unigram", "unk_id": 0, "vocab": [{entries}]}}}}'
    assert list(map(numbers.parse_float, decimals)) == scores_in_tokenizers(text)
