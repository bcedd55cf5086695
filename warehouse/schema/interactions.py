"""The interactions that any method found, with the checks behind their verdicts."""

from warehouse.schema.base import NUMBER_LIST, TEXT_LIST, ResultTable, column, key
from warehouse.schema.descriptions import INTERACTION_ID, MEAN_SE, SE, TRAIT


class Interactions(ResultTable, table=True):
    """One row per interaction, whichever method found it.

    Estimates are for the product of the coded variants, in a mixed model that includes all
    lower-order products.
    """

    interaction_id: str = key(
        "ID of the interaction. It is unique across studies, and stable while the trait, method "
        "and variants are unchanged."
    )
    trait: str = column(TRAIT)
    method: str = column("Study key of the method that found the interaction, such as `pairwise`.")
    variants: list[str] = column("Variant IDs, in genome order.", type=TEXT_LIST)
    loci: list[str] = column(
        "Sorted locus names: the nearest genes, or else positions (`4:1500`, or `4:29.5cM` on a "
        "genetic map). Findings of one study whose variants are each in LD (r² ≥ 0.5) share the "
        "best one's names. lo-siRF names its own loci, and a knock-down gives the silenced genes.",
        type=TEXT_LIST,
    )
    degree: int = column("Order of the interaction: 2 for a pair, 3 for a triple, and so on.")
    verdict: str = column(
        "`supported`, or the first check that failed: `not_testable`, `not_significant`, "
        "`opposite_direction`, `too_few_carriers`, `missing_call_artefact`, `outlier_driven`, "
        "`explained_by_additive`, `confounded`, `unequal_variance`, `scale_dependent` or "
        "`suggestive`. Or `underpowered` if a check had the status `narrow`."
    )
    coding: list[str] = column(
        "Coding of each variant: `additive` or `dominance`; or `genotypic` for all, if the "
        "variants are tested as factors.",
        type=TEXT_LIST,
    )
    positions: list[str] = column("Position of each variant, as `chrom:pos`.", type=TEXT_LIST)
    effect_alleles: list[str] = column("Effect allele of each variant.", type=TEXT_LIST)
    other_alleles: list[str] = column("Non-effect allele of each variant.", type=TEXT_LIST)
    n: int = column(
        "Number of samples with the trait, the covariates and every genotype. For lo-siRF these "
        "are test samples, and for a knock-down it is the number of batches."
    )
    beta: float | None = column(
        "Change in the trait, or in its log odds, per unit of the product. NULL for a genotypic "
        "interaction, which has several coefficients."
    )
    se: float | None = column(SE)
    neglog10p: float | None = column("-log10 p, not corrected for multiple testing.")
    unrelated_neglog10p: float | None = column(
        "-log10 p when the samples are treated as unrelated."
    )
    n_tests: int = column(
        "Number of tests in the search that found the interaction; for lo-siRF, the number of "
        "sets tested; for a hypothesis, the length of its list."
    )
    distance: int | None = column(
        "Distance between the closest two variants that are on one chromosome."
    )
    cell_line: str | None = column(
        "Cell line of a double knock-down, whose trait is a cell feature; otherwise NULL."
    )
    df: int | None = column(
        "Degrees of freedom of the test: 1 for a product, and up to 4 for a genotypic pair.",
    )
    risk_scale: bool | None = column(
        "Whether a binary trait's p-values and checks are on the risk scale, because one genotype "
        "nearly fixes the trait (separation). `beta` is still in log odds.",
    )
    rank_scale: bool | None = column(
        "Whether the estimates and checks are on a skewed trait's normal scores, rescaled to its "
        "units, because the interaction is more significant there than as measured."
    )
    patterns: list[str] | None = column(
        "Classical terms that a pair's genotype means clearly show: `sign`, `synergistic` or "
        "`masking`. Mutual masking also has `complementary` (9:7) or `duplicate` (15:1).",
        type=TEXT_LIST,
    )
    q_value: float | None = column(
        "False discovery rate over all searches of the study. NULL for a hypothesis, and for a "
        "finding that does not pass every other check.",
    )
    covariates: list[str] | None = column(
        "The `covariates` of the method's section, which the checks use; NULL for all covariates.",
        type=TEXT_LIST,
    )


class InteractionChecks(ResultTable, table=True):
    """The checks that determine each interaction's verdict."""

    __tablename__ = "interaction_checks"

    interaction_id: str = key(INTERACTION_ID)
    name: str = key(
        "Name of the check: `testable`, `significance` (-log10 p), `carriers` (the size of the "
        "smallest genotype group), `linkage` (the largest r²), `study_wide` (the q-value), `batch` "
        "(a z-score of association between the variants); or a test of the interaction (a "
        "z-score): `direction`, `missing_calls`, `outliers`, `additive`, `relatedness`, "
        "`covariates`, `variance`, `scale` or `link`."
    )
    number: int = column("Position of the check in the checklist.")
    status: str = column(
        "`passed`, `failed`, `skipped`; `narrow` if the statistic is below the threshold but only "
        "slightly attenuated; or `reported` if the interaction is not significant, so that the "
        "statistic is not judged."
    )
    value: float | None = column(
        "Observed statistic. A z-score is positive when it has the sign of the interaction. For a "
        "genotypic interaction, its square is a chi-square on `interactions.df`."
    )
    needed: float | None = column(
        "Threshold: the minimum value that passes or, for `linkage`, `batch` and `study_wide`, "
        "the maximum."
    )
    evidence: float | None = column(
        "For `link`, the z-score of the interaction that the other loci predict through a "
        "nonlinear link. Below 1.645 they show no link, and the check passes."
    )


class InteractionTerms(ResultTable, table=True):
    """Every term of each interaction's model, for meta-analysis.

    Additive dosages are not centred here. A dominance column is the residual of the heterozygote
    indicator after regression on the dosage.
    """

    __tablename__ = "interaction_terms"

    interaction_id: str = key(INTERACTION_ID)
    term: int = key(
        "Term number, from 1: main effects, then pairs, and so on up to the interaction itself."
    )
    variants: list[str] = column(
        "Variants whose columns are multiplied in the term.", type=TEXT_LIST
    )
    beta: float = column("Regression coefficient.")
    se: float = column(SE)
    covariances: list[float] = column(
        "Covariance of `beta` with the coefficient of each term, in term order.", type=NUMBER_LIST
    )


class InteractionCells(ResultTable, table=True):
    """The trait mean by genotype combination, for each interaction.

    A group with fewer than 5 samples is suppressed, as is any other group from which it could be
    derived.
    """

    __tablename__ = "interaction_cells"

    interaction_id: str = key(INTERACTION_ID)
    cell: int = key("Index of the genotype combination.")
    dosages: list[float] = column(
        "Number of copies of each variant's effect allele.", type=NUMBER_LIST
    )
    genotypes: list[str] = column("Genotype of each variant, written as alleles.", type=TEXT_LIST)
    n: int | None = column("Number of samples with the combination; NULL if suppressed.")
    mean: float | None = column("Trait mean, not adjusted for covariates.")
    se: float | None = column(MEAN_SE)
    expected: float | None = column(
        "Mean expected without this interaction; for a pair, the mean under additivity."
    )
