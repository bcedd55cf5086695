"""Queries of gene-by-environment, variance and stratified scans, and of repeated records."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

_WHERE_SCAN = f"{WHERE_STUDY_TRAIT} AND scan = $scan AND term = $term"
_WHERE_VARIANT = f"{WHERE_STUDY_TRAIT} AND chrom = $chrom AND pos = $pos AND variant = $variant"


def build_trait_priority_query(scan: str) -> str:
    """Return a query of `$study` that ranks its traits by their strongest result of kind `scan`."""
    return f"""
        SELECT trait, max(neglog10p) AS priority FROM context_hits
        WHERE study = $study AND scan = '{scan}' GROUP BY trait
    """


# One trait's scans, each with its strongest result.
SCANS = f"""
    SELECT * EXCLUDE (run_id) FROM context_scans JOIN (
        SELECT scan, term, max(neglog10p) AS max_neglog10p FROM context_hits {WHERE_STUDY_TRAIT}
        GROUP BY ALL
    ) USING (scan, term) {WHERE_STUDY_TRAIT} ORDER BY scan, term
"""
HAS_STRATA = f"SELECT true FROM context_scans {WHERE_STUDY_TRAIT} AND scan = 'stratum' LIMIT 1"
MANHATTAN_POINTS = f"""
    SELECT variant, chrom, pos, neglog10p FROM context_points {_WHERE_SCAN}
    ORDER BY chrom_rank, pos
"""
QQ_POINTS = f"SELECT * EXCLUDE (run_id) FROM context_qq_points {_WHERE_SCAN} ORDER BY rank"
# One scan's strongest variant on each chromosome.
LEAD_VARIANTS = f"""
    SELECT * EXCLUDE (run_id) FROM context_hits {_WHERE_SCAN} AND leads_chromosome
    ORDER BY neglog10p DESC, variant
"""
# One variant's interaction with each exposure, and its effect in each stratum.
VARIANT_INTERACTIONS = f"SELECT * EXCLUDE (run_id) FROM gxe {_WHERE_VARIANT} ORDER BY exposure"
VARIANT_STRATA = (
    f"SELECT * EXCLUDE (run_id) FROM stratum_associations {_WHERE_VARIANT} ORDER BY stratum"
)
REPEATABILITY = """
    SELECT * EXCLUDE (run_id) FROM trait_repeatability WHERE study = $study ORDER BY trait
"""
ENVIRONMENTS = """
    SELECT * EXCLUDE (run_id) FROM trait_environments WHERE study = $study ORDER BY trait, mean
"""


def build_significant_leads_query(scan: str) -> str:
    """Return a query of the significant chromosome leads of `$study`'s scans of kind `scan`."""
    return f"""
        SELECT hits.* EXCLUDE (run_id), scale FROM context_hits AS hits
        JOIN context_scans USING (study, trait, scan, term)
        WHERE study = $study AND scan = '{scan}' AND significant AND leads_chromosome
        ORDER BY neglog10p DESC, variant
    """
