"""A damaged file is refused with a TokenizerError, or is a tokenizer that runs."""

import functools
import json
import random

import pytest
from kitoken import Kitoken

from kerastok.errors import TokenizerError
from kerastok.formats import files, kitoken, sentencepiece, tiktoken
from kerastok.formats.tiktoken import tekken
from tests.binary_formats.running import NativeRunner
from tests.binary_formats.samples import PATTERN, tekken_document, tiktoken_file, train


@functools.cache
def model(model_type):
    return train(model_type=model_type, normalization_rule_name="identity", control_symbols=["<c>"])


FORMATS = {
    "unigram": (lambda: model("unigram"), sentencepiece.read),
    "bpe": (lambda: model("bpe"), sentencepiece.read),
    "tiktoken": (tiktoken_file, functools.partial(tiktoken.read, pattern=PATTERN)),
    "tekken": (
        lambda: json.dumps(tekken_document()).encode(),
        lambda data: tekken.read(files.parse_json(data)),
    ),
    "kit_unigram": (lambda: Kitoken(model("unigram")).to_bytes(), kitoken.read),
    "kit_bpe": (lambda: Kitoken(model("bpe")).to_bytes(), kitoken.read),
    "kit_bytes": (lambda: Kitoken(tiktoken_file()).to_bytes(), kitoken.read),
}


def mutated(data, generator):
    """Settings are at a file's ends, so those are hit as often as the rest."""
    near = generator.randrange(200)
    position = generator.choice([near, len(data) - 1 - near, generator.randrange(len(data))])
    new = generator.choice([generator.randbytes(1), b"", b"\0", b"\1", b"9", b"\xff" * 4 + b"\x0f"])
    return data[:position] + new + data[position + generator.choice([0, 1, 1, 1, 4]) :]


@pytest.mark.parametrize("count", [60, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FORMATS)
def test_mutations(name, count):
    make, read = FORMATS[name]
    data, generator, refused = make(), random.Random(0), 0
    for _ in range(count):
        try:
            runner = NativeRunner(read(mutated(data, generator)))
        except TokenizerError:
            refused += 1
        else:
            assert len(runner.encode(["the tea  茶 <s>☕", ""])) == 2
    assert 0 < refused < count


@pytest.mark.parametrize("name", ["unigram", "kit_unigram"])
def test_a_binary_file_that_is_cut_short_is_refused(name):
    make, read = FORMATS[name]
    data = make()
    for size in [*range(100), *range(100, len(data), 41), *range(len(data) - 150, len(data))]:
        with pytest.raises(TokenizerError, match="cut short"):
            read(data[:size])


@pytest.mark.parametrize(
    ("unit", "cause"), [(b"\x12\0", "settings"), (b"\n\x08\n\1a\x15\0\0\0\0", "limit")]
)
def test_endless_sentencepiece_files(unit, cause):
    with pytest.raises(TokenizerError, match=cause):
        sentencepiece.read(unit * (3 << 20))
