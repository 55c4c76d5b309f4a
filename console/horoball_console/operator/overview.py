"""The operator's overview page: the deployment's problems, phones, privacy budget and rounds."""

from collections.abc import Sequence

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from horoball.v1 import operator_pb2 as pb
from horoball_console import coordinator
from horoball_console.display import charts, times
from horoball_console.operator import lists
from horoball_wording import operating

blueprint = Blueprint("overview", __name__, url_prefix="/operator")

CHARTED = {"present": "Still there, as estimated", "seen": "Checked in that day"}
"""The title of each chart of phones over time, by the field of PhoneCount that it shows."""
ROUND_TONES = {pb.Round.STATE_OPEN: "wait", pb.Round.STATE_DONE: "good", pb.Round.STATE_ABANDONED: "bad"}


@blueprint.get("")
def index() -> ResponseReturnValue:
    stub = coordinator.operator()
    status = stub.GetStatus(pb.GetStatusRequest())
    counts = stub.ListPhoneCounts(pb.ListPhoneCountsRequest()).phone_counts
    return render_template(
        "operator/overview.html",
        status=status,
        said=operating.overview(status, times.minute),
        operating=operating,
        tones=ROUND_TONES,
        waiting=len(lists.campaigns(waiting=True)),
        history={label: _chart(counts, field) for field, label in CHARTED.items()},
        has_phones=any(count.enrolled for count in counts),
    )


def _chart(counts: Sequence[pb.PhoneCount], field: str) -> charts.Chart:
    def point(count: pb.PhoneCount) -> charts.ChartPoint:
        day = count.start_time.ToDatetime()
        value = getattr(count, field)
        return charts.ChartPoint(count.start_time.seconds, f"{day.day} {day:%b}", value, value, value)

    return charts.chart(list(map(point, counts)))
