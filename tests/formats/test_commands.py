import base64

import pytest
import tokenizers

from kerastok import formats
from kerastok.cli import main
from tests.formats import documents, running

DOCUMENT = documents.DOCUMENTS["post-processor Roberta True False"]


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.json").write_bytes(documents.encoded(DOCUMENT))


def test_convert_there_and_back():
    assert main(["convert", "in.json", "mid.ktok"]) == 0
    assert main(["convert", "mid.ktok", "out.json"]) == 0
    assert formats.read("mid.ktok") == formats.read("in.json")
    ids = tokenizers.Tokenizer.from_file("out.json").encode("the tea</s>").ids
    assert ids == running.reference(DOCUMENT).encode("the tea</s>").ids


def test_convert_tiktoken(tmp_path, capsys):
    lines = (b"%s %d\n" % (base64.b64encode(bytes([byte])), byte) for byte in range(256))
    (tmp_path / "bytes.tiktoken").write_bytes(b"".join(lines))
    command = [
        "convert",
        "bytes.tiktoken",
        "out.json",
        "--pattern=[a-z]+",
        "--special-token=<=>=300",
    ]
    assert main(command) == 1
    assert "--match-special-tokens" in capsys.readouterr().err
    assert not (tmp_path / "out.json").exists()
    assert main([*command, "--match-special-tokens"]) == 0
    assert tokenizers.Tokenizer.from_file("out.json").encode("a b<=>").ids == [97, 98, 300]


@pytest.mark.parametrize(("output", "message"), [("out.txt", ".ktok or"), ("./in.json", "itself")])
def test_convert_refuses_a_bad_output(tmp_path, capsys, output, message):
    assert main(["convert", "in.json", output]) == 1
    assert message in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [documents.encoded(DOCUMENT)]


def test_inspect(capsys):
    assert main(["inspect", "in.json"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    for part in [
        f"size {running.reference(DOCUMENT).get_vocab_size()} ids",
        "normalize none split ByteLevel(add_prefix_space=False, use_regex=True) model BPE(",
        "template '<s>' TEXT '</s>'",
        "end token 2 '</s>'",
        "special tokens 0 '<unk>' 1 '<s>' 2 '</s>'",
    ]:
        assert part in shown


def test_inspect_keeps_control_codes_from_the_terminal(tmp_path, capsys):
    tokens = [documents.added(f"\x1b[2J{number}") for number in range(30)]
    (tmp_path / "in.json").write_bytes(documents.encoded(documents.document(added_tokens=tokens)))
    assert main(["inspect", "in.json"]) == 0
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert "and 10 more" in shown
