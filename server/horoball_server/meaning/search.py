from horoball_server.sentence_model.search import SearchIndex as SearchIndex  # MOVED  # noqa
