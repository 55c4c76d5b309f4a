"""The pretrained multilingual sentence model, which flags sensitive names and searches categories by meaning.

The model reads public names and queries, and never a person's data. Only a process that calls `encode` imports torch
and holds the weights.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from horoball.arrays import Floats
from horoball.errors import UnavailableError

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
"""The commit of the default model that the thresholds of flags and search were tuned on."""
BATCH_TEXTS = 128
"""The most texts in one pass through the model. Each pass reads all its weights, so small ones cost more a text."""
HUB_SECONDS = 5
"""How long Hugging Face has to answer before a model that is not in the cache counts as unavailable."""
NO_MODEL = "NO_SENTENCE_MODEL"
"""The reason given in the error when the sentence model cannot be loaded."""


def pinned(model: str) -> str:
    """Return a model's name as NAME@REVISION, if it is the default. Any other may state its own revision so."""
    return f"{model}@{DEFAULT_REVISION}" if model == DEFAULT_MODEL else model


def encode(model: str, texts: Sequence[str]) -> Floats:
    """Return a unit vector for each text. `model` is a name on Hugging Face, or a folder."""
    loaded = _load(model)
    # A batch is padded to its most tokens, so only texts with equally many go together.
    places_by_length = defaultdict(list)
    for place, text in enumerate(texts):
        places_by_length[len(loaded.tokenizer.tokenize(text))].append(place)
    vectors: dict[int, Floats] = {}
    for places in places_by_length.values():
        batch = [texts[place] for place in places]
        encoded = loaded.encode(
            batch, batch_size=BATCH_TEXTS, normalize_embeddings=True, show_progress_bar=False
        )
        vectors.update(zip(places, encoded, strict=True))
    return np.array([vectors[place] for place in range(len(texts))], np.float32)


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
        load = partial(SentenceTransformer, device="cpu", trust_remote_code=False)
        if Path(model).is_dir():
            return load(model, local_files_only=True)
        name, _, revision = pinned(model).partition("@")
        with suppress(Exception):  # The cache lacks it, or a part of it.
            return load(name, revision=revision or None, local_files_only=True)
        _check_hub()
        return load(name, revision=revision or None)
    except Exception as error:  # The hub, its HTTP client and each file format have errors of their own.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UnavailableError(NO_MODEL, f"The sentence model {model} cannot be loaded: {cause}.") from None


def _check_hub() -> None:
    """Raise at once if Hugging Face cannot be reached. Its client would try each file again for half a minute."""
    from huggingface_hub import constants, get_session  # noqa: PLC0415

    get_session().head(constants.ENDPOINT, timeout=HUB_SECONDS)
