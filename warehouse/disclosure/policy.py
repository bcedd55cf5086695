"""Withhold the statistics that few samples dominate, and round the others for publishing."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from compute.core.arrays import BoolArray, FloatArray
from compute.stats import coarsening
from compute.stats.disclosure import MIN_GROUP_SIZE
from warehouse.disclosure.columns import HWE_COLUMN, VARIANT_COLUMNS, ColumnRoles, find_column_roles
from warehouse.schema.base import TableSchema

DOMINATED_TRAITS_CLAIM = "dominated"  # the key of `OutputRecord.claims` that lists them
DOMINATED_RANKS_CLAIM = "dominated_ranks"  # likewise, those whose ranks are dominated too
WITHHELD_REASON = "withheld"
# Where a row has these, its other estimates come from ranks.
_UNTRANSFORMED_COLUMNS = ("raw_beta", "raw_se")
# These copy or pool the rows of other tables, from which nothing more needs to be withheld.
_SUMMARY_TABLE_PREFIXES = (
    "top_hits",
    "coding_hits",
    "scans",
    "manhattan_points",
    "loci",
    "locus_points",
    "signals",
    "regle_loci",
    "mapped_genes",
    "enrichment",
    "annotation_enrichment",
    "meta_",
)
_MIN_ALLELE_COUNT = MIN_GROUP_SIZE - 1e-3  # allows for rounding errors in a frequency


@dataclass(frozen=True)
class DisclosurePolicy:
    """What the rules need to know about the study behind an output.

    Attributes:
        sample_count: The sample size of a row that has no `n`.
        ploidy: The number of alleles per sample.
        dominated_traits: The traits whose variance fewer than `MIN_GROUP_SIZE` samples dominate.
        dominated_rank_traits: Those of them whose ranks are dominated too, because of ties.
        imported_traits: The traits of imported summary statistics, which are published as given.
        variants_path: The file of the exact table `variants`, if the study has one.
        trusts_summaries: Whether the rules were applied to the rows that summary tables copy.
    """

    sample_count: int
    ploidy: int = 2
    dominated_traits: frozenset[str] = frozenset()
    dominated_rank_traits: frozenset[str] = frozenset()
    imported_traits: frozenset[str] = frozenset()
    variants_path: Path | None = None
    trusts_summaries: bool = True

    def is_too_rare(self, eaf: FloatArray, sample_counts: FloatArray | int) -> BoolArray:
        """Return whether each frequency in `eaf` has too few minor alleles in `sample_counts`."""
        return np.minimum(eaf, 1 - eaf) * sample_counts * self.ploidy < _MIN_ALLELE_COUNT

    def withhold_rows(self, table: TableSchema, rows: pa.Table) -> pa.Table:
        """Set the estimates that few samples dominate to NULL, or drop a row that needs them.

        Args:
            table: The table's schema.
            rows: Its rows. They may also have the undeclared columns `trait`; `carriers`, the
                number of samples that carry a term; `is_dominated`; and `is_ranked`, which is true
                where the estimates come from the trait's ranks.

        Returns:
            The object `rows` itself, if nothing is withheld.
        """
        roles = find_column_roles(table)
        is_summary = self.trusts_summaries and table.name.startswith(_SUMMARY_TABLE_PREFIXES)
        if not roles.estimates or is_summary or not len(rows):
            return rows
        trait_column = roles.trait or "trait"
        is_dominated = _match_values(rows, trait_column, self.dominated_traits)
        is_dominated |= _read_floats(rows, "is_dominated") > 0
        is_ranked = ~np.isnan(_read_floats(rows, _UNTRANSFORMED_COLUMNS[0]))
        is_ranked |= _read_floats(rows, "is_ranked") > 0
        is_ranked &= ~_match_values(rows, trait_column, self.dominated_rank_traits)
        is_withheld = self._find_rare_rows(roles, rows) | (is_dominated & ~is_ranked)
        is_withheld &= ~_match_values(rows, roles.trait, self.imported_traits)
        if not (is_withheld.any() or is_dominated.any()):
            return rows

        for name in set(roles.estimates) & set(rows.column_names):
            mask = is_withheld | is_dominated if name in _UNTRANSFORMED_COLUMNS else is_withheld
            rows = _set_floats(rows, name, np.where(mask, np.nan, _read_floats(rows, name)))
        if "reason" in rows.column_names:
            reasons = rows["reason"].cast(pa.string())
            reasons = pc.coalesce(reasons, pc.if_else(is_withheld, WITHHELD_REASON, None))
            rows = rows.set_column(rows.column_names.index("reason"), "reason", reasons)
        if any(not column.nullable for column in table.columns if column.name in roles.estimates):
            return rows.filter(~is_withheld)
        return rows

    def round_rows(self, table: TableSchema, rows: pa.Table) -> pa.Table:
        """Return `rows`, which conform to the schema of `table`, as they may be published."""
        roles = find_column_roles(table)
        counts = np.nan_to_num(_read_floats(rows, "n"), nan=self.sample_count)
        rounded = _round_variant_statistics(roles, rows, counts) | _round_moments(
            roles, rows, counts
        )
        is_imported = _match_values(rows, roles.trait, self.imported_traits)
        for name, values in rounded.items():
            if is_imported.any():
                values = np.where(is_imported, _read_floats(rows, name), values)
            rows = _set_floats(rows, name, values)
        if roles.has_bin_counts:
            bin_counts = MIN_GROUP_SIZE * np.rint(_read_floats(rows, "n") / MIN_GROUP_SIZE)
            rows = _set_floats(rows, "n", bin_counts)
        return rows

    def _find_rare_rows(self, roles: ColumnRoles, rows: pa.Table) -> BoolArray:
        """Mark the rows about a variant or a term that too few samples carry."""
        is_rare = _read_floats(rows, "carriers") < MIN_GROUP_SIZE
        if "eaf" in roles.frequencies:
            counts = np.nan_to_num(_read_floats(rows, "n"), nan=self.sample_count)
            return is_rare | self.is_too_rare(_read_floats(rows, "eaf"), counts)
        for name in set(VARIANT_COLUMNS) & set(rows.column_names):
            if pa.types.is_string(rows[name].type) or pa.types.is_large_string(rows[name].type):
                is_rare |= _match_values(rows, name, self._rare_variants)
        return is_rare

    @cached_property
    def _rare_variants(self) -> frozenset[str]:
        if self.variants_path is None:
            return frozenset()
        with pq.ParquetFile(self.variants_path) as file:
            variants = file.read(["variant", "eaf", "call_rate"])
        called_counts = self.sample_count * _read_floats(variants, "call_rate")
        is_rare = self.is_too_rare(_read_floats(variants, "eaf"), called_counts)
        return frozenset(variants["variant"].filter(is_rare).to_pylist())


def _round_variant_statistics(
    roles: ColumnRoles, rows: pa.Table, counts: FloatArray
) -> dict[str, FloatArray]:
    """Return the rounded frequencies and tests of `rows`, by column name."""
    rounded: dict[str, FloatArray] = {}
    if not roles.has_variant_statistics:
        return rounded
    offsets = coarsening.compute_grid_offsets(_read_floats(rows, "pos"))
    # Strong associations are the ones that get quoted, and a null scan has few of them.
    neglog10p = np.fmax(_read_floats(rows, "neglog10p"), _read_floats(rows, "pooled_neglog10p"))
    # A model's terms must agree with their covariances, and with the finding's own row.
    is_exact = (neglog10p >= coarsening.EXACT_NEGLOG10P) | ("covariances" in rows.column_names)
    for names in (pair for pair in roles.effects if _has_values(rows, *pair)):
        betas, ses = (_read_floats(rows, name) for name in names)
        rounded_pair = coarsening.round_effects(betas, ses, offsets)
        rounded |= zip(names, np.where(is_exact, (betas, ses), rounded_pair), strict=True)
    for name in roles.pvalues:
        rounded[name] = coarsening.round_neglog10p(_read_floats(rows, name), offsets)
    for name in (name for name in roles.z_scores if _has_values(rows, name)):
        rounded[name] = coarsening.round_z_scores(_read_floats(rows, name), offsets)
    for name in roles.frequencies:
        rounded[name] = coarsening.round_proportions(_read_floats(rows, name), counts)
    for name in roles.ld_r2:
        rounded[name] = coarsening.round_ld_r2(_read_floats(rows, name), counts)
    for name in roles.rounded:
        round_values = np.floor if name == HWE_COLUMN else coarsening.round_significant_digits
        rounded[name] = round_values(_read_floats(rows, name))
    return rounded


def _round_moments(roles: ColumnRoles, rows: pa.Table, counts: FloatArray) -> dict[str, FloatArray]:
    """Return the rounded means of `rows` with their SDs or SEs, by column name."""
    if not roles.moments:
        return {}
    mean, spread, *fitted_names = roles.moments
    scales = np.sqrt(counts) if spread == "se" else 1
    exact_means, exact_sds = _read_floats(rows, mean), scales * _read_floats(rows, spread)
    means, sds = coarsening.round_moments(exact_means, exact_sds, counts)
    is_binary = _match_values(rows, "kind", frozenset({"binary"}))
    prevalences = coarsening.round_proportions(exact_means.clip(0, 1), counts)
    fitted = {
        name: coarsening.round_moments(_read_floats(rows, name), exact_sds, counts)[0]
        for name in fitted_names
    }
    return fitted | {
        mean: np.where(is_binary, prevalences, means),
        spread: np.where(is_binary, np.sqrt(prevalences * (1 - prevalences)), sds / scales),
    }


def _has_values(rows: pa.Table, *names: str) -> bool:
    """Return whether any of the columns `names` has a value that is not NULL."""
    return any(name in rows.column_names and rows[name].null_count < len(rows) for name in names)


def _read_floats(rows: pa.Table, name: str) -> FloatArray:
    """Return the column `name` with NaN for NULL, or all NaN if `rows` lack it."""
    if not _has_values(rows, name):
        return np.full(len(rows), np.nan)
    return rows[name].cast(pa.float64()).to_numpy()


def _set_floats(rows: pa.Table, name: str, values: FloatArray) -> pa.Table:
    """Replace the column `name` by `values`, with NULL for NaN, if `rows` have it."""
    if name not in rows.column_names:
        return rows
    return rows.set_column(rows.column_names.index(name), name, pa.array(values, from_pandas=True))


def _match_values(rows: pa.Table, name: str | None, values: frozenset[str]) -> BoolArray:
    """Mark the rows whose text column `name` holds one of `values`."""
    if not values or name not in rows.column_names:
        return np.zeros(len(rows), bool)
    return np.array(pc.is_in(rows[name].cast(pa.string()), pa.array(values, pa.string())))
