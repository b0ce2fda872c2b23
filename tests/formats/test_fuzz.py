import random

import pytest

from tests.fuzz import readers


@pytest.mark.parametrize("count", [600, pytest.param(10_000, marks=pytest.mark.slow)])
def test_damaged_files_are_refused_or_run(count):
    accepted = sum(readers.is_accepted(random.Random(seed).choice) for seed in range(count))
    assert count / 20 < accepted < count / 2
