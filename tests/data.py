"""Files and texts that several test modules use."""

import functools
import json
import os
from pathlib import Path

import pytest
from hypothesis import strategies as st

ROOT = Path(__file__).resolve().parent.parent
CORPORA = ["english", "multi", "code"]

TRICKY = [
    *" \t\n\r\x00\x07\x85\xa0\xad\u200b\u200d\u2028\u3000\ufeff\ufffd▁'.,!?-#<>|/0159aAbeEſİßΣ",
    *"\u0301\u0323\u0327\u0334\u034f\u093c\u094d\u1100\u1161\u11a8\U0001d165\ufe0f",
    *"éÅﬁ½…，Ａ한茶のдक٣²😀🇩🇪",
    *["  ", "\n\n", "\r\n", "'s", "'ll", "'RE", "##", "tea", " the", "Hello", "1234", "..."],
]


def texts(extra=(), max_size=24):
    """A strategy for texts dense in what tokenizers get wrong, with `extra` strings mixed in."""
    parts = st.sampled_from([*TRICKY, *extra]) | st.characters(codec="utf-8")
    return st.lists(parts, max_size=max_size).map("".join)


def shared(relative):
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}, which is not part of the project")
    return path


@functools.cache
def hub_file(repository, name="tokenizer.json"):
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))


@functools.cache
def corpus(name):
    path = Path(os.environ.get("KERASTOK_CORPUS", ROOT / "corpus")) / f"{name}.jsonl"
    if not path.exists():
        pytest.skip(f"needs {path}; ../shared/make_corpus.py builds it")
    return [json.loads(line)["text"] for line in path.read_bytes().splitlines()]


def every_code_point(step=1):
    return [chr(c) for c in range(0, 0x110000, step) if not 0xD800 <= c < 0xE000]
