import pytest

from tests.formats.running import RUNNERS


@pytest.fixture(scope="session")
def runner_class(engine):
    return RUNNERS[engine]
