"""A study's variants, samples, traits and covariates, and their quality control (QC)."""

from warehouse.schema.base import PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM,
    EAF,
    EFFECT_ALLELE,
    OTHER_ALLELE,
    POS,
    SAMPLE,
    TRAIT,
    VARIANT,
)

_BIN_LOW = "Lower edge of the bin. The first bin also counts values below it."
_BIN_HIGH = "Upper edge of the bin. The last bin also counts values above it."
_INPUT = "Input: a key of the study file, `growth of NAME`, `waveforms` or `scans`."


class Variants(ResultTable, table=True):
    """Every variant with stored genotypes."""

    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    other_allele: str = column(OTHER_ALLELE)
    eaf: float | None = column(EAF)
    call_rate: float = column("Proportion of non-missing genotypes among the samples that pass QC.")
    info: float | None = column(
        "Imputation quality (INFO) from the input file, or else R² estimated from the dosages."
    )
    hwe_neglog10p: float | None = column(
        "-log10 p of the Hardy-Weinberg equilibrium (HWE) exact test, where `min_hwe_p` applies."
    )
    dropped: str | None = column(
        "First `qc` filter that the variant fails, which excludes it from analyses; else NULL."
    )


class VariantCounts(ResultTable, table=True):
    """The number of variants that were kept, and that were excluded for each reason."""

    __tablename__ = "variant_counts"

    source: str = key("`genotypes` or `sumstats`.")
    trait: str = key("Trait of the imported summary statistics; empty for genotypes.")
    outcome: str = key("`kept`, or the reason for exclusion.")
    n: int = column("Number of variants, or of rows in an imported file.")


class QcHistograms(ResultTable, table=True):
    """Histograms of call rates and minor allele frequency (MAF)."""

    __tablename__ = "qc_histograms"

    measure: str = key("`variant_call_rate`, `sample_call_rate` or `maf`.")
    low: float = key(_BIN_LOW)
    high: float = column(_BIN_HIGH)
    n: int = column("Number of variants or samples in the bin.")


class SampleCounts(ResultTable, table=True):
    """The number of samples in each input that were matched, or excluded for each reason."""

    __tablename__ = "sample_counts"

    source: str = key(_INPUT)
    outcome: str = key("`matched`, or the reason for exclusion.")
    n: int = column("Number of samples.")


class Traits(ResultTable, table=True):
    """One row per trait, summarised over the matched samples; and one per imported trait."""

    trait: str = key(TRAIT)
    kind: str = column(
        "`quantitative`, `binary` (coded 0 and 1), or `unknown` if an imported file does not say."
    )
    n: int | None = column("Number of samples with a value.")
    mean: float | None = column("Mean; NULL for fewer than 5 samples.")
    sd: float | None = column("Standard deviation (SD); NULL for fewer than 5 samples.")


class TraitHistograms(ResultTable, table=True):
    """A histogram of each quantitative trait. Every bin has at least 5 samples."""

    __tablename__ = "trait_histograms"

    trait: str = key(TRAIT)
    low: float = key(_BIN_LOW)
    high: float = column(_BIN_HIGH)
    n: int = column("Number of samples in the bin.")


class Samples(PrivateTable, table=True):
    """The samples of each input, with the IDs that its file gives them."""

    source: str = key(_INPUT)
    sample: str = key(SAMPLE)
    number: int = column("Index of the sample in the file, from 0.")
    family: str | None = column("Family ID (FID), if the file has one.")
    individual: str = column("Individual ID (IID).")
    sex: str | None = column("`male` or `female`, if the input states it. A code of 1 means male.")
    cross_direction: int | None = column(
        "Direction of an experimental cross, 0 or 1 (R/qtl's `pgm`), if its files state it."
    )


class Genotypes(PrivateTable, table=True):
    """Every genotype, unpacked on demand.

    Filter by `variant`, because any other query unpacks every variant.
    """

    sample: str = key(SAMPLE)
    variant: str = key(VARIANT)
    dosage: float | None = column(
        "Number of copies of the effect allele; NULL for a missing genotype."
    )


class Phenotypes(PrivateTable, table=True):
    """Every trait value. A missing value has no row."""

    sample: str = key(SAMPLE)
    trait: str = key(TRAIT)
    value: float = column("Trait value; 0 or 1 for a binary trait.")


class Covariates(PrivateTable, table=True):
    """Every covariate value. A missing value has no row."""

    sample: str = key(SAMPLE)
    covariate: str = key(
        "Covariate name; `name=level` for the indicator of each level of a categorical covariate "
        "after the first."
    )
    value: float = column("Covariate value.")


class DroppedSamples(PrivateTable, table=True):
    """Genotyped samples that are excluded from every analysis."""

    __tablename__ = "dropped_samples"

    sample: str = key(SAMPLE)
    reason: str = column("Reason for exclusion.")
