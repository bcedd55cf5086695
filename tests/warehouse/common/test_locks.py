"""Locks refuse a file system on which they would not exclude another writer."""

from types import SimpleNamespace

import pytest

from warehouse.common.errors import InterlociError
from warehouse.common.locks import hold_lock, is_locked


def test_a_lock_that_does_not_exclude_is_refused(tmp_path, monkeypatch):
    with hold_lock(tmp_path / "lock", "a test"):
        assert is_locked(tmp_path / "lock")
    monkeypatch.setattr("fcntl.flock", lambda descriptor, operation: None)
    with pytest.raises(InterlociError, match="do not exclude"), hold_lock(tmp_path / "lock", ""):
        pass


@pytest.mark.parametrize(("option", "is_refused"), [("local_lock=none", False), ("nolock", True)])
def test_host_local_locks_admit_one_host(tmp_path, monkeypatch, option, is_refused):
    mounts = [
        SimpleNamespace(mountpoint="/", opts="rw"),
        SimpleNamespace(mountpoint=str(tmp_path), opts=f"rw,vers=3,{option}"),
    ]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)

    def lock_from_host(host):
        monkeypatch.setattr("socket.gethostname", lambda: host)
        with hold_lock(tmp_path / "lock", "a test"):
            return is_locked(tmp_path / "lock")

    assert lock_from_host("node1")
    assert lock_from_host("node1")
    if is_refused:
        with pytest.raises(InterlociError, match="the host node1 writes to it"):
            lock_from_host("node2")
    else:
        assert lock_from_host("node2")
