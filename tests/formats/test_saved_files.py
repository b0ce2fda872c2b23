"""Files as people save them."""

import json

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from kerastok import formats
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import TokenizerError
from kerastok.formats import families
from kerastok.formats.vocabulary import read_merges, read_vocabulary, token_ids
from tests.formats import documents, running

MERGES = "#version: 0.2\n# #\nt e\nte a\nĠ tea\n"
VOCABULARY = documents.numbered([*ALPHABET, "##", "te", "tea", "Ġtea", "<|endoftext|>"])
FOLDERS = {
    "vocab.txt": {"vocab.txt": "[UNK]\n[PAD]\n[CLS]\n[SEP]\n#\ncafé\ntea\n"},
    "vocab.json": {
        "vocab.json": json.dumps(VOCABULARY, ensure_ascii=False, indent=1) + "\n",
        "merges.txt": MERGES,
        "tokenizer_config.json": '{\n"pad_token": "<pad>"\n}\n',
    },
    "tokenizer.json": {"tokenizer.json": json.dumps(documents.document(), indent=1) + "\n"},
}
SAVED = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no last newline": lambda text: text.rstrip("\n"),
    "blank last line": lambda text: text + "\n",
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "all at once": lambda text: "\ufeff" + (text + "\n").replace("\n", "\r\n"),
}


def save(folder, files, change=str, encoding="utf-8"):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(change(text).encode(encoding))
    return folder


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("kind", FOLDERS)
def test_same_result_as_the_clean_file(tmp_path, kind, way):
    clean = save(tmp_path / "clean", FOLDERS[kind])
    saved = save(tmp_path / "mes modèles", FOLDERS[kind], SAVED[way])
    assert formats.read(saved) == formats.read(clean)
    if len(FOLDERS[kind]) == 1:
        assert formats.read(str(saved / kind)) == formats.read(clean)


def test_merges_with_or_without_the_version_line(tmp_path):
    save(tmp_path, {"with": MERGES, "without": MERGES.partition("\n")[2]})
    assert read_merges(tmp_path / "with") == read_merges(tmp_path / "without")
    definition = families.gpt2_definition(VOCABULARY, tmp_path / "without")
    assert running.ids_of(definition, "## tea") == [[256, 259]]


@pytest.mark.parametrize(
    ("text", "id"),
    [
        ("[UNK]\ntea\n\u2028\n\x85\ncup\n", 4),
        ("[UNK]\ntea\n\n\ncup\n", 4),
        ("[UNK]\ntea\na\rb\ncup\n", 3),
        ("[UNK]\ncup\ntea\ncup\n", 3),
        ("\n[UNK]\ncup", 2),
        ('{\n"\n[UNK]\ncup', 3),
        ('[\n"\n[UNK]\ncup', 3),
    ],
)
def test_an_id_is_a_line_number(tmp_path, text, id):
    path = save(tmp_path, {"vocab.txt": text}) / "vocab.txt"
    for definition in (families.word_piece_definition(path), formats.read(path)):
        assert running.ids_of(definition, "cup") == [[id]]


@given(st.lists(st.text("ab# \t\r\v\x1c\x85\xa0\u2028", max_size=3)))
def test_lines_are_read_as_tokenizers_reads_them(tmp_path_factory, lines):
    text = "\n".join(["[UNK]", *lines, ""])
    path = save(tmp_path_factory.getbasetemp(), {"lines.txt": text}) / "lines.txt"
    expected = tokenizers.models.WordPiece.read_file(str(path))
    expected.pop("", None)
    ids = token_ids(read_vocabulary(path))
    assert {token: id for token, id in ids.items() if token in expected} == expected
    assert not any(token.strip() for token in ids.keys() - expected.keys())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    files = {"vocab.txt": "[UNK]\ncafé\n", "vocab.json": '{"é": 0}', "merges.txt": "f é\n"}
    if encoding != "cp1252":  # ASCII alone, without a BOM, is well-formed UTF-8 with NULs
        files = {name: text.replace("é", "e") for name, text in files.items()}
    save(tmp_path, files, encoding=encoding)
    for read, name in [
        (read_vocabulary, "vocab.txt"),
        (read_vocabulary, "vocab.json"),
        (read_merges, "merges.txt"),
        (formats.read, "vocab.txt"),
    ]:
        with pytest.raises(TokenizerError, match=f"{name}: .*not UTF-8.*save it as UTF-8"):
            read(tmp_path / name)


def test_carriage_returns_alone_are_named(tmp_path):
    save(tmp_path, FOLDERS["vocab.txt"], lambda text: text.replace("\n", "\r"))
    with pytest.raises(TokenizerError, match="carriage return"):
        formats.read(tmp_path / "vocab.txt")


@pytest.mark.parametrize("merges", [MERGES, MERGES.partition("\n")[2]])
def test_swapped_vocabulary_and_merges_are_named(tmp_path, merges):
    save(tmp_path, FOLDERS["vocab.json"] | {"merges.txt": merges})
    pairs = [tuple(line.split()) for line in merges.splitlines()]
    for first, second in [
        (tmp_path / "merges.txt", tmp_path / "vocab.json"),
        (VOCABULARY, tmp_path / "vocab.json"),
        (merges.splitlines(), VOCABULARY),
        (pairs, VOCABULARY),
        (VOCABULARY, VOCABULARY),
        (VOCABULARY, list(VOCABULARY)),
    ]:
        with pytest.raises(TokenizerError, match="swapped"):
            families.gpt2_definition(first, second)


@pytest.mark.parametrize(
    ("text", "cause"), [('// saved\n{\n"tea": 0\n}', "JSON is damaged"), ("7", "must be an object")]
)
def test_a_json_vocabulary_is_never_read_as_lines(text, cause, tmp_path):
    (tmp_path / "vocab.json").write_text(text)
    with pytest.raises(TokenizerError, match=cause):
        read_vocabulary(tmp_path / "vocab.json")
