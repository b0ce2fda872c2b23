"""`kerastok encode` and `decode`, and what all commands share."""

import io
import json
import os
import pty
import subprocess
import sys

import pytest
import tokenizers

from kerastok import kernel
from kerastok.cli import main, streams
from tests import data

BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"


def words_of(command, model, *words):
    return [command, str(data.hub_file(model)), *words]


def expected(model, *texts, template=True):
    reference = tokenizers.Tokenizer.from_file(str(data.hub_file(model)))
    rows = reference.encode_batch(list(texts), add_special_tokens=template)
    return "".join(" ".join(map(str, row.ids)) + "\n" for row in rows)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*words, stdin=b"", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        assert main(words_of(*words)) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def start(words, **options):
    return subprocess.Popen([sys.executable, "-m", "kerastok", *words], **options)


def on_terminal(*words, **environment):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "NO_COLOR": ""} | environment
    with start(words_of(*words), stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        printed = b""
        try:
            while chunk := os.read(ours, 4096):
                printed += chunk
        except OSError:  # how Linux ends a terminal's output
            pass
    os.close(ours)
    return printed.decode().replace("\r\n", "\n")


def test_encodes_and_decodes_on_either_engine(run, engine, monkeypatch):
    if engine == "portable":
        monkeypatch.setattr(kernel, "available", lambda: False)
    assert run("encode", BERT, "Crème brûlée", "") == expected(BERT, "Crème brûlée", "")
    assert json.loads(run("encode", BERT, "--format", "json", "é teapot")) == {
        "ids": [101, 1041, 5572, 11008, 102],
        "tokens": ["[CLS]", "e", "tea", "##pot", "[SEP]"],
        "starts": [0, 0, 2, 5, 0],
        "ends": [0, 1, 5, 8, 0],
    }
    assert run("decode", BERT, "101", "5572", "102") == "[CLS] tea [SEP]\n"
    assert run("decode", BERT, "--skip-special-tokens", "[101, 5572,102]") == "tea\n"


def test_options_and_texts_that_look_like_them(run):
    assert run("encode", BERT, "--no-special-tokens", "--", "-a") == expected(
        BERT, "-a", template=False
    )
    assert run("encode", BERT, "--split-special-tokens", "[SEP]") == expected(BERT, "[ SEP ]")


@pytest.mark.parametrize("read_bytes", [1, 1000])
def test_lines_are_read_as_people_save_them(run, monkeypatch, read_bytes):
    monkeypatch.setattr(streams, "_READ_BYTES", read_bytes)
    ids = expected(GPT2, "tea", "", "a\rb\u2028茶")
    assert run("encode", GPT2, stdin="\ufefftea\r\n\r\na\rb\u2028茶".encode()) == ids
    assert run("encode", GPT2, stdin="tea\n\na\rb\u2028茶\n\r\n\n".encode()) == ids
    saved = ("\ufeff" + ids.replace("\n", "\r\n")).encode()
    assert run("decode", GPT2, stdin=saved) == "tea\n\na\rb\u2028茶\n"


def test_whole_input_comes_back_byte_for_byte(run):
    text = "\ufefftea\r\n\x00\x1b[1m茶\n"
    ids = run("encode", GPT2, "--whole", stdin=text.encode())
    assert ids == expected(GPT2, text)
    assert run("decode", GPT2, "--whole", stdin=ids.replace(" ", "\n").encode()) == text


def test_ill_formed_input_is_repaired(run):
    assert run("encode", GPT2, os.fsdecode(b"a\xff")) == expected(GPT2, "a\ufffd")


@pytest.mark.parametrize(
    ("words", "stdin", "message"),
    [
        (["decode", BERT], b"1\n2 99999999999\n", "Line 2: No token has the id 99999999999;"),
        (["decode", BERT, "-1"], b"", "No token has the id -1;"),
        (["decode", BERT, "1\x1b"], b"", "'1\\x1b' is not an id"),
        (["encode", BERT, "--whole", "a"], b"", "--whole reads standard input"),
        (["encode", BERT, "--whole"], b"a\n" * 51, "at most 100 bytes"),
    ],
)
def test_mistakes_take_one_line(run, monkeypatch, words, stdin, message):
    monkeypatch.setattr(streams, "MAX_TEXT_BYTES", 100)
    error = run(*words, stdin=stdin, status=1)
    assert message in error and error.count("\n") == 1


def test_errors_send_no_control_codes(tmp_path, capsys):
    damaged = tmp_path / "\x1b]0;title\x07.json"
    damaged.write_text("{")
    assert main(["encode", str(damaged), "a"]) == 1
    with pytest.raises(SystemExit):
        main(["encode", "a", "b", "--\x1b[2J=secret", "secret"])
    error = capsys.readouterr().err
    assert "\\x1b]0;title\\x07" in error and "--\\x1b[2J, 1 word" in error
    assert "\x1b" not in error and "secret" not in error


def test_a_terminal_gets_the_view():
    plain = on_terminal("encode", GPT2, "tea\x1b", NO_COLOR="1")
    assert plain == "te  a  \\x1b\n660 64 215\n(3 tokens)\n"
    assert "\x1b[38;5;16;48;5;153mte\x1b[0m" in on_terminal("encode", GPT2, "tea")
    assert on_terminal("decode", GPT2, "64", "215", "198", "64") == "a\\x1b\na\n"


@pytest.mark.skipif(not kernel.available(), reason="needs the kernel")
def test_answers_line_by_line_without_tensorflow_and_stops_quietly(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    with (
        open(tmp_path / "errors", "w") as errors,
        start(words_of("encode", BERT), stderr=errors, env=environment, **pipes) as process,
    ):
        process.stdin.write(b"tea\n")
        assert process.stdout.readline() == b"101 5572 102\n"
        process.stdout.close()
        process.stdin.write(b"tea\n")
    assert process.returncode == 141
    lines = (tmp_path / "errors").read_text().splitlines()
    assert all(line.startswith("import time:") for line in lines)
    imported = {line.split()[-1] for line in lines}
    assert "numpy" in imported and imported.isdisjoint({"tensorflow", "keras"})


@pytest.mark.parametrize("words", [[], ["encode"], ["decode"]])
def test_help_has_examples(words, capsys):
    with pytest.raises(SystemExit) as stop:
        main([*words, "--help"])
    assert stop.value.code == 0 and "examples:\n  kerastok " in capsys.readouterr().out
