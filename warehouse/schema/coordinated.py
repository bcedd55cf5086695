"""Coordinated epistasis: interactions between polygenic scores from different chromosomes."""

from warehouse.schema.base import ResultTable, column, key
from warehouse.schema.descriptions import (
    COMPLETE_CASES,
    MEAN_SE,
    SCORE_SOURCE,
    SCORE_THRESHOLD,
    TRAIT,
)

_ESTIMATE_SE = "Standard error (SE) of `estimate`."


class CeTraits(ResultTable, table=True):
    """One row per trait, from its cross-validated scores (external scores with `folds: 0`)."""

    __tablename__ = "ce_traits"

    trait: str = key(TRAIT)
    source: str = column(SCORE_SOURCE)
    n: int = column(COMPLETE_CASES)
    verdict: str = column(
        "`supported`, `suggestive`, `not_testable`, `underpowered`, `not_significant`, "
        "`confounded`, `unequal_variance` or `scale_dependent`."
    )
    direction: str | None = column("Sign of the signed test: `synergy` or `buffering`.")
    threshold: float | None = column(
        "P-value threshold of the score on which the verdict is based."
    )
    p: float | None = column(
        "P-value of the signed test on its least significant scale, corrected over thresholds."
    )
    single_index_p: float | None = column(
        "P-value against every model in which the trait is a function of one additive index and "
        "noise. `supported` requires at most 0.05."
    )
    single_index_ratio: float | None = column(
        "Statistic of the single-index test, divided by its expectation under that null."
    )
    single_index_threshold: float | None = column(
        "P-value threshold of the most accurate score, which the single-index test uses."
    )
    single_index_reason: str | None = column("Reason why the single-index test could not run.")
    n_tested_variants: int | None = column("Number of variants in the single-index statistic.")
    n_large_variants: int | None = column(
        "Number of variants with a large effect, which that test fits in its null model."
    )
    verdict_fdr: float | None = column(
        "Benjamini-Hochberg false discovery rate (FDR) over the study's traits, of the larger of "
        "`p` and `single_index_p`. `supported` requires at most 0.05."
    )
    accuracy: float | None = column("Largest correlation of the score with the trait.")
    power: float | None = column(
        "Power on the raw scale to detect an effect like that in the paper's simulations."
    )
    fdr: float | None = column(
        "The paper's statistic: the smallest Benjamini-Hochberg false discovery rate (FDR) of "
        "the chromosome-pair test over thresholds."
    )
    fdr_across_traits: float | None = column(
        "`fdr` after a second Benjamini-Hochberg correction, over the study's traits."
    )
    paper_threshold: float | None = column(
        "Threshold at which the chromosome-pair test has its smallest p-value."
    )
    explained: float | None = column(
        "Proportion of variance that the score explains at `paper_threshold`."
    )
    permutation_p: float | None = column(
        "Proportion of permutations with an equally small p-value at any threshold. A binary trait "
        "uses a logistic score test for the observed and for the permuted residuals."
    )


class _ScoreTestColumns(ResultTable):
    """The columns of one test of a polygenic score."""

    trait: str = key(TRAIT)
    test: str = key(
        "Test: `even_odd` (gamma), `signed` (the sum of the products of all chromosome pairs), "
        "`chromosome_pairs` (the products of all pairs, jointly), `theta` (the odd-chromosome "
        "score regressed on the even-chromosome score) or `accuracy` (a correlation)."
    )
    scale: str = key(
        "Scale of the trait. `paper` is trimmed and rank-normalised, with model-based standard "
        "errors. `raw`, `rank_normal` and `link` are untrimmed, with robust standard errors. "
        "`ordinary` is raw, with model-based standard errors. `log_odds` is for a binary trait."
    )
    threshold: float = key(SCORE_THRESHOLD)
    n: int = column("Number of samples.")
    n_variants: float = column(
        "Number of variants in the score, averaged over cross-validation folds."
    )
    df: int = column("Degrees of freedom: the number of terms tested.")
    estimate: float | None = column(
        "Effect per unit of the standardised product, in trait standard deviations or log odds."
    )
    se: float | None = column(_ESTIMATE_SE)
    neglog10p: float | None = column("-log10 p, not corrected for multiple testing.")


class CeTests(_ScoreTestColumns, table=True):
    """Every test of each trait's scores."""

    __tablename__ = "ce_tests"


class CeExternalTests(_ScoreTestColumns, table=True):
    """Every test of the external scores, for a trait that also has cross-validated scores."""

    __tablename__ = "ce_external_tests"


class CePairs(ResultTable, table=True):
    """Each pair of chromosomes in the paper's joint model, at the best threshold."""

    __tablename__ = "ce_pairs"

    trait: str = key(TRAIT)
    chrom_a: str = key(
        "First chromosome; or a group of consecutive chromosomes, if there are over 40."
    )
    chrom_b: str = key("Second chromosome or group, which is later in genome order.")
    rank_a: int = column("Rank of `chrom_a` in genome order.")
    rank_b: int = column("Rank of `chrom_b` in genome order.")
    estimate: float = column("Coefficient of the product of the two standardised scores.")
    se: float = column(_ESTIMATE_SE)
    theta: float | None = column(
        "Correlation of the two scores given the covariates. Population structure and assortative "
        "mating make it positive."
    )
    theta_se: float | None = column("Standard error (SE) of `theta`, for unrelated samples.")
    external_estimate: float | None = column(
        "The same coefficient for the external score, at that score's best threshold."
    )
    external_se: float | None = column("Standard error of `external_estimate`.")


class CeReplication(ResultTable, table=True):
    """Agreement between the chromosome-pair estimates of external and cross-validated scores.

    The external estimates are regressed through the origin on the cross-validated estimates.
    """

    __tablename__ = "ce_replication"

    trait: str = key(TRAIT)
    score: str = column("Name of the external score.")
    verdict: str = column(
        "Verdict from the external score alone, not corrected across traits; see `ce_traits`."
    )
    fdr: float = column(
        "False discovery rate (FDR) from the external score alone; see `ce_traits`."
    )
    n_pairs: int = column("Number of chromosome pairs that both scores have.")
    slope: float = column("Regression slope.")
    se: float = column("Standard error (SE) of `slope`.")
    neglog10p: float = column("-log10 p of the paper's test, against a slope of 0.")
    null_slope: float = column(
        "Slope expected without epistasis, because both estimates use the trait values of the "
        "same samples."
    )
    adjusted_neglog10p: float = column(
        "-log10 of the one-sided p-value for a slope above `null_slope`."
    )


class CeGrid(ResultTable, table=True):
    """The trait mean by quantiles of the even- and odd-chromosome scores.

    The scores are those at the threshold on which the verdict is based.
    """

    __tablename__ = "ce_grid"

    trait: str = key(TRAIT)
    even: int = key("Quantile group of the even-chromosome score, from 1.")
    odd: int = key("Quantile group of the odd-chromosome score, from 1.")
    n: int | None = column(
        "Number of samples; NULL if suppressed to protect a group of fewer than 5."
    )
    mean: float | None = column("Trait mean, adjusted for covariates.")
    se: float | None = column(MEAN_SE)


class CeTissues(ResultTable, table=True):
    """The paper's tissue-specific tests, for traits with `fdr` below 0.1 or a `supported` verdict.

    They use only the paper's scale, and get no verdict.
    """

    __tablename__ = "ce_tissues"

    trait: str = key(TRAIT)
    external: bool = key("Whether the test uses the external score of a trait that has two scores.")
    tissue: str = key("Tissue name.")
    other_tissue: str = key(
        "Second tissue of a pair; empty for a test of one tissue against the whole genome."
    )
    explained: float | None = column(
        "Proportion of variance that a single tissue's score explains."
    )
    df: int = column("Degrees of freedom: the number of products tested.")
    enrichment_z: float = column(
        "Z-score of the sum of the products. It is positive if the tissue has more coordination "
        "in the trait's direction than the rest of the genome. It is negative if it has less, "
        "which the paper's test also finds significant."
    )
    neglog10p: float = column("-log10 p, not corrected for multiple testing.")
    significant: bool = column(
        "Whether the test is significant after correcting for the number of tissues, or for all "
        "tissue pairs tested in any trait."
    )


class CeTissuePermutations(ResultTable, table=True):
    """Each single tissue's test with its scores permuted among the samples: a negative control."""

    __tablename__ = "ce_tissue_permutations"

    trait: str = key(TRAIT)
    external: bool = key("Whether the test uses the external score; see `ce_tissues`.")
    tissue: str = key("Tissue name.")
    permutation: int = key("Number of the permutation, from 1.")
    neglog10p: float = column("-log10 p. The p-values are uniform if the test is calibrated.")
