"""The fitted null models of a GWAS, as its scans and later analyses receive them."""

from dataclasses import dataclass

from compute.core.arrays import FloatArray
from compute.gwas.traits import TraitScanModels
from compute.kinship.matrix import Kinship
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes


@dataclass(frozen=True)
class GwasNullModels:
    """The null models of a GWAS, with the inputs to which they were fitted.

    Attributes:
        genotypes: The study's genotypes.
        cohort: Its traits, with any PCs and conditioning variants among the covariates.
        traits: The trait names, which the keys in `models` index.
        models: The fitted models, for autosomes and for sex chromosomes.
        kinship: The GRM, or None unless the model is mixed.
        call_pattern_axes: The principal components of the missing calls, or None likewise.
    """

    genotypes: FilteredGenotypes
    cohort: Cohort
    traits: list[str]
    models: TraitScanModels
    kinship: Kinship | None
    call_pattern_axes: FloatArray | None
