import pytest

from sepset.native import load_kernels


@pytest.fixture(autouse=True, scope="package")
def compiled():
    """So that no test's time limit is spent on compiling."""
    load_kernels()
