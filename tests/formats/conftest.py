import pytest

import sepset


@pytest.fixture
def load(tmp_path):
    """Read a model from text or bytes, saved under a name."""

    def read(name, contents):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return sepset.read(path)

    return read
