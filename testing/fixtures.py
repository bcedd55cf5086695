"""A decorator for workspaces that are computed once and shared by all of pytest's workers."""

import fcntl
import os

import pytest

from testing.workspace import WorkspaceDriver


def share_workspace(populate):
    """Turn `populate(lab)` into a session fixture of the same name. Tests must only read it."""

    @pytest.fixture(scope="session", name=populate.__name__)
    def shared_workspace(tmp_path_factory):
        base_directory = tmp_path_factory.getbasetemp()
        if "PYTEST_XDIST_WORKER" in os.environ:
            base_directory = base_directory.parent
        directory = base_directory / populate.__name__
        lab = WorkspaceDriver(directory / "lab")
        with (directory / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (directory / "done").exists():
                populate(lab)
                (directory / "done").touch()
        return lab

    return shared_workspace
