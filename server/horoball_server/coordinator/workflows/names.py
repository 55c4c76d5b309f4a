"""What the coordinator asks of the sentence model, which runs in a process of its own from its first use."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cachetools import TTLCache

from horoball.arrays import Bools, Floats
from horoball.errors import UnavailableError
from horoball.schema import Schema
from horoball_server import sentence_model
from horoball_server.runtime.workers import WorkerProcess
from horoball_server.sentence_model.name_vectors import NameVectors
from horoball_server.sentence_model.search import SearchIndex
from horoball_server.sentence_model.suggested_flags import suggested_flags

log = logging.getLogger(__name__)
RETRY_SECONDS = 60
"""How long a sentence model that failed is left alone before it is tried again."""
TURN_SECONDS = 0.15
"""How long a call waits for another that is using the sentence model. Longer waits could take all of the threads."""


class NameReader:
    """Reads categories' names with the sentence model, to search by meaning and to suggest sensitive flags.

    `model` is a name on Hugging Face or a folder. An empty one means that the deployment has none.
    """

    def __init__(self, folder: Path, model: str) -> None:
        self.model = model
        self._folder = folder
        self._turn = threading.Lock()
        self._worker: WorkerProcess | None = None
        self._failure: TTLCache[str, str] = TTLCache(1, RETRY_SECONDS)
        self._search: tuple[SearchIndex, NameVectors] | None = None

    def suggested_flags(self, schema: Schema) -> frozenset[str]:
        """Return what the sentence model takes to be sensitive. It is loaded only for names that it has not read."""
        with self._own_turn():
            return suggested_flags(schema, self._vectors(schema))

    def nearest(self, schema: Schema, query: str, among: Bools) -> list[int] | None:
        """Return the categories nearest to a query, or None if the sentence model is absent, failing or busy."""
        if not self.model:
            return None
        try:
            index, vectors = self._ready(schema)
            return index.nearest(vectors.embed([query], self._encode)[0], among)
        except UnavailableError:
            return None

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _ready(self, schema: Schema) -> tuple[SearchIndex, NameVectors]:
        search = self._search
        if search and search[0].taxonomy is schema.taxonomy:
            return search
        with self._own_turn():
            self._encode(self.model, ["load"])  # Here, so that only one caller waits for it.
            vectors = self._vectors(schema)
            self._search = search = SearchIndex.of(schema.taxonomy, vectors), vectors
        return search

    def _vectors(self, schema: Schema) -> NameVectors:
        saved = NameVectors.load(self._folder, self.model)
        vectors = saved.covering(schema, self._encode)
        if vectors is not saved:
            vectors.save(self._folder)
        return vectors

    def _encode(self, model: str, texts: Sequence[str]) -> Floats:
        if failure := self._failure.get(model):
            raise UnavailableError(sentence_model.NO_MODEL, failure)
        self._worker = self._worker or WorkerProcess("sentence model's", niceness=0)
        try:
            vectors: Floats = self._worker.run(sentence_model.encode, model, texts)
        except UnavailableError as error:
            self._failure[model] = str(error)
            self._search = None
            log.warning("%s Search matches words only.", error)
            raise
        return vectors

    @contextmanager
    def _own_turn(self) -> Iterator[None]:
        if not self._turn.acquire(timeout=TURN_SECONDS):
            raise UnavailableError(
                "SENTENCE_MODEL_BUSY", "The sentence model is busy. Try again in a minute."
            )
        try:
            yield
        finally:
            self._turn.release()
