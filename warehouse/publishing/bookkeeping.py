"""Derive the rows of the bookkeeping tables (`studies`, `analyses`, `runs`...) from a manifest."""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any

from compute.genome.species import get_stated_build, infer_species_name, normalize_build_name
from warehouse.disclosure.paths import PathRedactor, shorten_labels
from warehouse.schema.version import FORMAT_VERSION
from warehouse.storage.manifest import (
    AnalysisState,
    Manifest,
    OutputRecord,
    RunRecord,
    is_private_table,
)

Row = dict[str, Any]
RowsByTable = dict[str, list[Row]]

_COLUMNS_WITH_PATHS = {
    "runs": ("settings", "error"),
    "analyses": ("reason",),
    "comparisons": ("reason",),
    "notes": ("note",),
    "checks": ("detail",),
}


def build_bookkeeping_rows(manifest: Manifest, published_at: datetime) -> RowsByTable:
    """Build the rows of the tables in `warehouse.schema.bookkeeping`, except `snapshot_files`.

    Args:
        manifest: The results that are being published or exported.
        published_at: The snapshot's time of publishing.

    Returns:
        Rows by table name. A row may omit NULL columns, and may have keys that are not columns.
    """
    rows: RowsByTable = defaultdict(list)
    rows["comparisons"] = _build_comparison_rows(manifest)
    rows["snapshot"] = [{"format_version": FORMAT_VERSION, "published_at": published_at}]
    for study, states in manifest.studies.items():
        outputs = [state.output for state in states.values() if state.output]
        rows["studies"].append(_build_study_row(study, outputs))
        for step, (analysis, state) in enumerate(states.items(), start=1):
            key = {"study": study, "analysis": analysis}
            for table, analysis_rows in _build_analysis_rows(study, step, state).items():
                rows[table] += [row | key for row in analysis_rows]
        rows["notes"] += [
            {
                "study": study,
                "analysis": analysis,
                "number": 1,
                "note": f"Its results were removed on {removed_at:%Y-%m-%d}, because the study "
                "file no longer asks for them.",
            }
            for analysis, removed_at in manifest.find_removed_analyses(study).items()
        ]
    _redact_paths(manifest, rows)
    return rows


def _redact_paths(manifest: Manifest, rows: RowsByTable) -> None:
    """Shorten the input paths in the text of `rows` to file names, and encode the JSON columns."""
    redactors = {
        study: PathRedactor(_list_input_labels(states))
        for study, states in manifest.studies.items()
    }
    for table, columns in _COLUMNS_WITH_PATHS.items():
        for row in rows[table]:
            redactor = redactors.get(row.get("study", "")) or PathRedactor(())
            row |= {column: redactor.redact_value(row.get(column)) for column in columns}
    for row in rows["runs"]:
        row["settings"] = json.dumps(row["settings"])
        row["input_hashes"] = json.dumps(shorten_labels(row["input_hashes"]))


def _list_input_labels(states: dict[str, AnalysisState]) -> set[str]:
    runs = [run for state in states.values() for run in state.runs]
    runs += [state.output.run for state in states.values() if state.output]
    return set[str]().union(*(run.input_hashes for run in runs))


def _build_study_row(study: str, outputs: list[OutputRecord]) -> Row:
    """Merge the metadata of a study's outputs. The earliest analysis to set a key has priority."""
    metadata: Row = {}
    trait_count = 0
    for output in outputs:
        for key, value in output.facts.items():
            if value is not None:
                metadata.setdefault(key, value)
        trait_count += output.facts.get("n_traits") or 0
    build = get_stated_build(metadata.get("build"))
    return {
        "title": study,
        "simulated": False,
        **metadata,
        "study": study,
        "n_traits": trait_count or None,
        "build": build,
        "species": metadata.get("species") or infer_species_name(build),
        "genome": build and normalize_build_name(build),
        "refreshed_at": max((output.run.started_at for output in outputs), default=None),
    }


def _build_analysis_rows(study: str, step: int, state: AnalysisState) -> RowsByTable:
    """Build one analysis's rows of `analyses`, `runs`, `checks`, `notes` and `parts`."""
    output = state.output
    analysis_row: Row = {"step": step, "state": state.status, "reason": state.problem}
    runs_by_id = {batch.run.run_id: batch.run for batch in (output.batches if output else ())}
    runs_by_id |= {run.run_id: run for run in state.runs}
    if output:
        analysis_row |= {"run_id": output.run.run_id, "refreshed_at": output.run.started_at}
        runs_by_id[output.run.run_id] = output.run  # It may be older than the run history.
    rows: RowsByTable = {
        "analyses": [analysis_row],
        "runs": [_build_run_row(run) for run in runs_by_id.values()],
    }
    if output:
        rows["checks"] = [{"name": name, **dict(check)} for name, check in output.checks.items()]
        rows["notes"] = [
            {"number": number, "trait": note.trait, "note": note.text}
            for number, note in enumerate(output.notes, start=1)
        ]
        rows["parts"] = [
            {
                "table_name": table,
                "path": str(record.get_relative_path(study, table)),
                "run_id": record.run.run_id,
                "n_rows": part.rows,
                "n_bytes": part.bytes,
            }
            for record in output.records
            for table, part in record.parts.items()
            if not is_private_table(table)
        ]
    return rows


def _build_run_row(run: RunRecord) -> Row:
    return dict(run) | {
        "status": "failed" if run.error else "succeeded",
        "version": _format_version(run),
    }


def _build_comparison_rows(manifest: Manifest) -> list[Row]:
    """Build the rows of `comparisons`. A comparison is stale if any output that it read changed."""
    current_fingerprints = {
        f"{study}/{analysis}": output.fingerprint
        for study, analysis, output in manifest.iter_outputs()
    }
    current_fingerprints |= {  # for a comparison that reads only one trait of an analysis
        f"{study}/{analysis}/{name}": unit.fingerprint
        for study, analysis, output in manifest.iter_outputs()
        for batch in output.batches
        for name, unit in batch.units.items()
    }
    rows = []
    for name, state in manifest.across.items():
        row: Row = {
            "name": name,
            "studies": state.studies,
            "state": state.status,
            "reason": state.problem,
        }
        if state.output:
            run = state.output.run
            row |= {
                "tables": list(state.output.parts),
                "run_id": run.run_id,
                "refreshed_at": run.started_at,
                "version": _format_version(run),
            }
            inputs_are_current = run.input_hashes.items() <= current_fingerprints.items()
            if not state.problem and not inputs_are_current:
                row |= {"state": "stale", "reason": "A study that it reads has changed since."}
        rows.append(row)
    return rows


def _format_version(run: RunRecord) -> str:
    return f"{run.version}+{run.code}"
