"""Queries of heritability, genetic correlations and polygenic risk scores (PRS)."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

# Every trait's heritability by each estimator, with the most heritable trait first.
HERITABILITY = """
    SELECT * EXCLUDE (run_id) FROM heritability WHERE study = $study
    ORDER BY max(h2) OVER (PARTITION BY trait) DESC, trait, method DESC
"""
# One trait's heritability per annotation.
STRATIFIED_HERITABILITY = (
    f"FROM stratified_heritability {WHERE_STUDY_TRAIT} ORDER BY enrichment DESC"
)
# The genetic correlation of each pair of traits.
GENETIC_CORRELATIONS = "SELECT * EXCLUDE (run_id) FROM genetic_correlations WHERE study = $study"
# The same with the traits of other studies, the most significant first.
CROSS_STUDY_CORRELATIONS = """
    SELECT * EXCLUDE (run_id) FROM cross_study_correlations WHERE study = $study
    ORDER BY rg IS NULL, neglog10p DESC, trait, other_study, other_trait
"""
# The accuracy of each PRS at each p-value threshold.
SCORE_ACCURACY = f"SELECT * EXCLUDE (run_id) FROM score_accuracy {WHERE_STUDY_TRAIT} ORDER BY ALL"
# The number and proportion of each external score's variants, by matching outcome.
SCORE_MATCHES = """
    SELECT score, outcome, sum(n)::BIGINT AS n_variants,
           sum(n) / sum(sum(n)) OVER (PARTITION BY score) AS share
    FROM score_matches WHERE study = $study GROUP BY score, outcome ORDER BY score, share DESC
"""
