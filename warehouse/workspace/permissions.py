"""Keep results from other users of the computer, except the members of the `group` setting."""

import grp
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from warehouse.common.errors import InterlociError
from warehouse.workspace.layout import SETTINGS_FILE, Workspace

_OWNER_ONLY_FILE_MODE = 0o600


def restrict_store(workspace: Workspace) -> None:
    """Close the store of `workspace` to all but its owner and its group.

    If the store was open, or its group has changed, every public file is updated. A user who does
    not own the store, or cannot write to it, changes nothing.

    Raises:
        InterlociError: If the group does not exist, the owner is not a member of it, or this user
            cannot read the store.
    """
    store = workspace.store_directory
    if store.exists() and not os.access(store, os.R_OK | os.X_OK):
        raise InterlociError(
            f"This user cannot read {store}. Its owner must set `group` in {SETTINGS_FILE} to a "
            "Unix group that this user belongs to, and run `interloci refresh`."
        )
    if store.exists() and not (store.stat().st_uid == os.geteuid() and os.access(store, os.W_OK)):
        return
    group_id = _find_group_id(workspace)
    store.mkdir(mode=0o700, exist_ok=True)
    if not _has_permissions(store, group_id):
        public_directories = [workspace.get_parts_directory(private=False)]
        _set_tree_permissions([*public_directories, workspace.snapshots_directory], group_id)
        _set_permissions(store, group_id)  # This is last, so that an interrupted call is repeated.


def share_results(workspace: Workspace, paths: Iterable[Path]) -> None:
    """Give the group of `workspace` read access to `paths` in its store, and to their content."""
    group_id, store = _find_group_id(workspace), workspace.store_directory
    existing = [path for path in paths if path.exists()]
    _set_tree_permissions(existing, group_id)
    for parent in {parent for path in existing for parent in path.parents}:
        if store in parent.parents:
            _set_permissions(parent, group_id)


@contextmanager
def replace_privately(path: Path) -> Iterator[Path]:
    """Yield a temporary path that only this user can read, and rename it to `path` on success."""
    with TemporaryDirectory(dir=path.parent, prefix=".export-") as directory:
        temporary_path = Path(directory, "content")
        yield temporary_path
        temporary_path.chmod(_OWNER_ONLY_FILE_MODE)
        temporary_path.replace(path)


def write_privately(path: Path, content: bytes) -> None:
    """Replace `path` atomically by a file with `content` that only this user can read."""
    with replace_privately(path) as temporary_path:
        temporary_path.write_bytes(content)


def _find_group_id(workspace: Workspace) -> int | None:
    name = workspace.settings.group
    if name is None:
        return None
    try:
        group_id = int(name) if name.isdecimal() else grp.getgrnam(name).gr_gid
    except KeyError:
        raise InterlociError(
            f"{SETTINGS_FILE}: `group` is `{name}`, and this computer has no such group."
        ) from None
    if os.geteuid() != 0 and group_id not in (os.getegid(), *os.getgroups()):
        raise InterlociError(
            f"{SETTINGS_FILE}: `group` is `{name}`, and this user is not a member of it. Join the "
            "group and log in again, or choose another."
        )
    return group_id


def _get_expected_mode(status: os.stat_result, group_id: int | None) -> int:
    """Return a file's mode with no access for others, and read access for a group, if any."""
    group_bits = 0o050 if stat.S_ISDIR(status.st_mode) else 0o040
    return status.st_mode & 0o700 | (0 if group_id is None else group_bits)


def _has_permissions(path: Path, group_id: int | None) -> bool:
    status = path.stat()
    has_mode = status.st_mode & 0o777 == _get_expected_mode(status, group_id)
    return has_mode and group_id in (None, status.st_gid)


def _set_permissions(path: Path, group_id: int | None) -> None:
    if _has_permissions(path, group_id):
        return
    if group_id is not None:
        os.chown(path, -1, group_id)
    path.chmod(_get_expected_mode(path.stat(), group_id))


def _set_tree_permissions(roots: Iterable[Path], group_id: int | None) -> None:
    for root in roots:
        if root.exists():
            for path in (root, *root.rglob("*")):
                _set_permissions(path, group_id)
