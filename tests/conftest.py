import gc
import os
import signal

import pytest

from sepset.actors import ray_session
from sepset.native import load_kernels
from sepset.native.library import use_compiled


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """Tests run the compiled form from the start, as a warm installation does."""
    load_kernels()
    assert use_compiled() or os.environ.get("SEPSET_INTERPRET") == "1"


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A script's background jobs ignore SIGINT, and so would every program that a test starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module")
def embedded_ray():
    """Only for a module: while Ray is up, every engine's `auto` backend would choose it."""
    with ray_session() as address:
        yield address


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every library that the tests import
