"""Run several robust tests of every variant, in one pass over the genotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from compute.calls import Calls
from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.genotypes.blocks import iter_variant_calls, split_by_chromosome
from compute.genotypes.products import DosageMatrix
from compute.genotypes.qc import compute_maf
from compute.genotypes.source import GenotypeSource
from compute.genotypes.subsetting import subset_samples
from compute.kinship.matrix import Kinship
from compute.mixed.models import TraitModel, fit_nulls, iter_null_models
from compute.mixed.null import NullModel
from compute.robust.estimates import ScoreAdjustment
from compute.robust.relatives import RelatednessCorrector
from compute.robust.scores import TermScorer, TermSums
from compute.stats.disclosure import MIN_GROUP_SIZE

_CHUNK_CALLS = 1 << 28
_CHUNK_ROWS = 1 << 20
_MIN_CHUNK_VARIANTS = 256


@dataclass(frozen=True)
class RobustTest:
    """A test of the dosage's effect on a response. Subclasses add terms, or refine the estimates.

    Attributes:
        null_model: The response's fit on the covariates, without a random effect.
    """

    null_model: NullModel

    @property
    def multipliers(self) -> FloatArray:
        """Each term's multiplier of the dosage, shape (n_samples, n_terms)."""
        return np.ones((len(self.null_model.residuals), 1))

    @property
    def groups(self) -> BoolArray:
        """A partition of the samples, in each part of which a variant needs 5 minor alleles."""
        return np.ones((len(self.null_model.residuals), 1), bool)

    def estimate_effects(
        self, matrix: DosageMatrix, sums: TermSums, adjustments: list[ScoreAdjustment]
    ) -> dict[str, FloatArray]:
        """Return `beta`, `se`, `neglog10p` and any further columns, with NaN where untestable.

        Args:
            matrix: The genotypes of the null model's samples.
            sums: Their sums.
            adjustments: Each term's correction for relatedness.
        """
        term = sums.estimate_contrast(np.ones(1), adjustments[0])
        return {"beta": term.beta, "se": term.se, "neglog10p": term.neglog10p}


def fit_relatedness_models(
    tests: Sequence[RobustTest],
    covariates: FloatArray,
    kinship: Kinship,
    *,
    seed: int = 1,
    runner: Runner | None = None,
) -> list[list[TraitModel]]:
    """Fit a mixed model to the score contributions of each term of each test.

    Args:
        tests: The tests.
        covariates: Covariates that every test has, shape (n_genotyped_samples, n_covariates).
        kinship: The genetic relationship matrix (GRM).
        seed: Seeds the iterative solver.
        runner: Runs the products with the GRM, and checkpoints the fits.

    Raises:
        UntestableError: If a model cannot be fitted.
    """
    columns = []
    for test in tests:
        contributions = np.full((len(covariates), test.multipliers.shape[1]), np.nan)
        null_model = test.null_model
        contributions[null_model.outcome.samples] = null_model.residuals[:, None] * test.multipliers
        columns.append(contributions)
    fits = fit_nulls(np.hstack(columns), covariates, kinship=kinship, seed=seed, runner=runner)
    for reason in fits.untestable_reasons.values():
        raise UntestableError(reason)
    models = (fits.fitted[index] for index in sorted(fits.fitted))
    return [list(islice(models, column.shape[1])) for column in columns]


def scan_robust_tests(
    source: GenotypeSource,
    tests: Sequence[RobustTest],
    chroms: IntArray,
    relatedness_models: list[list[TraitModel]] | None = None,
    *,
    min_maf: float = 0.01,
    runner: Runner | None = None,
) -> Iterator[pd.DataFrame]:
    """Apply each test to each variant.

    Args:
        source: The genotypes.
        tests: At least one test.
        chroms: Each variant's chromosome index, as given to the models' kinship.
        relatedness_models: From `fit_relatedness_models`. By default, samples are unrelated.
        min_maf: A variant that is rarer among a test's samples gets no row.
        runner: How to run the chunks.

    Yields:
        Frames in variant order, with `variant` and `test` (indices), `eaf`, `n`, and the columns
        of `estimate_effects`. A variant that cannot be tested has no row.
    """
    if relatedness_models is None:
        relatedness_models, chroms = [[] for _ in tests], np.zeros_like(chroms)
    scanner = _ChunkScanner(source, tests, chroms, relatedness_models, min_maf)
    chunk_size = min(_CHUNK_CALLS // source.n_samples, _CHUNK_ROWS // len(tests))
    chunks = split_by_chromosome(chroms, max(chunk_size, _MIN_CHUNK_VARIANTS))
    return (runner or Runner()).map("robust-scan", scanner, chunks)


@dataclass(frozen=True)
class _ChunkScanner:
    """Tests a chunk of variants from one chromosome. Fields are as in `scan_robust_tests`."""

    source: GenotypeSource
    tests: Sequence[RobustTest]
    chroms: IntArray
    relatedness_models: list[list[TraitModel]]
    min_maf: float

    def __call__(self, variants: range) -> pd.DataFrame:
        blocks = list(iter_variant_calls(self.source, np.array(variants)))
        all_models = [model for models in self.relatedness_models for model in models]
        mixed_models = iter_null_models(all_models, int(self.chroms[variants.start]))
        frames = []
        for index, test in enumerate(self.tests):
            scorer = TermScorer(test.null_model, test.multipliers, test.groups)
            model_count = len(self.relatedness_models[index])
            correctors = list(map(RelatednessCorrector, islice(mixed_models, model_count)))
            results = [self._test_block(test, scorer, correctors, calls) for calls in blocks]
            rows = pd.concat(results).assign(variant=variants, test=index)
            frames.append(rows.dropna(subset=["eaf", "neglog10p"]))
        return pd.concat(frames).sort_values("variant", kind="stable", ignore_index=True)

    def _test_block(
        self,
        test: RobustTest,
        scorer: TermScorer,
        correctors: list[RelatednessCorrector],
        calls: Calls,
    ) -> pd.DataFrame:
        matrix = DosageMatrix(subset_samples(calls, test.null_model.outcome.samples))
        sums, ploidy = scorer.compute_sums(matrix), self.source.ploidy
        eaf = sums.mean_dosage / ploidy
        other_alleles = ploidy * sums.group_sizes - sums.group_dosages
        minor_counts = np.minimum(sums.group_dosages, other_alleles).min(axis=1)
        is_rare = (compute_maf(eaf) < self.min_maf) | (minor_counts < MIN_GROUP_SIZE)
        sums.residual_variance[is_rare] = np.nan
        adjustments = [corrector.compute_adjustment(matrix, sums) for corrector in correctors]
        unadjusted = [ScoreAdjustment.for_unrelated(len(matrix))] * sums.scores.shape[1]
        effects = test.estimate_effects(matrix, sums, adjustments or unadjusted)
        return pd.DataFrame({"eaf": eaf, "n": sums.n.round().astype(int), **effects})
