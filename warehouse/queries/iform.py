"""Queries of iFORM models and of the growth curves at their variants."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

# The summary of one trait's selected model.
MODEL = f"FROM iform_models {WHERE_STUDY_TRAIT}"
# Every step of the forward selection.
SELECTION_PATH = f"FROM iform_path {WHERE_STUDY_TRAIT} ORDER BY step"
# The selected terms. An interaction also has its ID and verdict.
TERMS = f"""
    SELECT terms.*, interaction_id, verdict FROM iform_terms AS terms
    LEFT JOIN (FROM interactions {WHERE_STUDY_TRAIT} AND method = 'iform')
        USING (study, trait, variants, coding)
    {WHERE_STUDY_TRAIT} ORDER BY step
"""
# The trait's mean in each genotype combination of each term.
GENOTYPE_MEANS = f"FROM iform_cells {WHERE_STUDY_TRAIT} ORDER BY step, cell"
# The mean fitted growth curve of each genotype combination.
GROWTH_CURVES = f"FROM growth_curves {WHERE_STUDY_TRAIT} ORDER BY combination"
# Each main effect and interaction as a function of time, as a difference between genotype classes
# with the sign of `iform_terms.beta`. The table has half-differences of the opposite sign.
GROWTH_EFFECTS = f"""
    SELECT * REPLACE (
        [value * pow(-2, len(variants)) FOR value IN effects] AS effects,
        [value * pow(2, len(variants)) FOR value IN errors] AS errors
    ) FROM growth_effects {WHERE_STUDY_TRAIT} ORDER BY term
"""
# Ranks traits by the number of interactions in their model.
TRAIT_PRIORITY = "SELECT trait, n_interactions AS priority FROM iform_models WHERE study = $study"
