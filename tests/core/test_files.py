import os

import pytest

from horoball import files


@pytest.mark.parametrize(
    ("write", "content"), [(files.write_secret, b"two"), (files.append_secret, b"onetwo")]
)
def test_a_secret_and_then_its_name_reach_the_disk(write, content, tmp_path, monkeypatch):
    path, flushed = tmp_path / "secret", []
    monkeypatch.setattr(
        files, "flush_to_disk", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino)
    )
    write(path, b"one")
    assert flushed == [path.stat().st_ino, tmp_path.stat().st_ino]
    write(path, b"two")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content, 0o600)
