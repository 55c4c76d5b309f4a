"""The operator's page for what has been learned: the privacy budget, and the model's versions to roll back to."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball.errors import RefusedError
from horoball.v1 import operator_pb2 as pb
from horoball_console import coordinator
from horoball_console.failures import reported
from horoball_console.operator import lists

blueprint = Blueprint("learning", __name__, url_prefix="/operator/learning")

MODEL_CHANGED = "Nothing was rolled back, because a new version was made while you had the page open."


@blueprint.get("")
def index() -> ResponseReturnValue:
    status = coordinator.operator().GetStatus(pb.GetStatusRequest())
    return render_template("operator/learning.html", status=status, models=lists.models())


@blueprint.post("/<int:number>/roll-back")
def roll_back(number: int) -> ResponseReturnValue:
    """Publish an earlier version again, unless the page that asked did not show the latest."""
    with reported(f"Rolled back. The newest version now holds what version {number} had learned."):
        if request.form.get("latest", type=int) != lists.models()[0].version:
            raise RefusedError("MODEL_CHANGED", MODEL_CHANGED)
        coordinator.operator().RollBackModel(pb.RollBackModelRequest(version=number))
    return redirect(url_for(".index"), 303)
