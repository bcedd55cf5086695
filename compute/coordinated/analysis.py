"""Run every coordinated-epistasis test of one trait, at each p-value threshold of its PRS."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from compute.coordinated.evidence import FDR_LEVEL, ThresholdEvidence, assign_trait_verdict
from compute.coordinated.original_tests import OriginalTests, draw_permutations
from compute.coordinated.robust_tests import RobustTests
from compute.coordinated.single_index import ScoreVariants, run_single_index_test
from compute.coordinated.trait import ChromosomeScores, CoordinatedTrait
from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.core.errors import UntestableError
from compute.stats.covariates import residualize
from compute.stats.disclosure import MIN_GROUP_SIZE, compute_genotype_means
from compute.stats.pvalues import adjust_benjamini_hochberg, z_to_neglog10p
from compute.terms.regression import Effect
from compute.verdicts.rules import SUPPORTED

PAPER_SCALE = "paper"  # the `scale` of the original statistics
HIT_FDR = 0.1
_MAX_GRID_BINS = 5


@dataclass(frozen=True)
class CoordinatedResult:
    """The tests and the verdict of one trait.

    Attributes:
        tests: One row per test, scale and threshold, with n, df, beta, se and neglog10p.
        summary: The trait's values for the columns of the table `ce_traits`.
        pairs: The estimate for each pair of chromosomes (a, b, beta, se, theta, theta_se), at the
            threshold where their joint test is most significant. None if there is no joint test.
        scores: The scores of the trimmed samples at that threshold.
        grid: Trait means by quantile bin of the even and the odd score, at the verdict's threshold.
    """

    tests: pd.DataFrame
    summary: dict[str, Any]
    pairs: pd.DataFrame | None = None
    scores: ChromosomeScores | None = None
    grid: pd.DataFrame | None = None

    @property
    def is_hit(self) -> bool:
        """Whether the trait is supported, or its joint test has an FDR below `HIT_FDR`."""
        return bool(self.summary["fdr"] < HIT_FDR or self.summary["verdict"] == SUPPORTED)


@dataclass
class _ThresholdTests:
    """The results at one threshold, filled in as each test runs."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    evidence: ThresholdEvidence | None = None
    pairs: pd.DataFrame | None = None
    joint_neglog10p: float = np.nan
    permuted_neglog10p: FloatArray | None = None  # the observed order comes first

    def record_test(
        self, test_name: str, n_samples: int, run_test: Callable[[], dict[str, Effect]]
    ) -> dict[str, Effect]:
        """Run a test, add one row per scale, and return its effects (none if it is untestable)."""
        try:
            effects = run_test()
        except UntestableError:
            return {}
        for scale, effect in effects.items():
            labels = {"test": test_name, "scale": scale, "n": n_samples, "df": 1}
            self.rows.append(labels | asdict(effect))
        return effects


def analyse_coordinated_epistasis(
    trait: CoordinatedTrait,
    chromosome_sums: FloatArray,
    is_even: BoolArray,
    thresholds: Sequence[float],
    *,
    variants: ScoreVariants | None = None,
    folds: IntArray | None = None,
    include_original_tests: bool = True,
    permutations: int = 100,
    seed: int = 1,
    runner: Runner | None = None,
) -> CoordinatedResult:
    """Test whether the PRS of different chromosomes interact, and assign a verdict.

    The PRS weights must have been estimated in other samples, as in cross-validation.

    Args:
        trait: The trait and its covariates.
        chromosome_sums: Each chromosome's PRS, shape (n_chromosomes, n_samples, n_thresholds).
        is_even: Whether each chromosome belongs to the even score, shape (n_chromosomes,).
        thresholds: The p-value thresholds at which the PRS were built.
        variants: The variants of the PRS. Without them the single-index test cannot run, so the
            verdict cannot be `supported`.
        folds: Each sample's cross-validation fold, if the PRS are cross-validated.
        include_original_tests: If false, only the tests that the verdict needs are run.
        permutations: The number of permutations for the joint test of chromosome pairs.
        seed: The seed of the permutations.
        runner: Runs the thresholds in parallel. The default uses every core.
    """
    scores = [
        ChromosomeScores.from_sums(chromosome_sums[:, :, index].T, is_even, folds)
        for index in range(len(thresholds))
    ]
    sample_orders = None
    if include_original_tests:
        rng = create_chunk_rng(seed, "shuffles")
        sample_orders = draw_permutations(len(trait.trimmed_outcome.samples), permutations, rng)

    design_bytes = 4 * trait.n_samples * len(chromosome_sums) ** 2
    chunk_bytes = 4 * design_bytes if trait.outcome.is_binary else design_bytes
    test_threshold = partial(_test_threshold, trait, sample_orders)
    runner = (runner or Runner()).without_checkpoints()
    results = list(runner.map("thresholds", test_threshold, scores, chunk_bytes=chunk_bytes))

    rows = []
    for threshold, result in zip(thresholds, results, strict=True):
        rows += [row | {"threshold": threshold} for row in result.rows]
    tests = pd.DataFrame(rows)

    summary: dict[str, Any] = {"n": trait.n_samples, "verdict": "not_testable", "fdr": np.nan}
    grid = None
    evidence = {index: result.evidence for index, result in enumerate(results) if result.evidence}
    if evidence:
        verdict_index, verdict_summary = _summarize_verdict(evidence, thresholds)
        summary |= verdict_summary
        # The choice depends only on the main effects, so it needs no correction for multiplicity.
        accurate_index = max(evidence, key=lambda index: abs(evidence[index].accuracy))
        summary["single_index_threshold"] = thresholds[accurate_index]
        summary |= _summarize_single_index_test(
            trait, scores[accurate_index], variants, accurate_index, runner
        )
        if summary["verdict"] == SUPPORTED and not summary["single_index_p"] <= FDR_LEVEL:
            summary["verdict"] = "scale_dependent"
        grid = _compute_quantile_grid(trait, scores[verdict_index])

    joint_neglog10p = pd.Series([result.joint_neglog10p for result in results]).dropna()
    if joint_neglog10p.empty:
        return CoordinatedResult(tests, summary, grid=grid)
    best_index, outcome = joint_neglog10p.idxmax(), trait.trimmed_outcome
    best_scores = scores[best_index].subset_samples(outcome.samples)
    summary["fdr"] = adjust_benjamini_hochberg(10**-joint_neglog10p).min()
    summary["paper_threshold"] = thresholds[best_index]
    correlation = best_scores.compute_partial_correlation(outcome.values, outcome.basis)
    summary["explained"] = correlation**2
    if permutations:
        permuted = [results[index].permuted_neglog10p for index in joint_neglog10p.index]
        maxima = np.max(permuted, axis=0)
        summary["permutation_p"] = np.mean(maxima >= maxima[0])
    correlations = OriginalTests(outcome, best_scores).correlate_chromosomes()
    pairs = pd.concat([results[best_index].pairs, correlations], axis=1)
    return CoordinatedResult(tests, summary, pairs, best_scores, grid)


def _summarize_verdict(
    evidence: dict[int, ThresholdEvidence], thresholds: Sequence[float]
) -> tuple[int, dict[str, Any]]:
    """Return the index of the threshold that decides the verdict, and the summary's fields."""
    position, verdict, power = assign_trait_verdict(list(evidence.values()))
    index, deciding = list(evidence.items())[position]
    weakest_neglog10p = float(z_to_neglog10p(max(deciding.weakest_z, 0)))
    return index, {
        "verdict": verdict,
        "power": power,
        "threshold": thresholds[index],
        "p": min(len(evidence) * 10**-weakest_neglog10p, 1),
        "accuracy": max((item.accuracy for item in evidence.values()), key=abs),
        "direction": "synergy" if deciding.primary_effect.beta > 0 else "buffering",
    }


def _summarize_single_index_test(
    trait: CoordinatedTrait,
    scores: ChromosomeScores,
    variants: ScoreVariants | None,
    threshold_index: int,
    runner: Runner,
) -> dict[str, Any]:
    """Return the summary's fields of the single-index test, or the reason why it cannot run."""
    try:
        if variants is None:
            raise UntestableError("it needs the genotypes and weights of the score's variants")
        test = run_single_index_test(trait, scores.total, variants, threshold_index, runner)
    except UntestableError as error:
        return {"single_index_p": np.nan, "single_index_reason": str(error)}
    return {
        "single_index_p": 10**-test.neglog10p,
        "single_index_ratio": test.ratio,
        "n_tested_variants": test.n_tested,
        "n_large_variants": test.n_large,
    }


def _test_threshold(
    trait: CoordinatedTrait, sample_orders: IntArray | None, scores: ChromosomeScores
) -> _ThresholdTests:
    """Run the tests at one threshold. Without `sample_orders`, skip the original tests."""
    result = _ThresholdTests()
    if len(scores) == 0:
        return result
    robust, n_samples = RobustTests(trait, scores), trait.n_samples
    accuracy = scores.compute_partial_correlation(trait.standardized_values, trait.outcome.basis)
    result.record_test("accuracy", n_samples, lambda: {"raw": Effect(accuracy)})
    theta = result.record_test("theta", n_samples, lambda: {"raw": robust.test_theta()})
    if len(scores) == 1:
        return result

    signed_effects = result.record_test("signed", n_samples, robust.test_signed_sum)
    if signed_effects:
        result.evidence = ThresholdEvidence(
            signed_effects=signed_effects,
            theta=theta.get("raw", Effect()),
            accuracy=accuracy,
            reference_effect=robust.compute_reference_effect(),
            has_families=trait.families is not None,
        )
    if sample_orders is not None:
        result.record_test("even_odd", n_samples, robust.test_even_odd)
        _record_original_tests(result, trait, scores, sample_orders)
    return result


def _record_original_tests(
    result: _ThresholdTests,
    trait: CoordinatedTrait,
    scores: ChromosomeScores,
    sample_orders: IntArray,
) -> None:
    outcome = trait.trimmed_outcome
    original = OriginalTests(outcome, scores.subset_samples(outcome.samples))
    n_samples = len(outcome.samples)
    result.record_test("even_odd", n_samples, lambda: {PAPER_SCALE: original.test_even_odd()})
    result.record_test("signed", n_samples, lambda: {PAPER_SCALE: original.test_signed_sum()})
    with suppress(UntestableError):
        joint_effect, result.pairs = original.test_chromosome_pairs()
        result.joint_neglog10p = joint_effect.neglog10p
        effects = {PAPER_SCALE: Effect(neglog10p=joint_effect.neglog10p)}
        result.record_test("chromosome_pairs", n_samples, lambda: effects)
        result.rows[-1]["df"] = joint_effect.df
        if len(sample_orders) > 1:
            result.permuted_neglog10p = original.pair_design.run_permuted_tests(
                outcome, sample_orders
            )


def _compute_quantile_grid(
    trait: CoordinatedTrait, scores: ChromosomeScores
) -> pd.DataFrame | None:
    """Return covariate-adjusted trait means by quantile bin of the even and the odd score."""
    basis, values = trait.outcome.basis, trait.outcome.values
    n_bins = min(_MAX_GRID_BINS, int(np.sqrt(trait.n_samples / (4 * MIN_GROUP_SIZE))))
    even_odd = scores.residualize(basis).even_odd
    if n_bins < 2 or not even_odd.any(axis=0).all():
        return None
    percentiles = pd.DataFrame(even_odd).rank(pct=True).to_numpy().T
    bins = np.ceil(n_bins * percentiles).astype(np.float32)
    cells = compute_genotype_means(bins, values.mean() + residualize(values, basis), [(0, 1)])
    return cells.assign(even=cells["genotypes"].str[0], odd=cells["genotypes"].str[1])
