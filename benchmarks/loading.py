"""The time from a local file to a Codec's first ids, against the format's own library.

    python benchmarks/loading.py [FILE ...]

Without files it takes five hub models and the files of the mistral-common package. Each timing has
a new process, with its imports done. Then a whole process is timed, imports included, with its
peak memory, from its start to BERT's first ids.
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


def loader(tool: str, path: str) -> Callable[[], Callable[[str], object]]:
    """Imports the tool. The result loads the file, and gives the function that tokenizes."""
    if tool == "kerastok":
        from kerastok import Codec

        return lambda: Codec.load(path).tokenize
    if tool == "mistral_common":
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        return lambda: functools.partial(Tekkenizer.from_file(path).encode, bos=True, eos=False)
    if tool == "tiktoken":
        from tiktoken import Encoding
        from tiktoken.load import load_tiktoken_bpe

        from kerastok import formats

        pattern = formats.read(path).splitter[0].pattern.source
        make = functools.partial(Encoding, "timed", pat_str=pattern, special_tokens={})
        return lambda: make(mergeable_ranks=load_tiktoken_bpe(path)).encode
    library = importlib.import_module(tool)
    return {
        "tokenizers": lambda: library.Tokenizer.from_file(path).encode,
        "sentencepiece": lambda: library.SentencePieceProcessor(path).encode,
        "kitoken": lambda: library.Kitoken.from_file(path).encode,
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

    print("| file | library | its time | kerastok | speed | from .ktok | speed |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        stored = Path(folder, "stored.ktok")
        for name, path in files.items():
            stored.write_bytes(formats.ktok.to_bytes(formats.read(path)))
            library = library_of(path)
            jobs = [(library, path), ("kerastok", path), ("kerastok", stored)]
            rounds = [
                [measure(*job, arguments.clock) for job in jobs] for _ in range(arguments.rounds)
            ]
            theirs, ours, from_ktok = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"| {name} | {library} | {theirs * 1000:.0f} ms "
                f"| {ours * 1000:.0f} ms | {theirs / ours:.2f}x "
                f"| {from_ktok * 1000:.0f} ms | {theirs / from_ktok:.2f}x |",
                flush=True,
            )


def whole_process(code: str) -> tuple[float, float]:
    """Seconds and peak megabytes. Linux's count starts anew in a child; getrusage's doesn't."""
    peak = "print(*[s.split()[1] for s in open('/proc/self/status') if 'VmHWM' in s])"
    start = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", f"{code}; {peak}"])
    return time.perf_counter() - start, int(kilobytes) / 1000


def report_processes(rounds: int) -> None:
    from kerastok import formats

    path = str(formats.tokenizer_json_path(HUB[0]))
    programs = {
        "tokenizers, file": f"import tokenizers as t; t.Tokenizer.from_file({path!r}).encode('a')",
        "kerastok, file": f"import kerastok; kerastok.Codec.load({path!r}).tokenize('a')",
        "kerastok, hub id": f"import kerastok; kerastok.Codec.load({HUB[0]!r}).tokenize('a')",
    }
    print("\n| a new process | time | memory |\n|---|--:|--:|")
    for name, code in programs.items():
        results = [whole_process(code) for _ in range(rounds)]
        seconds, megabytes = map(statistics.median, zip(*results, strict=True))
        print(f"| {name} | {seconds:.2f} s | {megabytes:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.one:
        report({str(path): path for path in arguments.files} or default_files(), arguments)
        if not arguments.files:
            report_processes(arguments.rounds)
        return
    load = loader(arguments.one, str(arguments.files[0]))
    clock = time.perf_counter if arguments.clock == "wall" else time.process_time
    start = clock()
    tokenize = load()  # kept, so that freeing the tokenizer is not timed
    tokenize(TEXT)
    print(clock() - start)


if __name__ == "__main__":
    main()
