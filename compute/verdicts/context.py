"""What the checks need to know about the genome and a trait, beyond one candidate's variants."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.core.caching import unlocked_cached_property
from compute.core.chunks import create_chunk_rng
from compute.core.errors import UntestableError
from compute.genome.intervals import find_window_bounds, get_chromosome_index
from compute.genotypes.blocks import read_dosages, thin_evenly
from compute.genotypes.coding import encode_additive
from compute.genotypes.source import GenotypeSource
from compute.gwas import scan
from compute.kinship.matrix import NO_CHROMOSOME
from compute.kinship.pca import compute_principal_components
from compute.loci.joint import LocusScoreStatistics, select_signals
from compute.mixed.models import IndependentModel, TraitModels
from compute.mixed.null import NullModel, Outcome
from compute.mixed.whole_genome import WholeGenomeNullFitter, WholeGenomeNullModel
from compute.stats.covariates import MIN_DF, residualize
from compute.stats.pvalues import compute_significance_threshold
from compute.stats.scales import RANK_SCALES, choose_trait_scale
from compute.stats.transforms import apply_inverse_normal_transform, transform_to_additive_scale
from compute.terms.regression import ALIASING_TOLERANCE, extend_basis
from compute.verdicts.families import FamilyClusters
from compute.verdicts.residuals import winsorize_residuals

ANCESTRY_PC_COUNT = 4
NEARBY_WINDOW_BP = 1e6
NEARBY_WINDOW_VARIANTS = 20
MAX_NEARBY_VARIANTS = 150  # on each side
MIN_SIGNAL_NEGLOG10P = 3.0
MAX_ADDITIVE_SIGNALS = 50
# Limits on the input to the genome-wide forward selection: variants, and variants x samples.
_MAX_SELECTION_VARIANTS = 2000
_MAX_SELECTION_CALLS = 50_000_000
_TRACE_PROBE_COUNT = 16
_MIN_BACKGROUND_Z = 3.0
_BACKGROUND_VARIANT_COUNT = 400
_MAX_BACKGROUND_CALLS = 20_000_000


@dataclass(frozen=True)
class GenomeContext:
    """A study's genotypes and sample structure, shared by the validation of all its traits.

    Attributes:
        source: The genotypes.
        positions: Each variant's position on a `GenomeAxis`. A base-pair position of 0 is unknown.
        null_fitter: Holds the GRM, and fits the traits' mixed models.
        families: The groups of relatives, if they are known.
    """

    source: GenotypeSource
    positions: IntArray
    null_fitter: WholeGenomeNullFitter
    families: FamilyClusters | None = None

    def find_nearby_variants(self, variants: tuple[int, ...]) -> IntArray:
        """Return the sorted indices of the variants within the window of any of `variants`."""
        starts, stops = self._window_bounds
        windows = [
            np.arange(
                max(starts[variant], variant - MAX_NEARBY_VARIANTS),
                min(stops[variant], variant + MAX_NEARBY_VARIANTS),
            )
            for variant in variants
        ]
        return np.unique(np.concatenate(windows))

    def compute_ancestry_axes(self, variants: tuple[int, ...], samples: IntArray) -> FloatArray:
        """Compute standardized principal component (PC) scores from the other chromosomes.

        The variants' chromosomes are left out because a PC can represent one locus, in a cross or
        in a long block of linkage disequilibrium (LD).

        Args:
            variants: The indices of a candidate's variants.
            samples: The indices of the samples to score.

        Returns:
            Shape (n_samples, n_axes). There are no axes without a GRM or another chromosome.
        """
        kinship, no_axes = self.null_fitter.kinship, np.empty((len(samples), 0))
        if kinship is None:
            return no_axes
        variant_chroms = set(get_chromosome_index(self.positions[list(variants)]))
        grm_chroms = {block.chrom for block in kinship.blocks}
        excluded_chroms = grm_chroms & variant_chroms
        if excluded_chroms == grm_chroms or not excluded_chroms <= self._pc_contributions.keys():
            return no_axes
        contributions = self._pc_contributions
        axes = contributions[NO_CHROMOSOME] - sum(contributions[chrom] for chrom in excluded_chroms)
        scores = axes[np.searchsorted(kinship.samples, samples)]
        return (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 1e-9)

    def correlate_with_background(
        self, columns: FloatArray, basis: FloatArray, samples: IntArray, excluded_chroms: IntArray
    ) -> FloatArray:
        """Return partial correlations with variants that are spread over the other chromosomes.

        Args:
            columns: Of unit length and orthogonal to `basis`, shape (n_samples, n_columns).
            basis: An orthonormal basis of the intercept and the covariates.
            samples: The sample index of each row.
            excluded_chroms: The indices of the chromosomes to leave out.

        Returns:
            Shape (n_variants, n_columns), without the variants that `basis` explains.
        """
        chroms, centred = self._background_genotypes
        design = np.zeros((centred.shape[1], 1 + columns.shape[1] + basis.shape[1]))
        design[samples] = np.column_stack([np.ones(len(samples)), columns, basis])
        squares = np.einsum("vs,vs,s->v", centred, centred, design[:, 0].copy())
        products, explained = np.hsplit(centred @ design[:, 1:], [columns.shape[1]])
        unexplained = squares - np.vecdot(explained, explained)
        is_kept = ~np.isin(chroms, excluded_chroms) & (unexplained > ALIASING_TOLERANCE * squares)
        return products[is_kept] / np.sqrt(unexplained[is_kept, None])

    @cached_property
    def _background_genotypes(self) -> tuple[IntArray, FloatArray]:
        """The chromosome indices and centred dosages of evenly spaced variants."""
        n_samples = self.source.n_samples
        count = min(_BACKGROUND_VARIANT_COUNT, _MAX_BACKGROUND_CALLS // n_samples)
        variants = thin_evenly(np.ones(len(self.positions), bool), count)
        dosages = read_dosages(self.source, variants, np.arange(n_samples))
        return get_chromosome_index(self.positions[variants]), encode_additive(dosages)

    @cached_property
    def _window_bounds(self) -> tuple[IntArray, IntArray]:
        ordinals = get_chromosome_index(self.positions) * 10**9 + np.arange(len(self.positions))
        return find_window_bounds(
            [(self.positions, NEARBY_WINDOW_BP), (ordinals, NEARBY_WINDOW_VARIANTS)]
        )

    @cached_property
    def _pc_contributions(self) -> dict[int, FloatArray]:
        """Each chromosome's contribution to the PC scores, and their total at `NO_CHROMOSOME`."""
        kinship = self.null_fitter.kinship
        if kinship is None:
            return {}
        runner, seed = self.null_fitter.runner, self.null_fitter.seed
        pca = compute_principal_components(
            kinship, n_components=ANCESTRY_PC_COUNT, seed=seed, runner=runner
        )
        loco_products = kinship.multiply_vectors_loco(kinship.samples, pca.vectors, runner)
        # The GRM's diagonal would copy each PC, with the excluded chromosomes, into its own scores.
        diagonal_product = kinship.compute_mean_diagonal(kinship.samples) * pca.vectors
        sums = {
            chrom: (product - diagonal_product) * kinship.count_variants(chrom)
            for chrom, product in loco_products.items()
        }
        total = sums.pop(NO_CHROMOSOME)
        return {NO_CHROMOSOME: total} | {chrom: total - others for chrom, others in sums.items()}


def subset_outcome(outcome: Outcome, rows: IntArray) -> Outcome:
    """Return `outcome` among the samples at `rows`.

    Raises:
        UntestableError: If too few samples remain, or their trait is constant.
    """
    if len(rows) == len(outcome.samples):
        return outcome
    basis = extend_basis(np.full((len(rows), 1), len(rows) ** -0.5), outcome.basis[rows])
    if len(rows) - basis.shape[1] < MIN_DF or not np.ptp(outcome.values[rows]):
        raise UntestableError("the trait does not vary among enough called samples")
    return replace(outcome, samples=outcome.samples[rows], values=outcome.values[rows], basis=basis)


@dataclass(frozen=True)
class TraitContext:
    """Lazily computed properties of one trait, shared by the validation of all its candidates.

    Attributes:
        genome: The study's genotypes and sample structure.
        outcome: The trait.
        parent: The context that this one was derived from, whose additive signals it reuses.
        is_risk_scale: Whether `outcome` is a binary trait that is treated as quantitative.
        measured_values: The trait as measured, if `outcome` holds its rescaled ranks.
    """

    genome: GenomeContext
    outcome: Outcome
    parent: "TraitContext | None" = None
    is_risk_scale: bool = False
    measured_values: FloatArray | None = None

    def subset_samples(self, rows: IntArray) -> "TraitContext":
        """Return the context of the samples at `rows` of the outcome, whose models are refitted."""
        measured_values = None if self.measured_values is None else self.measured_values[rows]
        outcome = subset_outcome(self.outcome, rows)
        return replace(self, outcome=outcome, parent=self, measured_values=measured_values)

    @unlocked_cached_property
    def rank_scale(self) -> "TraitContext | None":
        """The context of a trait that the searches test by its ranks, and None for any other."""
        outcome = self.outcome
        if outcome.is_binary:
            return None
        scaled = choose_trait_scale(outcome.values, outcome.basis)
        if scaled.scale not in RANK_SCALES:
            return None
        ranked_outcome = replace(outcome, values=scaled.values)
        return TraitContext(self.genome, ranked_outcome, measured_values=outcome.values)

    @unlocked_cached_property
    def risk_scale(self) -> "TraitContext":
        """The context of a binary trait under the linear probability model."""
        return TraitContext(self.genome, replace(self.outcome, is_binary=False), self, True)

    @unlocked_cached_property
    def mixed_model(self) -> WholeGenomeNullModel:
        """The trait's whole-genome null model."""
        return self.genome.null_fitter.fit(self.outcome)

    @unlocked_cached_property
    def additive_signals(self) -> FloatArray:
        """The genotypes of genome-wide significant additive signals, (n_samples, n_signals)."""
        genome, outcome = self.genome, self.outcome
        if self.parent:
            rows = np.searchsorted(self.parent.outcome.samples, outcome.samples)
            return self.parent.additive_signals[rows]
        models = TraitModels({0: IndependentModel(self._fit_least_squares(outcome.basis))})
        blocks = scan(genome.source, models, runner=genome.null_fitter.runner.without_checkpoints())
        hits = pd.concat(block[block["neglog10p"] > MIN_SIGNAL_NEGLOG10P] for block in blocks)
        if hits.empty:
            return np.empty((len(outcome.samples), 0))
        # Keep the best of each few consecutive hits, so that one broad peak cannot fill the limit.
        hits = hits.reset_index(drop=True)
        max_variants = min(_MAX_SELECTION_VARIANTS, _MAX_SELECTION_CALLS // len(outcome.samples))
        bins = np.arange(len(hits)) * max_variants // max(len(hits), max_variants)
        best_hits = hits.loc[hits["neglog10p"].groupby(bins).idxmax()]
        threshold = compute_significance_threshold(len(genome.positions))
        return self.select_additive_signals(
            best_hits["variant"].to_numpy(), outcome.basis, threshold, MAX_ADDITIVE_SIGNALS
        )

    @unlocked_cached_property
    def polygenic_background(self) -> FloatArray:
        """Each sample's polygenic effect beyond `additive_signals`, as the others predict it.

        It is the leave-one-out best linear unbiased prediction (BLUP), with the mean diagonal of
        the inverse covariance in place of each sample's own. The shape is (n_samples, 1), or
        (n_samples, 0) if it does not predict the trait or the trait is binary.
        """
        outcome = self.outcome
        no_background = np.empty((len(outcome.samples), 0))
        if outcome.is_binary:
            return no_background
        basis = extend_basis(outcome.basis, self.additive_signals)
        rng = create_chunk_rng(self.genome.null_fitter.seed, "polygenic background")
        probes = rng.choice([-1.0, 1.0], (len(basis), _TRACE_PROBE_COUNT))
        columns = residualize(np.column_stack([outcome.values, probes]), basis)
        solved = residualize(self.mixed_model.solve(columns), basis)
        mean_diagonal = np.sum(columns[:, 1:] * solved[:, 1:]) / np.sum(columns[:, 1:] ** 2)
        residuals = columns[:, 0]
        prediction = residuals - solved[:, 0] / mean_diagonal
        length = np.linalg.norm(prediction)
        if length <= 1e-6 * np.linalg.norm(residuals):
            return no_background
        is_predictive = prediction @ residuals > _MIN_BACKGROUND_Z * length * residuals.std()
        return prediction[:, None] / length if is_predictive else no_background

    @unlocked_cached_property
    def scales(self) -> FloatArray:
        """A quantitative trait as tested, on one other scale, and on its most additive scale.

        The other scale is the ranks or, if those are tested, the winsorized measurements. The shape
        is (n_samples, 3).
        """
        values, measured = self.outcome.values, self.measured_values
        basis = extend_basis(self.outcome.basis, self.additive_signals)
        if measured is None:
            measured, other_scale = values, apply_inverse_normal_transform(values)
        else:
            other_scale = winsorize_residuals(measured, basis, residualize(values, basis).std())
        return np.column_stack(
            [values - values.mean(), other_scale, transform_to_additive_scale(measured, basis)]
        )

    @unlocked_cached_property
    def adjusted_scales(self) -> FloatArray:
        """`scales` minus their covariate effects and their predicted polygenic effects."""
        model = self.mixed_model
        scales = model.null_model.weight_and_residualize(self.scales)
        if model.sparse_effects is not None:
            effects = model.null_model.weight_and_residualize(model.sparse_effects[:, None])
            slopes = effects.T @ scales  # which convert the effects to each scale's units
            scales = scales - effects * slopes / slopes[0, 0]
        return model.solve(scales)

    def select_additive_signals(
        self, variants: IntArray, basis: FloatArray, threshold: float, max_signals: int
    ) -> FloatArray:
        """Select variants by forward selection, and return their centered genotypes as columns.

        Args:
            variants: The indices of the variants to select from.
            basis: An orthonormal basis of the columns to condition on.
            threshold: The -log10 p that a selected variant must reach.
            max_signals: The most variants to select. There is also at most one per 20 samples.
        """
        samples = self.outcome.samples
        null_model = self._fit_least_squares(basis)
        dosages = read_dosages(self.genome.source, variants, samples)
        signals = select_signals(
            LocusScoreStatistics.from_genotypes(null_model, dosages),
            threshold,
            min(max_signals, len(samples) // 20 + 1),
        )
        return encode_additive(dosages[signals.index[signals["neglog10p"] >= threshold]]).T

    def _fit_least_squares(self, basis: FloatArray) -> NullModel:
        """Regress the trait on `basis`, treating it as quantitative even if it is binary."""
        outcome = Outcome(self.outcome.samples, self.outcome.values, basis, is_binary=False)
        return NullModel.fit_independent(outcome)
