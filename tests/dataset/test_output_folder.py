"""An output folder over time: inputs that change, other jobs, and what the first release left."""

import json
import os
import shutil
import threading
import time
import types

import pyarrow.parquet as pq
import pytest

from kerastok.dataset import DatasetError, files, lock, record
from kerastok.dataset.folders import Folder
from tests import data
from tests.dataset.support import (
    documents_in,
    expected_tokens,
    inodes,
    json_lines,
    read,
    snapshot,
    write,
)


@pytest.fixture
def finished(job):
    write(job.input / "a.parquet", ["tea"])
    write(job.input / "b.parquet", ["hot"])
    job.run()
    return job


def during(monkeypatch, name, action):
    """Runs `action` just before the job tokenizes the file."""
    real = files.FileJob.tokenize

    def tokenize(self, current, *arguments):
        if current == name:
            action()
        return real(self, current, *arguments)

    monkeypatch.setattr(files.FileJob, "tokenize", tokenize)


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("name", ["c.pq", "b.parquet"])
def test_a_renamed_input_takes_its_output_along(finished, checkpointing, name):
    inode = inodes(finished.output)["a.parquet"]
    (finished.input / "a.parquet").replace(finished.input / name)
    finished.run(checkpointing=checkpointing)
    assert documents_in(finished.output) == expected_tokens(["hot"] * (name == "c.pq") + ["tea"])
    assert not checkpointing or inodes(finished.output)[f"{name[0]}.parquet"] == inode


@pytest.mark.parametrize("names", ["bcd", "xab", "bac", "bca", "xbc"])
def test_renames_onto_names_in_use_double_nothing_in_a_job_that_is_cut(job, names):
    """The files a, b and c get these names, and a new file takes the name a if that is free."""
    texts = ["tea", "hot", "the", "new"]
    for name, text in zip("abc", texts, strict=False):
        write(job.input / f"{name}.parquet", [text], ids=[text])
    job.run()
    before = inodes(job.output)
    shutil.rmtree(job.input)
    now = {"a": texts[3]} | dict(zip(names, texts, strict=False))
    for name, text in now.items():
        write(job.input / f"{name}.parquet", [text], ids=[text])
    job.run(checkpointing=True, max_files=1)
    assert documents_in(job.output) == expected_tokens([now[name] for name in sorted(now)])
    assert len(set(before.values()) & set(inodes(job.output).values())) >= 2  # moved, not redone


def test_a_swap_of_names_beside_a_doubled_output_doubles_nothing(job):
    for name, text in [("a", "tea"), ("b", "hot")]:
        write(job.input / f"{name}.parquet", [text], ids=[text])
    job.run()
    shutil.copy(job.output / "b.parquet", job.output / "old name.parquet")
    for name, text in [("b", "tea"), ("a", "hot")]:
        write(job.input / f"{name}.parquet", [text], ids=[text])
    job.run(max_files=1)
    assert documents_in(job.output) == expected_tokens(["hot", "tea"])


def test_an_output_that_was_doubled_is_removed(finished):
    shutil.copy(finished.output / "a.parquet", finished.output / "old name.parquet")
    finished.run(checkpointing=True)
    assert sorted(snapshot(finished.output)) == ["a.parquet", "b.parquet"]


def test_made_ids_follow_a_renamed_input(job):
    job.input.mkdir()
    (job.input / "a.jsonl").write_bytes(json_lines(["tea"]))
    job.run()
    (job.input / "a.jsonl").rename(job.input / "b.jsonl")
    job.run(checkpointing=True)
    assert list(snapshot(job.output)) == ["b.parquet"]
    assert read(job.output / "b.parquet")["document_id"].to_pylist() == ["b.jsonl:0"]


@pytest.mark.parametrize("has_record", [True, False])
def test_the_user_chooses_about_an_output_with_no_input(finished, has_record):
    (finished.input / "a.parquet").unlink()
    if not has_record:
        path = finished.output / "a.parquet"
        pq.write_table(read(path).replace_schema_metadata(), path)
    before = snapshot(finished.output), (finished.output / "metadata.json").read_bytes()
    with pytest.raises(OSError, match=r"'a\.parquet'. They may be the only copy.*--orphans keep"):
        finished.run()
    assert (snapshot(finished.output), (finished.output / "metadata.json").read_bytes()) == before
    finished.run(orphans="keep")
    assert documents_in(finished.output) == expected_tokens(["tea", "hot"])
    finished.run(orphans="remove")
    assert documents_in(finished.output) == expected_tokens(["hot"])


def test_nothing_is_removed_through_a_link(finished):
    (outside := finished.root / "outside").mkdir()
    (outside / ".a.parquet.0123456789ab.tmp").write_text("another job's")
    (finished.output / "link").symlink_to(outside)
    (finished.output / "loop").symlink_to(".")
    finished.run()
    shutil.copy(finished.output / "a.parquet", outside)
    with pytest.raises(OSError, match="behind a link"):
        finished.run(orphans="remove")
    assert len(list(outside.iterdir())) == 2


@pytest.mark.parametrize("content", ["", "[]", '{"job details": {"job name": "ededup"}}'])
def test_another_metadata_file_is_not_replaced(finished, content):
    (finished.output / "metadata.json").write_text(content)
    with pytest.raises(OSError, match="that no tokenizing job wrote"):
        finished.run()
    assert (finished.output / "metadata.json").read_text() == content


def test_a_finished_input_may_be_deleted_while_the_job_runs(job, monkeypatch):
    write(job.input / "a.parquet", ["tea"], ids=["x"])
    write(job.input / "b.parquet", ["hot"], ids=["x"])
    during(monkeypatch, "b.parquet", (job.input / "a.parquet").unlink)
    assert job.run(num_processors=1)["num_duplicate_ids"] == 1
    assert documents_in(job.output) == expected_tokens(["tea", "hot"])


def test_a_running_job_is_neither_read_nor_disturbed(job, monkeypatch, fast_locks):
    def intrude():
        for folder in [job.output, job.output / "en"]:
            with pytest.raises(
                ValueError, match=r"still running.*not written '(en/)?b\.parquet'\."
            ):
                documents_in(folder)
        with pytest.raises(OSError, match="Another job is writing"):
            job.run()
        intrusions.append(True)

    intrusions = []
    write(job.input / "en/a.parquet", ["tea"])
    write(job.input / "en/b.parquet", ["hot"])
    write(job.input / "en/c.parquet", ["left out"])
    during(monkeypatch, "en/b.parquet", intrude)
    job.run(num_processors=1, max_files=2)
    assert intrusions and documents_in(job.output) == expected_tokens(["tea", "hot"])


def test_only_the_failed_part_of_a_job_is_refused(job):
    write(job.input / "en/a.parquet", ["tea"])
    write(job.input / "de/a.parquet", ["tea"])
    write(job.input / "de/b.parquet", [1])
    with pytest.raises(DatasetError):
        job.run()
    assert documents_in(job.output / "en") == expected_tokens(["tea"])
    with pytest.raises(ValueError, match=r"failed on 'b\.parquet'"):
        documents_in(job.output / "de")


def test_a_broken_link_in_the_output_is_not_read_past(finished):
    (finished.output / "more").symlink_to("../unmounted")
    with pytest.raises(OSError, match="not whole: the links 'more'"):
        documents_in(finished.output)


def test_a_killed_job_of_the_first_release_is_refused(finished):
    (finished.output / "metadata.json").unlink()
    (finished.output / ".c.parquet.0123456789ab.tmp").touch()
    with pytest.raises(ValueError, match=r"was stopped, as '\.c\.parquet"):
        documents_in(finished.output)


def test_an_output_that_cannot_be_written_is_refused_before_any_work(job, monkeypatch):
    write(job.input / "a.parquet", ["tea"])
    (job.root / "file").touch()
    monkeypatch.delattr(files.FileJob, "tokenize")
    with pytest.raises(OSError, match=r"Can't write to .*file/out"):
        job.run(job.root / "file/out")


@pytest.fixture
def fast_locks(monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.02)
    monkeypatch.setattr(lock, "POLL_SECONDS", 0.01)


def test_the_lock_of_a_dead_machine_is_waited_out(finished, monkeypatch, fast_locks):
    (left := finished.output / ".job.1.abc.1.lock").touch()
    os.utime(left, (stamp := time.time() - lock.STALE_SECONDS + 0.3, stamp))
    finished.run()
    assert time.time() > stamp + lock.STALE_SECONDS - 0.1 and not left.exists()


def test_a_job_that_started_first_yields_to_one_at_work(tmp_path, monkeypatch, fast_locks):
    with lock.locked(Folder.at(tmp_path)):
        # Its deadline would refuse it too, so this clock stands still, and then runs out.
        clock = types.SimpleNamespace(
            time_ns=lambda: 1, monotonic=iter([0] * 1000).__next__, sleep=time.sleep
        )
        monkeypatch.setattr(lock, "time", clock)
        with pytest.raises(FileExistsError), lock.locked(Folder.at(tmp_path)):
            pass


def test_of_jobs_that_start_together_one_runs(tmp_path, fast_locks):
    def start():
        together.wait()
        try:
            with lock.locked(Folder.at(tmp_path)):
                results.append("ran")
                together.wait(10)
        except FileExistsError:
            results.append("refused")
            together.wait(10)

    together, results = threading.Barrier(4), []
    threads = [threading.Thread(target=start) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sorted(results) == ["ran", "refused", "refused", "refused"]
    assert not list(tmp_path.iterdir())


SPLIT = "split_special_tokens=true"
NO_IDS_CHANGE = {
    **dict.fromkeys(["padding_side", "truncation_side"], "left"),
    "chat_template": "{{ bos_token }}",
    "bos_token": "<s>",
    "mask_token": "</s>",
}
# What release 0.1.0 wrote for a hub id, or for our tokenizer in a folder with these settings.
RELEASED_CHECKSUMS = [
    ({}, None, "8453cd4a27198eec7ea49be3558d095f4881222fc20dc718e386fc98ecfa3fc6"),
    (NO_IDS_CHANGE, None, "8453cd4a27198eec7ea49be3558d095f4881222fc20dc718e386fc98ecfa3fc6"),
    ({}, SPLIT, "9399313a4379e12b05983624f406d4fd3edc0993b001dcfbc462b8e4413b026c"),
    (
        {"split_special_tokens": True},
        None,
        "057a366793b644807f166f2724ec26d27cbf511500857c465861dcbfc956cdbd",
    ),
    (
        {"split_special_tokens": True},
        SPLIT,
        "9bf80a73d64b113c179322453bfc25b51a87fe55027caa9d083585b2abe4117d",
    ),
    (
        "openai-community/gpt2",
        None,
        "de45493af9cb17d7f76f88236b27b518d7d2ef1f2418b83250da8163bf449865",
    ),
    (
        "google-bert/bert-base-uncased",
        None,
        "a1ee0624730b4ac4b21f0c13cac67d7ca64b764e5f9a4f41e24bdeb3c672f99b",
    ),
    (
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        None,
        "8240bfa1bc5c155e921fb78a69782412a0890252a87aa60a3916707adfd0d76d",
    ),
    (
        "google-t5/t5-small",
        None,
        "a01422de13aadc775f5dd62076f5e62488d2c09fd3cc4a4423163880099934f5",
    ),
    (
        "FacebookAI/roberta-base",
        None,
        "1eceb62747bfd4769a2df96361b1a1ee8aa07a49b5a7adba1486aabd14fa2b86",
    ),
]


@pytest.mark.parametrize(("source", "arguments", "checksum"), RELEASED_CHECKSUMS)
def test_a_tokenizer_keeps_its_checksum(job, source, arguments, checksum):
    if isinstance(source, dict):
        config = {"tokenizer_class": "PreTrainedTokenizerFast"} | source
        (job.root / "tokenizer_config.json").write_text(json.dumps(config))
        source = job.root
    write(job.input / "a.parquet", ["tea"])
    job.run(tokenizer=source, tokenizer_args=arguments)
    stored = record.read_record(pq.read_metadata(job.output / "a.parquet"))
    assert stored.tokenizer_sha256 == checksum


def test_a_released_job_still_counts_as_done(job):
    shutil.copytree(data.ROOT / "saved_models/format-v1/dataset-job", job.root, dirs_exist_ok=True)
    before = snapshot(job.output), inodes(job.output)
    assert job.run(checkpointing=True)["num_tokenized_rows"] == 2
    assert (snapshot(job.output), inodes(job.output)) == before
