"""Runs the kernel under sanitizers. KERASTOK_FUZZ_RUNS makes the fuzzing longer."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from kerastok.compile import Compiled
from kerastok.kernel.program import detokenizer_program, tokenizer_program
from tests.kernel import samples

HERE = Path(__file__).parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stderr


def build(source, sanitizers, folder):
    if not shutil.which("clang++"):
        pytest.skip("needs clang++ and its sanitizer runtimes")
    flags = ["-std=c++17", "-O1", "-gline-tables-only", "-pthread", "-fno-sanitize-recover=all"]
    run("clang++", *flags, f"-fsanitize={sanitizers}", HERE / source, "-o", folder / "program")
    return folder / "program"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Files named 0, 1, 2...: tokenizers at the even numbers, and their detokenizers."""
    folder = tmp_path_factory.mktemp("programs")
    compiled = map(Compiled, samples.definitions())
    tables = [make(one) for one in compiled for make in (tokenizer_program, detokenizer_program)]
    for index, data in enumerate(tables):
        (folder / str(index)).write_bytes(index.to_bytes(16, "big") + data)
    return [folder / str(index) for index in range(len(tables))]


def test_no_text_or_damaged_table_reads_out_of_bounds(programs, tmp_path):
    fuzzer = build("fuzzer.cc", "fuzzer,address,undefined", tmp_path)
    (seeds := tmp_path / "seeds").mkdir()
    chance = random.Random(0)
    for index in range(200):
        # The fuzzer takes its choices from the end of an input.
        text = chance.choice(samples.PROSE) + " <cup> " + chance.choice(samples.PROSE)
        (seeds / str(index)).write_bytes(text.encode() + chance.randbytes(40))
    runs = os.environ.get("KERASTOK_FUZZ_RUNS", "4000")
    options = ["-seed=1", f"-runs={runs}", "-max_len=600", "-timeout=60"]
    environment = {**os.environ, "KERASTOK_PROGRAMS": str(programs[0].parent)}
    # libFuzzer limits peak memory, and a child's peak starts at its parent's: so a shell starts it.
    command = ["sh", "-c", '"$@"; exit $?', "sh", fuzzer, *options, seeds]
    assert f"Done {runs} runs" in run(*command, env=environment, cwd=tmp_path)


def test_parallel_calls_have_no_data_race(programs, tmp_path):
    racer = build("racer.cc", "thread", tmp_path)
    chance = random.Random(0)
    words = " ".join(samples.PROSE).split(" ")
    text = " ".join(chance.choice(words) + chance.choice(words) for _ in range(10_000))
    (tmp_path / "text").write_bytes(text.encode())
    # Older sanitizers can't start in a widely randomized address space.
    fixed_addresses = ["setarch", "-R"] if shutil.which("setarch") else []
    assert "ThreadSanitizer" not in run(*fixed_addresses, racer, tmp_path / "text", *programs[::2])
