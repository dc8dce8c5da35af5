import pytest


@pytest.fixture(scope="session")
def embedded_ray():
    """One embedded Ray for all the tests that need no cluster of their own."""
    from sepset.actors import ray_session

    with ray_session():
        yield
