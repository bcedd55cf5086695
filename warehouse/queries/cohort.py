"""Queries of a study's samples, traits, genes and genotype quality control (QC)."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

# The samples of each input that were matched or dropped.
SAMPLE_COUNTS = "SELECT source, outcome, n FROM sample_counts WHERE study = $study ORDER BY n DESC"
# The variants of each input that were kept or dropped.
VARIANT_COUNTS = "FROM variant_counts WHERE study = $study ORDER BY source, trait, n DESC"
# Histograms of minor allele frequency and of call rates.
QC_HISTOGRAMS = "SELECT measure, low, high, n FROM qc_histograms WHERE study = $study ORDER BY low"
# The variance that each principal component (PC) explains.
PRINCIPAL_COMPONENTS = "FROM principal_components WHERE study = $study ORDER BY pc"
# Two-dimensional histograms of consecutive PCs.
PC_DENSITIES = "FROM pc_densities WHERE study = $study"
# The number of related pairs by degree.
RELATEDNESS = "FROM relatedness WHERE study = $study"
# One trait's histogram.
TRAIT_HISTOGRAM = f"SELECT low, high, n FROM trait_histograms {WHERE_STUDY_TRAIT} ORDER BY low"
# The genes that overlap a region: protein-coding first, then nearest to `$pos`.
GENES_IN_REGION = """
    SELECT coalesce(symbol, gene) AS name, first_pos, last_pos, strand FROM genes
    WHERE study = $study AND chrom = $chrom AND last_pos >= $first AND first_pos <= $last
    ORDER BY biotype IS DISTINCT FROM 'protein_coding', greatest(first_pos - $pos, $pos - last_pos)
"""
# Every measured or imported trait, with its scan's summary and its counts of interactions.
TRAITS = """
    SELECT trait, kind, coalesce(measured.n, scanned.n) AS n, mean, sd,
           n_tests, threshold, n_significant, max_neglog10p, inflation, model, h2,
           scanned.scale, test, inflation_status, n_findings, n_supported
    FROM (FROM traits WHERE study = $study) AS measured
    FULL JOIN (FROM scans WHERE study = $study) AS scanned USING (trait)
    LEFT JOIN (FROM heritability WHERE study = $study AND method = 'reml') USING (trait)
    LEFT JOIN (
        SELECT trait, count(*) AS n_findings, count_if(verdict = 'supported')::INT AS n_supported
        FROM interactions WHERE study = $study GROUP BY trait
    ) USING (trait)
    ORDER BY lower(trait), trait
"""
