"""Lookup of a few variants in large tables: deleteriousness scores such as CADD's, and eQTLs.

The query variants are a data frame with the columns `variant`, `chrom`, `pos`, `effect_allele`
and `other_allele`. They are matched by position, or by ID where a row has no position. Alleles must
agree, in either order, where both sides have them.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from pipelines.readers.annotations.gene_names import strip_ensembl_versions
from pipelines.readers.annotations.intervals import (
    AnnotationFile,
    parse_coordinates,
    require_annotation_build,
)
from pipelines.readers.files import ReadBudget
from pipelines.readers.sumstats.identifiers import ID_CHROMOSOME_PATTERN
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.opening import open_table
from pipelines.readers.variants import map_batch_chromosomes

_CHROM_NAMES = ("chrom", "chr", "chromosome", "snpchr")
_POS_NAMES = ("pos", "position", "bp", "variantpos", "snppos")
_ID_NAMES = ("variantid", "variant", "snp", "rsid", "snpid", "marker", "id")
_ALLELE_NAMES = {"ref": ("ref", "otherallele", "a2"), "alt": ("alt", "effectallele", "a1")}
# A stable ID comes before `gene`, which beside it holds a symbol that genes can share.
_GENE_NAMES = (
    *("geneid", "gene", "phenotypeid", "moleculartraitid", "genesymbol", "symbol", "genename"),
)
_P_VALUE_NAMES = ("pvalnominal", "pvalue", "p", "pval")
_SCORE_NAMES = ("PHRED", "cadd_phred", "score", "value")
_POSITIONAL_ID_PATTERN = (  # such as 1:123 or chr1_123_A_G_b38
    rf"^(?P<chrom>{ID_CHROMOSOME_PATTERN})[_:](?P<pos>\d{{1,11}})"
    r"(?:[_:](?P<ref>[A-Z]+)[_:](?P<alt>[A-Z]+)(?:_b\d\d)?)?$"
)


class ScoreFile(AnnotationFile):
    """A table of variant scores. `column` names the scores; the default is `PHRED` or `score`."""

    column: str | None = None


def read_variant_scores(
    spec: ScoreFile,
    study_directory: Path,
    build: str | None,
    variants: pd.DataFrame,
    budget: ReadBudget | None = None,
) -> np.ndarray:
    """Look up the scores of some variants.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.
        variants: The query variants.
        budget: A time limit. The default is none.

    Returns:
        Each variant's highest score, or NaN; shape (n_variants,).
    """
    table = open_table(spec.resolve_file(study_directory))
    score_names = (spec.column,) if spec.column else _SCORE_NAMES
    score_column = table.require_column(*score_names, remedy=" Name yours as `column`.")
    scores = np.full(len(variants), np.nan)
    for rows, matches in iter_variant_matches(table, spec, build, variants, budget):
        np.fmax.at(scores, matches["number"], rows.get_numbers(score_column)[matches["row"]])
    return scores


def read_eqtls(
    spec: AnnotationFile,
    study_directory: Path,
    build: str | None,
    variants: pd.DataFrame,
    budget: ReadBudget | None = None,
) -> pd.DataFrame:
    """Look up the genes for which some variants are expression quantitative trait loci (eQTLs).

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.
        variants: The query variants.
        budget: A time limit. The default is none.

    Returns:
        One row per match: `number` (the row index in `variants`), `gene`, and `neglog10p`, which
        is NaN only if the file has no p-values.
    """
    table = open_table(spec.resolve_file(study_directory))
    gene_column = table.require_column(*_GENE_NAMES)
    p_column = _find_p_value_column(table)
    frames = []
    for rows, matches in iter_variant_matches(table, spec, build, variants, budget):
        p_values = np.full(len(rows), np.nan)
        if p_column is not None:
            p_values = rows.get_numbers(p_column)
            rows.raise_for_rows((p_values < 0) | (p_values > 1), p_column, "should hold a p-value.")
        genes = strip_ensembl_versions(rows.get_series(gene_column)).to_numpy()
        neglog10p = -np.log10(p_values.clip(1e-300))
        eqtls = matches.assign(gene=genes[matches["row"]], neglog10p=neglog10p[matches["row"]])
        frames.append(eqtls if p_column is None else eqtls.dropna())
    return pd.concat(frames, ignore_index=True).astype({"gene": "str"})


def _find_p_value_column(table: InputTable) -> int | None:
    column = table.find_column(_P_VALUE_NAMES)
    if column is not None:
        return column
    for column, name in enumerate(table.column_names):
        if re.match(r"(?i)p(val|[_. -])", name):
            return column
    return None


def iter_variant_matches(
    table: InputTable,
    spec: AnnotationFile,
    build: str | None,
    variants: pd.DataFrame,
    budget: ReadBudget | None,
) -> Iterator[tuple[RowBatch, pd.DataFrame]]:
    """Yield the matching rows of each batch, and pairs of such a `row` and a query's `number`.

    Args:
        table: The open file.
        spec: Its options.
        build: The study's genome build, if known.
        variants: The query variants.
        budget: A time limit, if any.
    """
    chrom_column, pos_column = table.find_column(_CHROM_NAMES), table.find_column(_POS_NAMES)
    id_column = table.find_column(_ID_NAMES)
    coordinate_columns = None
    if chrom_column is not None and pos_column is not None:
        coordinate_columns = [chrom_column, pos_column, pos_column]
    elif id_column is None:
        raise table.file.make_error("it needs columns named `chrom` and `pos`, or `variant`.")
    queries = variants.reset_index(drop=True).reset_index(names="number")
    seen_chromosomes: set[str] = set()
    for batch in (budget or ReadBudget()).limit_items(table.iter_batches()):
        rows = batch.drop_total_rows(0)
        ids = pd.Series([""]) if id_column is None else rows.get_series(id_column)
        # The first ID may end in its build, as in `_b38`.
        evidence = " ".join([table.comments, *ids[:1]]).replace("_", " ")
        file_build = require_annotation_build(table.file, spec, evidence, build)
        sites = _parse_sites(
            rows,
            ids,
            coordinate_columns,
            file_build or build,
            seen_chromosomes,
            zero_based=spec.one_based is False,
        )
        unplaced_ids = ids.drop(sites.index, errors="ignore")
        id_matches = unplaced_ids.rename("variant").rename_axis("row").reset_index().merge(queries)
        matches = pd.concat([_match_by_position(sites, queries), id_matches])
        matches = matches[["row", "number"]].astype(int)
        matched_rows, matches["row"] = np.unique(matches["row"], return_inverse=True)
        yield rows.filter_rows(np.isin(np.arange(len(rows)), matched_rows)), matches


def _parse_sites(
    rows: RowBatch,
    ids: pd.Series,
    coordinate_columns: list[int] | None,
    build: str | None,
    seen_chromosomes: set[str],
    *,
    zero_based: bool,
) -> pd.DataFrame:
    """Return `chrom`, `pos`, `ref` and `alt` of the rows that have a position, by row index."""
    if coordinate_columns:
        sites = parse_coordinates(
            rows,
            coordinate_columns,
            build,
            zero_based=zero_based,
            seen_chromosomes=seen_chromosomes,
        )
        sites["pos"] = sites["last_pos"]
    else:
        sites = ids.str.extract(_POSITIONAL_ID_PATTERN).dropna(subset="pos").astype({"pos": int})
        chroms = sites["chrom"].unique()
        mapping = map_batch_chromosomes(rows.table.file, chroms, seen_chromosomes, build)
        sites["chrom"] = sites["chrom"].map(mapping)
    for role, names in _ALLELE_NAMES.items():
        column = rows.table.find_column(names)
        sites[role] = sites.get(role) if column is None else rows.get_series(column).str.upper()
    return sites


def _match_by_position(sites: pd.DataFrame, queries: pd.DataFrame) -> pd.DataFrame:
    sites = sites.astype({"chrom": "str"}).reset_index(names="row")
    pairs = sites.merge(queries, on=["chrom", "pos"])
    file_alleles, query_alleles = pairs[["ref", "alt"]], pairs[["effect_allele", "other_allele"]]
    is_same = (file_alleles.to_numpy() == query_alleles.to_numpy()).all(axis=1)
    is_swapped = (file_alleles.to_numpy() == query_alleles.to_numpy()[:, ::-1]).all(axis=1)
    is_unknown = file_alleles.isna().any(axis=1) | query_alleles.isna().any(axis=1)
    return pairs[is_same | is_swapped | is_unknown]
