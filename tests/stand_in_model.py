"""A sentence model for tests that download nothing. It knows the examples and a few translations, and no other word."""

import zlib

import numpy as np

from horoball.errors import UnavailableError
from horoball_server.sentence_model import NO_MODEL, examples

MISSING = "missing/model"
DIMENSIONS = 256
TRANSLATIONS = {
    "Arzneien": "medicine and drugs",
    "Krebs": "cancer",
    "glaubensrichtung": "religion",
    "kaffee": "coffee",
}
"""The foreign words that the stand-in model knows.

Like the real one, it knows some German nouns only with a capital.
"""
KNOWN = {"coffee", "espresso", "tea", "diapers"} | {
    text.lower() for text in (*examples.SENSITIVE_ATTRIBUTES, *examples.HARMLESS_ATTRIBUTES)
} - set(examples.NONSENSE)


class StandInModel:
    """A stand-in for the sentence model, and for the worker process that runs it.

    `read` lists the texts it was given.
    """

    def __init__(self):
        self.read = []

    def encode(self, model, texts):
        if model == MISSING:
            raise UnavailableError(NO_MODEL, f"The sentence model {model} cannot be loaded.")
        self.read += texts
        meant = [TRANSLATIONS.get(text, text) for text in texts]
        vectors = np.array(
            [_drawn(text) + (0 if text in KNOWN else 3 * _drawn("")) for text in meant], np.float32
        )
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def run(self, function, *arguments):
        return function(*arguments)

    def close(self):
        pass


def _drawn(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=DIMENSIONS)
