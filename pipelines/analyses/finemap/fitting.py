"""Fit the loci of a study's own scans to its genotypes, and imported loci to an LD reference."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from compute.calls import Calls
from compute.core.arrays import IntArray
from compute.finemap.colocalisation import Signal
from compute.finemap.locus import LocusGenotypes, finemap_locus
from compute.finemap.mismatch import (
    MAX_CHECKED_VARIANTS,
    describe_unverified_reference,
    find_reference_mismatch,
    has_enough_frequencies,
)
from compute.genotypes.blocks import impute_mean_dosage, iter_variant_calls, read_dosages
from compute.genotypes.subsetting import subset_samples
from compute.gwas.traits import TraitScanModels
from compute.ld.correlation import LOCAL_LD_SAMPLES
from compute.mixed.models import iter_null_models
from compute.mixed.null import NullModel
from compute.polygenic.shrinkage import MIN_RELATIVE_SAMPLE_SIZE
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.finemap.regions import MappedSet, Region, describe_withheld, tabulate_sets
from pipelines.framework.tables import RowsByTable

# Above either limit, a region keeps its most significant variants.
MAX_REGION_VARIANTS = 20_000
MAX_REGION_GENOTYPES = 1_000_000_000
MAX_OMITTED_PROBABILITY = 0.5
GENOTYPE_BASIS, SUMMARY_BASIS = "genotypes", "summary statistics"
_UNVERIFIED_REFERENCE_REASON = describe_unverified_reference("finemap")


@dataclass(frozen=True)
class RegionFitter:
    """Fine-maps the regions of one source of associations.

    Attributes:
        genotypes: The study's genotypes, or the LD reference.
        models: The null models of the study's own scans, or None for imported results.
        traits: The traits that index `models`.
        max_signals: The maximum number of causal variants in a locus.
        same_ancestry: Whether to fit imported loci that lack allele frequencies.
    """

    genotypes: FilteredGenotypes
    models: TraitScanModels | None
    traits: list[str]
    max_signals: int
    same_ancestry: bool

    def __call__(self, regions: list[Region]) -> list[RowsByTable]:
        """Return the rows of `regions`. With `models`, they must be in one LOCO group."""
        if self.models is None:
            return [self._fit_region(region, None) for region in regions]
        marker = find_lead_marker(regions[0])
        fitted = self.models.get_models(is_autosomal=self.genotypes.is_autosomal[marker]).models
        traits = list(dict.fromkeys(region.locus["trait"] for region in regions))
        null_models: Iterable[NullModel] = iter_null_models(
            [fitted.fitted[self.traits.index(trait)] for trait in traits],
            self.genotypes.loco_groups[marker],
        )
        return [
            self._fit_region(region, null_model)
            for trait, null_model in zip(traits, null_models, strict=True)
            for region in regions
            if region.locus["trait"] == trait
        ]

    def _fit_region(self, region: Region, null_model: NullModel | None) -> RowsByTable:
        reference = self.genotypes.ld_reference.thin_samples(LOCAL_LD_SAMPLES)
        samples = null_model.outcome.samples if null_model else reference.samples
        basis = GENOTYPE_BASIS if null_model else SUMMARY_BASIS
        rows = _select_modelled_rows(region.rows, len(samples), is_imported=null_model is None)
        omitted = _estimate_omitted_probability(region.rows, rows)
        if omitted > MAX_OMITTED_PROBABILITY:
            reason = (
                "its strongest variants have no effect estimate, few samples, or no unambiguous "
                "match in the LD reference"
            )
            return describe_withheld(region, basis, reason, omitted)

        z = (rows["signed_z"] * rows["sign"]).to_numpy(float)
        calls = self._read_calls(rows["marker"].to_numpy(), samples)
        if null_model:
            # A binary trait's p-values are corrected for imbalance, which its raw scores are not.
            effects, sets = finemap_locus(
                LocusGenotypes(calls, null_model),
                z if null_model.outcome.is_binary else None,
                effect_count=self.max_signals + region.neighbour_count,
            )
        else:
            z = _convert_to_score_z(rows) * rows["sign"].to_numpy()
            if mismatch := self._find_mismatch(rows, z, samples):
                reason = f"the LD reference does not fit the statistics: {mismatch}"
                return describe_withheld(region, basis, reason, omitted)
            if not (self.same_ancestry or has_enough_frequencies(rows["eaf"].to_numpy(float))):
                return describe_withheld(region, basis, _UNVERIFIED_REFERENCE_REASON, omitted)
            effects, sets = finemap_locus(
                LocusGenotypes.from_reference(calls),
                z,
                is_in_sample=False,
                effect_count=self.max_signals + region.neighbour_count,
            )
        signs = np.sign(effects.z) * rows["sign"].to_numpy()
        mapped_sets = [
            MappedSet(
                each.variants,
                each.coverage,
                Signal(effects.log_bfs[each.effect], signs[each.effect]),
                each.purity,
                each.log_bf,
            )
            for each in sets
        ]
        return tabulate_sets(
            region, rows, effects.pips, mapped_sets, basis=basis, omitted_probability=omitted
        )

    def _read_calls(self, markers: IntArray, samples: IntArray) -> Calls:
        blocks = iter_variant_calls(self.genotypes.source, markers)
        return Calls.concatenate([subset_samples(block, samples) for block in blocks])

    def _find_mismatch(self, rows: pd.DataFrame, z: np.ndarray, samples: IntArray) -> str | None:
        checked = np.argsort(-np.abs(z), kind="stable")[:MAX_CHECKED_VARIANTS]
        dosages = read_dosages(self.genotypes.source, rows["marker"].to_numpy()[checked], samples)
        return find_reference_mismatch(
            z[checked], impute_mean_dosage(dosages), rows["eaf"].to_numpy(float)[checked]
        )


def find_lead_marker(region: Region) -> int:
    """Return the index of the lead variant of `region` in the genotypes."""
    is_lead = region.rows["variant"] == region.locus["lead_variant"]
    return int(region.rows["marker"][is_lead].iloc[0])


def _select_modelled_rows(
    rows: pd.DataFrame, sample_count: int, *, is_imported: bool
) -> pd.DataFrame:
    """Return the `rows` that can be modelled, in the order of the genotypes."""
    is_usable = (rows["sign"] != 0) & rows["signed_z"].notna()
    if is_imported:
        is_usable &= ~(rows["n"] < MIN_RELATIVE_SAMPLE_SIZE * rows["n"].median()).fillna(False)
    max_count = min(MAX_REGION_VARIANTS, MAX_REGION_GENOTYPES // sample_count)
    strongest = rows[is_usable].nlargest(max_count, "neglog10p")
    return strongest.drop_duplicates("marker").sort_values("marker")


def _estimate_omitted_probability(all_rows: pd.DataFrame, modelled_rows: pd.DataFrame) -> float:
    """Return the probability, given one causal variant, that the locus's is not modelled."""
    own_rows = all_rows[all_rows["is_own"]]
    probabilities = special.softmax(own_rows["neglog10p"].to_numpy(float) * np.log(10))
    return float(probabilities[~own_rows.index.isin(modelled_rows.index)].sum())


def _convert_to_score_z(rows: pd.DataFrame) -> np.ndarray:
    """Return imported z-scores relative to the trait's total variance, where `n` is known."""
    z = rows["signed_z"].to_numpy(float)
    return z / np.sqrt(1 + np.nan_to_num(z**2 / rows["n"].to_numpy(float, na_value=np.nan)))
