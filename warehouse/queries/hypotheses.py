"""Queries of a study's named and imported interactions."""

# Each hypothesis with its test, and the number of other studies that replicate it or fail to.
HYPOTHESES = """
    SELECT claims.* EXCLUDE (run_id, effect_alleles), claims.effect_alleles AS claimed_alleles,
           variants, verdict, n, beta, se, neglog10p, n_tests,
           coalesce(interactions.effect_alleles, claims.effect_alleles) AS effect_alleles,
           rank_scale, n_replicated, n_failed, claims.run_id
    FROM hypotheses AS claims LEFT JOIN interactions USING (study, interaction_id)
    LEFT JOIN (
        SELECT interaction_id, count(*) FILTER (WHERE replicated) AS n_replicated,
               count(*) FILTER (WHERE NOT replicated) AS n_failed
        FROM replications WHERE study = $study GROUP BY interaction_id
    ) USING (interaction_id)
    WHERE study = $study ORDER BY claims.method, number
"""
# Their tests in the other studies.
HYPOTHESIS_REPLICATIONS = """
    SELECT DISTINCT loci, title, tested.effect_alleles, tests.* FROM replications AS tests
    JOIN (SELECT interaction_id, effect_alleles FROM interactions) AS tested USING (interaction_id)
    JOIN hypotheses USING (study, interaction_id) JOIN studies ON studies.study = replication_study
    WHERE tests.study = $study ORDER BY replicated DESC, neglog10p DESC, title LIMIT 1000
"""
