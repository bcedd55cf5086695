"""`interloci dashboard` and `interloci up`: start the servers."""

import os
import sys
from importlib.resources import files
from urllib.parse import urlsplit

from pipelines.cli.supervisor import Service, is_port_free, supervise_services
from warehouse.common.errors import InterlociError
from warehouse.common.locks import hold_lock, is_locked
from warehouse.workspace.layout import SETTINGS_FILE, Workspace
from warehouse.workspace.settings import LOOPBACK, SECRET_VARIABLE

_RUN_MODULE = (sys.executable, "-P", "-m")  # -P: a user's own `compute.py` must not shadow ours
_DAGSTER_PORTS = range(3000, 3100)


def serve_dashboard(workspace: Workspace, port: int) -> None:
    """Serve `workspace`'s dashboard on `port` until interrupted."""
    supervise_services(workspace, [build_dashboard_service(workspace, port)])


def serve_everything(workspace: Workspace, port: int, dagster_port: int | None) -> None:
    """Serve the dashboard and Dagster's UI, and run Dagster's daemon, until interrupted.

    Args:
        workspace: The workspace.
        port: The dashboard's port.
        dagster_port: The port of Dagster's UI. The default is the first free one from 3000.
    """
    free_ports = (other for other in _DAGSTER_PORTS if other != port and is_port_free(other))
    dagster_services = _build_dagster_services(
        workspace, dagster_port or next(free_ports, _DAGSTER_PORTS[0])
    )
    lock_path = workspace.state_directory / "locks" / "up"
    if is_locked(lock_path):
        raise InterlociError("`interloci up` is already running for this workspace.")
    with hold_lock(lock_path, "another `interloci up`"):
        dashboard = build_dashboard_service(workspace, port)
        supervise_services(workspace, [dashboard, *dagster_services])


def _build_dagster_services(workspace: Workspace, port: int) -> list[Service]:
    from pipelines.orchestration import definitions  # Dagster takes seconds to import

    # An invalid schedule is then reported here, and not only in a server's log.
    definitions.build_definitions(workspace)
    definitions.open_instance(workspace).dispose()
    home = str(definitions.get_dagster_home(workspace))
    environment = {"DAGSTER_HOME": home, "DAGSTER_DISABLE_TELEMETRY": "1"}
    code_location = ("-m", definitions.__name__, "-a", "load_served_definitions", "-d", home)
    daemon = (*_RUN_MODULE, "dagster._daemon", "run", *code_location, "--log-level", "warning")
    web_server = (
        *(*_RUN_MODULE, "dagster_webserver", *code_location),
        *("--host", LOOPBACK, "--port", str(port)),
        *("--dagster-log-level", "warning", "--code-server-log-level", "warning"),
    )
    return [
        Service("Dagster's daemon", daemon, None, environment),
        Service("Dagster's UI", web_server, port, environment),
    ]


def build_dashboard_service(workspace: Workspace, port: int) -> Service:
    """Return the process that serves `workspace`'s dashboard on `port`."""
    settings = workspace.settings.dashboard
    if settings.is_shared and not (settings.sign_in or settings.public):
        raise InterlociError(
            f"{SETTINGS_FILE}: to serve other computers, `dashboard` needs `sign_in`; or "
            "`public: true`, if anyone may read every result."
        )
    if settings.sign_in and not os.environ.get(SECRET_VARIABLE):
        raise InterlociError(f"Put the sign-in's client secret in the variable {SECRET_VARIABLE}.")
    # Flags override the environment. Other options are in `dashboard/.streamlit/config.toml`.
    flags = [
        f"--server.address={settings.address}",
        f"--server.port={port}",
        "--browser.gatherUsageStats=false",
    ]
    if settings.url or settings.is_shared:
        public_host = urlsplit(settings.url).hostname if settings.url else "*"
        flags += [f"--server.allowedHosts={host}" for host in (public_host, LOOPBACK, "localhost")]
    if settings.url:
        flags.append(f"--server.corsAllowedOrigins={settings.url}")
    command = (*_RUN_MODULE, "streamlit", "run", str(files("dashboard") / "server.py"), *flags)
    return Service("The dashboard", command, port, {}, settings.address, settings.url)
