"""Queries that only the report makes."""

from warehouse.queries.effects import TRAIT_UNITS

# The run behind each published result. A study that was compared has the analysis `comparisons`.
CURRENT_RUNS = """
    SELECT * EXCLUDE (step) FROM (
        SELECT study, analysis, settings, version, step
        FROM analyses JOIN runs USING (study, analysis, run_id)
        UNION ALL
        SELECT study, 'comparisons', '{}', max(version), NULL
        FROM (SELECT unnest(studies) AS study, version FROM comparisons WHERE len(studies) > 1)
        WHERE version IS NOT NULL GROUP BY study
    ) JOIN (SELECT study, title FROM studies) USING (study)
    ORDER BY step, study
"""
# A study's loci for every trait that has an association scan.
STUDY_LOCI = """
    FROM loci SEMI JOIN scans USING (study, trait)
    WHERE study = $study ORDER BY neglog10p DESC, trait, lead_variant
"""
# A study's interactions between genotypes, with their tests in the other studies.
STUDY_INTERACTIONS = """
    SELECT interactions.* EXCLUDE (run_id), n_replicated, n_failed
    FROM interactions LEFT JOIN (
        SELECT interaction_id, count_if(replicated)::INT AS n_replicated,
               count_if(NOT replicated)::INT AS n_failed
        FROM replications WHERE study = $study GROUP BY interaction_id
    ) USING (interaction_id)
    WHERE study = $study AND cell_line IS NULL
    ORDER BY verdict <> 'supported', neglog10p DESC, interaction_id
"""
# The tests of a study's supported interactions in the other studies.
STUDY_REPLICATIONS = """
    SELECT tests.*, trait, array_to_string(found.variants, ' × ') AS interaction, title
    FROM replications AS tests JOIN interactions AS found USING (study, interaction_id)
    JOIN studies ON studies.study = replication_study
    WHERE tests.study = $study AND verdict = 'supported'
    ORDER BY replicated DESC, tests.neglog10p DESC, interaction_id, title
"""
# The genome-wide significant leads of the meta-analyses that are stored under a study, with the
# pooled studies and what defines the unit of their effects.
STUDY_META_HITS = f"""
    FROM meta_hits JOIN (
        SELECT members.study, members.trait, list(other_study ORDER BY other_study) AS studies,
               list(DISTINCT scale) AS scales, max(converted_unit) AS unit,
               if(bool_or(kind = 'binary'), 'binary', NULL) AS kind
        FROM meta_studies AS members JOIN ({TRAIT_UNITS}) AS units
            ON (units.study, units.trait) = (other_study, other_trait)
        WHERE reason IS NULL GROUP BY ALL
    ) USING (study, trait)
    WHERE study = $study AND neglog10p >= -log10(5e-8) ORDER BY neglog10p DESC, trait, variant
"""
# The number of completed tests of each study's interactions in other studies.
REPLICATION_TEST_COUNTS = "SELECT study, count(replicated) FROM replications GROUP BY study"
# Every study's title, including those that a report only numbers.
STUDY_TITLES = "SELECT study, title FROM studies"
# One tested variant's position.
TESTED_VARIANT = """
    SELECT chrom, pos FROM associations
    WHERE study = $study AND trait = $trait AND variant = $variant AND neglog10p IS NOT NULL
"""
