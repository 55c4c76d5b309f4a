import pytest

from horoball import limits
from horoball.wire.downloads import deflated, inflated

STREAM = deflated(b"espresso " * 100)


@pytest.mark.parametrize("content", [b"", b"espresso " * 100])
def test_a_file_comes_back_whole(content):
    assert inflated(deflated(content)) == content


@pytest.mark.parametrize("stream", [b"", b"espresso", STREAM[:-1], STREAM + b"more"])
def test_anything_but_one_whole_stream_is_refused(refused, stream):
    with refused("WRONG_DOWNLOAD"):
        inflated(stream)


def test_a_small_stream_cannot_grow_past_the_limit_of_a_reply(refused, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", 10_000)
    assert len(inflated(deflated(bytes(10_000)))) == 10_000
    with refused("WRONG_DOWNLOAD"):
        inflated(deflated(bytes(10_001)))
