"""Queries of quantitative trait locus (QTL) scans in crosses."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

_CHROMOSOME_GAP = 0.008  # as a proportion of the genome's length

# The highest peak of each trait, by which the page orders the traits.
TRAIT_PRIORITY = """
    SELECT trait, max(lod) AS priority FROM qtl_peaks WHERE study = $study GROUP BY trait
"""
# The summary of one trait's genome scan.
SCAN_SUMMARY = f"FROM qtl_scans {WHERE_STUDY_TRAIT}"
# Each chromosome, with the `shift` that lays its positions end to end with the others'.
CHROMOSOME_AXIS = f"""
    SELECT chrom, first_cm, last_cm,
           sum(last_cm - first_cm) OVER (ORDER BY chrom_rank) - last_cm
           + chrom_rank * {_CHROMOSOME_GAP} * (1 + sum(last_cm - first_cm) OVER ()) AS shift
    FROM qtl_chromosomes {WHERE_STUDY_TRAIT} ORDER BY chrom_rank
"""
# The LOD curve, in genome order.
LOD_CURVE = f"""
    SELECT chrom, position_cm, marker, lod
    FROM qtl_lod JOIN qtl_chromosomes USING (study, trait, chrom)
    {WHERE_STUDY_TRAIT} ORDER BY chrom_rank, position_cm
"""
# The peaks, the highest first.
PEAKS = f"""
    SELECT * EXCLUDE (study, trait, run_id) FROM qtl_peaks {WHERE_STUDY_TRAIT} ORDER BY lod DESC
"""
# The means by genotype or founder at the peaks of one chromosome.
PEAK_EFFECTS = f"""
    SELECT chrom, position_cm, genotype, n, mean, se FROM qtl_effects
    {WHERE_STUDY_TRAIT} AND chrom = $chrom ORDER BY rank
"""
# The summary of one trait's two-QTL scan.
PAIR_SCAN_SUMMARY = f"FROM qtl_pair_scans {WHERE_STUDY_TRAIT}"
# The cells of the two-QTL heat map.
PAIR_LOD = f"SELECT * EXCLUDE (study, trait, run_id) FROM qtl_pair_lod {WHERE_STUDY_TRAIT}"
# The pairs of chromosomes with the strongest interactions, and any verdict on them.
TOP_PAIRS = """
    SELECT pairs.* EXCLUDE (study, trait, run_id), interaction_id, verdict FROM qtl_pairs AS pairs
    LEFT JOIN interactions AS found
        ON (found.study, found.trait, method) = (pairs.study, pairs.trait, 'qtl')
       AND list_contains(variants, marker_a) AND list_contains(variants, marker_b)
    WHERE pairs.study = $study AND pairs.trait = $trait
    QUALIFY significant OR row_number() OVER (ORDER BY lod_int DESC) <= 10 ORDER BY lod_int DESC
"""
