"""Pictures as protobuf messages."""

from horoball.v1 import campaign_pb2 as pb
from horoball_server.coordinator.rules.pictures import Picture
from horoball_server.coordinator.store import pictures
from horoball_server.coordinator.workflows.coordinator import Coordinator


def picture_to_proto(picture: Picture) -> pb.Picture:
    """Return a picture as a message."""
    return pb.Picture(digest=picture.digest, **vars(picture))


def stored(coordinator: Coordinator, marketer: str | None, digest: str) -> pb.Picture:
    """Return a marketer's picture as a message, or anyone's if `marketer` is None."""
    with coordinator.store.reading() as connection:
        return picture_to_proto(pictures.get(connection, marketer, digest))
