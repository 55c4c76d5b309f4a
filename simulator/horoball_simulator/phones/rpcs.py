"""The names of the RPCs that simulated phones watch, as they pass through a phone's network."""

from horoball.v1 import device_pb2 as pb

CHECK_IN = "CheckIn"
DOWNLOAD = "Download"
UPLOAD = "Upload"
UPLOAD_METHOD = f"/{pb.DESCRIPTOR.services_by_name['DeviceService'].full_name}/{UPLOAD}"


def rpc_of(method: str) -> str:
    """Return an RPC's name, such as "CheckIn", from the path that a phone's network is given."""
    return method.rpartition("/")[2]
