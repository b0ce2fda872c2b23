"""The pages that we write ourselves, as pyarrow reads them and as we do."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerastok.core.ragged import Ragged, splits_of
from kerastok.dataset import parquet, token_pages
from kerastok.dataset.documents import Columns
from kerastok.kernel import binding

SCHEMA = Columns("id", "text", "", True).output_schema(pa.int64())


def check(ids, lengths):
    documents, sink = Ragged(np.asarray(ids, np.int64), splits_of(lengths)), pa.BufferOutputStream()
    writer, others = parquet.Writer(sink), pa.table([lengths] * 3, SCHEMA.names[1:])
    for _ in range(2):
        writer.append(parquet.encode(documents, others))
    writer.finish(SCHEMA, {})
    file = pa.BufferReader(sink.getvalue())
    reader = pq.ParquetFile(file, page_checksum_verification=True)
    expected = {"tokens": documents.to_list()} | others.to_pydict()
    assert reader.read().to_pydict() == {name: 2 * values for name, values in expected.items()}

    stored = token_pages.decode(file, reader.metadata.row_group(1).column(0))
    found, ends = np.empty(len(ids) + len(lengths), np.int32), documents.row_splits[1:]
    stored.insert(ends, 77_777).copy_to(found)
    np.testing.assert_array_equal(found, np.insert(documents.values, ends, 77_777))


@given(st.lists(st.integers(1, 200), min_size=1, max_size=9), st.integers(1, 300), st.data())
def test_any_documents_in_any_pages(lengths, page_ids, data):
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    ids = random.integers(data.draw(st.sampled_from([1, 300, 2**31])), size=sum(lengths))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(token_pages, "PAGE_IDS", page_ids)
        check(ids, lengths)


@pytest.mark.parametrize("distinct", [255, 256, 257, 65_535, 65_536, 65_537])
def test_each_width_of_index(distinct):
    check(3 * np.random.default_rng(0).permutation(distinct), [distinct - 1, 1])


@pytest.mark.thorough
def test_a_document_longer_than_a_page():
    check(np.arange(token_pages.PAGE_IDS + 9) % 200, [token_pages.PAGE_IDS + 4, 5])


@pytest.mark.parametrize("has_kernel", [True, False])
def test_an_index_past_the_dictionary_reads_no_other_memory(monkeypatch, has_kernel):
    monkeypatch.setattr(binding, "available", binding.available if has_kernel else bool)
    found = np.empty(3, np.int32)
    binding.look_up(np.array([7, 8], np.int32), np.array([1, 0, 65_535], "<u2"), found)
    assert found.tolist() == [8, 7, 8]
