"""Fixtures for the slow suite."""
import pytest

from support.container import Container


@pytest.fixture(scope="module")
def installed(stage):
    """It ends with each module, since others here start containers of their own."""
    with Container().installed(stage) as container:
        yield container
