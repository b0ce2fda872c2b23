"""Runs a definition on either engine, and compares it with a format's own library."""

import dataclasses
import functools
import random
from collections.abc import Callable

import numpy as np
import pytest

from kerastok.compile import Compiled
from kerastok.definition import Definition
from tests.data import CORPORA, TRICKY, corpus, every_code_point


class NativeRunner:
    sample_size = 1000

    def __init__(self, definition):
        from kerastok.kernel import Kernel

        self.kernel = Kernel(Compiled(definition))

    def encode(self, texts, template=False):
        batch = self.kernel.tokenize_texts(texts, template=template)
        return rows(batch.ids, batch.row_splits)

    def decode(self, id_rows, skip):
        return self.kernel.detokenize(*flatten(id_rows), skip_special_tokens=skip)


class PortableRunner:
    sample_size = 150

    def __init__(self, definition):
        import tensorflow as tf

        from kerastok.graph.portable import PortableEngine

        self.tensor = tf.constant
        self.engine = PortableEngine(Compiled(definition))

    def encode(self, texts, template=False):
        tokens = self.engine.tokenize(self.tensor(texts), template=template)
        return rows(tokens.ids.numpy(), tokens.row_splits.numpy())

    def decode(self, id_rows, skip):
        texts = self.engine.detokenize(
            *map(self.tensor, flatten(id_rows)), skip_special_tokens=skip
        )
        return [text.decode() for text in texts.numpy()]


RUNNERS = {"native": NativeRunner, "portable": PortableRunner}


def rows(ids, row_splits):
    return [row.tolist() for row in np.split(ids, row_splits[1:-1])]


def flatten(id_rows):
    ids = np.array([token_id for row in id_rows for token_id in row], np.int32)
    return ids, np.cumsum([0, *map(len, id_rows)], dtype=np.int64)


@dataclasses.dataclass
class Case:
    """A file as we read it, and its library's `encode(text)` and `decode(ids, skip)`."""

    definition: Definition
    encode: Callable
    decode: Callable
    extra: tuple = ()

    def __post_init__(self):
        self.runner = functools.cache(lambda engine: RUNNERS[engine](self.definition))
        added = [token.text for token in self.definition.added_tokens]
        self.extra = (*self.extra, *added[:8], *added[-8:])

    def check_ids(self, engine, texts):
        for text, ids in zip(texts, self.runner(engine).encode(texts), strict=True):
            assert ids == self.encode(text), ascii(text)

    def check_decoded(self, engine, id_rows):
        for skip in False, True:
            texts = self.runner(engine).decode(id_rows, skip)
            for ids, text in zip(id_rows, texts, strict=True):
                assert text == self.decode(ids, skip), (ids, skip)

    def generated_texts(self, engine):
        generator = random.Random(0)
        parts = [*TRICKY, *self.extra, *[" "] * 12]
        texts = ["", " ", "  ", "▁", " ▁ ", "\x01", "\x01 \x01", "\0", " a ", "a▁", "茶" * 300]
        for _ in range(RUNNERS[engine].sample_size):
            length = generator.choice([1, 2, 3, 5, 20])
            texts.append("".join(generator.choices(parts, k=length)))
        return [*texts, *self.extra, "ab" * 300, " " * 300 + "a"]

    def random_ids(self, engine, leave_out=()):
        """Rows in which the first ids, with their bytes and special tokens, are frequent."""
        generator = random.Random(0)
        vocabulary = self.definition.vocabulary()
        ids = [i for i, token in enumerate(vocabulary) if token is not None and i not in leave_out]
        blank = [i for i in ids if vocabulary[i] in ("▁", "▁▁", " ", "<0x20>")]
        pools = [ids, ids[:5], ids[:300], ids[:1300], ids[-5:], blank or ids]
        return [
            [generator.choice(generator.choice(pools)) for _ in range(generator.randrange(8))]
            for _ in range(RUNNERS[engine].sample_size)
        ]


def corpus_sample(engine):
    count = RUNNERS[engine].sample_size // 25
    return [
        text[:2000] for name in CORPORA for text in random.Random(0).sample(corpus(name), count)
    ]


def check_everything(case):
    """The whole corpora, and every code point beside a letter, a digit, a quote and spaces."""
    uses = [f"{c}aª{c} 1{c}'{c}\n" for c in every_code_point()]
    case.check_ids("native", ["".join(uses[i : i + 16]) for i in range(0, len(uses), 16)])
    for name in CORPORA:
        case.check_ids("native", corpus(name))


def mistral_file(name):
    from importlib.resources import files

    pytest.importorskip("mistral_common")
    return files("mistral_common") / "data" / name
