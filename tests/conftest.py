import gc
import os
import sys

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


# The portable engine takes seconds to trace for each tokenizer, and has quicker tests of its own.
@pytest.fixture(
    params=["native", pytest.param("portable", marks=pytest.mark.slow)], scope="session"
)
def engine(request):
    return request.param


@pytest.fixture(autouse=True, scope="module")
def forget_tokenizers(request):
    """A file's cached tokenizers and their graphs would otherwise add up to gigabytes."""
    yield
    module = getattr(request.node, "module", None)
    if module is None or not module.__name__.startswith("tests."):
        return
    for holder in (module, sys.modules.get("tests.formats.models")):
        for value in vars(holder).values() if holder else ():
            if type(value).__name__ == "_lru_cache_wrapper" and value.__module__ == holder.__name__:
                value.cache_clear()
    gc.collect()
