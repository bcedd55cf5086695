"""Effects that depend on context: on an exposure or a stratum, or as seen in a trait's variance."""

from warehouse.schema.base import ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM,
    CHROM_RANK,
    EFFECT_ALLELE,
    NEGLOG10P,
    OTHER_ALLELE,
    POS,
    SE,
    TRAIT,
    VARIANT,
)

_EXPOSURE = (
    "A numeric exposure's name; `name=level` for one level or environment against the others; or "
    "`environment` for the environmental index of repeated records."
)
_STRATUM = "Stratum, as `name=level`."


class _VariantColumns(ResultTable):
    """The columns that identify a trait and a tested variant."""

    trait: str = key(TRAIT)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    other_allele: str | None = column(OTHER_ALLELE)
    eaf: float = column("Effect allele frequency (EAF) among the tested samples.")
    n: int = column("Number of samples tested.")


class Gxe(_VariantColumns, table=True):
    """One test of gene-by-environment interaction per trait, exposure and testable variant."""

    exposure: str = key(_EXPOSURE)
    beta: float = column(
        "Interaction: the change in the effect of one effect allele per unit of the exposure, on "
        "the scale in `context_scans.scale`."
    )
    se: float = column(SE)
    neglog10p: float = column("-log10 p of the interaction.")
    joint_neglog10p: float | None = column(
        "-log10 p of the main effect and the interaction together, with 2 degrees of freedom; NULL "
        "for environments of repeated records."
    )
    main_beta: float | None = column(
        "Effect of one effect allele in the model without the interaction; NULL for environments."
    )
    main_se: float | None = column("Standard error of `main_beta`.")


class Vqtl(_VariantColumns, table=True):
    """One test of an effect on the variance, given the mean, per trait and testable variant."""

    beta: float = column(
        "Change in the residual variance per copy of the effect allele, as a proportion of that "
        "variance, on the scale in `context_scans.scale`."
    )
    se: float = column(SE)
    neglog10p: float = column(NEGLOG10P)


class StratumAssociations(_VariantColumns, table=True):
    """The GWAS within each stratum of `gwas.strata`. An untestable variant has no row."""

    __tablename__ = "stratum_associations"

    stratum: str = key(_STRATUM)
    beta: float = column(
        "Change in the trait per copy of the effect allele, on the scale in `context_scans.scale`."
    )
    se: float = column(SE)
    neglog10p: float = column(NEGLOG10P)


class StratumDifferences(_VariantColumns, table=True):
    """One test of equal effects in all strata, per trait and variant that two strata have."""

    __tablename__ = "stratum_differences"

    n_strata: int = column("Number of strata in which the variant was tested.")
    beta: float | None = column(
        "Effect in the second stratum minus that in the first, in the order of their names; NULL "
        "if the trait has more than two strata."
    )
    se: float | None = column(SE)
    neglog10p: float = column("-log10 p of Cochran's Q, with `n_strata` - 1 degrees of freedom.")


class _ScanColumns(ResultTable):
    """The columns that identify one scan of the genome."""

    trait: str = key(TRAIT)
    scan: str = key("`gxe`, `gxe_joint`, `vqtl`, `stratum` or `stratum_difference`.")
    term: str = key("The exposure, the stratum, the variable of the strata, or `variance`.")


class ContextScans(_ScanColumns, table=True):
    """One row per scan in `gxe`, `vqtl`, `stratum_associations` and `stratum_differences`."""

    __tablename__ = "context_scans"

    model: str = column("Model: `mixed`, `mixed logistic`, `linear` or `logistic`.")
    scale: str = column("Scale of the trait, as in `scans.scale`.")
    n: int = column("Largest sample size of any test.")
    n_tests: int = column("Number of variants with a p-value.")
    threshold: float = column(
        "Significance threshold, as -log10 p. The level is that of `scans.threshold`, divided by "
        "the trait's number of scans of this kind."
    )
    n_significant: int = column("Number of variants at or above the threshold.")
    inflation: float = column("Genomic inflation factor (lambda), from the median p-value.")
    inflation_status: str | None = column(
        "As `scans.inflation_status`; NULL for scans that include main effects."
    )
    mean: float | None = column("Mean of the exposure, at which `gxe.main_beta` applies.")
    sd: float | None = column("Standard deviation (SD) of the exposure.")
    lower_level: float | None = column("Lower value of an exposure that has exactly two.")
    upper_level: float | None = column("Upper value of such an exposure.")


class ContextHits(_ScanColumns, table=True):
    """The 100 strongest results of each context scan, and the strongest on each chromosome."""

    __tablename__ = "context_hits"

    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    other_allele: str | None = column(OTHER_ALLELE)
    eaf: float = column("Effect allele frequency (EAF) among the tested samples.")
    n: int = column("Number of samples tested.")
    beta: float | None = column("As in the scan's table; NULL for a test of several effects.")
    se: float | None = column(SE)
    neglog10p: float = column(NEGLOG10P)
    significant: bool = column("Whether it reaches `context_scans.threshold`.")
    leads_chromosome: bool = column("Whether it is the scan's strongest on its chromosome.")


class ContextPoints(_ScanColumns, table=True):
    """The context scans, thinned as in `manhattan_points`."""

    __tablename__ = "context_points"

    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    chrom_rank: int = column(CHROM_RANK)
    pos: int = column(POS)
    neglog10p: float = column(NEGLOG10P)


class ContextQqPoints(_ScanColumns, table=True):
    """The context scans' observed and expected -log10 p, thinned as in `qq_points`."""

    __tablename__ = "context_qq_points"

    rank: int = key("Rank of the p-value, from 1 for the smallest.")
    observed: float = column("Observed -log10 p at that rank.")
    expected: float = column("Median -log10 p at that rank if all tests were null and independent.")
    expected_low: float = column("The 2.5% quantile of the same null distribution.")
    expected_high: float = column("The 97.5% quantile of the same null distribution.")
