"""The operator's page for what has been learned: the privacy budget, and the model's versions to roll back to."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball.v1 import operator_pb2 as pb
from horoball_console import coordinator
from horoball_console.failures import reported
from horoball_console.operator import lists

blueprint = Blueprint("learning", __name__, url_prefix="/operator/learning")


@blueprint.get("")
def index() -> ResponseReturnValue:
    status = coordinator.operator().GetStatus(pb.GetStatusRequest())
    return render_template("operator/learning.html", status=status, models=lists.models())


@blueprint.post("/<int:number>/roll-back")
def roll_back(number: int) -> ResponseReturnValue:
    """Publish an earlier version again, unless the page that asked did not show the latest."""
    with reported(f"Rolled back. The newest version now holds what version {number} had learned."):
        latest = request.form.get("latest", 0, type=int)
        wanted = pb.RollBackModelRequest(version=number, expected_latest_version=latest)
        coordinator.operator().RollBackModel(wanted)
    return redirect(url_for(".index"), 303)
