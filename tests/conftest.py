import pytest

from sepset.native import load_kernels


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """Tests run the compiled form from the start, as a warm installation does."""
    load_kernels()
