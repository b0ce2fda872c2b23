"""Time and memory on hard inputs of two sizes, ten times apart, on both engines and in TFLite.

Each run has a cap on time and memory, and its ids are checked. Needs Linux, to measure memory.
"""

import argparse
import ctypes
import functools
import hashlib
import multiprocessing
import random
import re
import resource
import signal
import string
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, NamedTuple

import numpy as np

MODELS = ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"]
ENGINES = ["native", "portable", "tflite"]
DOCUMENTS = {"document": 5, "large document": 100}  # bytes for each unit of size
PARAGRAPH_BYTES = 50_000


def drawn(characters: str, size: int) -> list[str]:
    return ["".join(random.Random(0).choices(characters, k=size))]


INPUTS: dict[str, Callable[[int, str], list[str]]] = {
    "one letter": lambda size, special: ["a" * size],
    "random letters": lambda size, special: drawn(string.ascii_lowercase, size),
    "spaces": lambda size, special: [" " * size + "a"],
    "digits": lambda size, special: drawn(string.digits, size),
    "CJK": lambda size, special: drawn("".join(map(chr, range(0x4E00, 0x5E00))), size),
    "combining marks": lambda size, special: ["e" + "\u0301\u0323" * (size // 2)],
    "special tokens": lambda size, special: [special * size],
    "empty strings": lambda size, special: [""] * size,
    "empty batch": lambda size, special: [],
}


def paragraph(size: int) -> str:
    """Prose that begins with a space and ends with a word, so that its copies tokenize alike."""
    prose = " ".join(" ".join(topics.values()).split())
    return " " + prose[: min(size, PARAGRAPH_BYTES)].rsplit(" ", 1)[0]


class Result(NamedTuple):
    digest: str
    seconds: float = 0
    megabytes: float = 0


@functools.cache
def reference(path: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


@functools.cache
def compiled(path: str) -> Any:
    from kerastok import formats
    from kerastok.compile import Compiled

    return Compiled(formats.read(path))


@functools.cache
def in_tensorflow(path: str, engine: str) -> Any:
    from kerastok.graph.native import NativeEngine
    from kerastok.graph.portable import PortableEngine
    from kerastok.kernel import Kernel

    tables = compiled(path)
    return NativeEngine(Kernel(tables)) if engine == "native" else PortableEngine(tables)


@functools.cache
def tflite_file(path: str) -> bytes:
    """Unlike an exported file, this one takes a whole batch."""
    import tensorflow as tf

    from kerastok.graph.interface import ByteTexts

    def tokenize(data: tf.Tensor, row_splits: tf.Tensor) -> dict[str, tf.Tensor]:
        engine = in_tensorflow(path, "portable")
        tokens = engine.tokenize(ByteTexts(data, row_splits), template=False)
        return {"ids": tokens.ids, "row_splits": tokens.row_splits}

    specs = [tf.TensorSpec([None], tf.uint8), tf.TensorSpec([None], tf.int32)]
    module = tf.Module()
    module.tokenize = tf.function(tokenize, input_signature=specs, autograph=False)
    functions = [module.tokenize.get_concrete_function()]
    return tf.lite.TFLiteConverter.from_concrete_functions(functions, module).convert()


def prepared(path: str, engine: str, texts: list[str]) -> Callable[[], Any]:
    """A call that gives the ids and the row splits, with nothing left to build or trace."""
    if engine == "tflite":
        from ai_edge_litert.interpreter import Interpreter

        from kerastok.compile.tables import Strings

        run = Interpreter(model_content=tflite_file(path)).get_signature_runner()
        joined = Strings.of([text.encode() for text in texts])
        return lambda: [
            part for _, part in sorted(run(data=joined.data, row_splits=joined.bounds).items())
        ]
    import tensorflow as tf

    tokenize = functools.partial(in_tensorflow(path, engine).tokenize, template=False)
    for copies in (1, 3000):  # TensorFlow builds a rare branch when it is first taken
        tokenize(tf.constant([f"<é... [{'ab' * 150}", "warm up " * copies]))
    batch = tf.constant(texts, tf.string)
    return lambda: tokenize(batch)[:2]


def digest(ids: Any, row_splits: Any) -> str:
    return hashlib.sha256(np.concatenate([ids, row_splits]).astype(np.int32)).hexdigest()


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(path: str, engine: str, name: str, size: int, seconds: int) -> Result:
    copies = 1
    if name in DOCUMENTS:
        texts = [paragraph(size * DOCUMENTS[name])]
        copies = round(size * DOCUMENTS[name] / len(texts[0]))
    else:
        texts = INPUTS[name](size, compiled(path).definition.added_tokens[0].text)
    call = engine != "tokenizers" and prepared(path, engine, [text * copies for text in texts])
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = megabytes("VmRSS"), time.process_time()
    signal.alarm(seconds)  # ends this worker
    try:
        if call:
            ids, row_splits = call()
        else:
            encodings = reference(path).encode_batch_fast(texts, add_special_tokens=False)
            rows = [encoding.ids * copies for encoding in encodings]
            ids, row_splits = [i for row in rows for i in row], np.cumsum([0, *map(len, rows)])
    finally:
        signal.alarm(0)
    costs = time.process_time() - start, megabytes("VmHWM") - before
    return Result(digest(ids, row_splits), *costs)


class Worker:
    """A process with capped memory, which is replaced when a run ends it."""

    def __init__(self, gigabytes: int) -> None:
        self._start = functools.partial(
            ProcessPoolExecutor,
            1,
            multiprocessing.get_context("spawn"),
            resource.setrlimit,
            (resource.RLIMIT_DATA, (gigabytes << 30, gigabytes << 30)),
        )
        self._pool = self._start()

    def run(self, *arguments: Any) -> Result | None:
        try:
            return self._pool.submit(measure, *arguments).result()
        except Exception as error:  # whatever a cap turns into
            print(f"{arguments[1:4]} failed: {error!r:.200}", file=sys.stderr)
            self._pool.shutdown()
            self._pool = self._start()
            return None


def cells(small: Result, large: Result) -> list[str]:
    """Ratios are left out where the smaller run is too small to measure."""
    return [
        f"{large.seconds:.2f}",
        f"{large.seconds / small.seconds:.1f}" if small.seconds > 0.001 else "",
        f"{large.megabytes:.0f}",
        f"{large.megabytes / small.megabytes:.1f}" if small.megabytes > 1 else "",
    ]


def main() -> int:
    from kerastok import formats
    from kerastok.definition import Unigram

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="hub ids or tokenizer.json files")
    parser.add_argument("--size", type=int, default=1_000_000, help="the larger size")
    parser.add_argument(
        "--unigram-size",
        type=int,
        help="the larger size for Unigram outside the native engine (default: a tenth of --size)",
    )
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--seconds", type=int, default=90, help="the cap on each run")
    parser.add_argument("--gigabytes", type=int, default=6, help="the cap on the process")
    options = parser.parse_args()

    worker, failures = Worker(options.gigabytes), 0
    print("| model | input | engine | size | CPU s | x a tenth's | MB | x a tenth's | ids |")
    print("|---" * 9 + "|")
    for model in options.models:
        path = model if Path(model).is_file() else str(formats.tokenizer_json_path(model))
        is_unigram = isinstance(compiled(path).definition.model, Unigram)

        @functools.cache
        def run(engine: str, name: str, size: int, path: str = path) -> Result | None:
            return worker.run(path, engine, name, size, options.seconds)

        for name in [*INPUTS, *DOCUMENTS]:
            for engine in options.engines:
                if name == "large document" and engine != "native":
                    continue
                size = options.size
                if is_unigram and engine != "native":
                    size = options.unigram_size or size // 10
                sizes = size // 10, size
                small, large = found = [run(engine, name, n) for n in sizes]
                source = "tokenizers" if run("tokenizers", name, size) else "native"
                right = all(
                    ours and (theirs := run(source, name, n)) and ours.digest == theirs.digest
                    for ours, n in zip(found, sizes, strict=True)
                )
                failures += not right
                row = [model, name, engine, f"{size * DOCUMENTS.get(name, 1):,}"]
                if small and large:
                    row += [*cells(small, large), f"as {source}" if right else "WRONG"]
                else:
                    row += ["", "", "", "", "STOPPED"]
                print("| " + " | ".join(row) + " |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
