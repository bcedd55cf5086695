"""Queries of every method's interactions, and of the checks behind their verdicts."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

_WHERE_INTERACTION = "WHERE study = $study AND interaction_id = $id"

# A trait's interactions between genotypes, with the supported ones first.
INTERACTIONS = f"""
    SELECT interactions.* EXCLUDE (run_id), build FROM interactions JOIN studies USING (study)
    {WHERE_STUDY_TRAIT} AND cell_line IS NULL
    ORDER BY verdict <> 'supported', neglog10p DESC, interaction_id
"""
# One interaction's checklist.
CHECKS = f"FROM interaction_checks {_WHERE_INTERACTION} ORDER BY number"
# The trait's mean in each of its genotype combinations.
GENOTYPE_MEANS = f"FROM interaction_cells {_WHERE_INTERACTION} ORDER BY cell"
# The coefficients of its full model.
MODEL_TERMS = f"FROM interaction_terms {_WHERE_INTERACTION} ORDER BY term"
# Ranks traits by their number of interactions between genotypes.
TRAIT_PRIORITY = """
    SELECT trait, count(*) AS priority FROM interactions
    WHERE study = $study AND cell_line IS NULL GROUP BY trait
"""
# Every such interaction, for `cross_study.build_trait_findings_query`.
TRAIT_FINDINGS = """
    SELECT study, trait, method, array_to_string(loci, ' × ') AS finding, verdict, neglog10p,
           'interaction' AS page, 'id' AS parameter, interaction_id AS target, run_id
    FROM interactions WHERE cell_line IS NULL
"""
