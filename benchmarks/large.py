"""Time queries, pages and refreshes in two large warehouses.

`rows` has 100 million associations in ten studies, and `studies` has 500 small studies.
"""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Sized
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

import warehouse
from benchmarks.datasets import CACHE_DIRECTORY, ensure_sumstats, write_null_sumstats
from benchmarks.harness import INTERLOCI_EXECUTABLE, Timing, time_command
from benchmarks.reporting import print_header, print_row
from benchmarks.viewers import browse_during_refresh, time_pages
from pipelines.engine.observer import RefreshObserver
from pipelines.engine.refresh import open_refresh
from testing.workspace import WorkspaceDriver
from warehouse.publishing.publish import publish_results

N_STUDIES = 500
N_TRAITS = 50  # so each trait has a meta-analysis of ten of the small studies
GENE_SPACING = 14_000  # base pairs between gene starts, and between a small study's variants
# The subquery is needed because DuckDB samples before it applies a WHERE clause.
_RANDOM_VARIANTS_QUERY = """
    FROM (SELECT rs, chrom, pos FROM variant_places WHERE rs IS NOT NULL)
    USING SAMPLE 15 (reservoir, 1)
"""


class _VariantPosition(NamedTuple):
    rs: int
    chrom: str
    pos: int


def _create_workspace(name: str) -> WorkspaceDriver:
    """Create a workspace in the cache, with evenly spaced genes named `G<chrom>_<start>`."""
    driver = WorkspaceDriver(CACHE_DIRECTORY / name)
    with (driver.studies_directory / "genes.bed").open("w") as bed_file:
        for chrom in range(1, 23):
            for start in range(1, 13_000_000, GENE_SPACING):
                bed_file.write(f"{chrom}\t{start}\t{start + 8000}\tG{chrom}_{start}\n")
    return driver


def _time_cli(driver: WorkspaceDriver, *arguments: str) -> Timing:
    return time_command(INTERLOCI_EXECUTABLE, "-C", driver.root, *arguments)


def _write_study(driver: WorkspaceDriver, study_key: str, trait: str, sumstats_path: Path) -> None:
    sumstats = {"trait": trait, "file": str(sumstats_path)}
    driver.write_study(
        study_key, build="GRCh38", simulated=True, genes="genes.bed", sumstats=sumstats
    )


def _write_small_study(driver: WorkspaceDriver, study_key: str, trait: str, index: int) -> None:
    path = driver.studies_directory / f"{index}.regenie"
    with duckdb.connect(config={"threads": 1}) as connection:
        write_null_sumstats(connection, path, 20_000, spacing=GENE_SPACING, seed=index / 1000)
    _write_study(driver, study_key, trait, path)


def _build_many_rows(rows_per_study: int = 10_000_000) -> tuple[WorkspaceDriver, str]:
    """Import ten large studies, and return the workspace and the import's time and memory."""
    driver = _create_workspace("many_rows")
    source_path = ensure_sumstats(rows_per_study)
    for index in range(10):
        link_path = driver.studies_directory / f"{index}.regenie"
        link_path.unlink(missing_ok=True)
        os.link(source_path, link_path)
        _write_study(driver, f"s{index}", f"t{index}", link_path)
    timing = _time_cli(driver, "refresh", "--force")
    return driver, f"{timing.seconds:.0f} s, {timing.peak_gb:.1f} GB"


def _compute_small_study(driver: WorkspaceDriver, index: int) -> tuple[str, dict]:
    study_key = f"s{index}"
    _write_small_study(driver, study_key, f"t{index % N_TRAITS}", index)
    with open_refresh(driver.workspace, study_key, study_key) as refresh:
        refresh.run_steps(refresh.plan.steps, RefreshObserver())
        assert not refresh.errors
        return study_key, refresh.get_next_states()


def _build_many_studies() -> tuple[WorkspaceDriver, str]:
    """Import the small studies. They are published together to save time, so no time is given."""
    driver = _create_workspace("many_studies")
    with ProcessPoolExecutor() as pool:
        states = dict(pool.map(partial(_compute_small_study, driver), range(N_STUDIES)))
        publish_results(driver.workspace, states)
    return driver, ""


def _query_range(connection: duckdb.DuckDBPyConnection, chrom: str, start: int, end: int) -> Sized:
    query = "FROM associations WHERE chrom = ? AND pos BETWEEN ? AND ?"
    return connection.sql(query, params=[chrom, start, end]).to_arrow_table()


def _query_position(connection: duckdb.DuckDBPyConnection, variant: _VariantPosition) -> Sized:
    return _query_range(connection, variant.chrom, variant.pos, variant.pos)


def _query_rsid(connection: duckdb.DuckDBPyConnection, variant: _VariantPosition) -> Sized:
    query = "SELECT chrom, pos FROM variant_places WHERE rs = ?"
    chrom, pos = connection.execute(query, [variant.rs]).fetchall()[0]
    return _query_range(connection, chrom, pos, pos)


def _query_region(connection: duckdb.DuckDBPyConnection, variant: _VariantPosition) -> Sized:
    return _query_range(connection, variant.chrom, variant.pos, variant.pos + 100_000)


def _query_top_hits(connection: duckdb.DuckDBPyConnection, _: _VariantPosition) -> Sized:
    return connection.sql("FROM top_hits ORDER BY neglog10p DESC LIMIT 100").fetchall()


_QUERIES = {
    "A position, in every study": _query_position,
    "An rsID, in every study": _query_rsid,
    "A region of 100 kb": _query_region,
    "The top 100 hits": _query_top_hits,
}


def _time_queries(driver: WorkspaceDriver) -> dict[str, str]:
    """Time each query for 15 random variants, with a new connection every time."""
    with warehouse.connect(driver.root) as connection:
        rows = connection.sql(_RANDOM_VARIANTS_QUERY).fetchall()
    variants = [_VariantPosition(*row) for row in rows]
    results = {}
    for label, run_query in _QUERIES.items():
        milliseconds = []
        for variant in variants:
            with duckdb.connect(driver.root / "warehouse.duckdb", read_only=True) as connection:
                start = time.perf_counter()
                assert len(run_query(connection, variant)) > 0
                milliseconds.append(1000 * (time.perf_counter() - start))
        median = statistics.median(milliseconds)
        results[label] = f"{median:.0f} ms, at most {max(milliseconds):.0f}"
    return results


def _list_page_paths(driver: WorkspaceDriver) -> list[str]:
    """Return the URL paths of eight dashboard views for each of six random hits."""
    query = "SELECT study, trait, variant, chrom, pos FROM top_hits USING SAMPLE 6 (reservoir, 2)"
    paths = []
    for study, trait, variant, chrom, pos in driver.query_rows(query):
        gene_start = 1 + pos // GENE_SPACING * GENE_SPACING
        paths += [
            f"?search={variant}",
            f"variant?variant={variant}",
            f"window?at={chrom}:{pos}",
            f"gene?gene=G{chrom}_{gene_start}",
            f"phenotype?trait={trait}",
            f"study?study={study}",
            f"trait?study={study}",
            f"region?study={study}",
        ]
    return paths


def _time_dashboard(driver: WorkspaceDriver) -> dict[str, str]:
    results = {}
    with driver.run_server("dashboard", stdout=sys.stderr) as (_, port):
        paths = _list_page_paths(driver)
        for navigation, seconds in time_pages(port, paths).items():
            median, percentile_95 = np.quantile(seconds, [0.5, 0.95])
            label = f"Pages, {navigation}: median and 95th percentile"
            results[label] = f"{median:.2f} s, {percentile_95:.2f} s"
        refresh = partial(_time_cli, driver, "refresh", "s0", "--force")
        page_count, error_count = browse_during_refresh(port, paths, refresh, viewer_count=20)
        results["20 viewers during a refresh"] = f"{error_count} errors in {page_count} pages"
    return results


def _time_added_study(driver: WorkspaceDriver, trait: str) -> float:
    """Return the seconds of a plain `refresh` that adds a small study, which is then dropped."""
    _write_small_study(driver, "added", trait, 999)
    seconds = _time_cli(driver, "refresh").seconds
    (driver.studies_directory / "added.yaml").unlink()
    driver.run_command("drop", "added")
    return seconds


def _measure_warehouse(driver: WorkspaceDriver) -> dict[str, str]:
    driver.write_settings(keep_snapshots_hours=0.05)
    driver.run_command("refresh")
    results = _time_queries(driver)
    sql_seconds = _time_cli(driver, "sql", "FROM top_hits").seconds
    results["`interloci sql`, top hits"] = f"{sql_seconds:.2f} s"

    empty_driver = _create_workspace("empty")
    baseline_seconds = _time_added_study(empty_driver, "t0")
    shutil.rmtree(empty_driver.root)
    results["Adding a small study (and in an empty workspace)"] = (
        f"{_time_added_study(driver, 'new'):.1f} s ({baseline_seconds:.1f})"
    )
    results |= _time_dashboard(driver)
    meta_seconds = _time_added_study(driver, "t0")
    results["Adding a study that joins a meta-analysis"] = f"{meta_seconds:.1f} s"
    driver.run_command("refresh")
    return results


_WAREHOUSES = {
    "rows": ("100 million rows", _build_many_rows),
    "studies": (f"{N_STUDIES} studies", _build_many_studies),
}


def main(names: list[str]) -> None:
    """Print one column per warehouse.

    Args:
        names: `rows`, `studies` or both. If empty, both are built.
    """
    columns = {}
    for name in names or _WAREHOUSES:
        heading, build_warehouse = _WAREHOUSES[name]
        driver, import_cost = build_warehouse()
        columns[heading] = {"Import": import_cost, **_measure_warehouse(driver)}
    print_header("", *columns)
    for label in next(iter(columns.values())):
        print_row(label, *(column[label] for column in columns.values()))


if __name__ == "__main__":
    main(sys.argv[1:])
