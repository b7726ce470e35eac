import pytest

from tests.manual.reader import Reader


@pytest.fixture
def reader(brp):
    return Reader(brp)
