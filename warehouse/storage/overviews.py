"""Summary tables derived from `associations` at refresh time, so that no page scans that table.

They are `scans`, `qq_points`, `qq_by_frequency`, `manhattan_points`, `top_hits` and the index of
variant names, `variant_places`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from compute.core.arrays import FloatArray, IntArray
from compute.genome.chromosomes import rank_chromosomes
from compute.stats.pvalues import (
    GENOME_WIDE_P,
    compute_genomic_inflation,
    compute_null_quantiles,
    compute_significance_threshold,
)
from warehouse.schema.associations import (
    Associations,
    ManhattanPoints,
    QqByFrequency,
    QqPoints,
    Scans,
    TopHits,
    VariantPositions,
)
from warehouse.schema.base import ResultTable, describe_table
from warehouse.storage.outputs import OutputReader, OutputWriter

TOP_HIT_COUNT = 100
MANHATTAN_GRID_COLUMNS = 500  # Across the genome.
MANHATTAN_GRID_ROWS = 80  # Up to the strongest association or the threshold.
QQ_POINT_COUNT = 400
MAF_CLASS_EDGES = (0.0, 0.01, 0.05, 0.2, 0.5)

_QQ_QUANTILES = {"expected": 0.5, "expected_low": 0.025, "expected_high": 0.975}
_MAX_FULLY_INDEXED_ROWS = 1_000_000
_INDEX_BATCH_ROWS = 1 << 19


@contextmanager
def query_tested_associations(
    reader: OutputReader, **dataframes: pd.DataFrame
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a scratch connection whose view `tested` has the associations that have a p-value.

    Args:
        reader: An output with rows of `associations`.
        **dataframes: Data frames to register as views, by name.
    """
    with reader.query_table(Associations, **dataframes) as connection:
        connection.execute("CREATE VIEW tested AS FROM part WHERE neglog10p IS NOT NULL")
        yield connection


def write_overviews(
    writer: OutputWriter,
    models: dict[str, str],
    *,
    is_complete_scan: bool = True,
    annotate_scans: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
) -> pd.DataFrame:
    """Write the summary tables of an output's associations.

    Args:
        writer: An output whose rows of `associations` have been written.
        models: The name of the statistical model, by trait.
        is_complete_scan: Whether the rows are every test of the scan, so that their count sets
            the threshold. Imported summary statistics may be a subset, and use 5e-8.
        annotate_scans: Fills `scale`, `test` and `inflation_status` in the rows of `scans`.

    Returns:
        The rows of `scans`, one per trait.
    """
    with query_tested_associations(writer) as connection:
        scans, tables = summarize_tests(connection, models, is_complete_scan=is_complete_scan)
    for model, rows in tables.items():
        writer.write_table(model, rows, keys_are_unique=True)
    if annotate_scans and len(scans):
        scans = annotate_scans(scans)
    writer.write_table(Scans, scans, keys_are_unique=True)
    return scans


def summarize_tests(
    connection: duckdb.DuckDBPyConnection,
    models: dict[str, str],
    *,
    is_complete_scan: bool = True,
    scan_counts: dict[str, int] | None = None,
) -> tuple[pd.DataFrame, dict[type[ResultTable], pd.DataFrame]]:
    """Return the rows of `scans` and, by table, those of the other summaries.

    Args:
        connection: A scratch connection whose view `tested` has the tests.
        models: As in `write_overviews`.
        is_complete_scan: As in `write_overviews`.
        scan_counts: By trait, the number of scans that share its significance level, if not 1.
    """
    chromosomes = _summarize_chromosomes(connection)
    scans = _summarize_scans(chromosomes, models, is_complete_scan)
    if scans.empty:
        return scans, {}
    if scan_counts:
        scans["threshold"] += np.log10(scans["trait"].map(scan_counts))
    chromosomes["chrom_rank"] = rank_chromosomes(chromosomes["chrom"])
    connection.register("chromosomes", chromosomes)
    connection.register("scans", scans)
    trait_bins, maf_class_bins = _bin_pvalues(connection)
    significant_counts = trait_bins.groupby("trait")["significant_count"].sum()
    scans["n_significant"] = scans["trait"].map(significant_counts)
    tables: dict[type[ResultTable], pd.DataFrame] = {
        QqPoints: _select_qq_points(trait_bins, ["trait"]),
        QqByFrequency: _select_qq_points(maf_class_bins, ["trait", "min_maf"]),
        ManhattanPoints: _select_manhattan_points(connection),
        TopHits: _select_top_hits(connection, trait_bins),
    }
    inflations = tables[QqPoints].groupby("trait")["inflation"].first()
    return scans.assign(inflation=scans["trait"].map(inflations)), tables


def _summarize_chromosomes(connection: duckdb.DuckDBPyConnection) -> pd.DataFrame:
    """Return the extent, test count and strongest association of each trait and chromosome."""
    chromosomes = connection.sql("""
        SELECT trait, chrom, min(pos) AS first_pos, max(pos) AS last_pos, max(n) AS n,
               count(*) AS n_tests, max(neglog10p) AS chrom_max_neglog10p
        FROM tested GROUP BY ALL
    """).df()
    chromosomes["length"] = chromosomes["last_pos"] - chromosomes["first_pos"] + 1
    return chromosomes


def _summarize_scans(
    chromosomes: pd.DataFrame, models: dict[str, str], is_complete_scan: bool
) -> pd.DataFrame:
    """Aggregate the chromosome summaries by trait, and add the threshold and the model."""
    scans = chromosomes.groupby("trait", as_index=False).agg(
        n=("n", "max"),
        n_tests=("n_tests", "sum"),
        max_neglog10p=("chrom_max_neglog10p", "max"),
        length=("length", "sum"),
    )
    if is_complete_scan:
        scans["threshold"] = scans["n_tests"].map(compute_significance_threshold).astype(float)
    else:
        scans["threshold"] = -np.log10(GENOME_WIDE_P)
    scans["model"] = scans["trait"].map(models)
    return scans.assign(scale=None, test=None, inflation_status=None)


def _bin_pvalues(connection: duckdb.DuckDBPyConnection) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Count the tests in narrow bins of -log10 p, which avoids sorting them.

    Returns:
        The bins of each trait, and the bins of each trait and minor allele frequency (MAF) class,
        strongest first. `observed` is a bin's smallest -log10 p, `rank` is the rank of that value,
        and `bin_maximum` is the bin's largest -log10 p.
    """
    maf_class = " + ".join(  # the margin makes the class independent of the effect allele
        f"(least(eaf, 1 - eaf) >= {edge - 5e-13}::DOUBLE)::INT" for edge in MAF_CLASS_EDGES[1:-1]
    )
    connection.execute(f"""
        CREATE TABLE bins AS
        SELECT trait, {maf_class} AS maf_class, floor(sqrt(neglog10p) * 1000) AS bin,
               min(neglog10p) AS low, max(neglog10p) AS high, count(*) AS n,
               count_if(neglog10p >= threshold) AS n_significant
        FROM tested JOIN scans USING (trait) GROUP BY ALL
    """)
    trait_bins = _rank_bins(connection, ["trait"])
    maf_class_bins = _rank_bins(connection, ["trait", "maf_class"])
    edges, class_indices = np.array(MAF_CLASS_EDGES), maf_class_bins["maf_class"].to_numpy(int)
    return trait_bins, maf_class_bins.assign(
        min_maf=edges[class_indices], max_maf=edges[class_indices + 1]
    )


def _rank_bins(connection: duckdb.DuckDBPyConnection, group_columns: list[str]) -> pd.DataFrame:
    keys = ", ".join(group_columns)
    query = f"""
        SELECT {keys}, min(low) AS observed, max(high) AS bin_maximum,
               sum(n)::BIGINT AS test_count, sum(n_significant)::BIGINT AS significant_count
        FROM bins WHERE {group_columns[-1]} IS NOT NULL
        GROUP BY {keys}, bin ORDER BY {keys}, bin DESC
    """
    bins = connection.sql(query).to_arrow_table().to_pandas()
    return bins.assign(rank=bins.groupby(group_columns)["test_count"].cumsum())


def _estimate_inflation(last_ranks: IntArray, maxima: FloatArray, minima: FloatArray) -> float:
    """Estimate genomic inflation from one group's bins, by interpolating the median -log10 p."""
    first_ranks = np.append(0, last_ranks[:-1]) + 1
    ranks = np.column_stack([first_ranks, last_ranks]).ravel()
    neglog10p = np.column_stack([maxima, minima]).ravel()
    median_rank = (last_ranks[-1] + 1) / 2
    return compute_genomic_inflation(float(np.interp(median_rank, ranks, neglog10p)))


def _select_qq_points(bins: pd.DataFrame, group_columns: list[str]) -> pd.DataFrame:
    """Select each group's strongest test and bins at log-spaced ranks, and add `inflation`."""
    all_ranks = bins["rank"].to_numpy()
    all_maxima = bins["bin_maximum"].to_numpy()
    all_minima = bins["observed"].to_numpy()
    selected_rows = [np.empty(0, int)]
    points = [np.empty((4, 0))]  # Rank, -log10 p, test count and inflation, per point.
    for group_rows in bins.groupby(group_columns).indices.values():
        ranks = all_ranks[group_rows]
        maxima, minima = all_maxima[group_rows], all_minima[group_rows]
        test_count = ranks[-1]
        target_ranks = np.geomspace(1, test_count, QQ_POINT_COUNT).round()
        bin_indices = np.searchsorted(ranks, target_ranks)
        # Rank 1 is always added as the first point, from the maximum of the first bin.
        bin_indices = np.unique(bin_indices[ranks[bin_indices] > 1])
        selected_rows.append(group_rows[np.append(0, bin_indices)])
        point_ranks = np.append(1, ranks[bin_indices])
        point_values = np.append(maxima[0], minima[bin_indices])
        inflation = _estimate_inflation(ranks, maxima, minima)
        points.append(
            np.array(np.broadcast_arrays(point_ranks, point_values, test_count, inflation))
        )
    rank, observed, test_counts, inflations = np.hstack(points)
    expected = {
        column: compute_null_quantiles(rank, test_counts, quantile)
        for column, quantile in _QQ_QUANTILES.items()
    }
    selected_bins = bins.iloc[np.concatenate(selected_rows)]
    return selected_bins.assign(rank=rank, observed=observed, inflation=inflations, **expected)


def _select_manhattan_points(connection: duckdb.DuckDBPyConnection) -> pd.DataFrame:
    """Select the strongest association in each cell of a grid over the Manhattan plot."""
    points = connection.sql(f"""
        SELECT trait, chrom, chrom_rank, best_neglog10p AS neglog10p, best_pos AS pos,
               best_variant AS variant
        FROM (
            SELECT trait, chrom, max(neglog10p) AS best_neglog10p,
                   arg_max(pos, neglog10p) AS best_pos, arg_max(variant, neglog10p) AS best_variant
            FROM tested JOIN scans USING (trait)
            GROUP BY trait, chrom, floor(pos * {MANHATTAN_GRID_COLUMNS} / length),
                     floor(neglog10p * {MANHATTAN_GRID_ROWS} / greatest(max_neglog10p, threshold))
        ) JOIN chromosomes USING (trait, chrom)
        ORDER BY trait, chrom_rank, pos, variant
    """)
    return points.to_arrow_table().to_pandas()


def _select_top_hits(
    connection: duckdb.DuckDBPyConnection, trait_bins: pd.DataFrame
) -> pd.DataFrame:
    """Select each trait's strongest associations, and the strongest on each chromosome."""
    stronger_test_count = trait_bins["rank"] - trait_bins["test_count"]
    top_bins = trait_bins[stronger_test_count < TOP_HIT_COUNT]
    connection.register("cutoffs", top_bins.groupby("trait", as_index=False)["observed"].min())
    return connection.sql(f"""
        SELECT * REPLACE (CASE WHEN rank <= {TOP_HIT_COUNT} THEN rank END AS rank) FROM (
            SELECT tested.*, chrom_rank,
                row_number() OVER (
                    PARTITION BY trait ORDER BY neglog10p DESC, chrom_rank, pos, variant) AS rank,
                row_number() OVER (
                    PARTITION BY trait, chrom ORDER BY neglog10p DESC, pos, variant
                ) = 1 AS leads_chromosome
            FROM tested JOIN chromosomes USING (trait, chrom) JOIN cutoffs USING (trait)
            WHERE neglog10p >= least(observed, chrom_max_neglog10p)
        )
        WHERE rank <= {TOP_HIT_COUNT} OR leads_chromosome
        ORDER BY trait, neglog10p DESC, chrom_rank, pos
    """).df()


def write_variant_index(
    writer: OutputWriter, model: type[ResultTable], source: str, *, has_duplicates: bool = False
) -> None:
    """Write `variant_places`, the index from variant names to genomic positions.

    For a table with over a million rows, names that contain their position are not indexed.

    Args:
        writer: An output whose rows of `model` have been written.
        model: A table with the columns `variant`, `chrom` and `pos`.
        source: The value of the `source` column.
        has_duplicates: Whether the table can have several rows per variant.
    """
    name_condition = "rs IS NULL"
    if writer.output.parts[describe_table(model).name].rows > _MAX_FULLY_INDEXED_ROWS:
        name_condition += " AND NOT contains(variant, pos::VARCHAR)"
    select = "SELECT DISTINCT" if has_duplicates else "SELECT"
    variants = """(
        SELECT *, CASE WHEN starts_with(variant, 'rs') THEN
            try_cast(substr(variant, 3) AS BIGINT) END AS rs
        FROM part
    )"""
    # rsIDs are sorted separately from other names, because integers sort in half the time.
    rsid_query = f"{select} rs, chrom, pos FROM {variants} WHERE rs IS NOT NULL ORDER BY rs"
    name_query = f"""
        {select} lower(variant) AS name, chrom, pos FROM {variants}
        WHERE {name_condition} ORDER BY name
    """
    with writer.query_table(model) as connection:
        batches = chain(
            _iter_index_batches(connection, rsid_query, source, null_column="name"),
            _iter_index_batches(connection, name_query, source, null_column="rs"),
        )
        writer.write_table(VariantPositions, batches, keys_are_unique=True)


def _iter_index_batches(
    connection: duckdb.DuckDBPyConnection, query: str, source: str, *, null_column: str
) -> Iterator[pa.Table]:
    """Stream a query's rows, with a constant `source` column and an all-NULL column added."""
    for batch in connection.sql(query).to_arrow_reader(_INDEX_BATCH_ROWS):
        columns = dict(zip(batch.column_names, batch.columns, strict=True))
        columns[null_column] = pa.nulls(len(batch))
        columns["source"] = pa.repeat(source, len(batch))
        yield pa.table(columns)
