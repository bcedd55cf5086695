"""Gene annotations from GTF, GFF3, BED or a table, and lookup of genes by name."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.arrays import IntArray
from pipelines.readers.annotations.gene_names import (
    find_date_like_names,
    normalize_gene_names,
    require_no_date_like_names,
    strip_ensembl_versions,
)
from pipelines.readers.annotations.intervals import (
    IntervalFile,
    IntervalTable,
    parse_coordinates,
    read_intervals,
    require_annotation_build,
)
from pipelines.readers.files import InputFile, ReadBudget
from pipelines.readers.sumstats.builds import describe_ignored_name
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.numbers import MISSING_TOKENS, parse_numbers
from pipelines.readers.tables.text import open_gff_table

_STRAND_BY_SYMBOL = {"+": "+", "-": "-", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"}
_STRAND_BY_NUMBER = {1.0: "+", -1.0: "-"}
_GFF_COLUMNS = ("seqid", "source", "type", "start", "end", "score", "strand", "phase", "attributes")
_GFF_KEYS_BY_ROLE = {
    "gene": ("gene_id", "ID"),
    "symbol": ("gene_name", "Name", "gene"),
    "biotype": ("gene_type", "gene_biotype", "biotype"),
}
_GENE_FEATURE_TYPE = "^(pseudo|.*_)?gene$"
_NAMES_BY_ROLE = {
    "gene": ("ensgene", "ensemblgeneid", "genestableid", "geneid", "ensembl", "id", "gene"),
    "symbol": (
        *("symbol", "genesymbol", "hgncsymbol", "genename", "externalgenename"),
        *("name2", "name", "gene"),
    ),
    "strand": ("strand",),
    "biotype": ("biotype", "genebiotype", "genetype"),
}
_BED_NAME_COLUMN = 3
_MAX_INTRON_BP = 1_500_000  # The longest human introns have about 1.2 Mb.


@dataclass(frozen=True)
class GeneAnnotation:
    """The genes in one file.

    Attributes:
        format: A description of the format.
        build: The file's declared or detected genome build, if any.
        rows: The columns of the `genes` table, with one row per copy of a gene.
        notes: Notes for the user.
    """

    format: str
    build: str | None
    rows: pd.DataFrame
    notes: list[str]


def read_genes(
    spec: IntervalFile, study_directory: Path, build: str | None, budget: ReadBudget | None = None
) -> GeneAnnotation:
    """Read a gene annotation. A gene without an ID is identified by its symbol.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.
        budget: A time limit for GTF and GFF3. The default is none.

    Raises:
        InterlociError: If the file is invalid or on another build, or its genes have no names.
    """
    file = spec.resolve_file(study_directory)
    if file.suffix in (".gtf", ".gff", ".gff3"):
        table = open_gff_table(file, _GFF_COLUMNS)
        file_format = file.suffix[1:].upper()
        file_build = require_annotation_build(file, spec, table.comments, build)
        genes = _read_gff_genes(table, spec, file_build or build, budget or ReadBudget())
    else:
        intervals = read_intervals(file, spec, build)
        file_format, file_build = intervals.format, intervals.build
        genes = _extract_gene_columns(intervals)
    genes, notes = _clean_genes(file, genes)
    if not spec.build:
        notes += describe_ignored_name(file, file_build or build)
    return GeneAnnotation(file_format, file_build, _merge_overlapping_rows(genes), notes)


def parse_strands(cells: pd.Series) -> pd.Series:
    """Return `+`, `-` or a missing value for each of `cells`, which hold a sign or 1 or -1."""
    text = cells.astype("str").fillna("")
    contiguous = pa.array(text.tolist(), pa.string())  # a series can convert to a `ChunkedArray`
    numbers = pd.Series(parse_numbers(contiguous, None).values, text.index)
    by_symbol = text.map(_STRAND_BY_SYMBOL).astype("str")
    return by_symbol.fillna(numbers.map(_STRAND_BY_NUMBER).astype("str"))


def _clean_genes(file: InputFile, genes: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Normalize strands and names, and drop unnamed rows. Return the rows and notes."""
    genes["strand"] = parse_strands(genes["strand"])
    for name in ("gene", "symbol", "biotype"):
        cells = genes[name].astype("str")
        genes[name] = cells.mask(cells.str.lower().isin(MISSING_TOKENS))
    genes["gene"] = strip_ensembl_versions(genes["gene"].fillna(genes["symbol"]))

    require_no_date_like_names(file, genes["gene"])
    is_date, is_unnamed = find_date_like_names(genes["symbol"]), genes["gene"].isna()
    if is_unnamed.all():
        raise file.make_error(
            "its genes have no names. Give a `gene` or `symbol` column, or BED's fourth."
        )
    genes["symbol"] = genes["symbol"].mask(is_date)
    notes = []
    if is_date.any():
        notes.append(f"{is_date.sum():,} symbols had been turned into dates, and are left blank.")
    if is_unnamed.any():
        notes.append(f"{is_unnamed.sum():,} rows name no gene, and are left out.")
    return genes[~is_unnamed], notes


def _merge_overlapping_rows(genes: pd.DataFrame, max_gap: int = 0) -> pd.DataFrame:
    """Merge one gene's rows that overlap or are within `max_gap` bp. Distant copies stay apart."""
    genes = genes.sort_values(["gene", "chrom", "first_pos"], ignore_index=True)
    by_gene = genes.groupby(["gene", "chrom"], sort=False)
    previous_end = by_gene["last_pos"].cummax().groupby(by_gene.ngroup()).shift()
    # This is also true where there is no previous row.
    starts_copy = ~(genes["first_pos"] <= previous_end + max_gap)
    aggregations = dict.fromkeys(genes, "first") | {"last_pos": "max"}
    return genes.groupby(starts_copy.cumsum()).agg(aggregations).reset_index(drop=True)


def _extract_gene_columns(intervals: IntervalTable) -> pd.DataFrame:
    """Add `gene`, `symbol`, `strand` and `biotype` to the coordinates of BED or a table."""
    rows, table = intervals.rows, intervals.rows.table
    columns = {role: table.find_column(names) for role, names in _NAMES_BY_ROLE.items()}
    if not any(table.column_names):
        columns |= _detect_bed_gene_columns(rows)
    gene_columns = {
        role: None if column is None else rows.get_series(column)
        for role, column in columns.items()
    }
    return intervals.coordinates.assign(**gene_columns)


def _detect_bed_gene_columns(rows: RowBatch) -> dict[str, int | None]:
    """Take BED's name as the symbol, and look for Ensembl IDs and strands in any column from it."""
    cells_by_column = {
        column: rows.get_series(column)
        for column in range(_BED_NAME_COLUMN, rows.table.column_count)
    }
    id_columns = (
        column
        for column, cells in cells_by_column.items()
        if cells.str.match(r"ENS[A-Z]*G\d").all()
    )
    strand_columns = (
        column for column, cells in cells_by_column.items() if cells.isin(["+", "-"]).any()
    )
    return {
        "symbol": _BED_NAME_COLUMN if cells_by_column else None,
        "gene": next(id_columns, None),
        "strand": next(strand_columns, None),
    }


def _read_gff_genes(
    table: InputTable, spec: IntervalFile, build: str | None, budget: ReadBudget
) -> pd.DataFrame:
    """Read the gene features or, in a GTF that has none, the span of each transcript."""
    gene_batches, span_frames = [], []
    seen_chromosomes: set[str] = set()
    for rows in budget.limit_items(table.iter_batches()):
        feature_types = rows.get_text(_GFF_COLUMNS.index("type"))
        matches = pc.match_substring_regex(feature_types, _GENE_FEATURE_TYPE)
        is_gene = matches.to_numpy(zero_copy_only=False)
        if is_gene.any():
            gene_batches.append(rows.filter_rows(is_gene))
        elif not gene_batches and table.file.suffix == ".gtf":
            attributes = rows.get_text(_GFF_COLUMNS.index("attributes"))
            features = _parse_gff_features(rows, spec, build, seen_chromosomes)
            features["transcript"] = _extract_attribute(attributes, ("transcript_id",))
            span_frames.append(_compute_transcript_spans(features))
    if gene_batches:
        return _parse_gff_features(
            RowBatch.concatenate(gene_batches), spec, build, seen_chromosomes
        )
    if span_frames:
        return _compute_transcript_spans(pd.concat(span_frames)).drop(columns="transcript")
    raise table.file.make_error("it has no features of type `gene`.")


def _compute_transcript_spans(features: pd.DataFrame) -> pd.DataFrame:
    """Merge each transcript's features. UCSC's GTFs give distant copies the same IDs."""
    features = features.dropna(subset="gene")
    keys = (
        features["gene"]
        + "\t"
        + features["transcript"].astype("str").fillna("")
        + "\t"
        + features["strand"]
    )
    spans = _merge_overlapping_rows(
        features.assign(gene=keys, gene_id=features["gene"]), max_gap=_MAX_INTRON_BP
    )
    return spans.assign(gene=spans.pop("gene_id"))


def _parse_gff_features(
    rows: RowBatch, spec: IntervalFile, build: str | None, seen_chromosomes: set[str]
) -> pd.DataFrame:
    attributes = rows.get_text(_GFF_COLUMNS.index("attributes"))
    names = {role: _extract_attribute(attributes, keys) for role, keys in _GFF_KEYS_BY_ROLE.items()}
    coordinate_columns = [_GFF_COLUMNS.index(name) for name in ("seqid", "start", "end")]
    coordinates = parse_coordinates(
        rows,
        coordinate_columns,
        build,
        zero_based=spec.one_based is False,
        seen_chromosomes=seen_chromosomes,
    )
    return coordinates.assign(strand=rows.get_series(_GFF_COLUMNS.index("strand")), **names)


def _extract_attribute(attributes: pa.Array, keys: tuple[str, ...]) -> pd.Series:
    """Return the value of the first of `keys` that each row has, in GTF or GFF3 notation."""
    matches = (
        pc.extract_regex(attributes, rf"(?:^|;)\s*{key}[ =](?P<value>[^;]*)") for key in keys
    )
    values = pc.coalesce(*(pc.struct_field(match, "value") for match in matches))
    return values.to_pandas().map(unquote, na_action="ignore")


def find_gene_indices(genes: pd.DataFrame, names: pd.Series, *, unique: bool = False) -> IntArray:
    """Look up genes by ID or else by symbol, ignoring letter case and Ensembl versions.

    Args:
        genes: A table with the columns `gene` and `symbol`.
        names: The IDs or symbols to look up.
        unique: Whether a symbol that several rows share matches none of them, instead of the first.

    Returns:
        Each name's row index in `genes`, or -1; shape (n_names,).
    """
    index_by_id = pd.Series(range(len(genes)), normalize_gene_names(genes["gene"]))
    index_by_symbol = pd.Series(range(len(genes)), normalize_gene_names(genes["symbol"]))
    if unique:
        index_by_symbol = index_by_symbol[~index_by_symbol.index.duplicated(keep=False)]
    index_by_name = pd.concat([index_by_id, index_by_symbol])
    index_by_name = index_by_name[~index_by_name.index.duplicated() & index_by_name.index.notna()]
    return index_by_name.reindex(normalize_gene_names(names), fill_value=-1).to_numpy()
