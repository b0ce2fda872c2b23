"""Telling what a source is, and saying what is wrong with it."""

import io
import subprocess
import sys

import pytest

from kerastok import formats, limits
from kerastok.errors import TokenizerError
from kerastok.formats import files, ktok
from tests import data
from tests.formats import documents, running

JSON = documents.encoded(documents.document())
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


def test_every_kind_of_source_gives_the_same(tmp_path, monkeypatch):
    expected = formats.read(JSON)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, content in [("tokenizer.json", JSON), ("misnamed.txt", ktok.to_bytes(expected))]:
        path = tmp_path / name
        path.write_bytes(content)
        for source in (path, str(path), f"~/{name}", bytearray(content), io.BytesIO(content)):
            assert formats.read(source) == expected
    assert formats.read(tmp_path) == expected


@pytest.mark.parametrize("name", ["llama2.model", "llama2.kit", "llama2.json"])
def test_format_is_told_from_the_content(name):
    definition = formats.read(data.shared(f"tokenizers/{name}").read_bytes())
    assert running.ids_of(definition, "Hello")[0][-1] == 15043


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "too short"),
        (b"{}", "too short"),
        (b"\x89KTOK\r\n", "too short"),
        (POINTER, "Git LFS pointer.*git lfs pull"),
        (b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML page"),
        (b'<html lang="en">\n[UNK]\n</html>', "HTML page"),
        (JSON[:-40], "damaged or cut short"),
        (b"PK\x03\x04\x14\x00\x00\x00\xff", "no known format"),
        (b"Entry not found", "no known format"),
        (b'{"error": "not found"}', "no known format"),
        (b'{"tea": 0, "cup": 1}', "without its merges"),
        (b"#version: 0.2\nt e\n", "without their vocabulary"),
        (b'{"tokenizer_class": "BertTokenizer"}', "settings"),
        (b'{"model":' + b"[" * 100_000, "nested too deeply"),
        (b'{"model":' + b"1" * 100_000 + b"}", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_is_named_with_the_cause(tmp_path, content, message):
    (tmp_path / "tokenizer.json").write_bytes(content)
    for source in (tmp_path, tmp_path / "tokenizer.json"):
        with pytest.raises(TokenizerError, match=f"tokenizer.json: .*{message}"):
            formats.read(source)


def test_steps_may_be_nested_up_to_the_limit():
    step = documents.kind("NFC")
    for _ in range(limits.MAX_STEPS - 1):
        step = documents.kind("Sequence", normalizers=[step])
    assert len(formats.read(documents.encoded(documents.document(normalizer=step))).normalizer) == 1
    step = documents.kind("Sequence", normalizers=[step])
    with pytest.raises(TokenizerError, match=r"nested.*limit is 64"):
        formats.read(documents.encoded(documents.document(normalizer=step)))


def test_settings_may_hold_the_infinity_that_python_writes():
    assert files.parse_json(b'{"limit": Infinity}') == {"limit": float("inf")}


def test_endless_lists_are_refused_before_they_are_made():
    with pytest.raises(TokenizerError, match="more lists and objects"):
        formats.read(b'{"model":[' + b"[]," * 7_000_000)


def test_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    class Endless:
        def read(self, size):
            return bytes(size)

    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    (tmp_path / "large").write_bytes(JSON)
    for source in (tmp_path / "large", JSON, Endless()):
        with pytest.raises(TokenizerError, match="limit of 1,000 bytes"):
            formats.read(source)


def test_wrong_type_of_source():
    with pytest.raises(TypeError, match="hub id, a path, bytes"):
        formats.read(["[UNK]"])
    with pytest.raises(TypeError, match="binary mode"):
        formats.read(io.StringIO("[UNK]"))


def test_option_that_the_format_has_no_use_for_is_refused():
    with pytest.raises(TokenizerError, match="no option 'pattern'"):
        formats.read(JSON, pattern=r"\w+")


def test_bare_vocab_txt_tells_whether_it_is_cased():
    uncased, cased = b"[UNK]\n<S>\ntea\n", b"[UNK]\n<S>\ntea\nCup\n"
    assert running.ids_of(formats.read(uncased), "Téa") == [[2]]
    assert running.ids_of(formats.read(cased), "Tea Cup") == [[0, 3]]
    assert running.ids_of(formats.read(cased, lowercase=True), "Tea Cup") == [[2, 0]]


def test_path_of_a_refused_tokenizer_json(tmp_path):
    with pytest.raises(TokenizerError, match=r"no Hugging Face tokenizer.json"):
        formats.tokenizer_json_path(tmp_path)
    path = tmp_path / "tokenizer.json"
    path.write_bytes(documents.encoded(documents.document(documents.bpe(dropout=0.5))))
    assert formats.tokenizer_json_path(tmp_path) == formats.tokenizer_json_path(path) == path


def test_reading_imports_no_framework():
    code = "import sys, kerastok.formats; print({'tensorflow', 'keras'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
