import os

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

from contextlib import ExitStack, contextmanager

import pytest

from horoball.errors import HoroballError


@pytest.fixture
def make_world(tmp_path):
    from tests.harness import World

    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(World(tmp_path, **options))


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def fake():
    from horoball_sdk.testing import FakeCoordinator
    from tests.harness import SCHEMA

    return FakeCoordinator(SCHEMA)


@pytest.fixture
def phone(fake, tmp_path):
    """A consenting adult who likes espresso, synced with the fake coordinator."""
    from tests.harness import sign_up

    with fake.profile(tmp_path / "phone.db", durable=False) as profile:
        sign_up(profile, fake.code(), "Espresso").sync()
        yield profile


@pytest.fixture
def refused():
    """`with refused("REASON", field="name"):` expects a HoroballError."""

    @contextmanager
    def expect(reason, **attributes):
        with pytest.raises(HoroballError) as caught:
            yield caught
        assert caught.value.reason == reason, caught.value
        assert {name: getattr(caught.value, name) for name in attributes} == attributes

    return expect
