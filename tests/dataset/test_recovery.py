"""Failures, second runs, and the safety of the input."""

import json
import os
import resource
import shutil
import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from kerastok.dataset import DatasetError, files, record
from kerastok.dataset.folders import Folder
from tests import data
from tests.dataset.support import (
    documents_in,
    expected_tokens,
    inodes,
    made_up_tokenizer,
    snapshot,
    some_texts,
    tokens_of,
    totals,
    wait_for,
    write,
    write_large,
)


def test_bad_files_are_named_and_the_rest_finished(job):
    write(job.input / "good.parquet", ["tea", None])
    write(job.input / "numbers.parquet", [1, 2])
    pq.write_table(pa.table({"document_id": ["a"], "text": ["tea"]}), job.input / "column.parquet")
    (job.input / "junk.parquet").write_text("not Parquet at all")
    (job.input / "link.parquet").symlink_to("nowhere")
    (job.input / "._good.parquet").write_text("macOS leaves these")
    write(job.input / "pages.parquet", some_texts(500), write_page_checksum=True)
    with (job.input / "pages.parquet").open("r+b") as file:
        file.seek(9000)
        file.write(b"\0" * 8)
    result = job.shell()
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert list(snapshot(job.output)) == ["good.parquet"]
    failed = totals(job.output)["failed_files"]
    causes = {
        "column.parquet": "no column named 'contents'",
        "junk.parquet": "magic bytes",
        "link.parquet": "No such file",
        "numbers.parquet": "holds int64",
        "pages.parquet": "checksum",
    }
    assert failed.keys() == causes.keys()
    for name, cause in causes.items():
        assert cause in failed[name]
        assert f"'{name}' failed: {failed[name]}" in result.stderr
    metadata = json.loads((job.output / "metadata.json").read_text())
    assert metadata["job details"]["status"] == "failure"
    with pytest.raises(ValueError, match=r"not whole: its job failed on 'column\.parquet', 'junk"):
        documents_in(job.output)


@pytest.mark.parametrize(
    ("how", "flags"),
    [
        pytest.param(signal.SIGKILL, [], marks=pytest.mark.thorough),
        (signal.SIGKILL, ["--data_checkpointing", "true"]),
        pytest.param(signal.SIGINT, [], marks=pytest.mark.thorough),
    ],
)
def test_a_killed_job_is_finished_by_the_same_command(job, how, flags):
    write_large(job.input)
    job.run(clean := job.root / "clean")
    flags = [*flags, "--runtime_num_processors", "1"]
    with subprocess.Popen(job.command(*flags), stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: (job.output / "0.parquet").exists(), process)
        wait_for(lambda: list(job.output.glob(".*.tmp")), process)
        process.send_signal(how)
    assert process.returncode != 0
    assert not (job.output / "metadata.json").exists()
    with pytest.raises(ValueError, match=r"was stopped, and has not written .*'2\.parquet'"):
        documents_in(job.output)
    assert bool(list(job.output.glob(".*.tmp"))) == (how == signal.SIGKILL)
    for path in job.output.glob("*.parquet"):
        assert path.read_bytes() == (clean / path.name).read_bytes()
    assert job.shell(*flags).returncode == 0
    assert snapshot(job.output) == snapshot(clean)
    assert totals(job.output) == totals(clean)


@pytest.mark.thorough
def test_a_full_disk_is_reported_and_the_same_command_finishes(job):
    write(job.input / "large.parquet", some_texts(5000))
    write(job.input / "small.parquet", ["tea"])
    job.run(clean := job.root / "clean")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = job.shell("--data_checkpointing", preexec_fn=limit_file_size, env=environment)
    assert result.returncode == 1
    assert "'large.parquet' failed" in result.stderr
    assert "File too large" in result.stderr
    assert list(snapshot(job.output)) == ["small.parquet"]
    assert job.shell("--data_checkpointing").returncode == 0
    assert snapshot(job.output) == snapshot(clean)
    assert totals(job.output) == totals(clean)


def test_only_checkpointing_skips_finished_files(job):
    write(job.input / "a.parquet", ["tea", ""])
    job.run()
    first, first_totals = inodes(job.output), totals(job.output)
    os.utime(job.input / "a.parquet", (0, 0))
    job.run(checkpointing=True, chunk_size=5)
    assert (inodes(job.output), totals(job.output)) == (first, first_totals)
    job.run()
    assert inodes(job.output) != first


def test_a_changed_input_of_the_same_size_and_time_is_not_done(job):
    path, options = job.input / "a.parquet", {"compression": "none", "write_statistics": False}
    write(path, ["hot tea"], **options)
    before = path.stat()
    job.run(checkpointing=True)
    write(path, ["tea pot"], **options)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    job.run(checkpointing=True)
    assert tokens_of(job.output / "a.parquet") == expected_tokens(["tea pot"])
    write(path, [])
    job.run(checkpointing=True)
    assert snapshot(job.output) == {}


def test_another_tokenizer_or_setting_is_not_done(job):
    write(job.input / "a.parquet", [["tea", None]])
    job.run(checkpointing=True)
    other = made_up_tokenizer(merges=[("e", "a")])
    other.save(str(job.tokenizer))
    job.run(checkpointing=True)
    assert tokens_of(job.output / "a.parquet") == expected_tokens(["tea\n\n"], other)
    job.run(checkpointing=True, none_substitute="?")
    assert tokens_of(job.output / "a.parquet") == expected_tokens(["tea\n\n?"], other)
    job.run(checkpointing=True, none_substitute="?", doc_content_column="document_id")
    assert tokens_of(job.output / "a.parquet") == expected_tokens(["a-0"], other)


@pytest.mark.parametrize("damage", ["half", "empty", "no record", "newer record"])
def test_a_doubtful_output_is_not_done(job, damage):
    write(job.input / "a.parquet", some_texts(50))
    job.run()
    path, good = job.output / "a.parquet", snapshot(job.output)
    whole = path.read_bytes()
    if damage == "no record":
        pq.write_table(pq.read_table(path).replace_schema_metadata()[:5], path)
    else:
        newer = whole.replace(b'"version": 1', b'"version": 2')
        path.write_bytes({"half": whole[: len(whole) // 2], "empty": b""}.get(damage, newer))
    assert snapshot(job.output) != good
    job.run(checkpointing=True)
    assert snapshot(job.output) == good


def test_a_table_that_cannot_be_read_is_not_replaced(job):
    write(job.input / "a.parquet", ["tea"])
    job.output.mkdir(exist_ok=True)
    encrypted = b"PARE" + bytes(range(40)) + (40).to_bytes(4, "little") + b"PARE"
    (job.output / "a.parquet").write_bytes(encrypted)
    with pytest.raises(OSError, match="can't be read"):
        job.run()
    assert (job.output / "a.parquet").read_bytes() == encrypted


def test_reads_the_stored_version_1_record():
    stored = record.read_record(
        pq.read_metadata(data.ROOT / "saved_models/format-v1/dataset/a.parquet")
    )
    assert (stored.num_rows, stored.num_tokenized_rows, stored.num_chars) == (3, 2, 8)
    assert (stored.doc_id_column, stored.doc_content_column) == ("document_id", "contents")


def test_an_input_that_changes_under_the_job_fails(job, monkeypatch):
    write(job.input / "a.parquet", ["tea"])
    monkeypatch.setattr(files, "file_sha256", lambda _: os.utime(job.input / "a.parquet", (0, 0)))
    with pytest.raises(DatasetError, match="changed while it was read") as caught:
        job.run()
    assert list(caught.value.metadata["job_output_stats"]["failed_files"]) == ["a.parquet"]
    assert snapshot(job.output) == {}


def test_max_files_goes_on_from_the_checkpoint(job):
    for name in "bcd":
        write(job.input / f"{name}.parquet", ["tea"])
    assert job.run(max_files=1)["result_files"] == job.run(max_files=1)["result_files"] == 1
    write(job.input / "a.parquet", [])
    assert job.run(max_files=1, checkpointing=True)["result_files"] == 2
    assert sorted(snapshot(job.output)) == ["b.parquet", "c.parquet"]
    assert documents_in(job.output) == expected_tokens(["tea", "tea"])


@pytest.mark.parametrize("output", ["in", "in/", "in/sub", "in/new", ".", "link", "linked"])
def test_never_overwrites_its_input(job, output):
    write(job.input / "sub/a.parquet", ["tea"])
    (job.root / "link").symlink_to(job.input)
    (job.root / "linked").mkdir()
    (job.root / "linked/sub").symlink_to(job.input / "sub")
    before = snapshot(job.input)
    with pytest.raises(ValueError, match="input"):
        job.run(f"{job.root}/{output}")
    assert snapshot(job.input) == before


def test_never_replaces_a_table_of_something_else(job):
    write(job.input / "a.parquet", ["tea"])
    write(job.input / "b.parquet", ["tea"])
    job.run()
    shutil.copy(job.input / "b.parquet", job.output)
    with pytest.raises(DatasetError, match="holds no tokens"):
        job.run()
    assert snapshot(job.output)["b.parquet"] == snapshot(job.input)["b.parquet"]


def test_swapped_folders_lose_nothing(job):
    write(job.input / "a.parquet", ["tea"])
    (job.input / "metadata.json").write_text("of the step before")
    job.run()
    job.input, job.output = job.output, job.input
    before = snapshot(job.output)
    with pytest.raises(OSError, match="may be an input"):
        job.run()
    assert snapshot(job.output) == before
    assert (job.output / "metadata.json").read_text() == "of the step before"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chunk_size": -1}, "chunk_size is -1"),
        ({"num_processors": -2}, "num_processors is -2"),
        ({"doc_id_column": "tokens"}, "can't be 'tokens'"),
        ({"runtime": "spark"}, "'local' or 'ray'"),
        ({"ray_address": "auto"}, "--runtime ray"),
        ({"tokenizer_args": "add_prefix_space=True"}, "add_prefix_space is not one of"),
        ({}, "not a folder with Parquet or JSON Lines files"),
        ({"max_files": 1, "num_samples": 1}, "not both"),
        ({"data_sets": "en"}, "must be a list"),
        ({"orphans": "delete"}, "orphans must be one of"),
    ],
)
def test_bad_settings_are_refused_before_any_write(job, options, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        job.run(**options)
    assert not job.output.exists()


def test_writes_are_atomic_on_other_filesystems(tmp_path):
    folder = Folder("other", fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "out")
    with folder.create("sub/a") as sink:
        sink.write(b"whole")
        assert not (tmp_path / "out/sub/a").exists()
    with pytest.raises(KeyError), folder.create("sub/a") as sink:
        sink.write(b"half")
        raise KeyError
    assert snapshot(tmp_path) == {"out/sub/a": b"whole"}
