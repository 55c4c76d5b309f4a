import pytest


@pytest.fixture
def notes():
    """The notes that a reader gives about what it assumed or repaired."""
    return []
