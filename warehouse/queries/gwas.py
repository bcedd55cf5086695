"""Queries of single-variant associations, loci and conditionally independent signals."""

from warehouse.publishing.evidence import LOCUS_METHOD_SQL
from warehouse.queries.filters import WHERE_STUDY_TRAIT

_WHERE_LOCUS = f"{WHERE_STUDY_TRAIT} AND lead_variant = $lead"

# The thinned points of a Manhattan plot, in genome order.
MANHATTAN_POINTS = f"FROM manhattan_points {WHERE_STUDY_TRAIT} ORDER BY chrom_rank, pos"
# The thinned points of a quantile-quantile (QQ) plot.
QQ_POINTS = f"FROM qq_points {WHERE_STUDY_TRAIT} ORDER BY rank"
# The same, per class of minor allele frequency (MAF).
QQ_POINTS_BY_MAF = f"FROM qq_by_frequency {WHERE_STUDY_TRAIT} ORDER BY rank"
# The most significant variants overall and on each chromosome.
TOP_HITS = f"""
    SELECT hits.* EXCLUDE (run_id), build FROM top_hits AS hits JOIN studies USING (study)
    {WHERE_STUDY_TRAIT} ORDER BY neglog10p DESC, rank, chrom
"""
# A trait's significant loci, each with its number of independent signals.
LOCI = f"""
    SELECT loci.* EXCLUDE (run_id), n_signals, build FROM loci JOIN studies USING (study)
    LEFT JOIN (
        SELECT lead_variant, count(*) AS n_signals FROM signals {WHERE_STUDY_TRAIT} GROUP BY ALL
    ) USING (lead_variant)
    {WHERE_STUDY_TRAIT} ORDER BY neglog10p DESC, lead_variant
"""
# The variants of one locus, with their r² with the lead variant.
LOCUS_POINTS = f"SELECT variant, pos, neglog10p, r2 FROM locus_points {_WHERE_LOCUS} ORDER BY pos"
# The jointly fitted signals of one locus.
LOCUS_SIGNALS = f"FROM signals {_WHERE_LOCUS} ORDER BY neglog10p DESC"
# Two queries for a tested variant's position. The first is faster but incomplete.
VARIANT_POSITION_LOOKUPS = [
    f"SELECT variant, chrom, pos FROM {table} {WHERE_STUDY_TRAIT} "
    "AND variant = $variant AND neglog10p >= 0"
    for table in ("manhattan_points", "associations")
]
# One variant's test.
VARIANT_ASSOCIATION = f"""
    FROM associations {WHERE_STUDY_TRAIT} AND chrom = $chrom AND pos = $pos AND variant = $variant
"""
# The variants within 500 kb of `$pos`, and at least the 40 nearest within 10 Mb.
NEARBY_ASSOCIATIONS = f"""
    SELECT variant, pos, neglog10p, NULL::DOUBLE AS r2 FROM associations
    {WHERE_STUDY_TRAIT} AND chrom = $chrom AND pos BETWEEN $pos - 10_000_000 AND $pos + 10_000_000
        AND neglog10p IS NOT NULL
    QUALIFY abs(pos - $pos) <= 500_000 OR row_number() OVER (ORDER BY abs(pos - $pos)) <= 40
    ORDER BY pos = $pos DESC, neglog10p DESC LIMIT 5000
"""
# The strongest dominant, recessive or genotypic test of each chromosome.
CODING_HITS = f"FROM coding_hits {WHERE_STUDY_TRAIT} ORDER BY neglog10p DESC, test, variant"
# The scans that fail the inflation check. Those of format 1 have no status, and fail above 1.2.
INFLATED_SCANS = """
    SELECT study, title, trait, inflation FROM scans JOIN studies USING (study)
    WHERE coalesce(inflation_status = 'unexplained', inflation > 1.2 AND model NOT LIKE 'imported%')
    ORDER BY inflation DESC, study, trait
"""
# Ranks traits by their smallest p-value.
TRAIT_PRIORITY = "SELECT trait, max_neglog10p AS priority FROM scans WHERE study = $study"
# Every locus, for `cross_study.build_trait_findings_query`.
TRAIT_FINDINGS = f"""
    SELECT study, trait, {LOCUS_METHOD_SQL} AS method,
           concat_ws(' near ', lead_variant, nearest_gene) AS finding, neglog10p,
           'region' AS page, 'variant' AS parameter, lead_variant AS target, run_id
    FROM loci
"""
