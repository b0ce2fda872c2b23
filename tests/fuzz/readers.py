"""Fuzzes every file reader: only a TokenizerError may come out of reading and compiling.

tests/formats/test_fuzz.py runs a short seeded part of this. For a run that coverage guides:

    pip install atheris
    python -m tests.fuzz.readers -max_total_time=300
"""

import contextlib
import copy
import functools
import json
import struct
import sys
import tempfile
import warnings
import zlib
from pathlib import Path

ODD_VALUES = [
    *[None, True, False, 0, 1, -1, 255, 1999, 2**31, 2**64, 10**400, 0.5, -1e308, float("nan")],
    *["", " ", "a", "ab", "▁", "\0", "\ud800", "(a*)*", "<s>", "AAAAAA==", "a" * 5000, "Sequence"],
    *[[], {}, [[]], ["a"], [["a", "b"]], [None], {"type": "BPE"}],
]
ODD_BYTES = [
    b"",
    b"\0",
    b"\n",
    b"\r",
    b" ",
    b'"',
    b"\\",
    b"[",
    b"9",
    b"\x80",
    b"\xff" * 4 + b"\x0f",
]
CONFIG = {
    "tokenizer_class": "LlamaTokenizer",
    "add_eos_token": True,
    "add_prefix_space": True,
    "do_lower_case": True,
    "split_special_tokens": False,
    "pad_token": {"content": "<pad>", "lstrip": True},
    "additional_special_tokens": ["<x>"],
    "added_tokens_decoder": {"900": {"content": "Tea", "normalized": True}},
}


@functools.cache
def seeds():
    """Folders, as dicts from a file's name to its bytes or its parsed JSON."""
    from kitoken import Kitoken

    from kerastok import formats
    from kerastok.definition.alphabet import ALPHABET
    from kerastok.formats.ktok import schema
    from tests.binary_formats import samples
    from tests.formats import documents

    def stored(data):
        return {"a.ktok": json.loads(json.dumps(schema.DEFINITION.write(formats.read(data))))}

    model = samples.train(normalization_rule_name="identity")
    byte_pairs = samples.train(model_type="bpe", normalization_rule_name="identity")
    vocabulary = documents.numbered([*ALPHABET, "te", "<s>", "</s>", "<pad>"])
    pair = {"vocab.json": vocabulary, "merges.txt": b"#version: 0.2\nt e\n"}
    legacy = {"special_tokens_map.json": {"cls_token": "[CLS]"}, "added_tokens.json": {"<x>": 9}}
    json_files = list(documents.DOCUMENTS.values())
    others = [
        {"tokenizer.json": documents.byte_document(), "tokenizer_config.json": CONFIG},
        {"tokenizer.model": model, "tokenizer_config.json": CONFIG},
        {"vocab.txt": b"[UNK]\n[CLS]\n[SEP]\ntea\n##s\n", **legacy},
        pair | {"config.json": {"model_type": "roberta"}},
        pair | {"base_vocabulary.json": dict(zip(map(str, range(256)), ALPHABET, strict=True))},
        {"tekken.json": samples.tekken_document()},
        {"a.tiktoken": samples.tiktoken_file()},
        {"a.model": byte_pairs},
        {"a.kit": Kitoken(model).to_bytes()},
        {"a.kit": Kitoken(byte_pairs).to_bytes()},
        stored(model),
        stored(byte_pairs),
    ]
    return [
        *({"tokenizer.json": document} for document in json_files),
        *(stored(documents.encoded(document)) for document in json_files),
        *others * 8,
    ]


def mutated(value, choose):
    """A copy with one change. `choose(options)` is the source of chance."""
    if isinstance(value, bytes):
        position = choose(range(len(value) + 1))
        return value[:position] + choose(ODD_BYTES) + value[position + choose([0, 1, 1, 4]) :]
    if not isinstance(value, dict | list) or not value or choose(range(12)) == 0:
        return choose(ODD_VALUES)
    value = copy.copy(value)
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = choose(keys)
    match choose(range(12)):
        case 0:
            del value[key]
        case 1:
            value[key] = value[choose(keys)]
        case _:
            value[key] = mutated(value[key], choose)
    return value


def file_bytes(name, content):
    from kerastok.formats import ktok

    if isinstance(content, bytes):
        return content
    data = json.dumps(content).encode()
    if not name.endswith(".ktok"):
        return data
    body = zlib.compress(data, 1)  # with a right checksum, so that the content gets read
    return ktok.MAGIC + struct.pack("<III", 1, len(body), zlib.crc32(body)) + body


def is_accepted(choose):
    """Damages a seed and reads it. What is accepted must run, and survive being stored."""
    from kerastok import formats, kernel
    from kerastok.compile import Compiled
    from kerastok.errors import TokenizerError
    from kerastok.formats import huggingface, ktok

    files = dict(choose(seeds()))
    for _ in range(choose([1, 1, 1, 2, 4])):
        name = choose(list(files))
        if choose(range(10)) == 0:
            files[name] = file_bytes(name, files[name])
        files[name] = mutated(files[name], choose)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for name, content in files.items():
            Path(folder, name).write_bytes(file_bytes(name, content))
        try:
            definition = formats.read(folder, pattern=r"\w+" if "a.tiktoken" in files else None)
            compiled = Compiled(definition)
        except TokenizerError:
            return False
    assert ktok.from_bytes(ktok.to_bytes(definition)) == definition
    if kernel.available():
        kernel.Kernel(compiled).tokenize_texts(["The teá  茶 <s>☕."], template=True, unit="char")
    with contextlib.suppress(TokenizerError):
        assert compiled.decode
        huggingface.to_bytes(definition)
    return True


def main():
    import atheris

    with atheris.instrument_imports(include=["kerastok"]):
        import kerastok.formats  # noqa: F401

    def one_input(data):
        provider = atheris.FuzzedDataProvider(data)
        is_accepted(lambda options: options[provider.ConsumeIntInRange(0, len(options) - 1)])

    atheris.Setup([sys.argv[0], "-max_len=64", "-len_control=0", *sys.argv[1:]], one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
