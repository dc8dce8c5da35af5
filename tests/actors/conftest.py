import pytest

from sepset.actors import ray_session


@pytest.fixture(scope="module")
def embedded_ray():
    """Only for a module: while Ray is up, every engine's `auto` backend would choose it."""
    with ray_session() as address:
        yield address
