from horoball.wire.channel import pages as pages  # MOVED  # noqa
