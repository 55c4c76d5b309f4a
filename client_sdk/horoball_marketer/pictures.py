"""The pictures that creatives show, and the calls that upload and fetch them."""

from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path

from horoball import limits
from horoball.errors import InvalidError
from horoball.offers.creative import PICTURE_TYPE
from horoball.v1 import marketer_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball_marketer.messages import Result, build

UPLOAD_SECONDS = 300.0
"""The deadline of an upload, which may be a camera's whole file on a slow line."""


@dataclass(frozen=True, kw_only=True)
class Picture(Result):
    """A picture exactly as phones will show it.

    Attributes:
        digest: Its SHA-256 in hexadecimal. Give this as a `Creative`'s `picture`.
        width: Its width in pixels.
        height: Its height in pixels.
        content: The WebP file.
    """

    digest: str
    width: int
    height: int
    content: bytes = field(repr=False)

    @property
    def data_url(self) -> str:
        """The picture as an address that a page can show."""
        return f"data:{PICTURE_TYPE};base64,{b64encode(self.content).decode()}"


class Pictures:
    """The calls that upload and fetch your pictures, as `client.pictures`."""

    def __init__(self, stub: MarketerServiceStub) -> None:
        self._stub = stub

    def upload(self, file: Path | str | bytes) -> Picture:
        """Upload a JPEG, PNG or WebP file, and return it as phones will show it: upright, small and without metadata.

        Uploading the same file again gives the same picture. One that no campaign uses is deleted after 90 days.

        Args:
            file: The file's path, or its bytes.

        Raises:
            InvalidError: `BAD_PICTURE` if the file is of another kind or damaged, or `PICTURE_TOO_LARGE`.
            OSError: If the file cannot be read.
        """
        if not isinstance(file, bytes):
            with Path(file).open("rb") as opened:
                file = opened.read(limits.MAX_UPLOAD_BYTES + 1)
        if len(file) > limits.MAX_UPLOAD_BYTES:
            message = f"The picture has more than {limits.MAX_UPLOAD_BYTES // 2**20} MiB. Save it smaller."
            raise InvalidError("PICTURE_TOO_LARGE", message, field="content")
        response = self._stub.CreatePicture(pb.CreatePictureRequest(content=file), timeout=UPLOAD_SECONDS)
        return Picture.from_message(response.picture)

    def get(self, digest: str) -> Picture:
        """Return one of your pictures by its digest.

        Raises:
            NotFoundError: `UNKNOWN_PICTURE`, if you have none, or no longer.
        """
        request = build(pb.MarketerServiceGetPictureRequest, digest=digest)
        return Picture.from_message(self._stub.GetPicture(request).picture)
