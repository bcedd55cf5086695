"""Polygenic risk scores (PRS): weights by clumping and thresholding, scoring, and accuracy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from compute.calls import Calls
from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.compiled import ROW_BYTES
from compute.genome.intervals import find_window_bounds, get_chromosome_index
from compute.genotypes.blocks import iter_variant_calls, read_dosages, split_by_chromosome
from compute.genotypes.products import DosageMatrix, FloatMatrix
from compute.genotypes.source import GenotypeSource
from compute.genotypes.subsetting import subset_samples
from compute.ld.correlation import ADJACENT_MARKERS, GENOME_WIDE_LD_SAMPLES, LdReference
from compute.stats.covariates import MIN_DF, build_covariate_projection, find_complete_cases

DEFAULT_P_THRESHOLDS = (1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
_CALLS_PER_CHUNK = 1 << 27
_MIN_CHUNK_VARIANTS = 1024
_VARIANTS_PER_READ = 256
_COLUMNS_PER_PASS = ROW_BYTES // 8  # of double-precision weights


@dataclass(frozen=True)
class PrsWeights:
    """The weights of several scores that use the same variants and samples.

    Attributes:
        variants: Variant indices, in ascending order.
        values: The weights per copy of the effect allele, shape (n_variants, n_scores).
        samples: The indices of the samples to score, in ascending order.
    """

    variants: IntArray
    values: FloatArray
    samples: IntArray


def average_weights(weight_sets: list[PrsWeights]) -> PrsWeights:
    """Return the mean of `weight_sets`, in which a variant that a set lacks has weight 0."""
    variants = np.unique(np.concatenate([weights.variants for weights in weight_sets]))
    totals = np.zeros((len(variants), weight_sets[0].values.shape[1]))
    for weights in weight_sets:
        totals[np.searchsorted(variants, weights.variants)] += weights.values
    samples = np.unique(np.concatenate([weights.samples for weights in weight_sets]))
    return PrsWeights(variants, totals / len(weight_sets), samples)


@dataclass(frozen=True)
class PartitionedPrs:
    """A PRS at several p-value thresholds, split by part of the genome.

    Attributes:
        values: Shape (n_parts, n_samples, n_thresholds), for every sample of the source.
        n_variants: The number of variants at each threshold, averaged over any folds.
        weights: The additive weights, averaged over any folds.
    """

    values: FloatArray
    n_variants: FloatArray
    weights: PrsWeights


@dataclass(frozen=True)
class ClumpAndThreshold:
    """Selects PRS variants by LD clumping and p-value thresholding (C+T).

    Attributes:
        reference: The LD reference. LD involves no trait, so it may include held-out samples.
        genomic_positions: The position of every variant of the reference, on a `GenomeAxis`.
        r2: The LD threshold for clumping.
        window: The clumping window, in base pairs.
        thresholds: The p-value thresholds, each of which gives one score.
        fixed_variants: If given, marks the variants to use, and no clumping is done.
    """

    reference: LdReference
    genomic_positions: IntArray
    r2: float = 0.1
    window: float = 250_000
    thresholds: Sequence[float] = DEFAULT_P_THRESHOLDS
    fixed_variants: BoolArray | None = None

    def select_weights(
        self, beta: FloatMatrix, neglog10p: FloatMatrix, samples: list[IntArray], runner: Runner
    ) -> list[PrsWeights]:
        """Return the weights of each association scan, with one score per threshold.

        Args:
            beta: The effects, shape (n_scans, n_variants).
            neglog10p: The same shape. NaN marks a variant that was not tested.
            samples: For each scan, the samples that its weights will score.
            runner: Runs one chunk per chromosome.
        """
        neglog10_thresholds = -np.log10(self.thresholds)
        chroms = get_chromosome_index(self.genomic_positions)
        chromosome_ranges = split_by_chromosome(chroms, len(chroms))
        select_variants = partial(self._select_variants, neglog10p, neglog10_thresholds.min())
        selected_by_chromosome = list(
            runner.without_checkpoints().map("clump", select_variants, chromosome_ranges)
        )
        weights = []
        for scan, scan_samples in enumerate(samples):
            variants = np.concatenate([selected[scan] for selected in selected_by_chromosome])
            passes_threshold = neglog10p[scan, variants, None] >= neglog10_thresholds
            values = beta[scan, variants, None] * passes_threshold
            weights.append(PrsWeights(variants, values.astype(float), scan_samples))
        return weights

    def _select_variants(
        self, neglog10p: FloatMatrix, min_neglog10p: float, chromosome: range
    ) -> list[IntArray]:
        """Return each scan's variants on one chromosome, at the most lenient threshold."""
        neglog10p = neglog10p[:, chromosome.start : chromosome.stop]
        is_passing = neglog10p >= min_neglog10p
        if self.fixed_variants is not None:
            is_selected = is_passing & self.fixed_variants[chromosome.start : chromosome.stop]
            return [chromosome.start + np.flatnonzero(scan_mask) for scan_mask in is_selected]
        candidate_columns = np.flatnonzero(is_passing.any(axis=0))
        candidates = chromosome.start + candidate_columns
        window_bounds = find_window_bounds(
            [(self.genomic_positions[candidates], self.window), (candidates, ADJACENT_MARKERS)]
        )
        orders = []
        for scan_neglog10p in neglog10p[:, candidate_columns]:
            n_passing = np.sum(scan_neglog10p >= min_neglog10p)
            orders.append(np.argsort(-scan_neglog10p, kind="stable")[:n_passing])  # NaN sorts last
        panel = self.reference.thin_samples(GENOME_WIDE_LD_SAMPLES).load_panel(candidates)
        index_variants = panel.find_index_variants(orders, window_bounds, r2=self.r2)
        return [candidates[indices] for indices in index_variants]


def compute_prs(
    source: GenotypeSource,
    weight_sets: list[PrsWeights],
    parts: IntArray,
    mean: FloatArray,
    runner: Runner | None = None,
) -> list[FloatArray]:
    """Compute the scores of several sets of weights in one pass over the genotypes.

    Args:
        source: The genotypes.
        weight_sets: The weights, with the samples that each set scores.
        parts: Each variant's part of the genome, such as its chromosome index. It must not
            decrease from one variant to the next.
        mean: Each variant's mean dosage, which replaces a missing genotype.
        runner: Runs one chunk per range of variants.

    Returns:
        For each set of weights, the sums, shape (n_parts, n_samples, n_scores).
    """
    totals = [
        np.zeros((parts[-1] + 1, len(weights.samples), weights.values.shape[1]))
        for weights in weight_sets
    ]
    chunk_size = max(_CALLS_PER_CHUNK // source.n_samples, _MIN_CHUNK_VARIANTS)
    chunks = split_by_chromosome(parts, chunk_size)
    runner = (runner or Runner()).without_checkpoints()
    results = runner.map("score", partial(_score_chunk, source, weight_sets, mean), chunks)
    for chunk, chunk_sums in zip(chunks, results, strict=True):
        for total, sums in zip(totals, chunk_sums, strict=True):
            total[parts[chunk.start]] += sums
    return totals


def _score_chunk(
    source: GenotypeSource, weight_sets: list[PrsWeights], mean: FloatArray, chunk: range
) -> list[FloatArray]:
    """Return each weight set's sums over one range of variants, shape (n_samples, n_scores)."""
    chunk_sets = [_restrict_weights(weights, chunk) for weights in weight_sets]
    chunk_sums = [
        np.zeros((len(weights.samples), weights.values.shape[1])) for weights in chunk_sets
    ]
    variants = np.unique(np.concatenate([weights.variants for weights in chunk_sets]))
    if not len(variants):
        return chunk_sums
    calls = Calls.concatenate(list(iter_variant_calls(source, variants)))
    indices_by_samples = defaultdict(list)  # the traits of one fold share its samples
    for index, weights in enumerate(chunk_sets):
        indices_by_samples[weights.samples.tobytes()].append(index)
    for indices in indices_by_samples.values():
        columns, outputs = [], []
        for index in indices:
            rows = np.searchsorted(variants, chunk_sets[index].variants)
            for values, sums in zip(chunk_sets[index].values.T, chunk_sums[index].T, strict=True):
                if len(nonzero := np.flatnonzero(values)):
                    columns.append((rows[nonzero], values[nonzero]))
                    outputs.append(sums)
        sample_calls = subset_samples(calls, chunk_sets[indices[0]].samples)
        for column, sums in _iter_column_sums(sample_calls, columns, mean[variants]):
            outputs[column][:] = sums
    return chunk_sums


def _iter_column_sums(
    calls: Calls, columns: list[tuple[IntArray, FloatArray]], mean: FloatArray
) -> Iterator[tuple[int, FloatArray]]:
    """Yield the index and the scores of each sparse column, given as its rows and its weights.

    One pass over the genotypes serves `_COLUMNS_PER_PASS` columns, and reads only the variants that
    they use. Columns of similar density share a pass, so strict thresholds cost almost nothing.
    """
    order = sorted(range(len(columns)), key=lambda index: -len(columns[index][0]))
    for start in range(0, len(order), _COLUMNS_PER_PASS):
        indices = order[start : start + _COLUMNS_PER_PASS]
        panel = np.zeros((len(calls), len(indices)))
        for lane, index in enumerate(indices):
            panel[columns[index][0], lane] = columns[index][1]
        rows = np.flatnonzero(panel.any(axis=1))
        matrix = DosageMatrix(calls[rows])
        sums = matrix.multiply_transposed(panel[rows])
        if len(matrix.missing_samples):
            sums = sums + matrix.build_missing_matrix(mean[rows]).T @ panel[rows]
        yield from zip(indices, sums.T, strict=True)


def _restrict_weights(weights: PrsWeights, variant_range: range) -> PrsWeights:
    start, stop = np.searchsorted(weights.variants, [variant_range.start, variant_range.stop])
    return PrsWeights(weights.variants[start:stop], weights.values[start:stop], weights.samples)


def iter_genotype_scores(
    source: GenotypeSource, variants: IntArray, genotype_weights: FloatArray, mean: FloatArray
) -> Iterator[FloatArray]:
    """Yield each variant's term of a score that has a weight per genotype, shape (n_samples,).

    Fractional dosages are interpolated. A missing genotype gets the expected weight under
    Hardy-Weinberg equilibrium.

    Args:
        source: Diploid genotypes.
        variants: Variant indices.
        genotype_weights: The weights of 0, 1 and 2 copies, shape (len(variants), 3).
        mean: The mean dosage of every variant of `source`.
    """
    all_samples = np.arange(source.n_samples)
    for start in range(0, len(variants), _VARIANTS_PER_READ):
        batch = read_dosages(source, variants[start : start + _VARIANTS_PER_READ], all_samples)
        for row, dosages in enumerate(batch, start):
            weights = genotype_weights[row]
            eaf = mean[variants[row]] / 2
            expected = weights @ [(1 - eaf) ** 2, 2 * eaf * (1 - eaf), eaf**2]
            yield np.nan_to_num(np.interp(dosages, [0, 1, 2], weights), nan=expected)


def evaluate_prs_accuracy(
    scores: FloatArray,
    trait: FloatArray,
    covariates: FloatArray,
    *,
    is_binary: bool,
    is_cross_validated: bool,
) -> pd.DataFrame:
    """Measure how well each score predicts a trait, given the covariates.

    Args:
        scores: Shape (n_samples, n_scores). A sample with any missing value is excluded.
        trait: Shape (n_samples,). A binary trait is 1 for cases and 0 for controls.
        covariates: Shape (n_samples, n_covariates), without an intercept.
        is_binary: Whether to compute the area under the ROC curve (AUC).
        is_cross_validated: Whether the scores are cross-validated in these samples. Each pair of
            samples is then used twice, which doubles the variance of a weak correlation, and a
            negative correlation gives an `r2` of 0.

    Returns:
        One row per score: `n`, the partial correlation `r`, its `se`, `r2` and `auc`.

    Raises:
        UntestableError: If there are too few samples, or the trait has no residual variance.
    """
    is_used = find_complete_cases(trait, covariates) & ~np.isnan(scores).any(axis=1)
    projection = build_covariate_projection(covariates[is_used], min_df=MIN_DF)
    trait_residuals = projection.residualize_trait(trait[is_used])
    shifted = scores[is_used] - scores[is_used][0]  # exactly zero for a constant score
    score_residuals = shifted - projection.basis @ (projection.basis.T @ shifted)
    score_norms = np.linalg.norm(score_residuals, axis=0)
    score_norms = np.where(score_norms > 1e-12, score_norms, np.nan)
    r = trait_residuals @ score_residuals / (np.linalg.norm(trait_residuals) * score_norms)
    variance_factor = 2 if is_cross_validated else 1
    se = (1 - r**2) * np.sqrt(variance_factor / (len(trait_residuals) - projection.rank))
    r2 = (r.clip(0) if is_cross_validated else r) ** 2
    auc = np.full(len(r), np.nan)
    if is_binary:
        auc = np.where(np.isnan(r), np.nan, _compute_auc(score_residuals, trait[is_used] == 1))
    return pd.DataFrame({"n": is_used.sum(), "r": r, "se": se, "r2": r2, "auc": auc})


def _compute_auc(scores: FloatArray, is_case: BoolArray) -> FloatArray:
    """Return the AUC of each column, from the Mann-Whitney rank sum."""
    mean_case_rank = pd.DataFrame(scores).rank().to_numpy()[is_case].mean(axis=0)
    return (mean_case_rank - (is_case.sum() + 1) / 2) / (~is_case).sum()
