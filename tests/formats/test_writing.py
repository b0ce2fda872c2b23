"""What kerastok writes as tokenizer.json gives the same ids in `tokenizers`."""

import base64
import dataclasses
import itertools
import random

import pytest
import tiktoken
import tokenizers

from kerastok import formats
from kerastok.definition import Pattern, Split
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import UnsupportedError
from kerastok.formats import families, huggingface
from kerastok.formats.tiktoken.encodings import ENCODINGS
from tests import data
from tests.formats import documents, models, running


def written(definition):
    return tokenizers.Tokenizer.from_buffer(huggingface.to_bytes(definition))


def results(tokenizer, texts):
    encodings = tokenizer.encode_batch([*texts, *itertools.pairwise(texts[:20])])
    decoded = tokenizer.decode_batch([encoding.ids for encoding in encodings if encoding.ids])
    return [(e.ids, e.offsets, e.type_ids) for e in encodings], decoded


@pytest.mark.parametrize("name", documents.DOCUMENTS)
def test_component_survives(name):
    document = documents.DOCUMENTS[name]
    definition = formats.read(documents.encoded(document))
    texts = running.generated_texts(60, documents.ADDED + documents.SPECIAL)
    assert results(written(definition), texts) == results(running.reference(document), texts)
    assert formats.read(huggingface.to_bytes(definition)) == definition


@pytest.mark.parametrize("name", ["google-t5/t5-small", "FacebookAI/roberta-base"])
def test_published_tokenizer_survives(name):
    definition, texts = models.definition(name), running.generated_texts(300)
    original = running.reference(models.path(name))
    assert results(written(definition), texts) == results(original, texts)
    assert formats.read(huggingface.to_bytes(definition)) == definition


def matching_special_tokens(definition):
    tokens = (dataclasses.replace(token, matched=True) for token in definition.added_tokens)
    return dataclasses.replace(definition, added_tokens=tuple(tokens))


def check_against_tiktoken(file, pattern, special, texts):
    ranks = {base64.b64decode(t): int(rank) for t, rank in map(bytes.split, file.splitlines())}
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special)
    definition = formats.read(file, pattern=pattern, special_tokens=special)
    tokenizer = written(matching_special_tokens(definition))
    for text, result in zip(texts, tokenizer.encode_batch(texts), strict=True):
        assert result.ids == encoding.encode(text, allowed_special="all"), ascii(text)
    assert tokenizer.decode(list(special.values()), False) == "".join(special)


@pytest.mark.parametrize("seed", range(8))
def test_ranks_in_any_order_become_merges(seed):
    generator = random.Random(seed)
    longer = {bytes(generator.choices(b"ab", k=generator.randint(2, 6))) for _ in range(50)}
    tokens = [bytes([byte]) for byte in range(256)] + generator.sample(sorted(longer), len(longer))
    file = b"".join(b"%s %d\n" % (base64.b64encode(t), rank) for rank, t in enumerate(tokens))
    texts = ["".join(generator.choices("ab", k=length % 30)) for length in range(300)]
    pattern = list(ENCODINGS.values())[seed % len(ENCODINGS)].pattern
    texts += running.generated_texts(100, ["<|end|>", "12345", " \n "])
    check_against_tiktoken(file, pattern, {"<|end|>": 400}, texts)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["p50k_base", "cl100k_base", "o200k_base"])
def test_openai_encoding_becomes_tokenizer_json(name):
    known = next(encoding for encoding in ENCODINGS.values() if encoding.name == name)
    texts = running.generated_texts(5000, known.special_tokens)
    texts += [text for corpus in data.CORPORA for text in data.corpus(corpus)[::20]]
    file = data.shared(f"tokenizers/{name}.tiktoken").read_bytes()
    check_against_tiktoken(file, known.pattern, known.special_tokens, texts)


@pytest.mark.filterwarnings("ignore:The vocabulary doesn't cover")
def test_what_would_give_other_ids_is_refused_by_name():
    complete = families.byte_pair_definition([*ALPHABET], [])
    unigram = formats.read(documents.encoded(documents.DOCUMENTS["Unigram"]))
    single = dataclasses.replace(unigram.model, precision="float32")
    refused = {
        "doesn't cover all bytes": families.byte_pair_definition(["aa"], ["a a"]),
        "--match-special-tokens": families.word_piece_definition(
            ["[UNK]"], special_tokens_in_strings=False
        ),
        "float32": dataclasses.replace(unigram, model=single),
        "the pattern": dataclasses.replace(complete, splitter=(Split(Pattern(r"\w+", "rust")),)),
    }
    for name, definition in refused.items():
        with pytest.raises(UnsupportedError, match=name):
            huggingface.to_bytes(definition)


@pytest.mark.parametrize("option", [{"split_special_tokens": True}, {"prefix": "query: "}])
def test_options_that_the_file_cannot_hold_are_refused(option):
    definition = dataclasses.replace(
        formats.read(documents.encoded(documents.document())), **option
    )
    with pytest.raises(UnsupportedError, match=next(iter(option))):
        huggingface.to_bytes(definition)
