"""A small made-up tokenizer, tables and checks for the dataset tests."""

import functools
import json
import random
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from kerastok.dataset import TokenSource, tokenize_dataset

COMMAND = [sys.executable, "-m", "kerastok", "dataset"]
WORDS = ["the", "tea", "teapot", "hot", "茶の湯", "café", "😀", "ชาเขียว", "\n\n", "12", "</s>"]


def made_up_tokenizer(merges=(("t", "e"), ("te", "a"), ("Ġ", "tea"), ("h", "o"))):
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    vocabulary = {piece: index for index, piece in enumerate(["<s>", "</s>", *pieces])}
    tokenizer = Tokenizer(models.BPE(vocabulary, list(merges)))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    return tokenizer


REFERENCE = made_up_tokenizer()


def some_texts(count, seed=0, words=20):
    choose = random.Random(seed)
    return [" ".join(choose.choices(WORDS, k=choose.randint(1, words))) for _ in range(count)]


def write(path, contents, ids=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    ids = [f"{path.stem}-{row}" for row in range(len(contents))] if ids is None else ids
    pq.write_table(pa.table({"document_id": ids, "contents": contents}), path, **options)


def json_lines(texts, **columns):
    rows = (
        {"contents": text} | {k: v[row] for k, v in columns.items()}
        for row, text in enumerate(texts)
    )
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()


def write_large(folder, files=3, rows=4000):
    """About 4 kB a row, so that a file takes several batches."""
    texts = pa.array(some_texts(50, words=600))
    for index in range(files):
        write(folder / f"{index}.parquet", texts.take([row * 7 % 50 for row in range(rows)]))


def read(path):
    return pq.ParquetFile(path, page_checksum_verification=True).read()


def tokens_of(path):
    return read(path)["tokens"].to_pylist()


def documents_in(folder):
    return [ids.tolist() for ids in TokenSource(folder)]


def inodes(folder):
    return {path.name: path.stat().st_ino for path in folder.glob("*.parquet")}


def expected_tokens(texts, tokenizer=REFERENCE):
    return [tokenizer.encode(text).ids for text in texts if text]


def snapshot(folder):
    """Every file's bytes, hidden ones too, but for metadata.json, which holds times."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "metadata.json")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def totals(folder):
    stats = json.loads((folder / "metadata.json").read_text())["job_output_stats"]
    return {key: value for key, value in stats.items() if key != "processing_time"}


def wait_for(condition, process):
    while not (found := condition()):
        assert process.poll() is None, "the process ended too soon"
        time.sleep(0.002)
    return found


class Job:
    """Folders and a tokenizer file, to run as a function or as a command."""

    def __init__(self, root):
        self.root, self.input, self.output = root, root / "in", root / "out"
        self.tokenizer = root / "tokenizer.json"
        REFERENCE.save(str(self.tokenizer))

    def run(self, output=None, **options):
        call = functools.partial(tokenize_dataset, tokenizer=self.tokenizer, progress=False)
        return call(self.input, output or self.output, **options)["job_output_stats"]

    def command(self, *flags, folders=None):
        folders = [self.input, self.output] if folders is None else folders
        return [*COMMAND, *map(str, [*folders, "--tkn_tokenizer", self.tokenizer, *flags])]

    def shell(self, *flags, folders=None, **options):
        command = self.command(*flags, folders=folders)
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
