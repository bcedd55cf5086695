"""Quantitative trait locus (QTL) mapping in crosses. Positions are in centimorgans (cM)."""

from warehouse.schema.base import PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM_RANK,
    COMPLETE_CASES,
    MEAN_SE,
    SAMPLE,
    TRAIT,
    VARIANT,
)

_CHROM = "Chromosome, without the `chr` prefix."
_CHROM_A = "Chromosome of the first QTL."
_CHROM_B = "Chromosome of the second QTL, which is not earlier in genome order."
_PEAK_POSITION = "Position of the peak, in cM."
_PERMUTATIONS = "Number of permutations."


class QtlScans(ResultTable, table=True):
    """One row per trait with a single-QTL genome scan."""

    __tablename__ = "qtl_scans"

    trait: str = key(TRAIT)
    cross_type: str = column("Design of the cross, as R/qtl2 names it, or `fullsib`.")
    model: str = column("Model: `mixed`, `linear` or `logistic`.")
    transform: str = column("Transformation of the trait: `none` or `rank_normal`.")
    n: int = column(COMPLETE_CASES)
    n_permutations: int = column(_PERMUTATIONS)
    n_strata: int = column("Number of strata, by call rate and by sex, that are permuted apart.")
    alpha: float = column("Genome-wide significance level.")
    threshold: float | None = column(
        "LOD score above which a peak is significant; NULL with too few permutations."
    )
    lod_drop: float = column("Fall in the LOD score that defines the support intervals.")


class QtlChromosomes(ResultTable, table=True):
    """The chromosomes of each trait's genome scan."""

    __tablename__ = "qtl_chromosomes"

    trait: str = key(TRAIT)
    chrom: str = key(_CHROM)
    chrom_rank: int = column(CHROM_RANK)
    first_cm: float = column("First position, in cM.")
    last_cm: float = column("Last position, in cM.")
    df: int = column("Degrees of freedom of a QTL's effect.")
    h2: float | None = column("Heritability due to the other chromosomes, under the mixed model.")


class QtlLod(ResultTable, table=True):
    """The LOD curve of each trait, at markers and pseudomarkers."""

    __tablename__ = "qtl_lod"

    trait: str = key(TRAIT)
    chrom: str = key(_CHROM)
    position_cm: float = key("Position in cM. Markers that share one are set 1e-10 cM apart.")
    marker: str | None = column("Variant ID of the marker; NULL between markers.")
    lod: float = column("log10 of the likelihood ratio of a QTL here to no QTL.")


class QtlPeaks(ResultTable, table=True):
    """The highest peak of each chromosome, and any further ones that `peak_drop` separates."""

    __tablename__ = "qtl_peaks"

    trait: str = key(TRAIT)
    chrom: str = key(_CHROM)
    position_cm: float = key(_PEAK_POSITION)
    marker: str = column("Variant ID of the nearest marker.")
    lod: float = column("LOD score.")
    p: float | None = column("Genome-wide p-value by permutation; NULL without permutations.")
    significant: bool = column("Whether `p` is at most `qtl_scans.alpha`.")
    ci_low_cm: float = column("Start of the LOD-drop support interval, in cM.")
    ci_high_cm: float = column("End of the LOD-drop support interval, in cM.")
    bayes_low_cm: float = column("Start of the 95% Bayes credible interval, in cM.")
    bayes_high_cm: float = column("End of the 95% Bayes credible interval, in cM.")


class QtlEffects(ResultTable, table=True):
    """The trait's mean by genotype or founder, at each significant peak and at the highest one."""

    __tablename__ = "qtl_effects"

    trait: str = key(TRAIT)
    chrom: str = key(_CHROM)
    position_cm: float = key(_PEAK_POSITION)
    genotype: str = key("Genotype, or founder in a multi-parent population.")
    rank: int = column("Index of the genotype or founder, from 0.")
    n: float | None = column("Expected number of samples; NULL where `mean` is.")
    mean: float | None = column(
        "Least-squares mean at the average covariates; NULL if it would describe under 5 samples."
    )
    se: float | None = column(MEAN_SE)


class QtlPairScans(ResultTable, table=True):
    """One row per trait with a two-QTL scan. A threshold is NULL with too few permutations."""

    __tablename__ = "qtl_pair_scans"

    trait: str = key(TRAIT)
    n_pairs: int = column("Number of pairs of positions.")
    n_permutations: int = column(_PERMUTATIONS)
    bin_cm: float = column("Width of the bins of `qtl_pair_lod`, in cM.")
    threshold_full: float | None = column("Genome-wide threshold of `lod_full`.")
    threshold_add: float | None = column("Genome-wide threshold of `lod_add`.")
    threshold_int: float | None = column("Genome-wide threshold of `lod_int`.")
    threshold_fv1: float | None = column("Genome-wide threshold of `lod_fv1`.")
    threshold_av1: float | None = column("Genome-wide threshold of `lod_av1`.")


class QtlPairs(ResultTable, table=True):
    """The best two-QTL models of each pair of chromosomes, with permutation p-values."""

    __tablename__ = "qtl_pairs"

    trait: str = key(TRAIT)
    chrom_a: str = key(_CHROM_A)
    chrom_b: str = key(_CHROM_B)
    position_a_cm: float = column("Position of the first QTL in the best full model, in cM.")
    position_b_cm: float = column("Position of the second QTL in the best full model, in cM.")
    additive_a_cm: float = column("Position of the first QTL in the best additive model, in cM.")
    additive_b_cm: float = column("Position of the second QTL in the best additive model, in cM.")
    lod_full: float = column("LOD score of the best model of two interacting QTL.")
    lod_add: float = column("LOD score of the best model of two additive QTL.")
    lod_int: float = column("`lod_full` less `lod_add`: the evidence of an interaction.")
    lod_fv1: float = column("`lod_full` less that of the best single QTL on either chromosome.")
    lod_av1: float = column("`lod_add` less that of the best single QTL on either chromosome.")
    p_full: float | None = column("Genome-wide p-value of `lod_full`.")
    p_add: float | None = column("Genome-wide p-value of `lod_add`.")
    p_int: float | None = column("Genome-wide p-value of `lod_int`.")
    p_fv1: float | None = column("Genome-wide p-value of `lod_fv1`.")
    p_av1: float | None = column("Genome-wide p-value of `lod_av1`.")
    significant: bool = column("Whether `p_int` is at most `qtl_scans.alpha`.")
    marker_a: str | None = column("For a significant pair, the marker that the verdict tests.")
    marker_b: str | None = column("The same for the second QTL.")


class QtlPairLod(ResultTable, table=True):
    """The two-QTL scan for a heat map: the highest LOD scores between each two bins."""

    __tablename__ = "qtl_pair_lod"

    trait: str = key(TRAIT)
    chrom_a: str = key(_CHROM_A)
    position_a_cm: float = key("Start of the first bin, in cM.")
    chrom_b: str = key(_CHROM_B)
    position_b_cm: float = key("Start of the second bin, in cM.")
    lod_full: float = column("Highest LOD score of two interacting QTL.")
    lod_add: float = column("Highest LOD score of two additive QTL.")
    lod_int: float = column("Highest difference between the two at one pair of positions.")


class QtlMarkerProblems(ResultTable, table=True):
    """Markers that fail a map diagnostic. They stay in the scans."""

    __tablename__ = "qtl_marker_problems"

    variant: str = key(VARIANT)
    problem: str = key("`segregation distortion` or `misplaced`.")
    linked_variant: str | None = column("The distant marker that a misplaced one is closest to.")


class QtlImputedCalls(PrivateTable, table=True):
    """The expected dosage of each missing call at a mapped marker, given the flanking markers."""

    __tablename__ = "qtl_imputed_calls"

    variant: str = key(VARIANT)
    sample: str = key(SAMPLE)
    dosage: float = column("Expected number of copies of the effect allele.")
