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
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TOKENIZERS_PARALLELISM"] = "false"

import numpy as np
import tokenizers
from ai_edge_litert.interpreter import Interpreter
from huggingface_hub import hf_hub_download

import kerastok

MODELS = (
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
)
HEADINGS = (
    "tokenizer",
    "`tokenize` alone, MB",
    f"100 ASCII bytes, ms (x `tokenizers` {tokenizers.__version__})",
    "with an accent",
    "60 to 100 bytes",
    "random word, and one ten times as long, ms",
    "one letter repeated, ms",
)

Tokenize = Callable[[str], Sequence[int]]


def sentences(count: int) -> list[str]:
    """Different stretches of 100 bytes from Python's documentation."""
    lines = (line for topic in topics.values() for line in topic.splitlines())
    prose = " ".join(dict.fromkeys(line for line in lines if line[:1].isalpha() and line.isascii()))
    return [prose[start : start + 100] for start in range(0, 100 * count, 100)]


def on_litert(path: Path) -> Callable[[bytes], Any]:
    runner = Interpreter(model_content=path.read_bytes(), num_threads=1).get_signature_runner(
        "tokenize"
    )
    return lambda text: runner(text=np.frombuffer(text, np.uint8))["token_ids"]


def milliseconds(tokenize: Tokenize, texts: list[str]) -> float:
    start = time.thread_time()
    for text in texts:
        tokenize(text)
    return (time.thread_time() - start) / len(texts) * 1000


def check(ours: Tokenize, theirs: Tokenize, texts: list[str]) -> None:
    for text in texts:
        if list(ours(text)) != theirs(text):
            raise SystemExit(f"The ids differ on {text[:100]!r}.")


def measure(model: str, path: Path, rounds: int, letters: int) -> list[str]:
    source = hf_hub_download(model, "tokenizer.json")
    reference = tokenizers.Tokenizer.from_file(source)
    reference.no_padding()
    reference.no_truncation()
    kerastok.export_tflite(kerastok.load(source), path, signatures=["tokenize"])
    run = on_litert(path)

    def ours(text: str) -> Sequence[int]:
        return run(text.encode())

    def theirs(text: str) -> list[int]:
        return reference.encode(text).ids

    cells, all_texts = [model, f"{path.stat().st_size / 1e6:.2f}"], sentences(280 * rounds)
    accented = [text.replace("e", "é", 1) for text in all_texts[1::3]]
    # LiteRT prepares the whole graph again whenever the input's size changes.
    uneven = [text[: 60 + number % 41] for number, text in enumerate(all_texts[2::3])]
    for texts in (all_texts[::3], accented, uneven):
        times = [[milliseconds(f, texts[i::rounds]) for f in (ours, theirs)] for i in range(rounds)]
        our_time, their_time = map(statistics.median, zip(*times, strict=True))
        check(ours, theirs, texts)
        cells.append(f"{our_time:.3f} ({our_time / their_time:.1f}x)")

    drawn = np.random.default_rng(0).integers(97, 123, letters, np.uint8).tobytes().decode()
    for word in (drawn, "a" * letters):
        check(ours, theirs, [word[: letters // 10]])
        short, long = (milliseconds(ours, [word[:size]]) for size in (letters // 10, letters))
        cells.append(f"{short:.1f} → {long:.1f} ({long / short:.1f}x)")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=MODELS, metavar="HUB_ID")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 6), metavar="1..5")
    parser.add_argument("--letters", type=int, default=1_000_000, help="the longer word's length")
    arguments = parser.parse_args()
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            cells = measure(model, Path(folder, "file.tflite"), arguments.rounds, arguments.letters)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
