"""`interloci export`, `sumstats` and `weights`: write results to a file."""

from collections.abc import Sequence
from pathlib import Path

import click

from pipelines.cli.output_files import require_extension, require_writable
from pipelines.engine.study import select_studies
from warehouse.access.sharing import find_restricted_studies
from warehouse.common.errors import InterlociError
from warehouse.export.gwas_ssf import METADATA_SUFFIX, prepare_gwas_ssf
from warehouse.export.significant import build_significance_conditions
from warehouse.publishing.catalog import export_database
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.storage.manifest import get_weights_part_name
from warehouse.workspace.layout import Workspace
from warehouse.workspace.permissions import replace_privately, write_privately


def export_studies(
    workspace: Workspace,
    path: Path,
    requested: Sequence[str],
    *,
    overwrite: bool,
    significant_only: bool = False,
) -> None:
    """Write public results to one self-contained DuckDB file.

    Args:
        workspace: The workspace.
        path: The file to write.
        requested: The keys of the studies to include. Empty means all of them.
        overwrite: Whether `path` may already exist.
        significant_only: Whether to leave out the statistics of variants that are not significant.
    """
    require_extension(path, "a DuckDB database", ".duckdb")
    snapshot = ensure_current_snapshot(workspace)
    studies = select_studies(requested, list(snapshot.read_manifest().studies))
    require_writable(workspace, path, overwrite)
    conditions = build_significance_conditions() if significant_only else None
    export_database(workspace, snapshot, path, studies, conditions=conditions)
    click.echo(f"Wrote {path} ({path.stat().st_size / 1e6:,.1f} MB), with {', '.join(studies)}.")
    if restricted := ", ".join(sorted(find_restricted_studies(snapshot).intersection(studies))):
        click.echo(f"Included, with `access`: {restricted}. Anyone who has the file can read it.")


def export_sumstats(
    workspace: Workspace, study: str, trait: str, path: Path, *, overwrite: bool
) -> None:
    """Write one trait's associations in the GWAS Catalog's format, GWAS-SSF, with its metadata.

    Args:
        workspace: The workspace.
        study: The study's key.
        trait: The trait's name.
        path: The file to write. It is compressed if it ends in `.gz`.
        overwrite: Whether `path` may already exist.
    """
    compress = path.suffix.lower() == ".gz"
    require_extension(
        path.with_suffix("") if compress else path, "tab-separated text", ".tsv", ".txt"
    )
    snapshot = ensure_current_snapshot(workspace)
    select_studies([study], list(snapshot.read_manifest().studies))
    metadata_path = path.with_name(path.name + METADATA_SUFFIX)
    for output_path in (path, metadata_path):
        require_writable(workspace, output_path, overwrite)
    with snapshot.connect() as connection, replace_privately(path) as temporary_path:
        export = prepare_gwas_ssf(connection, study, trait)
        with temporary_path.open("wb") as stream:
            export.write_data(connection, stream, compress=compress)
        with temporary_path.open("rb") as content:
            write_privately(metadata_path, export.build_metadata(path.name, content))
    click.echo(f"Wrote {path} ({path.stat().st_size / 1e6:,.1f} MB) and {metadata_path.name}.")
    for note in export.notes:
        click.echo(note)


def export_weights(
    workspace: Workspace, study: str, section: str, path: Path, *, overwrite: bool
) -> None:
    """Write a trained network's weights as a safetensors file.

    Args:
        workspace: The workspace.
        study: The study's key.
        section: The study key that trained the network.
        path: The file to write.
        overwrite: Whether `path` may already exist.
    """
    require_extension(path, "a safetensors file", ".safetensors")
    manifest = ensure_current_snapshot(workspace).read_manifest()
    select_studies([study], list(manifest.studies))
    part_name = get_weights_part_name(section)
    outputs = (state.output for state in manifest.get_analysis_states(study).values())
    output = next((output for output in outputs if output and part_name in output.parts), None)
    if output is None:
        raise InterlociError(f"`{study}` has no network for `{section}`.")
    require_writable(workspace, path, overwrite)
    write_privately(path, output.get_part_path(workspace, study, part_name).read_bytes())
    click.echo(f"Wrote {path}. A network can memorise its samples, so share it as you would them.")
