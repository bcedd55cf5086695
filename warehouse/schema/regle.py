"""REGLE: low-dimensional embeddings of physiological curves, and their genetics.

A coordinate is one latent dimension of an embedding, and is analysed as a trait.
"""

from warehouse.schema.base import NUMBER_LIST, PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM,
    CI_HIGH,
    CI_LOW,
    EAF,
    EFFECT_ALLELE,
    NEGLOG10P,
    OTHER_ALLELE,
    POS,
    SAMPLE,
    SE,
    VARIANT,
)

_COORDINATE = "Learned coordinate: a trait such as `spinc_1` or `rspinc_1`."
_COORDINATE_OR_FEATURE = "Learned coordinate, or expert-defined feature."
_TRAIT_SET = (
    "Set of traits: `spincs`, `pca` or `features`; or the features together with the residual "
    "coordinates (`rspincs`) or with as many residual principal components (`rpca`)."
)
_DISEASE = "Name of the binary trait that the score predicts."


class RegleModels(ResultTable, table=True):
    """Each trained network, compared with principal component analysis (PCA) of equal dimension."""

    __tablename__ = "regle_models"

    model: str = key(
        "`spincs`, or `rspincs` for the network with injected expert-defined features."
    )
    network: str | None = column("Architecture: `vae` or `pca_anchored`.")
    latent: int = column("Number of learned coordinates.")
    reconstruction_mse: float = column(
        "Mean squared error (MSE) of reconstructing held-out curves, in their own units."
    )
    pca_mse: float = column(
        "The same error for as many principal components, in addition to any injected features."
    )
    n_training: int = column("Number of training samples; 0 if the weights were loaded.")
    n_held_out: int = column("Number of held-out samples on which the errors were measured.")


class RegleLatentSizes(ResultTable, table=True):
    """The held-out reconstruction error of networks and of PCA, by number of coordinates."""

    __tablename__ = "regle_latent_sizes"

    model: str = key("Network's input; see `regle_models`.")
    size: int = key("Number of learned coordinates, and of principal components.")
    reconstruction_mse: float = column("Mean squared error of the network, in the curves' units.")
    pca_mse: float = column("The same error for the principal components.")


class RegleCoordinates(ResultTable, table=True):
    """One row per learned coordinate."""

    __tablename__ = "regle_coordinates"

    trait: str = key(_COORDINATE)
    model: str = column("Network that the coordinate belongs to; see `regle_models`.")
    nats: float = column(
        "Information that the coordinate carries, in nats. Below 0.1, the coordinate has collapsed."
    )
    seed_correlation: float | None = column(
        "Absolute correlation in held-out curves with the matching coordinate of a training with "
        "another seed: the lowest over `regle.stability_seeds` trainings, or NULL without any."
    )
    seed_multiple_correlation: float | None = column(
        "The same for the multiple correlation with all the coordinates of that training."
    )


class RegleCorrelations(ResultTable, table=True):
    """The correlation of each coordinate with each expert-defined feature."""

    __tablename__ = "regle_correlations"

    trait: str = key(_COORDINATE)
    feature: str = key("Trait name of the feature.")
    r: float | None = column("Pearson correlation.")


class RegleCurves(ResultTable, table=True):
    """Decoded curves in which one coordinate is varied and all other inputs are at their means.

    None of these curves belongs to a sample.
    """

    __tablename__ = "regle_curves"

    trait: str = key(_COORDINATE)
    shift: float = key("Value of the coordinate, in standard deviations.")
    channel: str = key("Name of the signal.")
    axis: str = column("Quantity on the x axis.")
    x: list[float] = column("The x values of at most 250 points along the curve.", type=NUMBER_LIST)
    y: list[float] = column("Value of the signal at each point.", type=NUMBER_LIST)


class RegleScans(ResultTable, table=True):
    """The significance threshold and locus counts of each set of traits."""

    __tablename__ = "regle_scans"

    model: str = key(_TRAIT_SET)
    n_traits: int = column("Number of traits in the set.")
    df: int | None = column(
        "Degrees of freedom of the joint test; NULL if there are too few variants to calibrate it."
    )
    threshold: float = column(
        "Significance threshold as -log10 p, corrected for the set's traits and its joint test."
    )
    n_loci: int = column("Number of merged loci.")
    n_novel: int | None = column("Number of those loci that are not in the `loci.known` catalogue.")
    n_novel_conditional: int | None = column(
        "Number of novel loci that remain significant conditional on the known loci."
    )
    beyond_features: int | None = column(
        "Number of those loci that the expert-defined features do not find."
    )
    beyond_pca: int | None = column(
        "Number of those loci that as many principal components do not find."
    )


class RegleJoint(ResultTable, table=True):
    """The joint (multi-trait) test of each variant against all the traits of a set."""

    __tablename__ = "regle_joint"

    model: str = key(_TRAIT_SET)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    neglog10p: float = column("-log10 p for no effect on any trait in the set.")


class RegleLoci(ResultTable, table=True):
    """The loci of each set of traits, merged over its traits and its joint test."""

    __tablename__ = "regle_loci"

    model: str = key(_TRAIT_SET)
    lead_variant: str = key("Lead (most significant) variant of the locus.")
    chrom: str = column(CHROM)
    pos: int = column(POS)
    first_pos: int = column("Position of the first significant variant in the locus.")
    last_pos: int = column("Position of the last significant variant in the locus.")
    trait: str = column("Trait with the strongest single-trait association at the lead variant.")
    neglog10p: float = column("The larger -log10 p of that association and of the joint test.")
    nearest_gene: str | None = column("Gene nearest to the lead variant.")
    known: bool | None = column(
        "Whether any entry of the `loci.known` catalogue is near the locus."
    )
    conditional_neglog10p: float | None = column(
        "For a novel locus, `neglog10p` conditional on the known loci within 10 Mb."
    )
    n_conditioned: int | None = column("Number of known variants in that conditional test.")
    beyond_features: bool | None = column(
        "Whether the expert-defined features have no locus nearby."
    )
    beyond_pca: bool | None = column("Whether as many principal components have no locus nearby.")


class RegleWeights(ResultTable, table=True):
    """The fitted disease risk scores, with one weight per variant.

    Each is the combination of the polygenic scores (PRS) of a set of traits.
    """

    __tablename__ = "regle_weights"

    disease: str = key(_DISEASE)
    model: str = key(_TRAIT_SET)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    other_allele: str = column(OTHER_ALLELE)
    eaf: float | None = column(EAF)
    weight: float = column("Log odds per copy of the effect allele.")


class _MetricColumns(ResultTable):
    """The columns of one performance metric of a disease risk score."""

    disease: str = key(_DISEASE)
    other_study: str = key("Study in which the score was fitted, which may be this study.")
    model: str = key(_TRAIT_SET)
    metric: str = key(
        "`auc_roc`, `auc_pr`, `correlation`, or the prevalence in a tail of the score, such as "
        "`top_decile_prevalence` or `bottom_5pct_prevalence`: `top` or `bottom`, and `1pct`, "
        "`5pct`, `decile` or `20pct`."
    )
    estimate: float = column(
        "Estimate, adjusted for covariates, on samples that were not used in any fit."
    )
    ci_low: float = column("Lower bound of the 95% bootstrap confidence interval.")
    ci_high: float = column("Upper bound of the 95% bootstrap confidence interval.")


class RegleScores(_MetricColumns, table=True):
    """The predictive performance of each disease risk score."""

    __tablename__ = "regle_scores"

    n: int = column("Number of samples.")
    n_cases: int = column("Number of cases among those samples.")


class RegleGains(_MetricColumns, table=True):
    """The metric of each learned score minus that of a baseline, from a paired bootstrap."""

    __tablename__ = "regle_gains"

    baseline: str = key("Set of traits of the baseline score.")
    p: float = column("Two-sided p-value for no difference.")


class ReglePhewas(ResultTable, table=True):
    """A phenome-wide association study (PheWAS) of the coordinates and their polygenic scores.

    The targets are the other traits, and polygenic scores from imported summary statistics.
    """

    __tablename__ = "regle_phewas"

    trait: str = key(_COORDINATE)
    predictor: str = key(
        "`coordinate`; `residual` for the coordinate residualised on the expert-defined features; "
        "or `score` for its polygenic score."
    )
    target: str = key("Name of the target trait.")
    target_is_score: bool = key(
        "Whether the target is a polygenic score built from that trait's imported summary "
        "statistics."
    )
    n: int = column("Number of samples.")
    beta: float = column(
        "Effect in standard deviations, or in log odds, per standard deviation of the predictor."
    )
    se: float = column(SE)
    neglog10p: float = column(NEGLOG10P)
    fdr: float = column("False discovery rate (FDR) over all tests with this kind of predictor.")


class RegleHazards(ResultTable, table=True):
    """Cox proportional hazards regression on each coordinate or feature, given the covariates."""

    __tablename__ = "regle_hazards"

    trait: str = key(_COORDINATE_OR_FEATURE)
    n: int = column("Number of samples.")
    n_events: int = column("Number of samples with the event.")
    hazard_ratio: float = column("Hazard ratio per standard deviation.")
    ci_low: float = column(CI_LOW)
    ci_high: float = column(CI_HIGH)
    neglog10p: float = column(NEGLOG10P)
    proportional_neglog10p: float | None = column(
        "-log10 p of the test of proportional hazards (a hazard ratio that is constant over time)."
    )


class RegleSurvival(ResultTable, table=True):
    """Kaplan-Meier curves by quartile, with at least 5 events between consecutive times."""

    __tablename__ = "regle_survival"

    trait: str = key(_COORDINATE_OR_FEATURE)
    quartile: int = key("Quartile of the trait, from 1 for the lowest.")
    time: float = key("Follow-up time, in the input's unit.")
    survival: float = column("Estimated proportion of samples without the event.")
    ci_low: float | None = column(CI_LOW)
    ci_high: float | None = column(CI_HIGH)


class RegleCausality(ResultTable, table=True):
    """Latent causal variable (LCV) tests of each coordinate against each other scanned trait."""

    __tablename__ = "regle_causality"

    trait: str = key(_COORDINATE)
    target: str = key("Name of the other trait.")
    gcp: float | None = column(
        "Genetic causality proportion (GCP): 1 if the coordinate is fully causal for the target, "
        "and -1 for the reverse."
    )
    se: float | None = column("Posterior standard deviation of `gcp`.")
    neglog10p: float | None = column("-log10 p for a `gcp` of 0.")
    rg: float | None = column("Genetic correlation of the coordinate and the target.")
    reason: str | None = column("Reason why the test was not run.")


class RegleParts(PrivateTable, table=True):
    """The sample split for REGLE's disease risk scores. Relatives are in the same subset."""

    __tablename__ = "regle_parts"

    sample: str = key(SAMPLE)
    part: str = column("Subset: `scan`, `fit` or `evaluate`.")
