"""A workspace's Dagster definitions and its Dagster instance."""

from importlib.resources import files
from pathlib import Path

import dagster as dg

from pipelines.engine.observer import RefreshObserver
from pipelines.orchestration.automation import (
    build_file_sensor,
    build_result_sensor,
    build_schedule,
)
from pipelines.orchestration.cross_study_assets import compare_studies, cross_study_job
from pipelines.orchestration.runs import WORKSPACE_RESOURCE, WorkspaceResource
from pipelines.orchestration.study_assets import OTHER_STUDY_ASSETS, refresh_study, study_job
from warehouse.common.files import write_atomically
from warehouse.common.locks import hold_lock
from warehouse.workspace.layout import Workspace


def build_definitions(
    workspace: Workspace, observer: RefreshObserver | None = None
) -> dg.Definitions:
    """Return the assets, jobs, schedule and sensors of a workspace.

    Args:
        workspace: The workspace.
        observer: Receives the progress of runs. The default writes it to Dagster's event log.
    """
    settings = workspace.settings
    sensors = [build_result_sensor(workspace)]
    if settings.watch:
        sensors.append(build_file_sensor(workspace))
    return dg.Definitions(
        assets=[refresh_study, compare_studies, *OTHER_STUDY_ASSETS],
        jobs=[study_job, cross_study_job],
        schedules=[build_schedule(workspace)] if settings.schedule.lower() != "off" else [],
        sensors=sensors,
        resources={WORKSPACE_RESOURCE: WorkspaceResource(workspace.root, observer)},
        executor=dg.in_process_executor,  # starting a child process would cost seconds
    )


@dg.definitions
def load_served_definitions() -> dg.Definitions:
    """Return the definitions that Dagster's daemon and web server load."""
    return build_definitions(Workspace.open_from_environment())


def get_dagster_home(workspace: Workspace) -> Path:
    """Return the directory of `workspace` that holds Dagster's settings and history."""
    return workspace.state_directory / "dagster"


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    """Open `workspace`'s Dagster instance, with the `dagster.yaml` that turns telemetry off."""
    workspace.secure_state_directory()
    home = get_dagster_home(workspace)
    with hold_lock(workspace.state_directory / "locks" / "dagster", "another start of Dagster"):
        home.mkdir(exist_ok=True)
        shipped_settings = files("pipelines").joinpath("dagster.yaml").read_bytes()
        settings_path = home / "dagster.yaml"
        if not settings_path.exists() or settings_path.read_bytes() != shipped_settings:
            write_atomically(settings_path, shipped_settings)
        instance = dg.DagsterInstance.from_config(str(home))
        instance.get_runs(limit=1)  # the first use creates its databases, which must not race
    return instance
