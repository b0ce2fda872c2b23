"""The time from a local file to a ready layer, against the format's own library.

    python benchmarks/loading.py [FILE ...]

Without files it takes five hub models and the files of the mistral-common package. Each timing has
a new process, with its imports done, and ends when the first text has been tokenized. The goal is
at most twice the library's time, or under a second.
"""

import argparse
import functools
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HUB = [
    "google-bert/bert-base-uncased",
    "openai-community/gpt2",
    "answerdotai/ModernBERT-base",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]
TEXT = "A cup of tea."


def library_of(path: Path) -> str:
    if path.suffix == ".json":
        return "mistral_common" if path.name.startswith("tekken") else "tokenizers"
    return {".tiktoken": "tiktoken", ".kit": "kitoken"}.get(path.suffix, "sentencepiece")


def first_use(tool: str, path: str) -> Callable[[], object]:
    """Imports the tool, and gives the work to time."""
    if tool in ("native", "portable"):
        import keras
        import tensorflow as tf

        from kerastok import load

        keras.layers.Identity()(tf.constant([0]))  # starts TensorFlow's runtime
        return lambda: load(path, engine=tool)([TEXT])
    if tool == "mistral_common":
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        return lambda: Tekkenizer.from_file(path).encode(TEXT, bos=True, eos=False)
    if tool == "tiktoken":
        from tiktoken import Encoding
        from tiktoken.load import load_tiktoken_bpe

        from kerastok import formats

        pattern = formats.read(path).splitter[0].pattern.source
        make = functools.partial(Encoding, "timed", pat_str=pattern, special_tokens={})
        return lambda: make(mergeable_ranks=load_tiktoken_bpe(path)).encode(TEXT)
    library = importlib.import_module(tool)
    return {
        "tokenizers": lambda: library.Tokenizer.from_file(path).encode(TEXT),
        "sentencepiece": lambda: library.SentencePieceProcessor(path).encode(TEXT),
        "kitoken": lambda: library.Kitoken.from_file(path).encode(TEXT),
    }[tool]


def measure(tool: str, path: Path, clock: str) -> float:
    command = [sys.executable, __file__, str(path), "--one", tool, "--clock", clock]
    quiet = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "TIKTOKEN_CACHE_DIR": ""}
    result = subprocess.run(command, capture_output=True, text=True, env=quiet)
    if result.returncode:
        sys.exit(result.stderr)
    return float(result.stdout)


def default_files() -> dict[str, Path]:
    import mistral_common

    from kerastok import formats

    data = Path(mistral_common.__path__[0], "data")
    files = {name: formats.tokenizer_json_path(name) for name in HUB}
    return files | {name: data / name for name in ("tokenizer.model.v1", "tekken_240911.json")}


def report(files: dict[str, Path], arguments: argparse.Namespace) -> None:
    from kerastok import formats

    print("| file | library | its time | kerastok | ratio | goal | from .ktok |")
    print("|---|---|--:|--:|--:|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        stored = Path(folder, "stored.ktok")
        for name, path in files.items():
            stored.write_bytes(formats.ktok.to_bytes(formats.read(path)))
            library = library_of(path)
            jobs = [(library, path), (arguments.engine, path), (arguments.engine, stored)]
            rounds = [
                [measure(*job, arguments.clock) for job in jobs] for _ in range(arguments.rounds)
            ]
            theirs, ours, from_ktok = map(statistics.median, zip(*rounds, strict=True))
            goal = "met" if ours < 1 or ours <= 2 * theirs else "missed"
            print(
                f"| {name} | {library} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.1f}x "
                f"| {goal} | {from_ktok:.2f} s |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--engine", choices=["native", "portable"], default="native")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.one:
        report({path.name: path for path in arguments.files} or default_files(), arguments)
        return
    work = first_use(arguments.one, str(arguments.files[0]))
    clock = time.perf_counter if arguments.clock == "wall" else time.process_time
    start = clock()
    work()
    print(clock() - start)


if __name__ == "__main__":
    main()
