"""Select the results that a report or a figure may hold, since a file has no sign-in.

A study with `access` is absent unless it is named. Of any other study that is not named, a report
has only the tests of the named studies' interactions, anonymised: without them, an interaction
that failed to replicate would look untested.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from warehouse.access.policy import find_hidden_studies
from warehouse.access.restriction import hide_studies
from warehouse.common.sql_text import OFFLINE_CONFIG
from warehouse.publishing.catalog import write_restricted_catalog
from warehouse.storage.manifest import Manifest
from warehouse.storage.snapshots import Snapshot
from warehouse.workspace.layout import Workspace
from warehouse.workspace.viewers import Viewer

# The completed tests of the interactions of `$studies` in all other studies.
_OUTSIDE_TESTS = """
    SELECT *, 'Other study ' || dense_rank() OVER (ORDER BY replication_study) AS alias
    FROM replications
    WHERE study IN $studies AND replication_study NOT IN $studies AND replicated IS NOT NULL
"""
# The rows to add to a report's catalog, by table. An alias has no analyses, so no query lists it.
_ANONYMISED_ROWS = {
    "replications": f"""
        SELECT * EXCLUDE (alias, replication_trait, reason) REPLACE (alias AS replication_study)
        FROM ({_OUTSIDE_TESTS})
    """,
    "studies": f"SELECT DISTINCT alias AS study, alias AS title FROM ({_OUTSIDE_TESTS})",
    "comparisons": f"""
        SELECT 'replication: ' || alias AS name, list(DISTINCT study) || [alias] AS studies,
               state, version
        FROM ({_OUTSIDE_TESTS}) JOIN comparisons ON name = 'replication: ' || replication_study
        GROUP BY alias, state, version
    """,
}


def find_restricted_studies(snapshot: Snapshot) -> frozenset[str]:
    """Return the keys of the studies in `snapshot` that have an `access` list."""
    return find_hidden_studies(Workspace.open(snapshot.root), snapshot.read_manifest(), Viewer())


def hide_restricted_studies(snapshot: Snapshot, named_studies: Collection[str]) -> Snapshot:
    """Return `snapshot` without the studies that have `access`, except `named_studies`."""
    return hide_studies(snapshot, find_restricted_studies(snapshot).difference(named_studies))


@contextmanager
def select_reported_studies(snapshot: Snapshot, studies: Collection[str]) -> Iterator[Snapshot]:
    """Yield a catalog of some studies' results, with the anonymised tests in the other studies.

    Args:
        snapshot: A result of `hide_restricted_studies`.
        studies: The keys of the studies to report.
    """
    published = snapshot.read_manifest()
    kept = {key: states for key, states in published.studies.items() if key in studies}
    if len(kept) == len(published.studies):
        yield snapshot
        return
    manifest = Manifest(studies=kept, across=published.across)
    manifest.across = manifest.get_complete_comparisons()
    with TemporaryDirectory(prefix="interloci-") as directory:
        selected = replace(snapshot, directory=Path(directory))
        write_restricted_catalog(Workspace.open(snapshot.root), manifest, selected)
        _copy_outside_tests(snapshot, selected, list(kept))
        yield selected


def _copy_outside_tests(source: Snapshot, target: Snapshot, studies: list[str]) -> None:
    with (
        source.connect() as reader,
        duckdb.connect(target.catalog_path, config=OFFLINE_CONFIG) as writer,
    ):
        for table, query in _ANONYMISED_ROWS.items():
            rows = reader.sql(query, params={"studies": studies}).to_arrow_table()
            writer.register("added_rows", rows)
            writer.execute(f"INSERT INTO {table} BY NAME FROM added_rows")
