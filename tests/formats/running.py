"""Runs a definition on either engine, and compares it with `tokenizers`."""

import itertools
import json
import random

import numpy as np
import pytest
import tokenizers

from kerastok import kernel
from kerastok.compile import Compiled
from tests import data


class Native:
    sample_scale = 1

    def __init__(self, definition):
        if not kernel.available():
            pytest.skip("the native kernel is not built")
        self.kernel = kernel.Kernel(Compiled(definition))

    def tokenize(self, texts, template=True, unit=None):
        return self.kernel.tokenize_texts(texts, template=template, unit=unit)

    def detokenize(self, ids, splits, skip):
        return self.kernel.detokenize(ids, splits, skip_special_tokens=skip)


class Portable:
    sample_scale = 0.2

    def __init__(self, definition):
        from kerastok.graph.portable import PortableEngine

        self.engine = PortableEngine(Compiled(definition))

    def tokenize(self, texts, template=True, unit=None):
        import tensorflow as tf

        tokens = self.engine.tokenize(tf.constant(texts, tf.string), template=template, unit=unit)
        return kernel.Batch(*(None if part is None else part.numpy() for part in tokens))

    def detokenize(self, ids, splits, skip):
        import tensorflow as tf

        ids, splits = tf.constant(ids), tf.constant(splits)
        texts = self.engine.detokenize(ids, splits, skip_special_tokens=skip)
        return [text.decode() for text in texts.numpy()]


RUNNERS = {"native": Native, "portable": Portable}


def rows(values, splits):
    values = np.asarray(values).tolist()
    return [values[start:end] for start, end in itertools.pairwise(splits)]


def ids_of(definition, *texts):
    """For tests of reading, where either engine will do."""
    runner = (Native if kernel.available() else Portable)(definition)
    batch = runner.tokenize(list(texts))
    return rows(batch.ids, batch.row_splits)


def reference(source):
    text = json.dumps(source) if isinstance(source, dict) else source.read_text("utf-8")
    tokenizer = tokenizers.Tokenizer.from_str(text)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def generated_texts(count, extra=(), seed=0):
    generator = random.Random(seed)
    pools = [data.TRICKY, [*"abet  ", *extra], data.TRICKY]

    def part():
        if generator.random() < 0.05:
            return chr(generator.choice([generator.randrange(0x3000), generator.randrange(0xD800)]))
        return generator.choice(generator.choice(pools))

    texts = ("".join(part() for _ in range(generator.randrange(1, 16))) for _ in range(count))
    return ["", " ", *extra, *texts]


def assert_same_ids(runner, tokenizer, texts):
    batch = runner.tokenize(texts)
    encodings = tokenizer.encode_batch_fast(texts)
    for text, ids, encoding in zip(texts, rows(*batch[:2]), encodings, strict=True):
        assert ids == encoding.ids, ascii(text[:300])


def assert_same(runner, tokenizer, texts, offsets_are_off=lambda text: False):
    """Ids, words, offsets in both units, and decoded text."""
    assert_same_ids(runner, tokenizer, texts)
    encodings = tokenizer.encode_batch(texts)
    for unit in ("char", "byte"):
        batch = runner.tokenize(texts, unit=unit)
        spans = np.stack([batch.starts, batch.ends], axis=1)
        columns = (rows(values, batch.row_splits) for values in (batch.ids, batch.words, spans))
        for text, encoding, ids, words, spans in zip(texts, encodings, *columns, strict=True):
            assert ids == encoding.ids, ascii(text[:300])
            assert words == [-1 if w is None else w for w in encoding.word_ids], ascii(text[:300])
            expected = _spans(text, encoding.offsets, unit)
            assert spans == expected or offsets_are_off(text), (ascii(text[:300]), spans, expected)
    assert_same_decoding(runner, tokenizer, [encoding.ids for encoding in encodings])


def _spans(text, offsets, unit):
    if unit == "char":
        return list(map(list, offsets))
    positions = [0, *itertools.accumulate(len(character.encode()) for character in text)]
    return [[positions[start], positions[end]] for start, end in offsets]


def assert_same_decoding(runner, tokenizer, id_rows):
    ids = np.fromiter(itertools.chain(*id_rows), np.int32)
    splits = np.cumsum([0, *map(len, id_rows)], dtype=np.int64)
    for skip in (False, True):
        expected = tokenizer.decode_batch(id_rows, skip_special_tokens=skip)
        texts = runner.detokenize(ids, splits, skip)
        for row, text, wanted in zip(id_rows, texts, expected, strict=True):
            assert text == wanted, row[:100]
