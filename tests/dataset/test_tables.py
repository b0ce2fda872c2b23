"""What the output holds."""

import datetime
import decimal
import json
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from kerastok import kernel, limits
from kerastok.core.codec import Codec
from kerastok.dataset import DatasetError, sources
from tests import data
from tests.dataset.support import (
    Job,
    expected_tokens,
    read,
    snapshot,
    some_texts,
    tokens_of,
    write,
)


def keys(value):
    return {key: keys(each) for key, each in value.items()} if isinstance(value, dict) else None


def test_gives_the_tables_and_metadata_of_data_prep_kit(job):
    job.input, expected = data.shared("parquet/input"), data.shared("parquet/expected")
    stats = job.run(tokenizer=data.shared("tokenizers/llama2.json"))
    assert snapshot(job.output).keys() == snapshot(expected).keys()
    for name in snapshot(expected):
        assert read(job.output / name).equals(read(expected / name))
        assert pq.read_metadata(job.output / name).row_group(0).column(0).compression == "ZSTD"
    ours, theirs = (json.loads((f / "metadata.json").read_text()) for f in (job.output, expected))
    theirs["job_output_stats"] |= {"num_duplicate_ids": 3, "duplicate_id_examples": ["d01", "d02"]}
    assert keys(ours) == keys(theirs)
    varying = {"processing_time": 0, "result_size": 0}
    assert stats | varying == theirs["job_output_stats"] | varying
    assert stats["result_size"] == sum(map(len, snapshot(job.output).values()))


@settings(max_examples=20)
@given(st.lists(st.none() | data.texts(["</s>"]), min_size=1, max_size=60), st.integers(1, 70))
def test_any_documents(tmp_path_factory, texts, row_group_size):
    job = Job(tmp_path_factory.mktemp("job"))
    write(job.input / "a.parquet", texts, ids=range(len(texts)), row_group_size=row_group_size)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "BATCH_BYTES", 200)
        stats = job.run()
    tokens = expected_tokens(texts)
    assert read(job.output / "a.parquet").to_pydict() == {
        "tokens": tokens,
        "document_id": [row for row, text in enumerate(texts) if text],
        "document_length": [len(text) for text in texts if text],
        "token_count": [len(ids) for ids in tokens],
    }
    assert stats["num_empty_rows"] == len(texts) - len(tokens)
    assert stats["num_tokens"] == sum(map(len, tokens))


def test_chunk_size_and_threads_change_no_byte(job, small_batches):
    texts = [*some_texts(500), "茶" * 500, "ชาเขียว" * 99]
    write(job.input / "a.parquet", texts)
    job.run(num_processors=1)
    assert tokens_of(job.output / "a.parquet") == expected_tokens(texts)
    assert pq.read_metadata(job.output / "a.parquet").num_row_groups > 15
    for size, threads in [(1, 2), (7, 5), (300, 3)]:
        job.run(job.root / "other", chunk_size=size, num_processors=threads, text_lang="ja")
        assert snapshot(job.root / "other") == snapshot(job.output)


TEXT_TYPES = [
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.dictionary(pa.int8(), pa.string()),
]


@pytest.mark.parametrize("kind", TEXT_TYPES, ids=str)
def test_content_types(job, kind):
    texts = ["hot tea", None, "", "茶😀", "hot tea"]
    write(job.input / "a.parquet", pa.array(texts, kind))
    assert job.run()["num_empty_rows"] == 2
    assert tokens_of(job.output / "a.parquet") == expected_tokens(texts)
    assert read(job.output / "a.parquet")["document_length"].to_pylist() == [7, 2, 7]


@pytest.mark.parametrize(
    "kind",
    [
        pa.list_(pa.string()),
        pa.large_list(pa.large_string()),
        pa.list_(pa.binary()),
        pa.list_(pa.dictionary(pa.int32(), pa.string())),
    ],
    ids=str,
)
@pytest.mark.parametrize("substitute", ["", "N/A"])
def test_lists_are_joined(job, kind, substitute):
    lists = [["a", "b"], None, [], ["a", None, ""], [None], ["tea"]]
    write(job.input / "a.parquet", pa.array(lists, kind))
    job.run(none_substitute=substitute)
    texts = ["a\n\nb", f"a\n\n{substitute}\n\n", substitute, "tea"]
    assert tokens_of(job.output / "a.parquet") == expected_tokens(texts)


def test_ill_formed_bytes_are_replaced(job):
    raw = [b"tea\xff", b"\xe8\x8c", b"\xb6 ok"]
    write(job.input / "a.parquet", raw)
    write(job.input / "b.parquet", pa.array(raw).view(pa.string()))
    job.run()
    texts = [text.decode("utf-8", "replace") for text in raw]
    for name in ["a.parquet", "b.parquet"]:
        assert tokens_of(job.output / name) == expected_tokens(texts)
        assert read(job.output / name)["document_length"].to_pylist() == [4, 1, 4]


@pytest.mark.parametrize(
    "ids",
    [
        *(pa.array(["a", "b", None], kind) for kind in TEXT_TYPES),
        pa.array([1, 2, 3], pa.int16()),
        pa.array([2**64 - 1, 2, 3], pa.uint64()),
        pa.array([decimal.Decimal(n) for n in "123"]),
        pa.array([uuid.UUID(int=n << 120).bytes for n in (200, 2, 3)], pa.uuid()),
        pa.array([datetime.datetime(2020, 1, n) for n in (1, 2, 3)], pa.timestamp("ms", "UTC")),
        pa.array([{"shard": 1, "row": str(n)} for n in range(3)]),
        pa.nulls(3),
    ],
    ids=lambda ids: str(ids.type),
)
@pytest.mark.parametrize("dictionary", [False, True])
def test_ids_keep_their_name_and_type(job, ids, dictionary):
    job.input.mkdir()
    texts = pa.array(["a", "", "c"])
    table = pa.table({"other": [1, 2, 3], "text": texts, "doc.key": ids})
    if dictionary:
        table = table.set_column(1, "text", texts.dictionary_encode())
    pq.write_table(table, job.input / "a.parquet")
    stats = job.run(doc_id_column="doc.key", doc_content_column="text")
    result = read(job.output / "a.parquet")
    assert result.column_names == ["tokens", "doc.key", "document_length", "token_count"]
    assert result["doc.key"].type == read(job.input / "a.parquet")["doc.key"].type
    assert result["doc.key"].to_pylist() == ids.to_pylist()[::2]
    assert stats["num_duplicate_ids"] == 0


def test_empty_rows_keep_the_types_and_no_rows_give_no_file(job):
    write(job.input / "empty.parquet", ["", None])
    write(job.input / "nulls.parquet", pa.nulls(2))
    write(job.input / "none.parquet", [])
    stats = job.run()
    assert (stats["num_empty_rows"], stats["skipped empty tables"]) == (4, 1)
    assert sorted(snapshot(job.output)) == ["empty.parquet", "nulls.parquet"]
    for name in snapshot(job.output):
        table = read(job.output / name)
        assert len(table) == 0
        assert table.schema.types == [pa.list_(pa.int64()), pa.string(), pa.int64(), pa.int64()]


def test_a_document_that_the_tokenizer_refuses_fails_its_file(job, monkeypatch):
    def tokenize(self, texts, real=Codec.tokenize):
        if sum(map(len, texts.to_pylist())) > 10:
            raise ValueError("it is past the limit")
        return real(self, texts)

    monkeypatch.setattr(Codec, "tokenize", tokenize)
    write(job.input / "a.parquet", ["tea", "", "far too much tea", "hot"])
    write(job.input / "b.parquet", texts := ["tea", "hot", "teapot", "hot tea"])
    with pytest.raises(DatasetError, match="refuses its document 'a-2': it is past the limit"):
        job.run()
    assert list(snapshot(job.output)) == ["b.parquet"]
    assert tokens_of(job.output / "b.parquet") == expected_tokens(texts)


def test_a_refused_tokenizer_runs_through_the_library(job, caplog):
    tokenizer = Tokenizer(models.WordLevel({"hot": 0, "tea": 1}, unk_token="absent"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.UnicodeScripts(), pre_tokenizers.WhitespaceSplit()]
    )
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(job.tokenizer))
    write(job.input / "a.parquet", ["hot tea tea tea", "  ", "tea"])
    assert job.run()["num_empty_rows"] == 1
    assert tokens_of(job.output / "a.parquet") == [[0, 1, 1, 1], [1]]
    assert "tokenizers library" in caplog.text
    write(job.input / "a.parquet", ["tea", "coffee fails", "tea"])
    with pytest.raises(DatasetError, match="refuses its document 'a-1'"):
        job.run()


def test_a_tokenizer_past_a_limit_runs_through_the_library(job, caplog):
    tokenizer = Tokenizer.from_file(str(job.tokenizer))
    tokenizer.add_tokens([long := "x" * (limits.MAX_TOKEN_BYTES + 1)])
    tokenizer.save(str(job.tokenizer))
    write(job.input / "a.parquet", texts := [f"tea {long}"])
    job.run()
    assert tokens_of(job.output / "a.parquet") == expected_tokens(texts, tokenizer)
    assert "tokenizers library" in caplog.text


def test_a_damaged_tokenizer_config_is_not_passed_over(job):
    (job.root / "tokenizer_config.json").write_text("{")
    write(job.input / "a.parquet", ["tea"])
    with pytest.raises(ValueError, match=r"tokenizer_config\.json"):
        job.run(tokenizer=job.root)


def test_special_tokens_can_be_plain_text(job):
    write(job.input / "a.parquet", ["a</s>"])
    job.run()
    job.run(tokenizer_args="split_special_tokens=True", checkpointing=True)
    reference = Tokenizer.from_file(str(job.tokenizer))
    reference.encode_special_tokens = True
    assert tokens_of(job.output / "a.parquet") == expected_tokens(["a</s>"], reference)


@pytest.mark.thorough
def test_runs_without_the_kernel(job, monkeypatch, small_batches):
    monkeypatch.setattr(kernel, "available", lambda: False)
    monkeypatch.delattr(kernel.Kernel, "__init__")
    write(job.input / "a.parquet", texts := some_texts(100))
    job.run()
    assert tokens_of(job.output / "a.parquet") == expected_tokens(texts)


def test_a_hub_model(job):
    name = "google-bert/bert-base-uncased"
    write(job.input / "a.parquet", texts := [*some_texts(20), " ", "tea " * 600])
    job.run(tokenizer=name, chunk_size=10)
    reference = Tokenizer.from_file(str(data.hub_file(name)))
    assert tokens_of(job.output / "a.parquet") == expected_tokens(texts, reference)


def test_one_huge_row_group_is_read_in_bounded_memory(tmp_path):
    texts = pa.array([f"{row} {'tea ' * 500}" for row in range(40_000)])
    write(tmp_path / "a.parquet", texts, compression="none")
    del texts
    before, peak, rows = pa.total_allocated_bytes(), 0, 0
    with pa.OSFile(str(tmp_path / "a.parquet")) as file:
        for table, _ in sources.Parquet(file).batches(["contents"]):
            peak, rows = max(peak, pa.total_allocated_bytes() - before), rows + len(table)
    assert rows == 40_000
    assert peak < 30e6  # of 80 MB
