from horoball_server.sentence_model import DEFAULT_MODEL as DEFAULT_MODEL  # MOVED  # noqa
from horoball_server.sentence_model import NO_MODEL as NO_MODEL  # MOVED  # noqa
from horoball_server.sentence_model import encode as encode  # MOVED  # noqa
