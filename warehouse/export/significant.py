"""Select the rows of an export of significant results."""

import numpy as np

from compute.stats.pvalues import GENOME_WIDE_P
from warehouse.disclosure.columns import find_column_roles
from warehouse.schema.base import TableSchema
from warehouse.schema.registry import TABLES

_IS_FINDING = "interaction_id IN (SELECT interaction_id FROM interactions)"
_IS_LOCUS = "(study, trait, lead_variant) IN (SELECT (study, trait, lead_variant) FROM loci)"
_QTL_PEAK_KEY = "(study, trait, chrom, position_cm)"
_CONDITIONS = {
    # These come first, because the conditions of other tables read them.
    "scans": "true",
    "interactions": "verdict <> 'not_significant'",
    "eqtl_genes": "is_egene",
    "loci": "true",
    "signals": _IS_LOCUS,
    "finemap_variants": "credible_set IS NOT NULL",
    "candidate_variants": "true",
    "mapped_genes": "true",
    "evidence": f"interaction_id IS NULL OR {_IS_FINDING}",
    "regle_loci": "true",
    "iform_terms": "true",
    "hypotheses": "true",
    "eqtls": "(study, gene, variant) IN (SELECT (study, gene, variant) FROM eqtl_genes)",
    "eesnps": "is_eesnp",
    "qtl_peaks": "significant",
    "qtl_pairs": "significant",
    "qtl_effects": f"{_QTL_PEAK_KEY} IN (SELECT {_QTL_PEAK_KEY} FROM qtl_peaks)",
    "qtl_lod": "false",
    "qtl_pair_lod": "false",
    "meta_effects": f"pooled_neglog10p >= {-np.log10(GENOME_WIDE_P)}",
}


def build_significance_conditions() -> dict[str, str]:
    """Return the SQL condition that each table's exported rows meet, in order of creation.

    A table with statistics of variants that has no test of significance gets no rows.
    """
    conditions = {name: _build_condition(table) for name, table in TABLES.items()}
    return _CONDITIONS | {name: sql for name, sql in conditions.items() if name not in _CONDITIONS}


def _build_condition(table: TableSchema) -> str:
    names = {column.name for column in table.columns}
    is_interaction_key = any(
        column.is_key and column.name == "interaction_id" for column in table.columns
    )
    if is_interaction_key:
        return _IS_FINDING
    if not find_column_roles(table).has_variant_statistics:
        return "true"
    if "significant" in names:
        return "significant"
    if "neglog10p" not in names:
        return "false"
    threshold = str(-np.log10(GENOME_WIDE_P))
    if "trait" in names and not table.is_cross_study:
        scan = "SELECT threshold FROM scans WHERE (study, trait) = (exported.study, exported.trait)"
        threshold = f"coalesce(({scan}), {threshold})"
    return f"neglog10p >= {threshold}"
