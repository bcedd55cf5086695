"""Queries of coordinated epistasis."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

# Each trait's verdict, with γ and θ at the threshold that decided it.
TRAIT_SUMMARIES = """
    SELECT t.* EXCLUDE (run_id, accuracy), accuracy AS r, gamma, theta FROM ce_traits AS t
    LEFT JOIN (
        SELECT trait, threshold, any_value(estimate) FILTER (test = 'even_odd') AS gamma,
               any_value(estimate) FILTER (test = 'theta') AS theta
        FROM ce_tests WHERE study = $study AND scale = 'raw' GROUP BY ALL
    ) USING (trait, threshold)
    WHERE study = $study ORDER BY verdict <> 'supported', p, trait
"""
# Each trait's even/odd γ on each scale, at that threshold.
EVEN_ODD_ESTIMATES = """
    SELECT trait, scale, estimate, se FROM ce_tests JOIN ce_traits USING (study, trait, threshold)
    WHERE study = $study AND test = 'even_odd' AND scale <> 'paper'
    ORDER BY verdict <> 'supported', p, trait, scale <> 'raw'
"""
# Every test of one trait.
TESTS = (
    f"SELECT * EXCLUDE (run_id) FROM ce_tests {WHERE_STUDY_TRAIT} ORDER BY test, scale, threshold"
)
# The trait's mean by quantile of the even and of the odd chromosomes' score.
SCORE_GRID = f"FROM ce_grid {WHERE_STUDY_TRAIT}"
# The interaction estimate of each pair of chromosomes.
CHROMOSOME_PAIRS = f"FROM ce_pairs {WHERE_STUDY_TRAIT} ORDER BY rank_a, rank_b"
# The regression of the external score's estimates on the cross-validated score's.
EXTERNAL_REPLICATION = f"FROM ce_replication {WHERE_STUDY_TRAIT}"
# The enrichment of each tissue and pair of tissues, for every trait.
TISSUE_ENRICHMENT = """
    FROM (FROM ce_tissues WHERE study = $study) LEFT JOIN (
        SELECT trait, external, tissue, '' AS other_tissue, max(neglog10p) AS permuted_neglog10p
        FROM ce_tissue_permutations WHERE study = $study GROUP BY ALL
    ) USING (trait, external, tissue, other_tissue)
    ORDER BY external, neglog10p DESC
"""
# Ranks traits by p-value. A trait without one ranks below every tested trait.
TRAIT_PRIORITY = """
    SELECT trait, 1 / coalesce(p + 1e-300, 2) AS priority FROM ce_traits WHERE study = $study
"""
# Every tested trait, for `cross_study.build_trait_findings_query`. Subtracting from 0 gives 0 for
# p = 1, where negating would give -0.
TRAIT_FINDINGS = """
    SELECT study, trait, 'coordinated' AS method, 'between polygenic scores' AS finding, verdict,
           CASE WHEN p IS NOT NULL THEN 0 - log10(greatest(p, 1e-300)) END AS neglog10p,
           'coordinated' AS page, run_id
    FROM ce_traits
"""
