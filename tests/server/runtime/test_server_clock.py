"""When a server believes its host's clock."""

import math
import re
from contextlib import suppress

import pytest

from horoball.errors import UnavailableError
from horoball_sdk.testing import FakeClock
from horoball_server.runtime.server_clock import HOLD_SECONDS, RECORD_FILE, CheckedClock
from tests.harness import DAY


class Pair:
    """Two servers' clocks, on hosts that can each be set wrong."""

    def __init__(self, folder):
        self.folder = folder
        self.true = FakeClock()
        self.hosts = [FakeClock(), FakeClock()]
        self.clocks = [None, None]
        for server in 0, 1:
            (folder / str(server)).mkdir()
            self.start(server)
        self.run(30)

    def start(self, server, last_written=None, **options):
        self.clocks[server] = CheckedClock(self.hosts[server], self.folder / str(server), self.true.now)
        self.clocks[server].start(last_written, **options)

    def stop(self, *servers, days=0):
        for server in servers:
            self.clocks[server] = None
        self.run(days * DAY, step=DAY / 4 if all(clock is None for clock in self.clocks) else 50)

    def run(self, seconds, step=2):
        for _ in range(int(seconds / step)):
            for clock in self.true, *self.hosts:
                clock.advance(seconds=step)
            first, second = self.clocks
            if first and second:
                second.hear(first.reading())
                first.hear(second.reading())
            for clock in filter(None, self.clocks):
                clock.now()
        for clock in filter(None, self.clocks):
            with suppress(UnavailableError):
                clock.keep_record()

    def jump(self, *servers, days):
        for server in servers:
            self.hosts[server].advance(days=days)

    @property
    def trusted(self):
        return [not clock.doubt() for clock in self.clocks if clock]

    @property
    def errors_in_days(self):
        return [round((clock.now() - self.true.now()) / DAY, 2) for clock in self.clocks if clock]


@pytest.fixture
def pair(tmp_path):
    return Pair(tmp_path)


@pytest.mark.parametrize("days", [-400, -0.01, 0.01, 100, 400])
@pytest.mark.parametrize("servers", [(0,), (1,), (0, 1)])
def test_a_short_jump_moves_no_servers_time(pair, servers, days, refused):
    assert pair.trusted == [True, True]
    pair.jump(*servers, days=days)
    pair.run(12)
    assert (pair.trusted, pair.errors_in_days) == ([False, False], [0, 0])
    for clock in pair.clocks:
        with refused("CLOCK_IN_DOUBT"):
            clock.checked_now()
    pair.jump(*servers, days=-days)
    pair.run(2)
    assert (pair.trusted, pair.clocks[0].deletion_mark()) == ([True, True], pair.true.now())


def test_one_wrong_clock_is_never_believed(pair):
    pair.jump(0, days=2)
    pair.run(2_000)
    assert (pair.trusted, pair.errors_in_days) == ([False, False], [0, 0])
    assert [clock.now() for clock in pair.clocks] == [pair.true.now()] * 2


def test_a_clock_that_is_wrong_from_the_start_is_caught_by_the_record(pair, refused):
    pair.stop(0)
    pair.jump(0, days=100)
    pair.start(0)
    pair.run(1_000)
    assert (pair.trusted, pair.errors_in_days) == ([False, False], [0, 0])


@pytest.mark.parametrize("days", [400, -400])
def test_a_server_with_no_record_yet_goes_by_what_it_last_stored(pair, days):
    for server in 0, 1:
        (pair.folder / str(server) / RECORD_FILE).unlink()
        pair.jump(server, days=days)
        pair.start(server, last_written=pair.true.now())
    pair.run(60)
    assert (pair.trusted, pair.errors_in_days) == ([False, False], [0, 0])
    pair.jump(0, 1, days=-days)
    pair.run(4)
    assert (pair.trusted, pair.errors_in_days) == ([True, True], [0, 0])


def test_after_weeks_one_server_is_vouched_for_by_the_other_at_once(pair):
    pair.stop(0, days=4)
    pair.start(0)
    with pytest.raises(UnavailableError):
        pair.clocks[0].checked_now()
    pair.run(2)
    assert (pair.trusted, pair.errors_in_days) == ([True, True], [0, 0])


def test_after_weeks_both_servers_recover_by_themselves_and_deletion_catches_up_slowly(pair):
    pair.stop(0, 1, days=28)
    pair.start(0)
    pair.start(1)
    pair.run(12)
    assert pair.trusted == [False, False]
    pair.run(50)
    assert (pair.trusted, pair.errors_in_days) == ([True, True], [0, 0])
    pair.run(DAY, step=50)
    pair.start(0)
    assert (pair.true.now() - pair.clocks[0].deletion_mark()) / DAY == pytest.approx(27, abs=0.01)


@pytest.mark.parametrize(
    ("days", "options", "believed"),
    [(1, {}, True), (28, {}, False), (28, {"longest_jump_alone": math.inf}, True)],
)
def test_alone_a_server_believes_only_a_short_outage_unless_it_is_told_otherwise(
    pair, days, options, believed
):
    pair.stop(0, 1, days=days)
    pair.start(0, **options)
    assert pair.trusted == [False]
    pair.run(HOLD_SECONDS)
    assert pair.trusted == [believed]


def test_a_long_error_of_both_is_believed_but_deletes_nothing_and_is_undone(pair):
    pair.jump(0, 1, days=400)
    pair.run(3_600, step=10)
    assert (pair.trusted, pair.errors_in_days) == ([True, True], [400, 400])
    assert pair.clocks[0].deletion_mark() - pair.true.now() < 3_600
    pair.jump(0, 1, days=-400)
    pair.run(70)
    assert (pair.trusted, pair.errors_in_days) == ([True, True], [0, 0])
    assert pair.clocks[0].deletion_mark() == pair.true.now()


def test_two_clocks_that_go_far_back_are_never_believed_unless_the_operator_says_so(pair):
    pair.jump(0, 1, days=-2)
    pair.run(3_600, step=10)
    assert (pair.trusted, pair.errors_in_days) == ([False, False], [0, 0])
    record = pair.folder / "0" / RECORD_FILE
    record.write_text(re.sub(r"(?m)^time = .*", f"time = {int(pair.hosts[0].now())}", record.read_text()))
    pair.start(0, last_written=pair.true.now())
    pair.run(4)
    assert (pair.trusted, pair.errors_in_days) == ([True, True], [-2, -2])


def test_a_clock_that_is_hours_wrong_at_the_start_waits_for_the_other_server(pair):
    pair.jump(0, days=0.5)
    pair.start(0)
    assert pair.errors_in_days == [0, 0]
    pair.run(100)
    assert (pair.errors_in_days, pair.clocks[0].now()) == ([0, 0], pair.true.now())


def test_time_that_was_not_seen_to_pass_is_a_jump(pair):
    """As when a tool for faking the time moves the steady clock too."""
    pair.run(100 * DAY, step=100 * DAY)
    assert pair.trusted == [False, False]
