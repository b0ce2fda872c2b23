import base64
import dataclasses
import itertools
import json
import struct
import typing
import zlib

import pytest

from kerastok import definition as d
from kerastok import formats, limits
from kerastok.compile import Compiled
from kerastok.errors import TokenizerError
from kerastok.formats import ktok
from tests import data
from tests.formats import documents, models, running

VERSION_1 = data.ROOT / "saved_models" / "format-v1"
VERSION_2 = VERSION_1.with_name("format-v2")
PATTERN = d.Pattern(r"\s", "rust")
# Not a tokenizer that runs: every stored name, with values that aren't the defaults.
EVERY_NAME = d.Definition(
    d.BPE(("a", None, "é\n"), (("a", " "),), (1, None, 0), 2, True, True, True, "</w>", True),
    (d.AddedToken("X", 3, False, False, "x", True, True, True),),
    (
        d.UnicodeForm("NFKD"),
        d.BertNormalize(False, False, True, True),
        d.NamedMap("nmt"),
        d.CustomMap((("a", "bc"),)),
        d.Precompiled(b"\x00\xff", True, ("a",)),
        d.Replace(PATTERN, "_"),
        d.Strip(True, False),
        d.Prepend("_"),
        d.TileOffsets(),
    ),
    (d.Split(PATTERN, "removed", True), d.Metaspace("_", "first", False), d.ByteLevel(True, False)),
    d.Template((d.TokenSlot(3, 1), d.TextSlot(0, 2)), (d.TextSlot(1), d.TextSlot(0)), True, True),
    (
        d.DecodeByteLevel(True),
        d.DecodeWordPiece("@", False, True),
        d.DecodeSpaced(),
        d.DecodeMetaspace("_", False),
        d.DecodeSuffix("$"),
        d.DecodeReplace("a", "b"),
        d.DecodeByteFallback(),
        d.DecodeFuse(),
        d.DecodeStrip(" ", 1, 2),
        d.DecodeSentencePiece(((0, "?"),), True, False, True),
    ),
    1,
    2,
    3,
)
OTHER_MODELS = [
    d.WordPiece(("a", ""), 1, "@", None, "byte"),
    d.Unigram(("a", None, "b"), (-0.1, None, 5e-324), 1, -10.1, True, "float32"),
    d.WordLevel(("a", "b"), 1),
]
SMALLEST = {"model": {"type": "word_piece", "vocabulary": ["[UNK]"], "unknown_id": 0}}


def wrap(body, version=1):
    """The layout that docs/formats.md states."""
    return b"\x89KTOK\r\n\x1a" + struct.pack("<III", version, len(body), zlib.crc32(body)) + body


def pack(document):
    return wrap(zlib.compress(json.dumps(document).encode()))


def unpack(file):
    return json.loads(zlib.decompress(file[20:]))


@pytest.mark.parametrize("model", [EVERY_NAME.model, *OTHER_MODELS])
def test_every_field_survives(model):
    definition = dataclasses.replace(EVERY_NAME, model=model)
    assert ktok.from_bytes(ktok.to_bytes(definition)) == definition


def test_every_class_is_covered():
    parts = [EVERY_NAME.model, *OTHER_MODELS, *EVERY_NAME.normalizer, *EVERY_NAME.splitter]
    classes = typing.get_args(d.Model | d.Step | d.DecodeStep)
    assert set(map(type, [*parts, *EVERY_NAME.decoder])) == set(classes)


def test_version_1_names_are_still_read():
    assert formats.read(VERSION_1 / "every-name.ktok") == EVERY_NAME


@pytest.mark.parametrize("name", ["bpe", "word-piece", "unigram"])
@pytest.mark.parametrize(
    "runner_class", [running.Native, pytest.param(running.Portable, marks=pytest.mark.thorough)]
)
def test_version_1_file_gives_the_ids_of_tokenizers(name, runner_class):
    expected = json.loads((VERSION_1 / "ktok-ids.json").read_bytes())[name]
    batch = runner_class(formats.read(VERSION_1 / f"{name}.ktok")).tokenize(list(expected))
    assert running.rows(batch.ids, batch.row_splits) == list(expected.values())


def test_version_2_file_gives_the_ids_of_tokenizers():
    expected = json.loads((VERSION_2 / "ktok-ids.json").read_bytes())["bpe"]
    definition = formats.read(VERSION_2 / "bpe.ktok")
    assert (VERSION_2 / "bpe.ktok").read_bytes()[8] == 2
    assert running.ids_of(definition, *expected) == list(expected.values())


def test_only_a_model_with_many_merges_gets_version_2():
    letters = [chr(0x4E00 + n) for n in range(257)]
    pairs = tuple(itertools.product(letters, letters))
    vocabulary = (*letters, *map("".join, pairs))
    small, large = (d.Definition(d.BPE(vocabulary, merges)) for merges in (pairs[: 1 << 16], pairs))
    files = [ktok.to_bytes(small), ktok.to_bytes(large), ktok.to_bytes(large, version=1)]
    assert [file[8] for file in files] == [1, 2, 1]
    read = ktok.from_bytes(files[1])
    assert read == large == ktok.from_bytes(files[2])
    assert [ktok.to_bytes(read), ktok.to_bytes(read, version=1)] == files[1:]
    assert running.ids_of(read, vocabulary[-1]) == [[len(vocabulary) - 1]]


@pytest.mark.parametrize(
    ("ids", "message"),
    [([0, 1, 3], "outside the vocabulary"), ([0, 1, 1], "don't make its result"), ([0], "fit")],
)
def test_numbered_merges_are_checked(ids, message):
    text = json.dumps({"model": {"type": "bpe", "vocabulary": ["t", "e", "te"]}}).encode()
    columns = b"".join(id.to_bytes(3, "little") for id in ids)
    with pytest.raises(TokenizerError, match=message):
        Compiled(ktok.from_bytes(wrap(zlib.compress(text + b"\n" + columns), version=2)))


def test_docs_list_every_stored_name():
    page = (data.ROOT / "docs" / "formats.md").read_text("utf-8").partition("### Names")[2]
    names = set()

    def collect(pairs):
        names.update(value if name == "type" else name for name, value in pairs)

    for model in (EVERY_NAME.model, *OTHER_MODELS):
        file = ktok.to_bytes(dataclasses.replace(EVERY_NAME, model=model))
        json.loads(zlib.decompress(file[20:]), object_pairs_hook=collect)
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", models.ALL)
def test_file_is_smaller_than_its_tokenizer_json(name):
    file = ktok.to_bytes(models.definition(name))
    assert len(file) < models.path(name).stat().st_size / 2
    assert ktok.from_bytes(file) == models.definition(name)


def test_equal_definitions_give_equal_bytes():
    file = ktok.to_bytes(formats.read(documents.encoded(documents.DOCUMENTS["Unigram"])))
    reordered = dict(reversed(unpack(file).items()))
    assert ktok.to_bytes(ktok.from_bytes(pack(reordered))) == file


def test_missing_fields_take_their_defaults():
    assert ktok.from_bytes(pack(SMALLEST)) == d.Definition(d.WordPiece(("[UNK]",), 0))


GOOD = pack(SMALLEST)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (GOOD[:12], "too short for a .ktok"),
        (GOOD[:-3], "too short: its last 3 bytes"),
        (b"NOTOURS!" + GOOD[8:], "its magic is b'NOTOURS!'"),
        (GOOD.replace(b"\r\n", b"\n"), "its magic"),
        (GOOD[:8] + b"\x03" + GOOD[9:], "version 3, which is newer.*Upgrade"),
        (GOOD[:-9] + b"?" + GOOD[-8:], "damaged: its checksum"),
        (GOOD + b"\n", "damaged"),
        (wrap(b"not zlib"), "damaged: its data doesn't decompress"),
        (wrap(GOOD[20:-5]), "damaged: its compressed data"),
        (pack([]), "must be an object"),
        (pack({}), "definition.model is missing"),
        (pack(SMALLEST | {"future": 1}), "the field 'future'.*upgrade"),
        (pack(SMALLEST | {"splitter": [{"type": "future"}]}), "the type 'future'.*upgrade"),
        (pack(SMALLEST | {"pad_token_id": True}), "pad_token_id must be a whole number"),
        (pack(SMALLEST | {"added_tokens": [{"text": "a", "id": 2**40}]}), "id must be from 0"),
        (pack(SMALLEST | {"added_tokens": [{"text": "\udc00", "id": 1}]}), "surrogate"),
        (pack(SMALLEST | {"normalizer": [{"type": "tile_offsets"}] * 65}), "limit is 64"),
        (pack({"model": {"type": "bpe", "vocabulary": [1]}}), r"vocabulary\[0\] must be a string"),
        (pack({"model": {"type": "bpe", "vocabulary": [], "merges": ["a"]}}), "even number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_gets_its_own_error(tmp_path, file, message):
    (tmp_path / "bad.ktok").write_bytes(file)
    with pytest.raises(TokenizerError, match=f"bad.ktok: .*{message}"):
        formats.read(tmp_path / "bad.ktok")


def test_any_changed_bit_is_noticed():
    for position in range(len(GOOD) * 8):
        changed = bytearray(GOOD)
        changed[position // 8] ^= 1 << position % 8
        with pytest.raises(TokenizerError):
            ktok.from_bytes(bytes(changed))


def test_scores_must_be_finite():
    document = unpack(ktok.to_bytes(d.Definition(OTHER_MODELS[1])))
    document["model"]["scores"] = base64.b64encode(struct.pack("<d", float("inf"))).decode()
    with pytest.raises(TokenizerError, match="finite"):
        ktok.from_bytes(pack(document))


def test_decompressed_size_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", 10_000)
    with pytest.raises(TokenizerError, match=r"decompressed size.*10,000"):
        ktok.from_bytes(wrap(zlib.compress(b" " * 1_000_000)))
