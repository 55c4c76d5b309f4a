from horoball_server.sentence_model.name_vectors import NameVectors as NameVectors  # MOVED  # noqa
from horoball_server.sentence_model.name_vectors import readable as readable  # MOVED  # noqa
