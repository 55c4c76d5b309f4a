"""The words for a campaign's forecast."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from horoball_wording.campaign import schedule

START = datetime(2027, 5, 1, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("hours", "said"),
    [
        ([240], "Final results will come by 2027-05-11."),
        (
            [48, 96, 240],
            "Results will come on 2027-05-03 and 2027-05-05. Final results will come by 2027-05-11.",
        ),
        (
            [1, 2, 240],
            "Results will start to come at 2027-05-01 10:00 UTC. Final results will come by 2027-05-11.",
        ),
    ],
)
def test_a_schedule_lists_its_days_unless_several_releases_share_one(hours, said):
    forecast = SimpleNamespace(release_times=[START + timedelta(hours=count) for count in hours])
    assert schedule(forecast).startswith(said)
