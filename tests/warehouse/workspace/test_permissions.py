"""The message for a user who cannot read the results."""

import pytest

from warehouse.common.errors import InterlociError
from warehouse.workspace.permissions import restrict_store


def test_an_unreadable_store_names_the_group_setting(lab, monkeypatch):
    restrict_store(lab.workspace)
    monkeypatch.setattr("os.access", lambda path, mode: False)  # Root can read any directory.
    with pytest.raises(InterlociError, match="must set `group`"):
        restrict_store(lab.workspace)
