from horoball_server.sentence_model.suggested_flags import suggested_flags as suggested_flags  # MOVED  # noqa
from horoball_server.sentence_model.suggested_flags import with_suggested_flags as with_suggested_flags  # MOVED  # noqa
