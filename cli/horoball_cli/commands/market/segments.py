"""`horoball segments`."""

from horoball.v1.match_pb2 import ListSegmentsRequest
from horoball_cli import connection, options
from horoball_cli.render.match import print_segments
from horoball_cli.render.messages import show


def segments(deployment: options.Deployment, as_json: options.Json = False, key: options.Key = None) -> None:
    with connection.marketer(deployment, key) as stub:
        answer = stub.ListSegments(ListSegmentsRequest())
    show(answer, as_json, print_segments)
