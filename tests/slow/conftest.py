"""Fixtures for the slow suite."""
import pytest

from support.container import installed_container


@pytest.fixture(scope="module")
def installed(stage):
    """It ends with each module, since others here start containers of their own."""
    with installed_container(stage) as container:
        yield container
