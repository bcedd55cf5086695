"""Mean growth curves by genotype, at the variants that iFORM selected for a growth trait."""

import numpy as np
import pandas as pd

from compute.core.arrays import DosageArray, IntArray
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import count_genotype_classes, dichotomize_genotypes
from compute.growth.curves import compute_genotype_curves
from compute.iform import IformFit
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.growth.analysis import SampleCurves
from pipelines.analyses.verdicts.terms import format_genotype
from pipelines.framework.tables import RowsByTable
from warehouse.schema.growth import GrowthCurves, GrowthEffects

_MAX_CANDIDATE_VARIANTS = 30


def build_growth_curve_rows(
    fit: IformFit, genotypes: FilteredGenotypes, sample_indices: IntArray, curves: SampleCurves
) -> RowsByTable:
    """Return one trait's rows of `growth_curves` and `growth_effects`.

    Args:
        fit: The trait's iFORM model.
        genotypes: The study's genotypes.
        sample_indices: The samples that have a value of the trait.
        curves: The growth curves of which the trait is a parameter.

    Returns:
        No rows if no variants divide the samples into groups that are large enough to publish.
    """
    candidates = _rank_variants(fit)
    dosages = read_dosages(genotypes.source, candidates, sample_indices)
    result = compute_genotype_curves(dosages, curves.values[sample_indices])
    if result is None:
        return {}

    variants = genotypes.variant_frame.iloc[candidates[result.variants]]
    class_labels = [
        _label_genotype_classes(variant, dosages[index], genotypes.source.ploidy)
        for variant, index in zip(variants.to_dict("records"), result.variants, strict=True)
    ]
    combination_count, term_count = len(result.classes), len(result.terms)
    means = {
        "combination": range(1, combination_count + 1),
        "variants": [list(variants["variant"])] * combination_count,
        "genotypes": [
            [labels[is_upper] for labels, is_upper in zip(class_labels, combination, strict=True)]
            for combination in result.classes
        ],
        "n": result.sample_counts,
        "times": [curves.times] * combination_count,
        "means": list(result.means),
        "errors": list(result.standard_errors),
    }
    effects = {
        "term": range(1, term_count + 1),
        "variants": [list(variants["variant"].iloc[list(term)]) for term in result.terms],
        "times": [curves.times] * term_count,
        "effects": list(result.effects),
        "errors": [result.effect_standard_errors] * term_count,
    }
    return {GrowthCurves: pd.DataFrame(means), GrowthEffects: pd.DataFrame(effects)}


def _rank_variants(fit: IformFit) -> IntArray:
    """Return the variants of the model's terms, highest degree first, and then of its path."""
    model_terms = fit.terms.sort_values(["degree", "neglog10p"], ascending=False)["variants"]
    terms = [*model_terms, *fit.path["variants"]]
    variant_indices = list(dict.fromkeys(variant for term in terms for variant in term))
    return np.array(variant_indices[:_MAX_CANDIDATE_VARIANTS], int)


def _label_genotype_classes(
    variant: dict[str, str], dosages: DosageArray, ploidy: int
) -> dict[bool, str]:
    """Return the observed genotypes in a variant's lower (False) and upper (True) class."""
    is_in_upper_class = dichotomize_genotypes(dosages[None])[0]
    labels = {}
    for is_upper in (False, True):
        counts = count_genotype_classes(dosages[None, is_in_upper_class == is_upper])[0]
        labels[is_upper] = " or ".join(
            format_genotype(variant, int(dosage), ploidy) for dosage in np.flatnonzero(counts)
        )
    return labels
