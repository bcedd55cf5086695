"""A driver that uses a workspace as its owner would: through study files, commands and SQL."""

import io
import pickle
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import cloudpickle
import pandas as pd
import yaml
from click.testing import CliRunner

import warehouse
from compute.core.chunks import ThreadExecutor
from pipelines.cli import main
from pipelines.engine.observer import RefreshObserver
from pipelines.engine.refresh import open_refresh
from testing.studies import cohorts
from warehouse.common.errors import InterlociError
from warehouse.workspace.layout import Workspace

INTERLOCI_EXECUTABLE = str(Path(sys.executable).with_name("interloci"))


class SerializingExecutor:
    """Threads that receive pickled copies of their work and return copies, as Dask's workers do."""

    def __init__(self, workers):
        self._threads = ThreadExecutor(workers)

    def __reduce__(self):
        raise TypeError("Work holds the executor, which cannot be sent to a worker.")

    def map(self, work, chunks, **options):
        copied_chunks = [_copy_by_pickling(chunk) for chunk in chunks]
        results = self._threads.map(_copy_by_pickling(work), copied_chunks, **options)
        return map(_copy_by_pickling, results)


def _copy_by_pickling(value):
    return pickle.loads(cloudpickle.dumps(value))


class WorkspaceDriver:
    """Creates a workspace in the directory `root`, and operates on it."""

    add_simulated_study = cohorts.add_simulated_study
    add_cardiac_study = cohorts.add_cardiac_study
    add_biobank_study = cohorts.add_biobank_study

    def __init__(self, root):
        self.root = root
        self.studies_directory = root / "studies"
        self.studies_directory.mkdir(parents=True, exist_ok=True)

    @property
    def workspace(self):
        """The workspace, with its current settings."""
        return Workspace.open(self.root)

    def write_settings(self, **settings):
        """Replace `interloci.yaml` with `settings`."""
        (self.root / "interloci.yaml").write_text(yaml.safe_dump(settings))

    def write_study(self, key, **sections):
        """Replace the study file `key` with `sections`.

        Its results are published unrounded, so that they can be compared with an oracle's, unless
        `sections` sets `disclosure_control`. None gives that key's default.
        """
        sections.setdefault("disclosure_control", False)
        (self.studies_directory / f"{key}.yaml").write_text(yaml.safe_dump(sections))

    def edit_study(self, key, **changes):
        """Apply `changes` to the study file `key`. A section set to None is removed."""
        sections = yaml.safe_load((self.studies_directory / f"{key}.yaml").read_text()) | changes
        kept = {name: value for name, value in sections.items() if value is not None}
        (self.studies_directory / f"{key}.yaml").write_text(yaml.safe_dump(kept))

    def run_command(self, *arguments, expect_success=True, input=None):
        """Run `interloci` in this process, and return its output.

        Args:
            *arguments: The command line.
            expect_success: Whether it must exit with status 0 or must not. None allows either.
            input: Its standard input.
        """
        arguments = ["-C", str(self.root), *map(str, arguments)]
        result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
        assert expect_success in (result.exit_code == 0, None), result.output
        return result.output

    def refresh_without_dagster(self, key, *, force=False):
        """Refresh the study `key` more quickly than the command does, and return its errors.

        With `force`, fresh analyses run too. An error that is not an `InterlociError` is raised.
        """
        with (
            patch("pipelines.engine.cluster.ThreadExecutor", SerializingExecutor),
            open_refresh(self.workspace, key, str(uuid.uuid4()), force=force) as refresh,
        ):
            refresh.run_steps(refresh.plan.steps, RefreshObserver())
            refresh.publish_results()
        for error in refresh.errors.values():
            if not isinstance(error, InterlociError):
                raise error
        return list(refresh.errors.values())

    def query_rows(self, query, *parameters):
        """Return the rows of `query`, whose placeholders take `parameters`, as tuples."""
        with warehouse.connect(self.root) as connection:
            return connection.execute(query, parameters).fetchall()

    def query_frame(self, query):
        """Return the result of `query` as a data frame."""
        with warehouse.connect(self.root) as connection:
            return connection.sql(query).df()

    def query_private_frame(self, query):
        """Return the result of `query`, which can read the schema `private`, as a data frame."""
        output = self.run_command("sql", "--private", "--format", "csv", query)
        return pd.read_csv(io.StringIO(output))

    def get_run_ids(self):
        """Return the run behind each published result, by study and analysis."""
        rows = self.query_rows("SELECT study, analysis, run_id FROM analyses")
        return {(study, analysis): run_id for study, analysis, run_id in rows}

    def get_analysis_states(self, study="one"):
        """Return the published state of each analysis of `study`."""
        return dict(self.query_rows("SELECT analysis, state FROM analyses WHERE study = ?", study))

    def start_command(self, *arguments, **options):
        """Start `interloci` with `arguments` in a child process; `options` go to `Popen`."""
        command = [INTERLOCI_EXECUTABLE, "-C", str(self.root), *map(str, arguments)]
        return subprocess.Popen(command, **options)

    @contextmanager
    def run_server(self, command, *arguments, port=None, **options):
        """Yield a server's process and its dashboard's port, once that accepts connections.

        Args:
            command: `dashboard` or `up`.
            *arguments: The rest of its command line.
            port: The dashboard's port. The default is any free one.
            **options: Passed to `Popen`.
        """
        port = port or find_free_port()
        process = self.start_command(command, "--port", port, *arguments, **options)
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None
            yield process, port
        finally:
            process.terminate()
            process.wait(60)


def find_free_port():
    """Return a loopback port that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    """Return whether a server accepts connections on the loopback `port`."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def wait_until(condition, timeout=240):
    """Call `condition` until it returns a true value, for up to `timeout` seconds; return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition did not hold within {timeout} s."
        time.sleep(0.2)
    return value
