"""The corpus job, `read_tokens` and `pack`, each beside what it is measured by. Linux only.

    python -m venv peer && peer/bin/pip install 'data-prep-toolkit-transforms[tokenization]'
    python benchmarks/dataset.py --peer peer/bin/python --tokenizer llama2.json [PART ...]

job      `kerastok dataset` and data-prep-kit's transform, end to end. Both get the same files,
         tokenizer and cores, and their tables must agree.
scaling  The job on one file of one row group: at two sizes, on one core, and as JSON Lines.
writing  The job's Parquet writer against pyarrow's, on the same row groups.
reading  `read_tokens` against pyarrow reading the same files' tokens.
packing  `pack` against the tokenizing before it, in CPU time on one core.

The input is the corpus's first documents, in order, so none repeats.
"""

import argparse
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import kerastok
from kerastok.core.ragged import Ragged
from kerastok.dataset import parquet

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


def first_texts(corpus: Path, megabytes: float) -> pa.Array:
    with corpus.open("rb") as file:
        lines = file.readlines(int(megabytes * 1e6))
    return pa.array([json.loads(line)["text"] for line in lines], pa.large_string())


def build(folder: Path, texts: pa.Array | pa.ChunkedArray, files: int) -> float:
    """Writes files of one row group and about one size. Returns the megabytes of text."""
    table = pa.table({"document_id": list(map(str, range(len(texts)))), "contents": texts})
    ends = pc.binary_length(texts).to_numpy().cumsum()
    cuts = [0, *ends.searchsorted([ends[-1] * n / files for n in range(1, files)]), len(texts)]
    folder.mkdir()
    for index in range(files):
        part = table[cuts[index] : cuts[index + 1]]
        pq.write_table(part, folder / f"{index:03}.parquet", len(part), use_dictionary=False)
    return ends[-1] / 1e6


def tokenizer_folder(path: Path, folder: Path) -> None:
    """A folder from which both tools load the tokenizer.json just as it is."""
    folder.mkdir()
    shutil.copyfile(path, folder / "tokenizer.json")
    config = {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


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


JOB_HEADER = """
| run | text, MB | cores | seconds | CPU seconds | MB/s | largest process, MiB |
|---|---|---|---|---|---|---|"""


def job(arguments: argparse.Namespace, work: Path) -> None:
    print(JOB_HEADER)
    # The peer gives each process whole files, so this many keep all its cores busy.
    cores, files = arguments.cores, 8 * arguments.cores
    size = build(work / "many", first_texts(arguments.corpus, arguments.megabytes), files)
    # Ours is short enough for chance to matter, so it takes the median of three runs.
    targets = [work / name for name in ("first", "second", "ours")]
    runs = (measure(KERASTOK, work / "many", each, work / "tokenizer", cores) for each in targets)
    ours = sorted(runs)[1]
    show(f"kerastok, {files} files", size, cores, ours)
    if arguments.peer:
        peer = [arguments.peer, "-m", "dpk_tokenization.runtime"]
        theirs = measure(peer, work / "many", work / "theirs", work / "tokenizer", cores)
        show(f"data-prep-kit, {files} files", size, cores, theirs)
        check_agreement(work / "many", work / "ours", work / "theirs")
        print(
            f"\nThe tables agree. kerastok is {theirs.seconds / ours.seconds:.1f}x as fast, "
            f"and {theirs.cpu_seconds / ours.cpu_seconds:.1f}x by CPU time."
        )


def scaling(arguments: argparse.Namespace, work: Path) -> None:
    def run(label: str, source: Path, size: float, cores: int, *flags: str) -> Run:
        target = Path(tempfile.mkdtemp(dir=work))
        result = measure([*KERASTOK, *flags], source, target, work / "tokenizer", cores)
        show(f"kerastok, {label}", size, cores, result)
        return result

    print(JOB_HEADER)
    cores, texts = arguments.cores, first_texts(arguments.corpus, arguments.megabytes)
    size = build(work / "once", texts, files=1)
    once, alone = (run("one row group", work / "once", size, count) for count in (cores, 1))
    with (work / "lines.jsonl").open("w") as file:
        file.writelines(json.dumps({"contents": text}) + "\n" for text in texts.to_pylist())
    run("JSON Lines", work / "lines.jsonl", size, cores)
    size = build(work / "tenfold", pa.chunked_array([texts] * 10), files=1)
    tenfold = run("one row group, the documents 10 times", work / "tenfold", size, cores)
    print(f"\n10x the file takes {tenfold.peak_mib / once.peak_mib:.2f}x the memory.")
    print(f"On one file, {cores} cores give {alone.seconds / once.seconds:.2f}x.")


def best_seconds(action: Callable[[], Any], repeats: int, clock: Any = time.perf_counter) -> float:
    def seconds() -> float:
        started = clock()
        action()
        return clock() - started

    return min(seconds() for _ in range(repeats))


def drain(dataset: Any) -> Callable[[], Any]:
    """Takes every element inside TensorFlow, as a compiled training loop does."""
    import tensorflow as tf

    # A concrete function alone would let the dataset be collected, and its calls into Python too.
    count = tf.function(lambda: dataset.reduce(0, lambda count, _: count + 1))
    count.get_concrete_function()
    return count


def tokenized(arguments: argparse.Namespace, work: Path) -> Path:
    if not (folder := work / "tokens").exists():
        build(work / "texts", first_texts(arguments.corpus, arguments.megabytes), files=4)
        tokenizer = work / "tokenizer"
        kerastok.tokenize_dataset(work / "texts", folder, tokenizer=tokenizer, progress=False)
    return folder


def writing(arguments: argparse.Namespace, work: Path) -> None:
    file = pq.ParquetFile(min(tokenized(arguments, work).glob("*.parquet")))
    tables = [file.read_row_group(group) for group in range(file.num_row_groups)]
    lists = (table[0].chunk(0) for table in tables)
    tokens = [
        Ragged(each.values.to_numpy().astype("int32"), each.offsets.to_numpy()) for each in lists
    ]
    ids = sum(len(each.values) for each in tokens)

    def ours(sink: pa.NativeFile) -> None:
        writer = parquet.Writer(sink)
        for documents, table in zip(tokens, tables, strict=True):
            writer.append(parquet.encode(documents, table.remove_column(0)))
        writer.finish(file.schema_arrow, {})

    def theirs(sink: pa.NativeFile) -> None:
        options = {"compression": "zstd", "write_statistics": False, "write_batch_size": 1 << 16}
        with pq.ParquetWriter(sink, file.schema_arrow, **options) as writer:
            for table in tables:
                writer.write_table(table)

    print("\n| writer | ns an id, on one core | bytes an id |\n|---|---|---|")
    for name, write in [("kerastok", ours), ("`ParquetWriter`", theirs)]:
        sinks = [pa.MockOutputStream() for _ in range(3)]
        seconds = min(best_seconds(functools.partial(write, sink), 1) for sink in sinks)
        print(f"| {name} | {seconds / ids * 1e9:.1f} | {sinks[0].size() / ids:.2f} |")


def reading(arguments: argparse.Namespace, work: Path) -> None:
    import tensorflow as tf

    def by_pyarrow(folder: Path) -> float:
        files = sorted(folder.glob("*.parquet"))
        return best_seconds(lambda: pq.read_table(files, columns=["tokens"]), repeats=3)

    folder = tokenized(arguments, work)
    ids = json.loads((folder / "metadata.json").read_text())["job_output_stats"]["num_tokens"]
    rates = []
    print("\n| examples | batch | options | in a graph | in a Python loop |\n|---|---|---|---|---|")

    def row(label: str, make: Callable[[], Any], folder: Path = folder) -> None:
        # Each run gets a new dataset, with nothing in its cache.
        theirs = by_pyarrow(folder)
        graph = min(best_seconds(drain(make()), 1) for _ in range(3))
        loop = min(best_seconds(functools.partial(deque, make(), 0), 1) for _ in range(3))
        rates.append(ids / theirs / 1e6)
        print(f"| {label} | {theirs / graph:.2f}x | {theirs / loop:.2f}x |", flush=True)

    training = {"shuffle": True, "targets": True}
    for length, batch, options in [
        (2048, 32, {}),
        (2048, 32, training),
        (2048, 32, training | {"packed": True}),
        (128, 512, {}),
        (128, 512, training),
        (128, 32, {}),
        (128, 32, training),
        (None, 32, {}),
        (None, 32, {"shuffle": True}),
    ]:
        name = f"blocks of {length}" if length else "documents"
        make = functools.partial(kerastok.read_tokens, folder, length, batch_size=batch, **options)
        row(f"{name} | {batch} | {', '.join(options)}", make)

    (rewritten := work / "rewritten").mkdir()
    for path in folder.glob("*.parquet"):
        pq.write_table(pq.read_table(path), rewritten / path.name, compression="zstd")
    make = functools.partial(kerastok.read_tokens, rewritten, 2048, **training)
    row("blocks of 2048, in data-prep-kit's layout | 32 | shuffle, targets", make, rewritten)

    untuned = tf.data.Options()
    untuned.autotune.enabled = False
    pairs = tf.data.Dataset.from_tensors((tf.zeros([32, 128], tf.int32),) * 2)
    pairs = pairs.repeat(ids // (32 * 128)).with_options(untuned)
    row("tf.data alone, repeating one batch of 128 | 32 | targets", lambda: pairs)
    print(
        f"\npyarrow reads {min(rates):.0f} to {max(rates):.0f} million ids a second, "
        f"of {ids / 1e6:.0f} million."
    )


def packing(arguments: argparse.Namespace, work: Path) -> None:
    import tensorflow as tf

    # Not the clock's time: a tuned iterator that has ended may wait for its tuning thread to wake,
    # for as long again as it ran.
    cpu_seconds = functools.partial(best_seconds, repeats=3, clock=time.process_time)
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), [min(os.sched_getaffinity(0))])
    tokenizer = kerastok.load(work / "tokenizer")
    # A pass must be long beside the tens of milliseconds in which an iterator starts.
    documents = first_texts(arguments.corpus, arguments.megabytes / 4)
    lines = pc.list_flatten(pc.split_pattern(documents[: len(documents) // 4], "\n"))
    print("\n| pack, with targets | its time over the tokenizing's |\n|---|---|")
    for name, column, batch in [
        ("documents", documents, 32),
        ("lines", lines, 32),
        ("lines", lines, 256),
    ]:
        texts = column.to_pylist()
        ids = tf.data.Dataset.from_tensor_slices(texts).batch(batch).cache().map(tokenizer)
        alone = cpu_seconds(drain(ids))
        for length in (128, 2048):
            blocks = kerastok.pack(ids, length, batch_size=32, targets=True)
            ratio = cpu_seconds(drain(blocks)) / alone - 1
            print(
                f"| {name} in batches of {batch}, blocks of {length} | {ratio:.2f}x |", flush=True
            )
    texts = documents.to_pylist()
    ids, alone = tokenizer(texts), cpu_seconds(lambda: tokenizer(texts))
    ratio = cpu_seconds(lambda: kerastok.pack(ids, 128, targets=True)) / alone
    print(f"| documents, eagerly, blocks of 128 | {ratio:.2f}x |")


PARTS = {part.__name__: part for part in (job, scaling, writing, reading, packing)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    corpora = Path(os.environ.get("KERASTOK_CORPUS", ROOT / "corpus"))
    parser.add_argument("parts", nargs="*", metavar="PART", help="all, if none is named")
    parser.add_argument("--tokenizer", type=Path, required=True, help="a tokenizer.json")
    parser.add_argument("--peer", help="a Python that has data-prep-kit; without it, no comparison")
    parser.add_argument("--megabytes", type=float, default=330, help="of the corpus (330)")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--corpus", type=Path, default=corpora / "large.jsonl")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"{min(unknown)} is none of {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory() as temporary:
        tokenizer_folder(arguments.tokenizer, Path(temporary, "tokenizer"))
        for name, part in PARTS.items():
            if name in (arguments.parts or PARTS):
                part(arguments, Path(temporary))


if __name__ == "__main__":
    main()
