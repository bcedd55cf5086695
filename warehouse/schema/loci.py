"""Associated loci, their regional plots, and their conditionally independent signals."""

from warehouse.schema.associations import RAW_BETA, RAW_SE
from warehouse.schema.base import ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM,
    EFFECT_ALLELE,
    NEGLOG10P,
    OTHER_ALLELE,
    POS,
    SE,
    TRAIT,
    VARIANT,
)

_LEAD_VARIANT = "Lead (most significant) variant of the locus, which identifies the locus."


class Loci(ResultTable, table=True):
    """Significant variants, clumped by linkage disequilibrium (LD) and merged by distance.

    Positions and estimates are those of the lead variant.
    """

    trait: str = key(TRAIT)
    lead_variant: str = key(_LEAD_VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    first_pos: int = column("Position of the first significant variant in the locus.")
    last_pos: int = column("Position of the last significant variant in the locus.")
    effect_allele: str = column(EFFECT_ALLELE)
    other_allele: str | None = column(OTHER_ALLELE)
    eaf: float | None = column("Effect allele frequency (EAF).")
    beta: float | None = column("Effect per copy of the effect allele.")
    se: float | None = column(SE)
    raw_beta: float | None = column(RAW_BETA)
    raw_se: float | None = column(RAW_SE)
    neglog10p: float = column(NEGLOG10P)
    n_significant: int = column("Number of significant variants in the locus.")
    n_clumps: int = column("Number of LD clumps in the locus.")
    nearest_gene: str | None = column(
        "Symbol, or else ID, of the gene nearest to the lead variant."
    )
    gene_distance: int | None = column("Distance to that gene in base pairs; 0 inside the gene.")
    known: bool | None = column(
        "Whether the locus is in the catalogue of known loci; NULL if no catalogue covers the "
        "trait."
    )
    known_as: str | None = column("Nearest catalogue entry, for a known locus.")


class Clumps(ResultTable, table=True):
    """The LD clump and the locus of every significant variant."""

    trait: str = key(TRAIT)
    variant: str = key(VARIANT)
    index_variant: str = column(
        "Index (most significant) variant of the clump, which identifies the clump."
    )
    lead_variant: str = column(_LEAD_VARIANT)


class LocusPoints(ResultTable, table=True):
    """Variants in and around each locus, for regional plots.

    Each locus has its 1,000 strongest variants and about 1,000 of the others.
    """

    __tablename__ = "locus_points"

    trait: str = key(TRAIT)
    lead_variant: str = key(_LEAD_VARIANT)
    variant: str = key(VARIANT)
    pos: int = column(POS)
    neglog10p: float = column(NEGLOG10P)
    r2: float | None = column("LD (r²) with the lead variant; NULL without genotypes.")


class Signals(ResultTable, table=True):
    """The variants of each locus that remain significant in a joint model."""

    trait: str = key(TRAIT)
    lead_variant: str = key(_LEAD_VARIANT)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    beta: float | None = column(
        "Effect conditional on the other signals; NULL if an imported file has only z-scores."
    )
    se: float | None = column(SE)
    neglog10p: float = column("-log10 p conditional on the other signals.")
    marginal_neglog10p: float = column("-log10 p of the single-variant test.")
    basis: str = column("Data for the joint model: `genotypes`, or `summary statistics` with LD.")
