"""`kerastok dataset` against data-prep-kit's tokenization transform, end to end.

    python -m venv peer && peer/bin/pip install 'data-prep-toolkit-transforms[tokenization]'
    python benchmarks/dataset.py --peer peer/bin/python --tokenizer llama2.json

Both commands get the same files, tokenizer and cores, and their tables must agree. Then kerastok
alone runs on one file of one row group, at two sizes and on one core, for memory and scaling.
The input repeats the corpora's documents in random order. Linux only.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parent.parent
KERASTOK = [sys.executable, "-m", "kerastok", "dataset"]
# A child's peak memory starts at its parent's, so a small process starts and measures it.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status)
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float  # of the largest process


def build(folder: Path, corpus: Path, megabytes: float, files: int) -> float:
    """Writes files of one row group from the corpora's documents. Returns the megabytes of text."""
    lines = [line for path in sorted(corpus.glob("*.jsonl")) for line in path.open("rb")]
    if not lines:
        sys.exit(f"{corpus} holds no .jsonl files of texts.")
    texts = [text for line in lines if (text := json.loads(line)["text"])]
    sizes = [len(text.encode()) for text in texts]
    documents, choose, total = pa.array(texts, pa.large_string()), random.Random(0), 0
    folder.mkdir()
    for index in range(files):
        rows = []
        while total < megabytes * 1e6 * (index + 1) / files:
            rows.append(choose.randrange(len(texts)))
            total += sizes[rows[-1]]
        ids = [f"{index}-{row}" for row in range(len(rows))]
        pq.write_table(
            pa.table({"document_id": ids, "contents": documents.take(rows)}),
            folder / f"{index:03}.parquet",
            row_group_size=len(rows),
            use_dictionary=False,  # real corpora don't repeat their documents
        )
    return total / 1e6


def tokenizer_folder(path: Path, folder: Path) -> Path:
    """A folder from which both tools load the tokenizer.json just as it is."""
    folder.mkdir()
    shutil.copyfile(path, folder / "tokenizer.json")
    config = {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def measure(command: list[str], source: Path, target: Path, tokenizer: Path, cores: int) -> Run:
    folders = {"input_folder": str(source), "output_folder": str(target)}
    flags = ["--data_local_config", repr(folders), "--tkn_tokenizer", str(tokenizer)]
    flags += ["--runtime_num_processors", str(cores)]
    started = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-c", MEASURE, *command, *flags],
        capture_output=True,
        text=True,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
    )
    if result.returncode:
        sys.exit(result.stderr)
    return Run(time.perf_counter() - started, *map(float, result.stdout.split()))


def check_agreement(source: Path, ours: Path, theirs: Path) -> None:
    for path in source.glob("*.parquet"):
        if not pq.read_table(ours / path.name).equals(pq.read_table(theirs / path.name)):
            sys.exit(f"The two tools' tables differ for {path.name}.")


def show(label: str, megabytes: float, cores: int, run: Run) -> None:
    print(
        f"| {label} | {megabytes:,.0f} | {cores} | {run.seconds:.1f} | {run.cpu_seconds:.1f} "
        f"| {megabytes / run.seconds:.1f} | {run.peak_mib:,.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tokenizer", type=Path, required=True, help="a tokenizer.json")
    parser.add_argument("--peer", help="a Python that has data-prep-kit; without it, no comparison")
    parser.add_argument("--megabytes", type=float, default=1000, help="of text (1000)")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--corpus", type=Path, default=ROOT / "corpus")
    arguments = parser.parse_args()
    cores, findings = arguments.cores, []

    print("| run | text, MB | cores | seconds | CPU seconds | MB/s | largest process, MiB |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        tokenizer = tokenizer_folder(arguments.tokenizer, work / "tokenizer")

        # The peer gives each process whole files, so this many keep all its cores busy.
        files = 8 * cores
        size = build(work / "many", arguments.corpus, arguments.megabytes, files)
        ours = measure(KERASTOK, work / "many", work / "ours", tokenizer, cores)
        show(f"kerastok, {files} files", size, cores, ours)
        if arguments.peer:
            peer = [arguments.peer, "-m", "dpk_tokenization.runtime"]
            theirs = measure(peer, work / "many", work / "theirs", tokenizer, cores)
            show(f"data-prep-kit, {files} files", size, cores, theirs)
            check_agreement(work / "many", work / "ours", work / "theirs")
            findings.append(
                f"The tables agree. kerastok is {theirs.seconds / ours.seconds:.1f}x as fast, "
                f"and {theirs.cpu_seconds / ours.cpu_seconds:.1f}x by CPU time."
            )

        def one_file(name: str, size: float, cores: int) -> Run:
            run = measure(KERASTOK, work / name, work / f"{name}-{cores}", tokenizer, cores)
            show("kerastok, one row group", size, cores, run)
            return run

        size = build(work / "small", arguments.corpus, arguments.megabytes / 10, files=1)
        small = one_file("small", size, cores)
        size = build(work / "large", arguments.corpus, arguments.megabytes, files=1)
        large, alone = one_file("large", size, cores), one_file("large", size, 1)
        findings.append(f"10x the file takes {large.peak_mib / small.peak_mib:.2f}x the memory.")
        findings.append(f"On one file, {cores} cores give {alone.seconds / large.seconds:.2f}x.")
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()
