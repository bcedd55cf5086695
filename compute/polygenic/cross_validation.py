"""Cross-validated polygenic risk scores (PRS), whose weights never use the scored fold's trait."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genotypes.source import GenotypeSource
from compute.gwas.subsets import SubsetScans, scan_subsets
from compute.polygenic.scores import (
    ClumpAndThreshold,
    PartitionedPrs,
    PrsWeights,
    average_weights,
    compute_prs,
)
from compute.polygenic.shrinkage import fit_genotype_weights


@dataclass(frozen=True)
class FoldScans:
    """The association scans of each trait with each fold held out.

    Attributes:
        fold_samples: The sample indices of each fold.
        scans: The scan of trait t without fold f is row `t * n_folds + f`.
    """

    fold_samples: list[IntArray]
    scans: SubsetScans

    @classmethod
    def from_folds(
        cls,
        source: GenotypeSource,
        traits: FloatArray,
        covariates: FloatArray,
        folds: IntArray,
        *,
        min_maf: float = 0.01,
        runner: Runner | None = None,
    ) -> "FoldScans":
        """Run all the scans in one pass over the genotypes.

        Args:
            source: The genotypes.
            traits: Shape (n_samples, n_traits). NaN is missing.
            covariates: Shape (n_samples, n_covariates), without an intercept.
            folds: Each sample's fold, or -1 to exclude it. Relatives must share a fold.
            min_maf: Rarer variants are not tested.
            runner: Runs the scans.
        """
        fold_samples = [np.flatnonzero(folds == fold) for fold in np.unique(folds[folds >= 0])]
        n_folds = len(fold_samples)
        training_traits = np.repeat(np.where(folds[:, None] >= 0, traits, np.nan), n_folds, axis=1)
        for fold, held_out in enumerate(fold_samples):
            training_traits[held_out, fold::n_folds] = np.nan
        scans = scan_subsets(source, training_traits, covariates, min_maf=min_maf, runner=runner)
        return cls(fold_samples, scans)

    def compute_scores(
        self,
        clumping: ClumpAndThreshold,
        *,
        parts: IntArray,
        mean: FloatArray,
        trait: int | None = None,
        runner: Runner | None = None,
    ) -> list[PartitionedPrs | str]:
        """Score each fold with the weights from the other folds, in one pass over the genotypes.

        Args:
            clumping: Selects the weights. Its LD reference supplies the genotypes.
            parts: Each variant's part of the genome, as in `compute_prs`.
            mean: Each variant's mean dosage.
            trait: The index of the only trait to score. The default is all traits.
            runner: Runs the clumping and the scoring.

        Returns:
            For each trait, its scores or the reason why it is untestable. Scores are centred within
            each fold, and are NaN for samples in no fold.
        """
        runner = runner or Runner()
        source = clumping.reference.source
        n_folds = len(self.fold_samples)
        scans_by_trait = np.arange(len(self.scans.beta)).reshape(-1, n_folds)
        if trait is not None:
            scans_by_trait = scans_by_trait[[trait]]
        rows = slice(scans_by_trait.min(), scans_by_trait.max() + 1)
        scored_samples = self.fold_samples * len(scans_by_trait)
        weight_sets = clumping.select_weights(
            self.scans.beta[rows], self.scans.neglog10p[rows], scored_samples, runner
        )
        sums = compute_prs(source, weight_sets, parts, mean, runner)

        reasons = self.scans.untestable_reasons
        results: list[PartitionedPrs | str] = []
        for trait_index, trait_scans in enumerate(scans_by_trait):
            trait_weights = weight_sets[trait_index * n_folds : (trait_index + 1) * n_folds]
            trait_sums = [sums.pop(0) for _ in trait_weights]  # releases them after this trait
            trait_reasons = [reasons[scan] for scan in trait_scans if scan in reasons]
            if trait_reasons:
                results.append(trait_reasons[0])
            else:
                results.append(_combine_folds(trait_weights, trait_sums, source.n_samples))
        return results


def cross_validate_shrinkage(
    source: GenotypeSource,
    variants: IntArray,
    trait: FloatArray,
    covariates: FloatArray,
    fold_samples: list[IntArray],
    *,
    parts: IntArray,
    mean: FloatArray,
    seed: int,
    runner: Runner,
) -> PartitionedPrs:
    """Score each fold with shrinkage weights from the other folds.

    Args:
        source: The genotypes.
        variants: The candidate variants, in ascending order.
        trait: Shape (n_samples,), with NaN for a missing value or a sample in no fold.
        covariates: Shape (n_samples, n_covariates), without an intercept.
        fold_samples: The sample indices of each fold.
        parts: Each variant's part of the genome, as in `compute_prs`.
        mean: Each variant's mean dosage.
        seed: Seeds the choice of each fold's prior.
        runner: Runs the fits and the scoring.
    """
    weight_sets = fit_genotype_weights(
        source,
        variants,
        trait,
        covariates,
        fold_samples,
        holds_out_scored=True,
        seed=seed,
        runner=runner,
    )
    sums = compute_prs(source, weight_sets, parts, mean, runner)
    return _combine_folds(weight_sets, sums, source.n_samples)


def _combine_folds(
    weight_sets: list[PrsWeights], sums: list[FloatArray], sample_count: int
) -> PartitionedPrs:
    """Centre each fold's `sums`, and place them at its samples. Other samples get NaN."""
    values = np.full((len(sums[0]), sample_count, sums[0].shape[2]), np.nan)
    for weights, fold_sums in zip(weight_sets, sums, strict=True):
        values[:, weights.samples] = fold_sums - fold_sums.mean(axis=1, keepdims=True)
    variant_counts = [np.count_nonzero(weights.values, axis=0) for weights in weight_sets]
    return PartitionedPrs(values, np.mean(variant_counts, axis=0), average_weights(weight_sets))
