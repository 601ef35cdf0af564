import os

# As in a worker: small matrices gain nothing from threads, which only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from tests import world
from tests.harness import Service

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service") / "home") as service:
        yield service


@pytest.fixture
def service(running):
    """The service, without any data."""
    running.empty()
    return running


@pytest.fixture
def loaded(service):
    """The service, with the small simulated network."""
    return world.load(service)


@pytest.fixture
def name(request):
    """A model name that no other test uses, since version numbers are never given out twice."""
    return "".join(c if c.isalnum() else "-" for c in request.node.name)[-60:].strip("-")
