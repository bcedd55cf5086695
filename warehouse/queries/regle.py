"""Queries of REGLE's embeddings, their genetics and their links to disease."""

from warehouse.queries.filters import WHERE_STUDY

# The trained networks, with their reconstruction error and that of PCA.
MODELS = f"FROM regle_models {WHERE_STUDY} ORDER BY model DESC"
# The held-out error of one network and of PCA, by number of coordinates.
LATENT_SIZES = f"FROM regle_latent_sizes {WHERE_STUDY} AND model = $model ORDER BY size"
# The latent coordinates of each network, in numerical order.
COORDINATES = f"FROM regle_coordinates {WHERE_STUDY} ORDER BY model DESC, length(trait), trait"
# The curves decoded as each coordinate of one network is shifted.
DECODED_CURVES = f"""
    FROM regle_curves SEMI JOIN (FROM regle_coordinates WHERE model = $model) USING (study, trait)
    {WHERE_STUDY}
"""
# The correlation of each coordinate with each expert-defined feature.
FEATURE_CORRELATIONS = f"FROM regle_correlations {WHERE_STUDY}"
# The number of loci that each set of traits finds.
SCAN_SUMMARIES = f"FROM regle_scans {WHERE_STUDY} ORDER BY model DESC"
# The loci of one set of traits.
LOCI = f"FROM regle_loci {WHERE_STUDY} AND model = $model ORDER BY neglog10p DESC"
# The accuracy of each set's disease risk score.
SCORE_ACCURACY = (
    f"FROM regle_scores {WHERE_STUDY} ORDER BY disease, other_study, metric, model DESC"
)
# The paired differences in accuracy between sets.
SCORE_GAINS = (
    f"FROM regle_gains {WHERE_STUDY} ORDER BY disease, other_study, metric, model DESC, baseline"
)
# The associations of the coordinates, and of their polygenic scores, with other traits.
PHEWAS = f"FROM regle_phewas {WHERE_STUDY} ORDER BY neglog10p DESC LIMIT 500"
# Each coordinate's hazard ratio.
HAZARD_RATIOS = f"FROM regle_hazards {WHERE_STUDY} ORDER BY neglog10p DESC"
# Survival by quartile of one coordinate.
SURVIVAL_CURVES = f"FROM regle_survival {WHERE_STUDY} AND trait = $trait ORDER BY quartile, time"
# The genetic causality proportion between each coordinate and each other trait.
CAUSAL_PROPORTIONS = f"FROM regle_causality {WHERE_STUDY} ORDER BY neglog10p DESC LIMIT 500"
