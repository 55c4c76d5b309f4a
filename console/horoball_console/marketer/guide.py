"""The page that explains the methods behind the marketer's other pages, which link to it."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

blueprint = Blueprint("guide", __name__)


@blueprint.get("/help")
def page() -> ResponseReturnValue:
    return render_template("help.html")
