"""Calls exported files as an app would, in a process that can't import TensorFlow."""

import numpy as np

from kerastok.export import runtime

LETTERS = "abcdefghijklmnopqrstuvwxyz"
VOCABULARY = [
    *["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", "tea", "cup", "the", "##s", ".", ","],
    *LETTERS,
    *(f"##{letter}" for letter in LETTERS if letter != "s"),
]


def as_bytes(text, size=0, fill=b"\xff"):
    data = text.encode() if isinstance(text, str) else text
    return np.frombuffer(data.ljust(size, fill), np.uint8)


def as_rows(texts, size=0, fill=b"\0"):
    size = size or max(len(as_bytes(text)) for text in texts)
    return np.stack([as_bytes(text, size, fill) for text in texts])


def as_text(row):
    return bytes(row).rstrip(b"\xff").decode()


def call(path, signature, inputs, compiled=False):
    """The outputs for each of `inputs`, as lists; or the error's message."""
    results = runtime.run(
        path.read_bytes(), [(signature, one) for one in inputs], compiled=compiled
    )
    return [
        found if isinstance(found, str) else {name: row.tolist() for name, row in found.items()}
        for found in results
    ]


def call_on_texts(path, signature, texts, size=0):
    """With a `size`, pads the texts and runs the file as a CompiledModel."""
    inputs = [{"text": as_bytes(text, size)} for text in texts]
    return call(path, signature, inputs, compiled=bool(size))
