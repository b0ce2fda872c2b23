import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the checks that CI adds")
    parser.addoption("--slow", action="store_true", help="run all, the exhaustive checks too")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--slow"):
        return
    left_out = {"slow"} if config.getoption("--thorough") else {"slow", "thorough"}
    later = {item for item in items if any(map(item.get_closest_marker, left_out))}
    config.hook.pytest_deselected(items=list(later))
    items[:] = [item for item in items if item not in later]


# The portable engine takes seconds to trace for each tokenizer.
@pytest.fixture(
    params=["native", pytest.param("portable", marks=pytest.mark.thorough)], scope="session"
)
def engine(request):
    return request.param
