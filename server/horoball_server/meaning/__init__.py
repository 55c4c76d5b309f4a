from horoball_server import sentence_model as sentence_model  # MOVED  # noqa
