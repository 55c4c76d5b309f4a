"""What the coordinator asks of the sentence model, which runs in a process of its own from its first use."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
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
TEXTS_AT_ONCE = 128
"""The most texts that the worker is given at once. That takes about a second, the longest that a search waits."""
TURN_SECONDS = 0.15
"""How long a call waits for another that is using the sentence model. Longer waits could take all of the threads."""


class Nearest(NamedTuple):
    """What a search by meaning came to."""

    categories: list[int] | None = None
    """The categories nearest to the query, or None if the sentence model is absent, failing or still loading."""
    is_pending: bool = False
    """True if the sentence model is loading, so that the same search will soon have an answer."""


class NameReader:
    """Reads categories' names with the sentence model, to search by meaning and to suggest sensitive flags.

    `model` is a name on Hugging Face or a folder. An empty one means that the deployment has none.
    """

    def __init__(self, folder: Path, model: str) -> None:
        self.model = model
        self._folder = folder
        self._turn = threading.Lock()
        self._failure: TTLCache[str, str] = TTLCache(1, RETRY_SECONDS)
        self._search: tuple[SearchIndex, NameVectors] | None = None
        self._loader = ThreadPoolExecutor(1, "names")
        self._loading: Future[None] | None = None
        self._starting = threading.Lock()

    def suggested_flags(self, schema: Schema) -> frozenset[str]:
        """Return what the sentence model takes to be sensitive. It is loaded only for names that it has not read."""
        with self._own_turn():
            return suggested_flags(schema, self._vectors(schema))

    def nearest(self, schema: Schema, query: str, among: Bools, *, wait: bool) -> Nearest:
        """Find the categories nearest to a query. Only the search that starts loading the model can `wait` for it."""
        if not self.model or self._failure.get(self.model):
            return Nearest()
        if not self._search_of(schema):
            loading = self._start_loading(schema)
            if not (loading and wait):
                return Nearest(is_pending=True)
            loading.result()
        with suppress(UnavailableError):
            if search := self._search_of(schema):
                index, vectors = search
                return Nearest(index.nearest(vectors.embed([query], self._encode)[0], among))
        return Nearest()

    def close(self) -> None:
        self._worker.close()
        self._loader.shutdown()

    @cached_property
    def _worker(self) -> WorkerProcess:
        return WorkerProcess("sentence model's", niceness=0)

    def _search_of(self, schema: Schema) -> tuple[SearchIndex, NameVectors] | None:
        search = self._search
        return search if search and search[0].taxonomy is schema.taxonomy else None

    def _start_loading(self, schema: Schema) -> Future[None] | None:
        """Begin to make a schema ready for search, and return that work. Return None if some is under way."""
        with self._starting:
            if self._loading and not self._loading.done():
                return None
            self._loading = self._loader.submit(self._load, schema)
            return self._loading

    def _load(self, schema: Schema) -> None:
        try:
            with self._turn:
                self._encode(self.model, ["load"])  # Here, so that no search waits for the weights.
                vectors = self._vectors(schema)
                self._search = SearchIndex.of(schema.taxonomy, vectors), vectors
        except UnavailableError:
            pass  # It has been noted and logged.
        except Exception as error:  # Nobody may be waiting to see it, and searches must not stay pending.
            self._failure[self.model] = f"The names could not be read: {error}"
            log.exception("The names could not be read. Search matches words only.")

    def _vectors(self, schema: Schema) -> NameVectors:
        saved = NameVectors.load(self._folder, self.model)
        vectors = saved.covering(schema, self._encode)
        if vectors is not saved:
            vectors.save(self._folder)
        return vectors

    def _encode(self, model: str, texts: Sequence[str]) -> Floats:
        if failure := self._failure.get(model):
            raise UnavailableError(sentence_model.NO_MODEL, failure)
        batches = (texts[start : start + TEXTS_AT_ONCE] for start in range(0, len(texts), TEXTS_AT_ONCE))
        try:
            vectors = [self._worker.run(sentence_model.encode, model, batch) for batch in batches]
        except UnavailableError as error:
            self._failure[model] = str(error)
            self._search = None
            log.warning("%s Search matches words only.", error)
            raise
        return np.concatenate(vectors)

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
