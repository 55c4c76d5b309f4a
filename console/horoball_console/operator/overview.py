"""The operator's overview page: what needs them, what is running, and how many phones there are."""

from collections.abc import Sequence

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from horoball.v1 import operator_pb2 as pb
from horoball_console import coordinator
from horoball_console.display import charts
from horoball_console.operator import attention, lists
from horoball_wording import operating

blueprint = Blueprint("overview", __name__, url_prefix="/operator")

CHARTED = {"present": "Still using the app", "seen": "Online that day"}
"""The title of each chart of phones over time, by the field of PhoneCount that it shows."""
ROUND_STATES = {
    pb.Round.STATE_OPEN: ("collecting", "wait"),
    pb.Round.STATE_DONE: ("done", "good"),
    pb.Round.STATE_ABANDONED: ("given up", "bad"),
}
"""The word and the colour for a round's state. In any other state a round is being counted."""


@blueprint.get("")
def index() -> ResponseReturnValue:
    stub = coordinator.operator()
    status = stub.GetStatus(pb.GetStatusRequest())
    # Today's count is still growing, and would end each chart with a plunge.
    *past_days, today = stub.ListPhoneCounts(pb.ListPhoneCountsRequest()).phone_counts
    totals = stub.GetAccounts(pb.GetAccountsRequest())
    waiting = len(lists.campaigns(waiting=True))
    return render_template(
        "operator/overview.html",
        status=status,
        said=operating.overview(status),
        states=ROUND_STATES,
        urgent=list(attention.urgent(status, waiting=waiting, payouts=lists.payouts())),
        routine=list(attention.routine(totals, coordinator.currency())),
        parts=attention.parts(status),
        history={label: _chart(past_days, field) for field, label in CHARTED.items() if past_days},
        online_today=today.seen,
    )


def _chart(counts: Sequence[pb.PhoneCount], field: str) -> charts.Chart:
    def point(count: pb.PhoneCount) -> charts.ChartPoint:
        day = count.start_time.ToDatetime()
        value = getattr(count, field)
        return charts.ChartPoint(count.start_time.seconds, f"{day.day} {day:%b}", value, value, value)

    return charts.chart(list(map(point, counts)))
