import collections

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerastok.dataset import duplicates
from tests.dataset.support import write


def test_counts_across_files_and_runs(job, caplog):
    write(job.input / "a.parquet", ["a", "b", "c"], ids=["1", "2", "1"])
    job.run()
    write(job.input / "b.parquet", ["d", "e", "f"], ids=[1, 2, 3])
    stats = job.run(checkpointing=True)
    assert (stats["num_duplicate_ids"], stats["duplicate_id_examples"]) == (3, ["1", "2"])
    assert stats["result_doc_count"] == 6
    assert "3 of them repeat an earlier one, such as '1', '2'" in caplog.text


@given(
    st.lists(st.lists(st.none() | st.text("abé", max_size=3), max_size=30), max_size=4),
    st.sampled_from([1, 100, 1 << 20]),
)
def test_is_exact_however_little_fits_in_memory(columns, memory):
    counts = collections.Counter(each for ids in columns for each in ids if each is not None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(duplicates, "MEMORY_BYTES", memory)
        patch.setattr(duplicates, "_BITS", 2)
        found = duplicates.find_duplicates(pa.chunked_array([c], pa.string()) for c in columns)
    assert found.rows == counts.total() - len(counts)
    assert found.examples == sorted(each for each in counts if counts[each] > 1)[:10]


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(duplicates, "MEMORY_BYTES", 200_000)
    before, peaks = pa.total_allocated_bytes(), []

    def columns():
        for start in range(100):
            peaks.append(pa.total_allocated_bytes() - before)
            yield pa.chunked_array([np.arange(start * 5000, start * 5000 + 5001)])

    assert duplicates.find_duplicates(columns()).rows == 99
    assert max(peaks) < 2e6  # of 11 MB
