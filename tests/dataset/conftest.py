import pytest

from kerastok.dataset import sources
from tests.dataset.support import Job


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(sources, "BATCH_BYTES", 2000)
