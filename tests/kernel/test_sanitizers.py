"""Runs the kernel under sanitizers, and on emulated arm64.

KERASTOK_FUZZ_RUNS makes the fuzzing longer.
"""

import os
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from kerastok.compile import Compiled
from kerastok.kernel import Kernel
from kerastok.kernel.program import detokenizer_program, tokenizer_program
from tests.kernel import samples

HERE = Path(__file__).parent
pytestmark = pytest.mark.thorough


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, done.stderr[-6000:].decode(errors="replace")
    return done


def build(source, sanitizers, folder):
    if not shutil.which("clang++"):
        pytest.skip("needs clang++ and its sanitizer runtimes")
    flags = ["-std=c++17", "-O1", "-gline-tables-only", "-pthread", "-fno-sanitize-recover=all"]
    run("clang++", *flags, f"-fsanitize={sanitizers}", HERE / source, "-o", folder / "program")
    return folder / "program"


@pytest.fixture(scope="module")
def compiled():
    return list(map(Compiled, samples.definitions()))


@pytest.fixture(scope="module")
def programs(compiled, tmp_path_factory):
    """Files named 0, 1, 2...: tokenizers at the even numbers, and their detokenizers."""
    folder = tmp_path_factory.mktemp("programs")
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
        (seeds / str(index)).write_bytes(
            chance.randbytes(10) + text.encode() + chance.randbytes(40)
        )
    runs = os.environ.get("KERASTOK_FUZZ_RUNS", "4000")
    options = ["-seed=1", f"-runs={runs}", "-max_len=600", "-timeout=60"]
    environment = {**os.environ, "KERASTOK_PROGRAMS": str(programs[0].parent)}
    # libFuzzer limits peak memory, and a child's peak starts at its parent's: so a shell starts it.
    command = ["sh", "-c", '"$@"; exit $?', "sh", fuzzer, *options, seeds]
    assert f"Done {runs} runs".encode() in run(*command, env=environment, cwd=tmp_path).stderr


@pytest.fixture
def text_file(tmp_path):
    chance = random.Random(0)
    words = " ".join(samples.PROSE).split(" ")
    text = " ".join(chance.choice(words) + chance.choice(words) for _ in range(10_000))
    (tmp_path / "text").write_bytes(text.encode())
    return tmp_path / "text"


def test_parallel_calls_have_no_data_race(programs, text_file, tmp_path):
    racer = build("racer.cc", "thread", tmp_path)
    # Older sanitizers can't start in a widely randomized address space.
    fixed_addresses = ["setarch", "-R"] if shutil.which("setarch") else []
    # The sanitizer knows only of atomic loads, and the wide vectors read the cache with plain ones.
    environment = {**os.environ, "KERASTOK_SIMD": "0"}
    done = run(*fixed_addresses, racer, text_file, *programs[::2], env=environment)
    assert b"ThreadSanitizer" not in done.stderr


def test_neon_gives_the_ids_and_offsets_of_this_processor(compiled, programs, text_file, tmp_path):
    compiler, emulator = "aarch64-linux-gnu-g++", "qemu-aarch64"
    if not shutil.which(compiler) or not shutil.which(emulator):
        pytest.skip(f"needs {compiler} and {emulator}")
    flags = ["-std=c++17", "-O1", "-ffp-contract=off", "-pthread", "-static"]
    run(compiler, *flags, HERE / "racer.cc", "-o", tmp_path / "racer")
    written = run(emulator, tmp_path / "racer", text_file, *programs[::2]).stdout
    text = text_file.read_bytes()
    texts = [text, text[1 : 1 + len(text) // 2]]
    here = [Kernel(one).tokenize_texts(texts, template=True, unit="byte") for one in compiled]
    columns = [column for batch in here for column in (batch.ids, batch.ends)]
    assert np.array_equal(np.frombuffer(written, np.int32), np.concatenate(columns))
