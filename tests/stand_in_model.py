"""A sentence model for tests that download nothing. It knows the examples and a few translations, and no other word."""

import zlib

import numpy as np

from horoball.errors import UnavailableError
from horoball_server.meaning import examples
from horoball_server.meaning.sentence_model import NO_MODEL

MISSING = "missing/model"
DIMENSIONS = 256
TRANSLATIONS = {
    "Arzneien": "medicine and drugs",
    "Krebs": "cancer",
    "glaubensrichtung": "religion",
    "kaffee": "coffee",
}
"""As with the real model, some German nouns are known only with their capital."""
KNOWN = {"coffee", "espresso", "tea", "diapers"} | {
    text.lower() for text in (*examples.SENSITIVE_ATTRIBUTES, *examples.HARMLESS_ATTRIBUTES)
} - set(examples.NONSENSE)


class StandInModel:
    """Its `run` and `close` stand in for the worker process."""

    def __init__(self):
        self.read = []

    def encode(self, model, texts):
        if model == MISSING:
            raise UnavailableError(NO_MODEL, f"The sentence model {model} cannot be loaded.")
        self.read += texts
        meant = [TRANSLATIONS.get(text, text) for text in texts]
        vectors = np.array(
            [_drawn(one) + (0 if one in KNOWN else 3 * _drawn("")) for one in meant], np.float32
        )
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def run(self, function, *arguments):
        return function(*arguments)

    def close(self):
        pass


def _drawn(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=DIMENSIONS)
