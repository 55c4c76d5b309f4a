"""Which files of the sentence model are asked for, and when the network is. The library itself is stood in for."""

import socket
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from horoball_server import sentence_model
from horoball_server.sentence_model import DEFAULT_MODEL, DEFAULT_REVISION, NO_MODEL
from horoball_server.sentence_model.name_vectors import NameVectors


@pytest.fixture
def library(monkeypatch):
    """A stand-in whose `asked` lists each load's name, revision and whether it kept to the cache."""
    state = SimpleNamespace(asked=[], is_cached=True, batches=[])

    def encode(texts, **_):
        state.batches.append(texts)
        return np.array([[len(text)] for text in texts])

    def load(name, *, revision=None, local_files_only=False, **_):
        state.asked.append((name, revision, local_files_only))
        if local_files_only and not state.is_cached:
            raise OSError("It is not in the cache.")
        return SimpleNamespace(encode=encode, tokenizer=SimpleNamespace(tokenize=str.split))

    quiet = SimpleNamespace(disable_progress_bar=lambda: None)
    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=load))
    monkeypatch.setitem(sys.modules, "transformers.utils", SimpleNamespace(logging=quiet))
    sentence_model.unload()
    yield state
    sentence_model.unload()


@pytest.mark.parametrize(
    ("model", "name", "revision"),
    [(DEFAULT_MODEL, DEFAULT_MODEL, DEFAULT_REVISION), ("a/b@v2", "a/b", "v2"), ("a/b", "a/b", None)],
)
def test_a_model_is_read_from_the_cache_at_its_revision(library, model, name, revision):
    sentence_model.encode(model, ["tea"])
    assert library.asked == [(name, revision, True)]


def test_no_text_is_padded_and_each_keeps_its_place(library):
    vectors = sentence_model.encode(
        DEFAULT_MODEL, ["tea", "green tea", "coffee", "ice cream cone", "red wine"]
    )
    assert library.batches == [["tea", "coffee"], ["green tea", "red wine"], ["ice cream cone"]]
    assert vectors.tolist() == [[3], [9], [6], [14], [8]]


def test_a_model_that_is_not_in_the_cache_is_downloaded(library, monkeypatch):
    library.is_cached = False
    monkeypatch.setattr(sentence_model, "_check_hub", lambda: None)
    sentence_model.encode(DEFAULT_MODEL, ["tea"])
    assert library.asked[-1] == (DEFAULT_MODEL, DEFAULT_REVISION, False)


@pytest.mark.slow
def test_no_download_is_tried_while_the_hub_is_silent(library, monkeypatch, refused):
    library.is_cached = False
    monkeypatch.setattr(sentence_model, "HUB_SECONDS", 0.1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as silent, refused(NO_MODEL):
        monkeypatch.setattr(
            "huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}"
        )
        sentence_model.encode(DEFAULT_MODEL, ["tea"])
    assert library.asked == [(DEFAULT_MODEL, DEFAULT_REVISION, True)]


def test_vectors_of_another_revision_are_not_used(tmp_path, monkeypatch):
    NameVectors(DEFAULT_MODEL, {"tea": np.ones(2)}).save(tmp_path)
    assert list(NameVectors.load(tmp_path, DEFAULT_MODEL).by_text) == ["tea"]
    monkeypatch.setattr(sentence_model, "DEFAULT_REVISION", "newer")
    assert not NameVectors.load(tmp_path, DEFAULT_MODEL).by_text
