import errno
import os
import sys

import pytest

from horoball import files


@pytest.mark.parametrize(
    ("write", "content"), [(files.write_secret, b"two"), (files.append_secret, b"onetwo")]
)
def test_a_secret_and_then_its_name_reach_the_disk(write, content, tmp_path, monkeypatch):
    path = tmp_path / "secret"
    flushed = []
    monkeypatch.setattr(
        files, "flush_to_disk", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino)
    )
    write(path, b"one")
    assert flushed == [path.stat().st_ino, tmp_path.stat().st_ino]
    write(path, b"two")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content, 0o600)


def test_a_draft_reaches_the_disk_before_it_takes_its_name_and_the_name_after(tmp_path, monkeypatch):
    def flush(descriptor):
        flushed.append((os.fstat(descriptor).st_ino, path.exists()))

    monkeypatch.setattr(files, "flush_to_disk", flush)
    path = tmp_path / "backup.tar"
    flushed = []
    with files.replacing(path) as draft:
        draft.write_text("whole")
    assert flushed == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]

    path = tmp_path / "live"
    flushed = []
    with files.new_folder(path) as draft:
        (draft / "helper").mkdir()
        (draft / "helper" / "signing.key").write_text("key")
    assert set(flushed[:-1]) == {(made.stat().st_ino, False) for made in (path, *path.rglob("*"))}
    assert flushed[-1] == (tmp_path.stat().st_ino, True)


def fail_on_folders(monkeypatch, call, number):
    def failing(target, *arguments):
        if os.path.isdir(target):  # noqa: PTH112 (it may be a descriptor)
            raise OSError(number, os.strerror(number))
        return usual(target, *arguments)

    usual = getattr(os, call)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, call, failing)


@pytest.mark.parametrize("write", [files.write_secret, files.append_secret])
@pytest.mark.parametrize(("call", "number"), [("open", errno.EACCES), ("fsync", errno.EINVAL)])
def test_a_folder_that_cannot_be_listed_or_flushed_still_takes_a_secret(
    write, call, number, tmp_path, monkeypatch
):
    fail_on_folders(monkeypatch, call, number)
    write(tmp_path / "secret", b"key")
    assert (tmp_path / "secret").read_bytes() == b"key"


def test_a_disk_that_fails_to_flush_a_folder_is_an_error(tmp_path, monkeypatch):
    fail_on_folders(monkeypatch, "fsync", errno.EIO)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        files.append_secret(tmp_path / "secret", b"key")


def test_a_volume_that_refuses_apples_full_flush_gets_a_plain_one(tmp_path, monkeypatch):
    def refuse(descriptor, command):
        raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))

    path = tmp_path / "secret"
    flushed = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr("fcntl.fcntl", refuse)
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    files.write_secret(path, b"key")
    assert flushed == [path.stat().st_ino, tmp_path.stat().st_ino]


@pytest.mark.skipif(
    not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can write for another user"
)
@pytest.mark.parametrize(("folders_owner", "new_owner"), [(4321, 4321), (0, 0)])
def test_root_leaves_a_replaced_file_with_the_folders_owner_and_with_no_stranger(
    tmp_path, folders_owner, new_owner
):
    path = tmp_path / "tls.pem"
    path.touch()
    os.chown(path, 4321, 4321)
    os.chown(tmp_path, folders_owner, folders_owner)
    files.write_secret(path, b"renewed")
    assert (path.stat().st_uid, path.stat().st_mode & 0o777) == (new_owner, 0o600)
