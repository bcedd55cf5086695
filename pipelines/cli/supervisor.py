"""Run several servers as child processes, and stop them together."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field

import click

from warehouse.common.errors import InterlociError
from warehouse.workspace.layout import WORKSPACE_VARIABLE, Workspace
from warehouse.workspace.settings import LOOPBACK

_STOP_TIMEOUT_SECONDS = 15
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Service:
    """A long-running child process.

    Attributes:
        name: Its name in messages.
        command: Its command line.
        port: The port that it listens on, if any.
        environment: Variables to add to its environment.
        address: The address that it listens on.
        url: The address to show to the user, if it differs.
        is_task: Whether it is expected to exit, in which case the others keep running.
    """

    name: str
    command: tuple[str, ...]
    port: int | None = None
    environment: dict[str, str] = field(default_factory=dict)
    address: str = LOOPBACK
    url: str | None = None
    is_task: bool = False


_RunningService = tuple[Service, subprocess.Popen[bytes]]


def is_port_free(port: int, address: str = LOOPBACK) -> bool:
    """Return whether a server could listen on `port` of `address`."""
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        socket.create_server((address, port), family=family).close()
    except OSError:
        return False
    return True


def supervise_services(workspace: Workspace, services: list[Service]) -> None:
    """Run `services` for `workspace` until a signal arrives, and then stop them all.

    Raises:
        InterlociError: If a port is in use, or one of them that is not a task exits.
    """
    for service in services:
        if service.port and not is_port_free(service.port, service.address):
            raise InterlociError(
                f"{service.name}: port {service.port} of {service.address} is in use, or absent."
            )
    received_signals: list[int] = []
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, lambda number, _: received_signals.append(number))
    running: list[_RunningService] = []
    try:
        for service in services:
            running.append((service, _start_process(workspace, service)))
        servers = [service for service in services if service.port]
        unannounced = list(servers)
        while not received_signals:
            for service, process in list(running):
                if process.poll() is None:
                    continue
                message = f"{service.name} stopped, with status {process.returncode}."
                if not service.is_task:
                    raise InterlociError(message)
                click.echo(message if process.returncode else f"{service.name} has finished.")
                running.remove((service, process))
                unannounced = list(servers)  # the task's output has scrolled the addresses away
            if unannounced and _is_listening(unannounced[0]):
                ready = unannounced.pop(0)
                url = ready.url or f"http://{ready.address}:{ready.port}"
                click.echo(f"{ready.name} is at {url} (Ctrl-C stops it).")
            time.sleep(_POLL_SECONDS)
    finally:
        _stop_processes(running)


def _start_process(workspace: Workspace, service: Service) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        service.command,
        env=os.environ | service.environment | {WORKSPACE_VARIABLE: str(workspace.root)},
        cwd=workspace.snapshots_directory,  # holds no configuration or module to pick up
        stdin=subprocess.DEVNULL,
        process_group=0,
    )


def _is_listening(service: Service) -> bool:
    address = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(service.address, service.address)
    with suppress(OSError), socket.create_connection((address, service.port)):
        return True
    return False


def _stop_processes(running: list[_RunningService]) -> None:
    """Ask each server to stop, and then kill whatever remains of its process group."""
    for service, process in running:
        # An interrupted task restores the terminal's cursor, unlike a terminated one.
        process.send_signal(signal.SIGINT if service.is_task else signal.SIGTERM)
    deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
    for _, process in running:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
