"""Test doubles for an app's own tests, which then need no server, no network and no torch."""

from horoball.offers.audience import Audience, Bought
from horoball.offers.catalog import FrequencyCap
from horoball.offers.creative import Creative, Translation
from horoball.offers.goals import Goal
from horoball_sdk.testing.coordinator import FakeCoordinator
from horoball_sdk.testing.device import FakeClock, FakeKeyStore
from horoball_sdk.testing.schemas import schema_of

__all__ = [
    "Audience",
    "Bought",
    "Creative",
    "FakeClock",
    "FakeCoordinator",
    "FakeKeyStore",
    "FrequencyCap",
    "Goal",
    "Translation",
    "schema_of",
]
