"""A workspace with every analysis, as the release with format version 1 stored it.

`every_method_format_1.tar.xz` holds four simulated studies and their store, without the catalog
and Dagster's history. Never rewrite it.
"""

import shutil
import sys
import threading
from collections import defaultdict
from dataclasses import replace
from functools import wraps
from pathlib import Path

import pandas as pd
import pytest

from pipelines.engine.code_digest import (
    PACKAGES,
    SOURCE_ROOT,
    find_covered_definitions,
    is_infrastructure,
)
from pipelines.engine.registry import ANALYSES
from pipelines.engine.study import load_study
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import CROSS_STUDY_KEY

ARCHIVE = Path(__file__).with_name("every_method_format_1.tar.xz")
STUDIES = ["cells", "first", "second", "imported"]
RESULT_QUERIES = [
    "SELECT study, trait, variant, beta, se FROM associations WHERE trait = 'height'",
    # The pair scan's defaults have changed, so only its supported findings must recur.
    # The migration rounds weak effects of `cells`, which a refresh publishes exactly.
    "SELECT interaction_id, verdict, if(verdict = 'supported', beta, NULL) FROM interactions "
    "WHERE verdict = 'supported' OR study = 'cells'",
    "SELECT interaction_id, replication_study, beta FROM replications WHERE replicated",
    "SELECT trait, variant, beta, se FROM meta_associations",
    # The release had no `correlations`, which now accompanies `ldsc`.
    "SELECT study, analysis, rank() OVER (PARTITION BY study ORDER BY step) AS step FROM analyses "
    "WHERE analysis != 'correlations'",
]


@pytest.fixture
def released(lab):
    shutil.unpack_archive(ARCHIVE, lab.root)
    return lab


def read_results(lab):
    return [lab.query_frame(f"{query} ORDER BY ALL") for query in RESULT_QUERIES]


def test_it_opens_whole_and_recomputes_once_to_the_same_results(released):
    outputs = list(read_published_manifest(released.workspace).iter_outputs())
    assert all(output.is_protected is None for _, _, output in outputs)  # not yet migrated
    assert len({name for study, name, _ in outputs if study != CROSS_STUDY_KEY}) == 38
    row_counts = defaultdict(int)
    for study, _, output in outputs:
        assert output.is_intact(released.workspace, study)
        for table, part in output.parts.items():
            if not table.startswith("private."):
                row_counts[table] += part.rows
    migrated = ensure_current_snapshot(released.workspace).read_manifest()
    for study, _, output in migrated.iter_outputs():
        assert output.is_intact(released.workspace, study)
    for table, row_count in row_counts.items():
        assert released.query_rows(f"SELECT count(*) FROM {table}") == [(row_count,)], table
    assert released.query_private_frame("SELECT count(*) AS n FROM private.phenotypes")["n"][0]
    expected_results = read_results(released)

    # The release did not correct for the trait's skewness, which `transform: none` reproduces.
    released.edit_study("first", gwas={"traits": ["height"], "transform": "none"})
    released.edit_study(
        "second", gwas={"traits": ["height"], "transform": "none", "model": "linear"}
    )
    released.run_command("refresh", "second")  # reads what the release stored for the others
    released.run_command("refresh")
    assert released.query_rows("SELECT DISTINCT state FROM analyses") == [("fresh",)]
    assert released.query_rows("SELECT DISTINCT state FROM comparisons") == [("fresh",)]
    for actual, expected in zip(read_results(released), expected_results, strict=True):
        assert len(expected)
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-6)
    assert "done in" not in released.run_command("refresh")


def trace_calls(run, called_code):
    """Return `run`, wrapped to add the code of every function that it calls to `called_code`."""

    def record_call(frame, event, argument):
        called_code.add(frame.f_code)

    @wraps(run)
    def run_traced(context):
        threading.settrace(record_call)
        sys.settrace(record_call)
        try:
            return run(context)
        finally:
            sys.settrace(None)
            threading.settrace(None)

    return run_traced


def list_definitions(called_code):
    """Return the top-level functions and classes of this project that some code objects lie in."""
    definitions = set()
    for code in called_code:
        path, name = Path(code.co_filename), code.co_qualname.partition(".")[0]
        if path.is_relative_to(SOURCE_ROOT) and not name.startswith("<"):
            parts = path.relative_to(SOURCE_ROOT).with_suffix("").parts
            if parts[0] in PACKAGES:
                definitions.add((".".join(parts).removesuffix(".__init__"), name))
    return definitions


def test_fingerprints_cover_all_the_code_that_the_analyses_execute(released, monkeypatch):
    called_code = {name: set() for name in ANALYSES}
    for name, analysis in ANALYSES.items():
        traced = replace(analysis, run=trace_calls(analysis.run, called_code[name]))
        monkeypatch.setitem(ANALYSES, name, traced)
    for key in STUDIES:
        for code in called_code.values():
            code.clear()
        assert released.refresh_without_dagster(key, force=True) == []
        for name, ancestors in load_study(released.workspace, key).ancestors.items():
            entry_points = [
                code for step in (name, *ancestors) for code in ANALYSES[step].entry_points
            ]
            executed = list_definitions(called_code[name])
            assert executed
            uncovered = {
                (module, definition)
                for module, definition in executed - find_covered_definitions(entry_points)
                if not is_infrastructure(module)
            }
            assert uncovered <= {("pipelines.engine.observer", "RefreshObserver")}, name
