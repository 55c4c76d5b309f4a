"""The pretrained multilingual sentence model, which flags sensitive names and searches categories by meaning.

The model reads public names and queries, and never a person's data. Only a process that calls `encode` imports torch
and holds the weights.
"""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from horoball.arrays import Floats
from horoball.errors import UnavailableError

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NO_MODEL = "NO_SENTENCE_MODEL"
"""The reason given in the error when the sentence model cannot be loaded."""


def encode(model: str, texts: Sequence[str]) -> Floats:
    """Return a unit vector for each text. `model` is a name on Hugging Face, or a folder."""
    vectors = _load(model).encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, np.float32)


def unload() -> None:
    """Free the memory that the sentence model's weights hold."""
    _load.cache_clear()


@lru_cache(maxsize=1)
def _load(model: str) -> "SentenceTransformer":
    from sentence_transformers import SentenceTransformer  # noqa: PLC0415
    from tqdm import tqdm  # type: ignore[import-untyped]  # noqa: PLC0415
    from transformers.utils import logging  # noqa: PLC0415

    logging.disable_progress_bar()
    # Even a hidden bar makes a lock, by default a named semaphore, which a worker that is killed would leak.
    tqdm.set_lock(threading.RLock())
    try:
        return SentenceTransformer(model, device="cpu", trust_remote_code=False)
    except Exception as error:  # The hub, its HTTP client and each file format have errors of their own.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UnavailableError(NO_MODEL, f"The sentence model {model} cannot be loaded: {cause}.") from None
