"""Heritability, genetic correlation and polygenic scores (PRS)."""

from warehouse.schema.base import PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM,
    CI_HIGH,
    CI_LOW,
    POS,
    SAMPLE,
    SCORE_NAME,
    SCORE_SOURCE,
    SCORE_THRESHOLD,
    TRAIT,
    VARIANT,
)


class Heritability(ResultTable, table=True):
    """SNP heritability: the proportion of a trait's variance that common variants explain.

    The variance is that which remains after adjusting for the covariates.
    """

    trait: str = key(TRAIT)
    method: str = key(
        "`reml` for restricted maximum likelihood (REML) in the mixed model, or `ldsc` for "
        "LD-score regression."
    )
    scale: str = column("`observed`, or `logistic` for the liability of a binary trait.")
    h2: float = column("Heritability estimate. With LD-score regression it can lie outside 0 to 1.")
    se: float = column("Standard error (SE) of `h2`.")
    ci_low: float = column(CI_LOW)
    ci_high: float = column(CI_HIGH)
    n_variants: int = column(
        "Number of variants in the genetic relationship matrix (GRM) or the regression."
    )
    n_effective: float | None = column(
        "Effective sample size: the number of unrelated samples that would give the power of the "
        "mixed model's tests."
    )
    intercept: float | None = column(
        "LD-score regression intercept. A value above 1 suggests confounding."
    )
    intercept_se: float | None = column("Standard error of `intercept`.")
    prevalence: float | None = column("Proportion of cases in the population, from the study file.")
    h2_liability: float | None = column(
        "`h2` of LD-score regression on the liability scale; NULL without `prevalence`."
    )
    h2_liability_se: float | None = column("Standard error of `h2_liability`.")


class LdScores(ResultTable, table=True):
    """The linkage disequilibrium (LD) score of each common variant in the LD reference."""

    __tablename__ = "ld_scores"

    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    ld_score: float = column(
        "Sum of the variant's unbiased r² with the nearby variants, including itself."
    )


class StratifiedHeritability(ResultTable, table=True):
    """Heritability by annotation, from one stratified LD-score regression on all annotations."""

    __tablename__ = "stratified_heritability"

    trait: str = key(TRAIT)
    annotation: str = key("Annotation name.")
    variant_share: float = column("Proportion of the variants that are in the annotation.")
    h2_share: float = column("Proportion of the heritability that those variants explain.")
    h2_share_se: float = column("Standard error of `h2_share`.")
    enrichment: float = column("Enrichment: `h2_share` divided by `variant_share`.")
    enrichment_se: float = column("Standard error of `enrichment`.")
    neglog10p: float = column(
        "-log10 p for equal heritability per variant inside and outside the annotation."
    )


class GeneticCorrelations(ResultTable, table=True):
    """One row per pair of a study's traits, from cross-trait LD-score regression."""

    __tablename__ = "genetic_correlations"

    trait_a: str = key(TRAIT)
    trait_b: str = key(TRAIT)
    rg: float | None = column(
        "Genetic correlation; NULL unless both heritabilities are clearly above 0."
    )
    se: float | None = column("Standard error (SE) of `rg`.")
    covariance: float = column("Genetic covariance of the standardised traits.")
    neglog10p: float = column("-log10 p for a genetic covariance of 0.")
    intercept: float = column(
        "Regression intercept, which differs from 0 when the traits share samples."
    )
    n_variants: int = column("Number of variants in the regression.")


class ScoreAccuracy(ResultTable, table=True):
    """The accuracy with which each polygenic score predicts a trait, given the covariates."""

    __tablename__ = "score_accuracy"

    trait: str = key(TRAIT)
    source: str = key(SCORE_SOURCE)
    score: str = key(SCORE_NAME)
    threshold: float = key(SCORE_THRESHOLD)
    n: int = column("Number of samples.")
    n_variants: float = column(
        "Number of variants in the score, averaged over cross-validation folds."
    )
    r: float | None = column(
        "Partial correlation of the score with the trait; NULL for a score with no variants."
    )
    se: float | None = column("Standard error (SE) of `r`.")
    r2: float | None = column("Square of `r`, or 0 if a cross-validated `r` is negative.")
    auc: float | None = column(
        "For a binary trait, the area under the ROC curve (AUC): the probability that a case has "
        "a higher score than a control."
    )


class ScoreMatches(ResultTable, table=True):
    """The number of each external score's variants that were matched or excluded."""

    __tablename__ = "score_matches"

    score: str = key(SCORE_NAME)
    chrom: str = key(CHROM)
    outcome: str = key("`matched`, or the reason for exclusion.")
    n: int = column("Number of variants.")


class Scores(PrivateTable, table=True):
    """The polygenic scores of each sample. Cross-validated scores are centred within each fold."""

    source: str = key(SCORE_SOURCE)
    score: str = key(SCORE_NAME)
    threshold: float = key(SCORE_THRESHOLD)
    chrom: str = key("`all` for the genome-wide score, or one chromosome.")
    sample: str = key(SAMPLE)
    value: float = column("Sum of the weights times the dosages.")


class Folds(PrivateTable, table=True):
    """The cross-validation fold in which each sample is held out. Relatives share a fold."""

    sample: str = key(SAMPLE)
    fold: int = column("Fold number, from 1.")
