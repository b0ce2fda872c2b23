"""Runs the portable engine beside the native kernel."""

import contextlib
import dataclasses
import functools
import itertools

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from kerastok import formats, kernel
from kerastok.compile import Compiled
from kerastok.compile.tables import Strings
from kerastok.graph.interface import ByteTexts, Tokens
from kerastok.graph.portable import PortableEngine
from tests import data

needs_kernel = pytest.mark.skipif(not kernel.available(), reason="needs the native kernel")


def thorough(*values):
    return pytest.param(*values, marks=pytest.mark.thorough)


FILES = {
    "gpt2": lambda: data.hub_file("openai-community/gpt2"),
    "roberta": lambda: data.hub_file("FacebookAI/roberta-base"),
    "bert": lambda: data.hub_file("google-bert/bert-base-uncased"),
    "t5": lambda: data.hub_file("google-t5/t5-small"),
    "xlm-roberta": lambda: data.hub_file("FacebookAI/xlm-roberta-base"),
    "llama2": lambda: data.shared("tokenizers/llama2.json"),
    "clip": lambda: data.shared("tokenizers/clip_base.json"),
    "neox": lambda: data.shared("tokenizers/gpt_neox.json"),
    "t5.model": lambda: data.hub_file("google-t5/t5-small", "spiece.model"),
    "llama2.model": lambda: data.shared("tokenizers/llama2.model"),
    "cl100k": lambda: data.shared("tokenizers/cl100k_base.tiktoken"),
}


class Engines:
    def __init__(self, definition, split_special_tokens=False):
        self.compiled = Compiled(
            dataclasses.replace(definition, split_special_tokens=split_special_tokens)
        )
        self.portable = PortableEngine(self.compiled)
        self.native = kernel.Kernel(self.compiled)

    def check(self, texts, *, template=True, unit="byte", as_bytes=False):
        given = byte_texts(texts) if as_bytes else tf.constant(texts, tf.string)
        found = self.portable.tokenize(given, template=template, unit=unit)
        assert_same(found, self.native.tokenize_texts(texts, template=template, unit=unit), texts)


@functools.cache
def real(name):
    return Engines(formats.read(FILES[name]()))


def assert_same(found, expected, texts):
    for field in Tokens._fields:
        if getattr(expected, field) is None:
            assert getattr(found, field) is None
        else:
            ours, theirs = rows(found, field), rows(expected, field)
            assert len(ours) == len(texts)
            for text, row, expected_row in zip(texts, ours, theirs, strict=True):
                assert row == expected_row, (field, text[:200])


def rows(tokens, field="ids"):
    splits = np.asarray(tokens.row_splits).tolist()
    if field == "row_splits":
        return splits[1:]
    values = np.asarray(getattr(tokens, field)).tolist()
    return [values[start:end] for start, end in itertools.pairwise(splits)]


def byte_texts(texts):
    joined = Strings.of([text.encode() if isinstance(text, str) else text for text in texts])
    return ByteTexts(joined.data, joined.bounds)


def id_rows(ids):
    flat = np.array([token for row in ids for token in row], np.int32)
    return flat, np.cumsum([0, *map(len, ids)], dtype=np.int32)


@contextlib.contextmanager
def untraced():
    """Op by op, which is quicker than tracing for a tokenizer that is used once."""
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(False)


def convert(function, specs, float16=False):
    """A .tflite file. The converter refuses any op that is not a builtin."""
    module = tf.Module()
    module.run = tf.function(function, input_signature=specs, autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [module.run.get_concrete_function()], module
    )
    if float16:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_types = [tf.float16]
    return converter.convert()


def lite_tokenizer(engine, unit=None, float16=False, one_row=False):
    """A function from a list of texts to Tokens, which runs in LiteRT."""

    def tokenize(data, row_splits):
        tokens = engine.tokenize(ByteTexts(data, row_splits), template=True, unit=unit)
        return {name: part for name, part in tokens._asdict().items() if part is not None}

    specs = [tf.TensorSpec([None], tf.uint8), tf.TensorSpec([2 if one_row else None], tf.int32)]
    run = Interpreter(model_content=convert(tokenize, specs, float16)).get_signature_runner()
    return lambda texts: Tokens(**run(**byte_texts(texts)._asdict()))
