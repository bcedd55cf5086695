"""Gene expression matrices: the BED of tensorQTL and QTLtools, GCT, or a plain table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from pipelines.readers.annotations.gene_names import (
    require_no_date_like_names,
    strip_ensembl_versions,
)
from pipelines.readers.annotations.genes import parse_strands
from pipelines.readers.annotations.intervals import (
    IntervalFile,
    find_coordinate_columns,
    parse_coordinates,
    require_annotation_build,
)
from pipelines.readers.files import InputFile, ReadBudget, format_examples
from pipelines.readers.samples.ids import build_sample_table, match_samples
from pipelines.readers.samples.measurements import CovariateFile, Measurements, read_covariates
from pipelines.readers.tables.base import InMemoryTable, InputTable, RowBatch
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.opening import open_table

_GENE_NAMES = ("phenotypeid", "pid", "geneid", "gene", "name", "id", "ensgene", "genes", "feature")
_METADATA_NAMES = (
    *_GENE_NAMES,
    *("description", "gid", "length", "strand", "symbol", "genename", "info", ""),
)
_NON_GENE_ROW_LABELS = ("", "total", "totals", "sum", "mean", "average")


@dataclass(frozen=True)
class ExpressionMatrix:
    """The expression of the genotyped samples.

    Attributes:
        genes: `gene` and `strand`; and `chrom`, `first_pos` and `last_pos` if the file has them.
        sample_columns: Each genotyped sample's column index in `values`, or -1.
        values: Shape (n_genes, n_matched_samples).
        build: The file's declared or detected genome build, if any.
        description: A summary for the terminal. It contains sample IDs, and must not be published.
    """

    genes: pd.DataFrame
    sample_columns: IntArray
    values: np.ndarray
    build: str | None
    description: str


def read_expression(
    spec: IntervalFile,
    study_directory: Path,
    build: str | None,
    genotyped_samples: pd.DataFrame,
    budget: ReadBudget | None = None,
) -> ExpressionMatrix:
    """Read an expression matrix whose samples are in either its columns or its rows.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.
        genotyped_samples: The sample table of the genotypes. Other samples are not read.
        budget: A time limit. The default is none.

    Raises:
        InterlociError: If no sample matches, or gene names are missing, repeated or dates.
    """
    file = spec.resolve_file(study_directory)
    table = open_table(file)
    file_build = require_annotation_build(file, spec, "", build)
    if _has_samples_in_rows(table, genotyped_samples):
        table = transpose_table(table)
    value_columns = find_value_columns(table)
    samples = build_sample_table(file, [table.column_names[column] for column in value_columns])
    sample_indices, unmatched_description = match_samples(
        genotyped_samples, "genotypes", samples, file.label
    )
    is_matched = sample_indices >= 0
    matched_columns = [value_columns[index] for index in sample_indices[is_matched]]
    zero_based = file.suffix == ".bed" if spec.one_based is None else not spec.one_based
    genes, values = _read_genes_and_values(
        table, matched_columns, build or file_build, budget or ReadBudget(), zero_based=zero_based
    )
    gene_header = table.column_names[find_gene_name_column(table)]
    if genes.empty or genotyped_samples["sample"].eq(gene_header).any():
        raise file.make_error("no column names the genes. Put their IDs in the first.")
    require_no_date_like_names(file, genes["gene"])
    _require_unique_genes(file, genes, values)
    description = (
        f"{file.label} ({table.format}): {len(genes):,} genes; {len(matched_columns):,} samples "
        f"match. {unmatched_description}"
    )
    sample_columns = np.where(is_matched, np.cumsum(is_matched) - 1, -1)
    return ExpressionMatrix(genes, sample_columns, values, file_build, description)


def _read_genes_and_values(
    table: InputTable,
    value_columns: list[int],
    build: str | None,
    budget: ReadBudget,
    *,
    zero_based: bool,
) -> tuple[pd.DataFrame, np.ndarray]:
    name_column = find_gene_name_column(table)
    coordinate_columns = find_coordinate_columns(table)
    strand_column = table.find_column(["strand"])
    if coordinate_columns:
        starts = table.read_first_batch().get_series(coordinate_columns[1])
        if starts.str.contains(";").any():  # featureCounts lists every exon
            coordinate_columns, strand_column = [], None
    gene_frames, value_blocks = [], []
    for batch in budget.limit_items(table.iter_batches()):
        rows = drop_non_gene_rows(batch)
        genes = pd.DataFrame()
        if coordinate_columns:
            genes = parse_coordinates(rows, coordinate_columns, build, zero_based=zero_based)
        genes["gene"] = strip_ensembl_versions(rows.get_series(name_column))
        genes["strand"] = (
            None if strand_column is None else parse_strands(rows.get_series(strand_column))
        )
        gene_frames.append(genes)
        value_blocks.append(rows.get_number_matrix(value_columns))
    return pd.concat(gene_frames, ignore_index=True), np.concatenate(value_blocks)


def _require_unique_genes(file: InputFile, genes: pd.DataFrame, values: np.ndarray) -> None:
    # Rows of zeros are ignored, because GENCODE repeats pseudoautosomal genes on Y with no reads.
    expressed_genes = genes["gene"][values.any(axis=1)]
    repeated_genes = expressed_genes[expressed_genes.duplicated()]
    if len(repeated_genes):
        raise file.make_error(
            f"{len(repeated_genes):,} rows repeat a gene's ID, such as "
            f"{format_examples(repeated_genes)}. Keep one row for each, or name them by stable IDs."
        )


def read_expression_covariates(
    spec: CovariateFile, study_directory: Path, genotyped_samples: pd.DataFrame
) -> Measurements:
    """Read covariates whose samples are in either the rows or the columns.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        genotyped_samples: The sample table of the genotypes, which reveals the orientation.
    """
    table = spec.open_measurement_table(study_directory)
    if not _has_samples_in_rows(table, genotyped_samples):
        table = transpose_table(table)
    return read_covariates(spec, study_directory, table)


def _has_samples_in_rows(table: InputTable, genotyped_samples: pd.DataFrame) -> bool:
    """Return whether known IDs are much more common in a leading column than in the header."""
    known_ids = pd.concat([genotyped_samples["sample"], genotyped_samples["individual"]])
    first_batch = table.read_first_batch()
    column_match_fraction = max(
        first_batch.get_series(column).drop_duplicates().isin(known_ids).mean()
        for column in range(min(table.column_count, 3))
    )
    header_match_fraction = pd.Series(table.column_names).isin(known_ids).mean()
    # The margin is needed because read counts can equal numeric IDs.
    return bool(column_match_fraction > 2 * header_match_fraction)


def transpose_table(table: InputTable) -> InputTable:
    """Read a table into memory and transpose it. Line numbers then refer to the file's columns.

    Args:
        table: The table. Its first non-empty column becomes the header.
    """
    rows = table.read_all_rows()
    columns = [
        [name, *rows.get_text(column).to_pylist()] for column, name in enumerate(table.column_names)
    ]
    names, *data_rows = [cells for cells in columns if any(cells)]
    return InMemoryTable.from_data_rows(
        table.file, names, list(enumerate(data_rows, start=2)), f"{table.format}, transposed"
    )


def find_gene_name_column(table: InputTable) -> int:
    """Return the index of the column of gene names: by its name, or else BED's fourth or the first.

    Args:
        table: A table with one row per gene.
    """
    column = table.find_column(_GENE_NAMES)
    if column is not None:
        return column
    return 3 if find_coordinate_columns(table) else 0


def find_value_columns(table: InputTable) -> list[int]:
    """Return the indices of the columns that do not name, locate or describe the genes.

    Args:
        table: A table with one row per gene.
    """
    gene_columns = {find_gene_name_column(table), *find_coordinate_columns(table)}
    return [
        column
        for column, name in enumerate(table.column_names)
        if column not in gene_columns and normalize_name(name) not in _METADATA_NAMES
    ]


def drop_non_gene_rows(rows: RowBatch) -> RowBatch:
    """Drop the rows whose gene name is empty or a label like `Total`.

    Args:
        rows: Rows of a table with one row per gene.
    """
    names = rows.get_series(find_gene_name_column(rows.table))
    return rows.filter_rows(~names.map(normalize_name).isin(_NON_GENE_ROW_LABELS).to_numpy())
