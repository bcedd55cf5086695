"""Queries of the exhaustive scan of variant pairs."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

# The number of bins along each axis of the heat map.
HEATMAP_BIN_COUNT = 90

# Each pair, with the -log10 p of its stronger test as `neglog10p`.
_STRONGER_TESTS = """
    (SELECT * REPLACE (if(test = 'genotypic', genotypic_neglog10p, neglog10p) AS neglog10p),
            neglog10p AS additive_neglog10p
     FROM pairwise)
"""
# The summary of one trait's scan.
SCAN_SUMMARY = f"FROM pair_scans {WHERE_STUDY_TRAIT}"
# Each chromosome's `start` and `width` on an axis from 0 to 1.
CHROMOSOME_AXIS = """
    SELECT chrom, first_pos, last_pos - first_pos + 1 AS length,
           length / sum(length) OVER () AS width,
           sum(length) OVER (ORDER BY chrom_rank) / sum(length) OVER () - width AS start
    FROM pair_chromosomes WHERE study = $study
"""
# The most significant stored pair of each bin, at the bin's centre `x`, `y`.
HEATMAP_BINS = f"""
    WITH axis AS ({CHROMOSOME_AXIS})
    SELECT (floor((a.start + a.width * (pos_a - a.first_pos) / a.length)
                  * {HEATMAP_BIN_COUNT}) + 0.5) / {HEATMAP_BIN_COUNT} AS x,
           (floor((b.start + b.width * (pos_b - b.first_pos) / b.length)
                  * {HEATMAP_BIN_COUNT}) + 0.5) / {HEATMAP_BIN_COUNT} AS y,
           variant_a, variant_b, neglog10p, interaction_id
    FROM {_STRONGER_TESTS}
    JOIN axis AS a ON a.chrom = chrom_a JOIN axis AS b ON b.chrom = chrom_b
    {WHERE_STUDY_TRAIT} QUALIFY row_number() OVER (PARTITION BY x, y ORDER BY neglog10p DESC) = 1
"""
# The lead pair of each interaction, and the best pairs that belong to none.
TOP_PAIRS = f"""
    SELECT pairs.* EXCLUDE (run_id), verdict FROM {_STRONGER_TESTS} AS pairs
    LEFT JOIN (SELECT study, interaction_id, verdict FROM interactions)
        USING (study, interaction_id)
    {WHERE_STUDY_TRAIT}
    QUALIFY interaction_id IS NULL
         OR row_number() OVER (PARTITION BY interaction_id ORDER BY neglog10p DESC) = 1
    ORDER BY neglog10p DESC LIMIT 200
"""
# The marginal epistasis tests, with their Bonferroni threshold at 0.05 as -log10 p.
MARGINAL_EPISTASIS = f"""
    SELECT variant, chrom, pos, neglog10p, log10(20 * count(*) OVER ()) AS threshold
    FROM marginal_epistasis JOIN pair_chromosomes USING (study, chrom) {WHERE_STUDY_TRAIT}
    QUALIFY row_number() OVER (ORDER BY neglog10p DESC) <= 5000 ORDER BY chrom_rank, pos
"""
# The lead variants of marginal epistasis, which are those with a verdict of their own.
MARGINAL_LEADS = f"""
    SELECT * EXCLUDE (run_id) FROM marginal_epistasis {WHERE_STUDY_TRAIT} AND variant = lead_variant
    ORDER BY neglog10p DESC
"""
