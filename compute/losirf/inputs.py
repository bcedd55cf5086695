"""Prepare the forests' inputs: binarise the trait, split the samples, and orient hard calls."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, ByteArray, DosageArray, FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.losirf.ancestry import assign_ancestry_groups, select_matched_samples
from compute.losirf.forest import EncodedSamples

TRAIN, VALIDATION, TEST = range(3)
SPLIT_PROPORTIONS = (15_000, 5000, 9661)  # the paper's sizes of those three sets
BINARY_TRAIT_THRESHOLD = 0.5  # the threshold reported for a binary trait, which is used whole
DROPPED = -1  # the class of a sample between the tails
MIN_CLASS_SIZE = 10
_MISSING_CALL = 3
_MAX_OPPOSED_CORRELATION = -0.15


@dataclass(frozen=True)
class LosirfSamples:
    """The trait in the training and validation sets. The test set is never passed to the forests.

    Attributes:
        values: The trait, shape (n_samples,), without missing values.
        is_binary: Whether the values are 0 and 1.
        is_training: True for the training set, and false for the validation set.
        strata: Each sample's stratum index.
        ancestry_groups: Each sample's group from `with_ancestry`, if the samples have structure.
    """

    values: FloatArray
    is_binary: bool
    is_training: BoolArray
    strata: IntArray
    ancestry_groups: IntArray | None = None

    def with_ancestry(self, pcs: FloatArray) -> "LosirfSamples":
        """Return the same samples, with each stratum divided into groups of similar ancestry.

        The tails are then cut, and every test is done, within those groups.

        Args:
            pcs: Principal components of the genotypes, shape (n_samples, n_pcs).
        """
        if not pcs.size:
            return self
        groups = assign_ancestry_groups(self.values, pcs, self.strata)
        strata = np.unique(np.column_stack([self.strata, groups]), axis=0, return_inverse=True)[1]
        return replace(self, strata=strata, ancestry_groups=groups)


@dataclass(frozen=True)
class BinarizedData:
    """The classes at one threshold, and the three disjoint subsets of the samples in the tails.

    Attributes:
        features: The hard calls of all samples, shape (n_features, n_samples).
        classes: Each sample's class: 0, 1 or `DROPPED`.
        fit_indices: The training samples on which the forests are grown.
        selection_indices: The training samples that select the loci to test.
        validation_indices: The samples on which they are tested.
    """

    features: ByteArray
    classes: IntArray
    fit_indices: IntArray
    selection_indices: IntArray
    validation_indices: IntArray

    @classmethod
    def from_samples(
        cls, features: ByteArray, samples: LosirfSamples, threshold: float, order: IntArray
    ) -> "BinarizedData":
        """Binarise the trait, and split the training samples that are in its tails.

        Args:
            features: Hard calls, shape (n_features, n_samples).
            samples: The trait.
            threshold: The proportion of samples in each tail. A binary trait ignores it.
            order: A permutation of the samples. In this order, the first two thirds of the
                remaining training samples are used for fitting.

        Raises:
            UntestableError: If a subset has fewer than `MIN_CLASS_SIZE` samples in a class.
        """
        if samples.is_binary:
            classes = samples.values.astype(int)
        else:
            classes = binarize_trait(samples, threshold)
        in_tails = order[classes[order] != DROPPED]
        training = in_tails[samples.is_training[in_tails]]
        if samples.ancestry_groups is not None:
            groups = samples.ancestry_groups[training]
            training = training[select_matched_samples(classes[training], groups)]
        validation = in_tails[~samples.is_training[in_tails]]
        n_fit = 2 * len(training) // 3
        subsets = training[:n_fit], training[n_fit:], validation

        min_class_size = min(np.bincount(classes[subset], minlength=2).min() for subset in subsets)
        if min_class_size < MIN_CLASS_SIZE:
            group = (
                "cases or controls" if samples.is_binary else f"samples in a {threshold:.0%} tail"
            )
            raise UntestableError(
                f"after the samples are split, a part has under {MIN_CLASS_SIZE} {group}. Each "
                f"class needs about {10 * MIN_CLASS_SIZE} samples in total"
            )
        return cls(features, classes, *map(np.sort, subsets))

    def encode_samples(self, sample_indices: IntArray) -> EncodedSamples:
        """Encode some samples for the forests.

        Args:
            sample_indices: Samples that are in one of the tails.
        """
        features = self.features.take(sample_indices, axis=1)
        return EncodedSamples.from_features(features, self.classes[sample_indices] == 1)


def binarize_trait(samples: LosirfSamples, threshold: float) -> IntArray:
    """Assign 1 to the upper tail of each stratum, 0 to the lower tail, and `DROPPED` otherwise.

    The quantiles are those of the training samples. If ties put one value in both tails, it is
    assigned to the tail that has fewer other samples.

    Args:
        samples: A quantitative trait.
        threshold: The proportion of samples in each tail.
    """
    classes = np.full(len(samples.values), DROPPED)
    for stratum in np.unique(samples.strata[samples.is_training]):
        in_stratum = samples.strata == stratum
        training_values = samples.values[in_stratum & samples.is_training]
        lower, upper = np.quantile(training_values, [threshold, 1 - threshold])
        tie_class = int(np.sum(training_values > upper) < np.sum(training_values < lower))
        values = samples.values[in_stratum]
        is_low, is_high = values <= lower, values >= upper
        classes[in_stratum] = np.select(
            [is_low & is_high, is_high, is_low], [tie_class, 1, 0], DROPPED
        )
    return classes


def round_to_hard_calls(dosages: DosageArray, is_training: BoolArray) -> ByteArray:
    """Round dosages, and replace each missing genotype with a random one of the same variant.

    A constant would let the forests detect missingness, which can depend on the trait.

    Args:
        dosages: Shape (n_variants, n_samples), with NaN for missing genotypes.
        is_training: Genotypes are drawn separately for these samples and for the others.
    """
    calls = np.nan_to_num(np.rint(dosages), nan=_MISSING_CALL).astype(np.uint8)
    rng = np.random.default_rng(0)
    for variant in np.flatnonzero((calls == _MISSING_CALL).any(axis=1)):
        for in_subset in (is_training, ~is_training):
            observed = calls[variant, in_subset & (calls[variant] < _MISSING_CALL)]
            missing = np.flatnonzero(in_subset & (calls[variant] == _MISSING_CALL))
            calls[variant, missing] = rng.choice(observed, len(missing)) if len(observed) else 0
    return calls


def find_allele_flips(calls: ByteArray, loci: IntArray) -> BoolArray:
    """Mark the variants whose other allele is counted, so that signs agree within each locus.

    They are the variants that are negatively correlated with the first variant of their locus, or
    the remaining variants if those are fewer.

    Args:
        calls: Hard calls, shape (n_variants, n_samples).
        loci: Each variant's locus.
    """
    is_flipped = np.zeros(len(calls), bool)
    for variants in pd.Series(loci).groupby(loci).indices.values():
        centered = calls[variants] - calls[variants].mean(axis=1, keepdims=True)
        norms = np.linalg.norm(centered, axis=1)
        is_opposed = centered @ centered[0] < _MAX_OPPOSED_CORRELATION * norms * norms[0]
        is_flipped[variants] = ~is_opposed if is_opposed.mean() > 0.5 else is_opposed
    return is_flipped
