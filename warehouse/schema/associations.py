"""Single-variant association tests (GWAS), and the summary tables from which plots are drawn."""

from warehouse.schema.base import ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM,
    CHROM_RANK,
    EFFECT_ALLELE,
    NEGLOG10P,
    POS,
    SE,
    TRAIT,
    VARIANT,
)

RAW_BETA = (
    "Change in the untransformed trait per copy of the effect allele, if `scans.scale` is a rank "
    "scale; otherwise NULL."
)
RAW_SE = "Standard error of `raw_beta`. It assumes normal residuals, so do not test with it."


class _AssociationColumns(ResultTable):
    """The columns of one test of one trait and one variant."""

    trait: str = key(TRAIT)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    other_allele: str | None = column("Non-effect allele; NULL if an imported file omits it.")
    eaf: float | None = column("Effect allele frequency (EAF) among the tested samples.")
    n: int | None = column("Number of samples tested.")
    beta: float | None = column(
        "Change in the trait per copy of the effect allele, on the scale in `scans.scale`."
    )
    se: float | None = column(SE)
    neglog10p: float | None = column(NEGLOG10P)
    z: float | None = column("Signed test statistic, if an imported file has no `beta`.")
    raw_beta: float | None = column(RAW_BETA)
    raw_se: float | None = column(RAW_SE)


class Associations(_AssociationColumns, table=True):
    """One test per trait and variant. Variants below the analysis's `min_maf` have no row."""

    reason: str | None = column(
        "Reason why there is no estimate: `constant`, `too_few_samples`, `collinear` or "
        "`perfect_fit`. Or `p_underflow` if an imported p-value was 0, in which case `neglog10p` "
        "is a lower bound."
    )


class TopHits(_AssociationColumns, table=True):
    """The 100 strongest associations of each trait, and the strongest on each chromosome."""

    __tablename__ = "top_hits"

    rank: int | None = column(
        "Rank within the trait, from 1 for the strongest; NULL beyond the first 100."
    )
    leads_chromosome: bool = column(
        "Whether this is the trait's strongest association on its chromosome."
    )


class Scans(ResultTable, table=True):
    """One row per trait with associations."""

    trait: str = key(TRAIT)
    model: str = column(
        "Model: `mixed`, `mixed logistic`, `linear`, `logistic` or `imported (format)`."
    )
    n: int | None = column("Largest sample size of any test.")
    n_tests: int = column("Number of variants with a p-value.")
    threshold: float = column(
        "Significance threshold, as -log10 of the Bonferroni level 0.05 / `n_tests`; or of 5e-8, "
        "if that level is larger or the scan is imported."
    )
    n_significant: int = column("Number of variants at or above the threshold.")
    max_neglog10p: float = column("-log10 p of the strongest association.")
    inflation: float = column("Genomic inflation factor (lambda), from the median p-value.")
    scale: str | None = column(
        "Scale of `beta`: `original`, `log_odds`, `rank_normal` (normal scores of variance 1) or "
        "`rank_rescaled` (normal scores with the trait's winsorized variance); NULL if imported."
    )
    test: str | None = column(
        "Test: `wald` or `score`, preceded by `robust ` if strong results allow for unequal "
        "variances, and followed by ` with saddlepoint` if they use the saddlepoint "
        "approximation; NULL if imported."
    )
    inflation_status: str | None = column(
        "`normal` if `inflation` is at most 1.2; `chance` if simulated null traits reach it; "
        "`linked_loci` if it is confined to chromosomes with a significant variant; otherwise "
        "`unexplained`. NULL if imported."
    )


class _CodingColumns(ResultTable):
    """The columns of one dominant, recessive or genotypic test."""

    trait: str = key(TRAIT)
    test: str = key(
        "`dominant` (at least one effect allele), `recessive` (two) or `genotypic` (2 df)."
    )
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    other_allele: str | None = column("Non-effect allele.")
    eaf: float = column("Effect allele frequency (EAF) among the tested samples.")
    n: int = column("Number of samples tested.")
    beta: float | None = column(
        "Difference between the two genotype groups, on the scale in `scans.scale`; NULL for a "
        "genotypic test."
    )
    se: float | None = column(SE)
    neglog10p: float = column(NEGLOG10P)


class CodingAssociations(_CodingColumns, table=True):
    """The non-additive tests in `gwas.tests`. A test needs 5 samples in each group it compares."""

    __tablename__ = "coding_associations"


class CodingHits(_CodingColumns, table=True):
    """The strongest non-additive association of each trait, test and chromosome."""

    __tablename__ = "coding_hits"

    significant: bool = column(
        "Whether p is below 0.05 divided by the trait's number of non-additive tests, or below "
        "5e-8 divided by its number of codings if that is larger."
    )


class ManhattanPoints(ResultTable, table=True):
    """Associations thinned for Manhattan plots.

    The strongest association in each cell of a grid is kept, so no peak is lost.
    """

    __tablename__ = "manhattan_points"

    trait: str = key(TRAIT)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    chrom_rank: int = column(CHROM_RANK)
    pos: int = column(POS)
    neglog10p: float = column(NEGLOG10P)


class _QqColumns(ResultTable):
    """The columns of one point of a quantile-quantile (QQ) plot."""

    trait: str = key(TRAIT)
    rank: int = key("Rank of the p-value, from 1 for the smallest.")
    observed: float = column("Observed -log10 p at that rank.")
    expected: float = column("Median -log10 p at that rank if all tests were null and independent.")
    expected_low: float = column("The 2.5% quantile of the same null distribution.")
    expected_high: float = column("The 97.5% quantile of the same null distribution.")


class QqPoints(_QqColumns, table=True):
    """Observed and expected -log10 p, thinned for quantile-quantile (QQ) plots."""

    __tablename__ = "qq_points"


class QqByFrequency(_QqColumns, table=True):
    """QQ plot points within minor allele frequency (MAF) classes.

    The classes start at 0, 0.01, 0.05 and 0.2.
    """

    __tablename__ = "qq_by_frequency"

    min_maf: float = key("Lower MAF bound of the class.")
    max_maf: float = column("Upper MAF bound of the class, at which the next class starts.")
    inflation: float = column("Genomic inflation factor (lambda) within the class.")


class VariantPositions(ResultTable, table=True):
    """An index from variant names to genomic positions, sorted by name.

    Use it to find a variant's position, and then filter the large tables by position. Above a
    million variants, IDs that contain their own position are not indexed.
    """

    __tablename__ = "variant_places"

    source: str = key("`genotypes` or `sumstats`.")
    rs: int | None = column("Numeric part of the rsID; NULL for any other ID.")
    name: str | None = column("Variant ID in lower case, if it is not an rsID.")
    chrom: str = key(CHROM)
    pos: int = key(POS)
