"""Uploading the picture of an offer, and showing it exactly as phones will."""

from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue

from horoball.offers.creative import PICTURE_TYPE
from horoball.v1 import operator_pb2
from horoball_console import coordinator

blueprint = Blueprint("pictures", __name__)


@blueprint.post("/pictures")
def upload() -> ResponseReturnValue:
    """Hand an uploaded file to the coordinator, and tell the campaign form's script the digest of its picture."""
    file = request.files.get("picture") or abort(400, "Choose a picture to upload.")
    return {"digest": coordinator.marketer().pictures.upload(file.read()).digest}


@blueprint.get("/pictures/<digest>")
def own(digest: str) -> ResponseReturnValue:
    return _picture(coordinator.marketer().pictures.get(digest).content)


@blueprint.get("/operator/pictures/<digest>")
def anyones(digest: str) -> ResponseReturnValue:
    asked = operator_pb2.OperatorServiceGetPictureRequest(digest=digest)
    return _picture(coordinator.operator().GetPicture(asked).picture.content)


def _picture(content: bytes) -> Response:
    # A digest names the same bytes for ever, and the preview is drawn again at each change.
    return Response(content, mimetype=PICTURE_TYPE, headers={"Cache-Control": "private, max-age=3600"})
