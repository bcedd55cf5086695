"""`interloci demo`: write the simulated workspace, and refresh it while the dashboard is served."""

import sys
from pathlib import Path

import click

from pipelines.cli.serve import build_dashboard_service
from pipelines.cli.supervisor import Service, supervise_services
from pipelines.demo import FIRST_STUDY, write_demo
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.workspace.layout import Workspace

_RUN_COMMAND = (sys.executable, "-P", "-c", "from pipelines.cli import main; main()")


def serve_demo(root: Path, port: int) -> None:
    """Serve the demo in `root` on `port` at once, and publish each study when it is finished."""
    workspace = _open_demo(root, [])
    refresh_command = (*_RUN_COMMAND, "demo", str(root.resolve()), "--no-serve")
    refresh = Service("The demo's refresh", refresh_command, is_task=True)
    supervise_services(workspace, [build_dashboard_service(workspace, port), refresh])


def refresh_demo(root: Path) -> bool:
    """Write and refresh the demo in `root`, and return whether every study succeeded.

    One quick study is published before the others are simulated.
    """
    from pipelines.cli.refresh import refresh_studies  # the server does not need the analyses

    workspace = _open_demo(root, [FIRST_STUDY])
    click.echo(f"The simulated studies are in {root}.")
    refresh_studies(workspace, [FIRST_STUDY], force=False)
    write_demo(root)
    return not refresh_studies(workspace, (), force=False)


def _open_demo(root: Path, study_keys: list[str]) -> Workspace:
    write_demo(root, study_keys)
    workspace = Workspace.open(root)
    ensure_current_snapshot(workspace)
    return workspace
