"""Servers and tasks that run as child processes."""

import signal
import sys

import pytest

from pipelines.cli.supervisor import Service, supervise_services
from warehouse.common.errors import InterlociError


@pytest.mark.parametrize(("status", "expected"), [(0, "has finished"), (3, "with status 3")])
def test_a_server_outlives_a_task(lab, monkeypatch, status, expected):
    workspace = lab.workspace
    workspace.snapshots_directory.mkdir(parents=True, exist_ok=True)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    reported = lab.root / "reported"
    monkeypatch.setattr("click.echo", reported.write_text)
    wait_for_report = (
        "import os, sys, time\nwhile not os.path.exists(sys.argv[1]): time.sleep(0.01)\nsys.exit(7)"
    )
    server = Service("Server", (sys.executable, "-c", wait_for_report, str(reported)))
    task = Service("Task", (sys.executable, "-c", f"raise SystemExit({status})"), is_task=True)
    with pytest.raises(InterlociError, match="Server stopped, with status 7"):
        supervise_services(workspace, [server, task])
    assert expected in reported.read_text()
