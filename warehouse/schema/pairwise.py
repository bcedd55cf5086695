"""The exhaustive scan of variant pairs, and marginal epistasis tests."""

from warehouse.schema.base import PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM,
    CHROM_RANK,
    COMPLETE_CASES,
    EFFECT_ALLELE,
    NEGLOG10P,
    POS,
    SE,
    TRAIT,
    VARIANT,
)


class PairScans(ResultTable, table=True):
    """One row per trait for which variant pairs were scanned."""

    __tablename__ = "pair_scans"

    trait: str = key(TRAIT)
    model: str = column("Model: `mixed`, `mixed logistic`, `linear` or `logistic`.")
    scale: str | None = column(
        "Scale of the trait in the scan: `original`, `log_odds`, or `rank_rescaled` (normal scores "
        "with the trait's winsorized variance). NULL is `original` or `log_odds`."
    )
    n: int = column(COMPLETE_CASES)
    n_variants: int = column("Number of variants in at least one pair.")
    n_tested: int = column(
        "Number of tests for which a pair has enough genotype combinations. A pair that gets both "
        "tests counts twice."
    )
    threshold: float = column(
        "Significance threshold, as -log10 of the Bonferroni level 0.05 / `n_tested`."
    )
    n_significant: int = column("Number of pairs at or above the threshold.")
    n_findings: int = column(
        "Number of significant pairs that no stronger pair explains through linkage "
        "disequilibrium (LD)."
    )


class Pairwise(ResultTable, table=True):
    """Every significant variant pair, and the strongest non-significant pairs.

    `beta`, `se` and `neglog10p` are of the additive test: the product of the two dosages, given
    both dosages and the covariates. The genotypic test treats each variant as a factor.
    """

    trait: str = key(TRAIT)
    variant_a: str = key("ID of the variant that comes first in genome order.")
    variant_b: str = key("ID of the other variant.")
    chrom_a: str = column(CHROM)
    pos_a: int = column(POS)
    effect_allele_a: str = column(EFFECT_ALLELE)
    chrom_b: str = column(CHROM)
    pos_b: int = column(POS)
    effect_allele_b: str = column(EFFECT_ALLELE)
    n: int = column("Number of samples with both genotypes.")
    beta: float | None = column(
        "Effect per unit of the product, on the scale in `pair_scans.scale`; NULL if it rests on "
        "fewer than 5 carriers."
    )
    se: float | None = column(SE)
    neglog10p: float = column(NEGLOG10P)
    genotypic_df: int | None = column(
        "Degrees of freedom of the genotypic test: 4, less one for each empty genotype combination."
    )
    genotypic_neglog10p: float | None = column(
        "-log10 p of the genotypic test. NULL if it was not run: the pair has too few genotype "
        "combinations, or is not significant and fits the additive test about as well."
    )
    test: str | None = column("The stronger test: `additive` or `genotypic`. NULL is `additive`.")
    significant: bool = column(
        "Whether `test` is significant after correcting for every test of every pair."
    )
    interaction_id: str | None = column(
        "For a significant pair, the row of `interactions` that represents it."
    )


class PairChromosomes(ResultTable, table=True):
    """The range of positions that the scan covers on each chromosome."""

    __tablename__ = "pair_chromosomes"

    chrom: str = key(CHROM)
    chrom_rank: int = column(CHROM_RANK)
    first_pos: int = column("Position of the first scanned variant.")
    last_pos: int = column("Position of the last scanned variant.")


class _MarginalTest(ResultTable):
    """The columns of one variant's marginal epistasis test."""

    trait: str = key(TRAIT)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    z: float = column("Standardised score statistic of the variant's epistatic variance component.")
    neglog10p: float = column("-log10 of the one-sided p-value.")
    significant: bool = column(
        "Whether the variant is significant after correcting for every variant tested."
    )
    lead_variant: str | None = column(
        "For a significant variant, the strongest one that is in linkage disequilibrium with it."
    )
    verdict: str | None = column(
        "Verdict on `lead_variant`, with the values of `interactions.verdict`. NULL if the variant "
        "is not significant, or is beyond the trait's 20 strongest leads."
    )
    failed_check: str | None = column("The check that decided a verdict other than `supported`.")


class MarginalEpistasis(_MarginalTest, table=True):
    """Tests of whether each variant interacts with all the other chromosomes together."""

    __tablename__ = "marginal_epistasis"

    q_value: float | None = column(
        "Lowest false discovery rate, over all of the study's traits, at which `lead_variant` is a "
        "discovery. NULL unless it passes every other check."
    )


class MarginalTests(_MarginalTest, PrivateTable, table=True):
    """The rows of `marginal_epistasis` before their verdicts are corrected across traits."""

    __tablename__ = "marginal_tests"
