from horoball_server.runtime.batching import AnswerCache as AnswerCache  # MOVED
