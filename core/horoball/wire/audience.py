from horoball.wire.catalog import audience_to_proto as audience_to_proto  # MOVED  # noqa
from horoball.wire.catalog import audience_from_proto as audience_from_proto  # MOVED  # noqa
from horoball.wire.catalog import threshold_to_proto as threshold_to_proto  # MOVED  # noqa
