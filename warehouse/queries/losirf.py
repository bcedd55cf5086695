"""Queries of lo-siRF's forests, ranked loci and signed interactions."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

# One model per screen size.
MODELS = f"FROM losirf_models {WHERE_STUDY_TRAIT} ORDER BY screen"
# The validation accuracy of lo-siRF and of the baselines, at the chosen screen size.
PREDICTION_ACCURACY = f"""
    SELECT losirf_prediction.* FROM losirf_prediction
    JOIN losirf_models USING (study, trait, screen)
    {WHERE_STUDY_TRAIT} AND chosen ORDER BY model <> 'lo-siRF', model, threshold
"""
# The ranked loci.
LOCI = f"SELECT * EXCLUDE (run_id) FROM losirf_loci {WHERE_STUDY_TRAIT} ORDER BY rank"
# The ranked sets of loci.
INTERACTIONS = (
    f"SELECT * EXCLUDE (run_id) FROM losirf_interactions {WHERE_STUDY_TRAIT} ORDER BY rank"
)
# The permutation test of each locus and set, at each binarisation threshold.
IMPORTANCE_TESTS = f"FROM losirf_tests {WHERE_STUDY_TRAIT} ORDER BY threshold"
# Histograms of local stability importance in the low and the high group.
IMPORTANCE_HISTOGRAMS = f"FROM losirf_importance {WHERE_STUDY_TRAIT} ORDER BY low"
# The variants of each locus, by their proportion of decision paths.
LOCUS_VARIANTS = f"FROM losirf_variants {WHERE_STUDY_TRAIT} ORDER BY locus, path_share DESC"
# The 20 most frequent pairs of variants for each pair of loci.
VARIANT_PAIRS = f"""
    FROM losirf_variant_pairs {WHERE_STUDY_TRAIT}
    QUALIFY row_number() OVER (
        PARTITION BY locus_a, locus_b ORDER BY path_share DESC, variant_a, variant_b
    ) <= 20
    ORDER BY path_share DESC, variant_a, variant_b
"""
# The stable sets, and at least the 5 most stable at each threshold.
STABILITY_SCORES = f"""
    FROM losirf_scores {WHERE_STUDY_TRAIT} AND n_replicates > 0
    QUALIFY is_stable OR row_number() OVER (PARTITION BY threshold ORDER BY stability DESC) <= 5
    ORDER BY max(stability) OVER (PARTITION BY loci, signs) DESC, loci, signs, threshold
"""
# The rank of each selected locus and set under each screen size.
RANKS_BY_SCREEN_SIZE = f"""
    SELECT array_to_string(loci, ' × ') AS loci, screen, rank FROM losirf_rankings
    {WHERE_STUDY_TRAIT} AND selected ORDER BY len(losirf_rankings.loci) = 1, NOT chosen, rank
"""
# Ranks traits by the chosen model's area under the ROC curve.
TRAIT_PRIORITY = """
    SELECT trait, auroc AS priority FROM losirf_models WHERE study = $study AND chosen
"""
# Every selected locus, for `cross_study.build_trait_findings_query`.
TRAIT_FINDINGS = """
    SELECT study, trait, 'losirf' AS method, locus AS finding, 'losirf' AS page, run_id
    FROM losirf_loci WHERE selected
"""
