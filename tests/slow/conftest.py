"""Fixtures for the slow suite."""
import pytest

from support.container import Container
from support.machine import Machine
from support.target import TARGET


@pytest.fixture(scope="module")
def installed(stage):
    """It ends with each module, since others here start containers of their own."""
    with (Machine() if TARGET.emulated else Container()).installed(stage) as board:
        yield board
