"""No call or job does work that grows with all phones, payees or campaigns, unless its answer does.

Work is counted, and not timed: the steps of SQLite's virtual machine, and the campaigns that are decoded.
"""

from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from horoball_server.coordinator.rules import forecasts
from horoball_server.coordinator.store import campaigns, payee_ranges
from tests.harness import World
from tests.operations.growth import RPCS, Growing

pytestmark = pytest.mark.slow

PAYING_EVERYONE = {"all of a division", "all of a payout"}
WHOLE_CATALOG = {
    "all of publishing the catalog",
    "all of fitting campaigns again",
    "operator.TakeDownCampaign",
}
TOTALLING_ROOM = {
    "marketer.LaunchDraft",
    "marketer.CreateCampaign",
    "marketer.CreateCampaign of an experiment",
    "marketer.GetIdentity",
    "marketer.UpdateCampaign",
    "operator.ApproveCampaign",
    "operator.GetStatus",
    "operator.ListMarketers",
}
"""These add up the room or the budgets of unsettled campaigns in SQL, and the platform's limit bounds those."""


class Meter:
    """Counts the work of each use, and the part of it in the use's longest transaction."""

    def __init__(self, world, patch):
        self.counts = Counter()
        self.by_use = {}
        self._longest = Counter()
        sa.event.listen(world.database._engine, "checkout", self._watch)
        decode = campaigns._campaign
        patch.setattr(campaigns, "_campaign", lambda row: self._count("decoded") or decode(row))
        writing = world.database.writing

        @contextmanager
        def watched():
            before = self.counts.copy()
            with writing() as connection:
                yield connection
            self._longest |= self.counts - before

        patch.setattr(world.database, "writing", watched)

    @contextmanager
    def measure(self, name):
        before = self.counts.copy()
        self._longest = Counter()
        yield
        locked = {f"{kind} under one lock": count for kind, count in self._longest.items()}
        self.by_use[name] = self.counts - before + Counter(locked)

    def _watch(self, connection, *_):
        connection.set_progress_handler(lambda: self._count("steps"), 1)

    def _count(self, kind):
        self.counts[kind] += 1


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """The work of each use in a small deployment, and then after each of three things has grown tenfold."""
    with World(tmp_path_factory.mktemp("growth")) as world, pytest.MonkeyPatch.context() as patch:
        patch.setattr(payee_ranges, "ROWS_AT_ONCE", 50)
        patch.setattr(forecasts, "MOST_RIVALS", 10)
        patch.setattr("horoball_server.coordinator.workflows.catalog.SMALL_BYTES", 4_000)
        meter = Meter(world, patch)
        growing = Growing(world, meter.measure)

        def measured():
            growing.use_everything()
            return dict(meter.by_use)

        growing.add_phones(200)
        growing.add_campaigns(80)
        growing.add_campaigns(80, settled=True)
        small = measured()
        growing.add_phones(1_800)
        phones = measured()
        growing.add_campaigns(720, settled=True)
        settled = measured()
        growing.add_campaigns(720)
        return SimpleNamespace(small=small, phones=phones, settled=settled, running=measured())


def grown(before, after, kind, *, times=2):
    """Return the uses whose work of a kind grew by more than this many times, and by more than a trifle."""
    trifle = 1_000 if kind.startswith("steps") else 10
    return {name for name in before if after[name][kind] > times * before[name][kind] + trifle}


def test_every_rpc_is_measured(work):
    assert {name.split()[0] for name in work.small} >= RPCS


def test_with_ten_times_the_phones_only_paying_everyone_takes_more_and_that_in_proportion(work):
    assert grown(work.small, work.phones, "steps") == PAYING_EVERYONE
    assert not grown(work.small, work.phones, "steps", times=20)
    assert not grown(work.small, work.phones, "steps under one lock")


def test_with_ten_times_the_settled_campaigns_nothing_takes_more(work):
    assert not grown(work.phones, work.settled, "steps")
    assert not grown(work.phones, work.settled, "decoded")


def test_with_ten_times_the_running_campaigns_only_the_catalog_and_totals_of_room_take_more(work):
    assert grown(work.settled, work.running, "steps") <= WHOLE_CATALOG | TOTALLING_ROOM | {
        "operator.UpdateSchema"
    }
    assert grown(work.settled, work.running, "decoded") == {
        "all of fitting campaigns again",
        "operator.UpdateSchema",
    }
    assert not grown(work.settled, work.running, "decoded under one lock")
