"""`interloci drop`: remove a study's results."""

import click

from pipelines.engine.study import find_study_files, select_studies
from warehouse.findings import delete_baseline
from warehouse.publishing.publish import drop_study
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import Workspace


def drop_study_results(workspace: Workspace, study: str) -> None:
    """Delete what `workspace` stores for `study`, and leave its study file and inputs alone."""
    # A killed first refresh leaves private parts but no published study.
    if not workspace.get_study_parts_directory(study, private=True).exists():
        select_studies([study], list(read_published_manifest(workspace).studies))
    drop_study(workspace, study)
    delete_baseline(workspace)
    if (workspace.state_directory / "dagster").exists():
        # Dagster takes seconds to import.
        from pipelines.orchestration.definitions import open_instance
        from pipelines.orchestration.history import erase_study_history

        with open_instance(workspace) as instance:
            erase_study_history(workspace, instance, study)
    click.echo(f"Dropped {study}.")
    if study in find_study_files(workspace):
        click.echo("Its study file is still there, so the next refresh will compute it again.")
