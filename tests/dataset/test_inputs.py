"""Which files a job reads, and JSON Lines."""

import codecs
import gzip
import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerastok.dataset import DatasetError, sources
from tests import data
from tests.dataset.support import (
    Job,
    documents_in,
    expected_tokens,
    json_lines,
    read,
    snapshot,
    some_texts,
    write,
)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def test_takes_parquet_under_any_name_and_reports_the_rest(job, caplog):
    taken = ["000000_0", "a.parquet", "b.PARQUET", "c.pq", "e.parquet.gzip", "f.c000"]
    others = ["_temporary/0/a.parquet", "x/_b.parquet", ".a.parquet.crc", "a.parquet.bak"]
    for name in taken + others:
        write(job.input / name, [name])
    put(job.input / "README.md", b"tea")
    put(job.input / "metadata.json", b'{\n  "pipeline": 1\n}\n')
    put(job.input / "state.json", b'{"step": 1}\n')
    put(job.input / "g.json", json_lines(["g.json"]))
    os.mkfifo(job.input / "pipe.jsonl")
    stats = job.run()
    assert documents_in(job.output) == expected_tokens([*taken, "g.json"])
    stems = ["000000_0", *"abce", "f.c000", "g"]
    assert sorted(snapshot(job.output)) == [f"{stem}.parquet" for stem in stems]
    assert set(stats["passed_over_files"]) == {
        *["_temporary/", *others[1:], "README.md", "metadata.json", "state.json", "pipe.jsonl"]
    }
    assert "Passed over" in caplog.text and "'_temporary/'" in caplog.text


@pytest.mark.parametrize(
    ("sign", "kind", "folder"),
    [
        ("_delta_log/0.json", "Delta", ""),
        ("_delta_log/0.json", "Delta", "day=1"),
        ("day=1/_delta_log/0.json", "Delta", ""),
        (".hoodie/hoodie.properties", "Hudi", ""),
        ("metadata/v1.metadata.json", "Iceberg", ""),
    ],
)
def test_a_table_that_keeps_deleted_rows_is_refused(job, sign, kind, folder):
    write(job.input / "day=1/a.parquet", ["tea"])
    put(job.input / sign, b"{}")
    job.input /= folder
    with pytest.raises(ValueError, match=f"{kind} table"):
        job.run()


def test_links_give_each_file_once(job):
    write(job.input / "m/a.parquet", ["tea"])
    write(job.root / "elsewhere/b.parquet", ["hot"])
    links = {"loop": ".", "m/loop": "..", "up": "..", "b": "m", "a.parquet": "m/a.parquet"}
    for name, target in (links | {"x": "../elsewhere", "y": "../elsewhere"}).items():
        (job.input / name).symlink_to(target)
    stats = job.run()
    assert sorted(snapshot(job.output)) == ["m/a.parquet", "x/b.parquet"]
    assert set(stats["passed_over_files"]) == {"loop/", "m/loop/", "up/", "b/", "a.parquet", "y/"}


def test_a_dangling_link_fails_by_name(job):
    write(job.input / "a.parquet", ["tea"])
    (job.input / "more").symlink_to("../unmounted")
    with pytest.raises(DatasetError, match=r"'more'.*No such file"):
        job.run()


def test_two_forms_of_one_corpus_are_not_both_read(job):
    write(job.input / "a.parquet", ["tea"])
    put(job.input / "a.jsonl", json_lines(["hot"]))
    with pytest.raises(ValueError, match=r"'a\.jsonl' and 'a\.parquet' would both give"):
        job.run()
    job.run(files_to_use=[".jsonl"])
    assert documents_in(job.output) == expected_tokens(["hot"])


def test_data_sets_and_samples(job):
    for name in ["en/a", "en/b", "web/de/c", "women/d", "fr/e"]:
        write(job.input / f"{name}.parquet", ["tea"])
    job.run(data_sets=["en", "de"])
    assert sorted(snapshot(job.output)) == ["en/a.parquet", "en/b.parquet", "web/de/c.parquet"]
    assert job.run(data_sets=["fr"])["result_files"] == 1
    assert len(documents_in(job.output)) == 4
    with pytest.raises(FileNotFoundError, match="no folder 'es'"):
        job.run(data_sets=["en", "es"])
    for _ in range(2):
        job.run(job.root / "sample", num_samples=2)
    assert len(documents_in(job.root / "sample")) == 2


@pytest.mark.parametrize("name", ["corpus.jsonl", "corpus.txt", "corpus.parquet"])
def test_a_single_file_beside_the_output(job, name):
    job.input = job.root / name
    put(job.input, json_lines(["tea"])) if "parquet" not in name else write(job.input, ["tea"])
    job.run()
    assert documents_in(job.output) == expected_tokens(["tea"])
    with pytest.raises(ValueError, match="overlaps"):
        job.run(job.root)


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def in_two_parts(compress):
    return lambda content: compress(content[:99]) + compress(content[99:])


FORMS = {
    "a.jsonl": lambda content: content,
    "windows.JSONL": lambda content: codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n"),
    "blank.ndjson": lambda content: b"\n" + content.replace(b"\n", b"\n \r\n\n"),
    "unended.jsonl": bytes.rstrip,
    "joined.jsonl": lambda content: content.replace(b"{", codecs.BOM_UTF8 + b"{"),
    "a.jsonl.gz": in_two_parts(gzip.compress),
    "a.json.gz": gzip.compress,
    "a.jsonl.zst": in_two_parts(zstd),
}


@pytest.mark.parametrize("name", FORMS)
def test_json_lines_give_the_table_that_parquet_does(job, small_batches, name):
    texts, ids = [*some_texts(150), None, "", "tea " * 2000], list(range(153))
    write(job.input / "p.parquet", texts, ids)
    put(job.input / "j" / name, FORMS[name](json_lines(texts, document_id=ids, other=texts)))
    assert job.run()["num_rows"] == 2 * len(texts)
    [output] = (job.output / "j").iterdir()
    assert read(output).equals(read(job.output / "p.parquet"))


@settings(max_examples=15)
@given(st.lists(st.none() | data.texts(), min_size=1, max_size=30), st.booleans())
def test_any_json_lines(tmp_path_factory, texts, escaped):
    job = Job(tmp_path_factory.mktemp("job"))
    lines = [json.dumps({"contents": text}, ensure_ascii=escaped) for text in texts]
    put(job.input / "a.jsonl", "\n".join(lines).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "BATCH_BYTES", 100)
        job.run()
    table = read(job.output / "a.parquet").to_pydict()
    assert table["tokens"] == expected_tokens(texts)
    assert table["document_id"] == [f"a.jsonl:{row}" for row, text in enumerate(texts) if text]


@pytest.mark.parametrize(
    ("lines", "texts", "ids"),
    [
        ([r'{"contents": "a\ud800", "x": NaN}'], ["a\ufffd"], ["a.jsonl:0"]),
        (['{"contents": "2020-01-01", "document_id": "2020-01-01"}'], ["2020-01-01"], None),
        (['{"contents": ["a", null, "b"], "document_id": 1}'], ["a\n\n\n\nb"], [1]),
        ([f'{{"contents": "a", "document_id": {2**64 - 1}}}'], ["a"], [str(2**64 - 1)]),
        ([f'{{"contents": "a", "document_id": {id}}}' for id in (1, '"b"')], ["a"] * 2, ["1", "b"]),
        (['{"x": 1}'] * 300 + ['{"contents": "a", "x": "b"}'], ["a"], ["a.jsonl:300"]),
    ],
)
def test_json_values(job, lines, texts, ids):
    put(job.input / "a.jsonl", "\n".join(lines).encode())
    job.run()
    table = read(job.output / "a.parquet").to_pydict()
    assert (table["tokens"], table["document_id"]) == (expected_tokens(texts), ids or texts)


@pytest.mark.parametrize("before", [0, 500])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"contents": "tea', "is not a JSON object: Unterminated string"),
        (b'"tea"', "is not a JSON object, but 'tea'"),
        (b'{"contents": "caf\xe9"}', "is not UTF-8"),
        (b'{"contents": 12}', "has 12 as its 'contents', which must be a string"),
    ],
)
def test_a_broken_line_is_named(job, small_batches, before, line, cause):
    content = b"\n" + json_lines(["tea"] * before) + line + b"\n" + json_lines(["hot"])
    put(job.input / "a.jsonl.gz", gzip.compress(content))
    with pytest.raises(DatasetError, match=rf"'a\.jsonl\.gz': line {before + 2} {cause}"):
        job.run()
    assert snapshot(job.output) == {}


@pytest.mark.parametrize(
    ("name", "compress"), [("a.jsonl.gz", gzip.compress), ("a.jsonl.zst", zstd)]
)
def test_a_download_that_was_cut_short_fails(job, name, compress):
    put(job.input / name, compress(json_lines(some_texts(500)))[:-20])
    with pytest.raises(DatasetError, match="Truncated"):
        job.run()


def test_ids_are_made_unless_a_column_is_named(job):
    put(job.input / "a.jsonl", b'{"text": "tea", "url": "u"}')
    put(job.input / "empty.jsonl", b"\n")
    pq.write_table(pa.table({"text": ["", "hot"]}), job.input / "b.parquet")
    with pytest.raises(DatasetError, match=r"no column named 'contents'.*\['text', 'url'\]"):
        job.run()
    with pytest.raises(DatasetError, match="no column named 'document_id'"):
        job.run(doc_content_column="text", doc_id_column="document_id")
    assert job.run(doc_content_column="text")["skipped empty tables"] == 1
    ids = [read(job.output / f"{name}.parquet")["document_id"].to_pylist() for name in "ab"]
    assert ids == [["a.jsonl:0"], ["b.parquet:1"]]
