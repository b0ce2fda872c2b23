"""Exported tokenizers on LiteRT: file sizes, a short sentence, and growth on one long word.

    python benchmarks/tflite.py [HUB_ID ...]

Times are CPU times on one thread: medians of rounds in which LiteRT and `tokenizers` take turns.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from pydoc_data.topics import topics

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TOKENIZERS_PARALLELISM"] = "false"

import numpy as np
import tokenizers
from ai_edge_litert.interpreter import Interpreter
from huggingface_hub import hf_hub_download

import kerastok

MODELS = ("openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small")
WORD_SIZES = (10_000, 100_000)
HEADINGS = (
    "tokenizer",
    "`tokenize` alone, MB",
    "three signatures, MB",
    "100 bytes, ms",
    f"`tokenizers` {tokenizers.__version__}, ms",
    "ratio",
    "random word: 10,000 → 100,000 letters, ms",
    "one letter repeated, ms",
)

Tokenize = Callable[[str], Sequence[int]]


def sentences(count: int) -> list[str]:
    """Different stretches of 100 bytes from Python's documentation."""
    lines = (line for topic in topics.values() for line in topic.splitlines())
    prose = " ".join(dict.fromkeys(line for line in lines if line[:1].isalpha() and line.isascii()))
    return [prose[start : start + 100] for start in range(0, 100 * count, 100)]


def on_litert(path: Path) -> Tokenize:
    runner = Interpreter(str(path), num_threads=1).get_signature_runner("tokenize")
    return lambda text: runner(text=np.frombuffer(text.encode(), np.uint8))["token_ids"]


def milliseconds(tokenize: Tokenize, texts: list[str]) -> float:
    start = time.thread_time()
    for text in texts:
        tokenize(text)
    return (time.thread_time() - start) / len(texts) * 1000


def check(ours: Tokenize, theirs: Tokenize, texts: list[str]) -> None:
    for text in texts:
        if list(ours(text)) != theirs(text):
            raise SystemExit(f"The ids differ on {text[:100]!r}.")


def measure(model: str, folder: Path, rounds: int) -> list[str]:
    source = hf_hub_download(model, "tokenizer.json")
    layer, reference = kerastok.load(source), tokenizers.Tokenizer.from_file(source)
    reference.no_padding()
    reference.no_truncation()
    alone, whole = folder / "alone.tflite", folder / "whole.tflite"
    kerastok.export_tflite(layer, alone, signatures=["tokenize"])
    kerastok.export_tflite(layer, whole)
    ours = on_litert(alone)

    def theirs(text: str) -> list[int]:
        return reference.encode(text).ids

    texts = sentences(100 * rounds)
    times = [[milliseconds(f, texts[i::rounds]) for f in (ours, theirs)] for i in range(rounds)]
    our_time, their_time = map(statistics.median, zip(*times, strict=True))
    check(ours, theirs, texts)
    cells = [model, *(f"{path.stat().st_size / 1e6:.2f}" for path in (alone, whole))]
    cells += [f"{our_time:.3f}", f"{their_time:.3f}", f"{our_time / their_time:.1f}x"]

    letters = np.random.default_rng(0).integers(97, 123, max(WORD_SIZES), np.uint8).tobytes()
    for word in (letters.decode(), "a" * max(WORD_SIZES)):
        words = [word[:size] for size in WORD_SIZES]
        check(ours, theirs, words)
        short, long = (
            statistics.median(milliseconds(ours, [text]) for _ in range(rounds)) for text in words
        )
        cells.append(f"{short:.1f} → {long:.1f} ({long / short:.1f}x)")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=MODELS, metavar="HUB_ID")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 11), metavar="1..10")
    arguments = parser.parse_args()
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join(measure(model, Path(folder), arguments.rounds))} |", flush=True)
    print("\nGoals: GPT-2 and BERT at most 2 MB alone; a ratio of at most 10x; growth near 10x.")


if __name__ == "__main__":
    main()
