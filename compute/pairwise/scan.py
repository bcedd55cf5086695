"""The exhaustive pair scan: screen every pair, tile by tile, and test the candidates exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.device.selection import CPU, resolve_device
from compute.genotypes.source import GenotypeSource
from compute.ld.correlation import LOCAL_LD_SAMPLES, LdReference
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.pairwise.candidates import CandidateTester, NullModelFitter, PairTest
from compute.pairwise.covariate_bounds import bound_statistics
from compute.pairwise.prescreen import plan_prescreen
from compute.pairwise.screen import PairScreen
from compute.pairwise.screen_model import MAX_CANDIDATES, ScreenModel, count_pairs
from compute.pairwise.tiling import screen_pairs
from compute.stats.pvalues import compute_bonferroni_threshold, neglog10p_to_z

# A pair is not tested if its screening statistic is below this proportion of the significant z².
SCREEN_FLOOR = 0.4
_MIN_EXPLAINING_R2 = 0.01  # a lead pair explains no pair whose r² with it is at most this


@dataclass(frozen=True)
class PairScan:
    """The result of `scan_pairs`."""

    pairs: pd.DataFrame  # from `fit_candidates`, with `significant`; a < b; strongest first
    tested_pair_count: int  # a pair that admits both tests counts twice
    threshold: float  # the Bonferroni threshold, as -log10 p
    is_truncated: bool  # there were too many candidates to test them all


def scan_pairs(
    source: GenotypeSource,
    model: WholeGenomeNullModel,
    variants: IntArray,
    against: IntArray | None = None,
    *,
    tests: Sequence[PairTest] = ("additive",),
    fit_null_model: NullModelFitter = WholeGenomeNullModel.fit_independent,
    min_reported_pairs: int = 500,
    stage: str = "pairs",
    runner: Runner | None = None,
) -> PairScan:
    """Test the interaction of each of `variants` with each of `against`.

    Args:
        source: The genotypes.
        model: The trait's null model.
        variants: Distinct variant indices.
        against: A second set of indices; by default, `variants`.
        tests: The product of dosages, the genotypic interaction, or both. With both, a pair gets
            the genotypic test only if that has at least two degrees of freedom.
        fit_null_model: Fits a model like `model`. The genotypic test of a binary trait uses it for
            the risk scale.
        min_reported_pairs: Every significant pair is reported, and enough of the next strongest
            to reach this number, or 1 if it is 0.
        stage: The name of this scan's checkpoints.
        runner: How to run the tiles and the exact tests. Its device runs the screen.

    Raises:
        UntestableError: If there is no testable pair.
    """
    runner, min_reported_pairs = runner or Runner(), max(min_reported_pairs, 1)
    against = variants if against is None else against
    pair_count = count_pairs(variants, against)
    if pair_count == 0:
        raise UntestableError(
            "it has 0 pairs of variants; list more in `pairwise.variants`, or lower `min_maf`"
        )
    significant_z = float(neglog10p_to_z(compute_bonferroni_threshold(pair_count)))
    screen_model = ScreenModel.from_null_model(
        model, additive="additive" in tests, genotypic="genotypic" in tests
    )
    screen = PairScreen(
        source, screen_model, SCREEN_FLOOR * significant_z**2, 2 * min_reported_pairs
    )
    prescreen = None
    # Passing pairs are rescored on the CPU, which is estimated to cost more than a GPU would save.
    if resolve_device(runner.device).name == CPU:
        prescreen = plan_prescreen(screen, model, (variants, against), significant_z)
    prescreened = prescreen and prescreen.screen_pairs(variants, against, stage, runner)
    candidates, test_count = prescreened or screen_pairs(screen, variants, against, stage, runner)
    if test_count == 0:
        raise UntestableError("no pair of its variants has enough genotype combinations")

    def run_screen(other: PairScreen, first: IntArray, second: IntArray, suffix: str) -> FloatArray:
        return screen_pairs(other, first, second, f"{stage}-{suffix}", runner)[0]

    outcome, is_full = model.null_model.outcome, len(candidates) == MAX_CANDIDATES
    candidates = bound_statistics(
        screen,
        outcome,
        (variants, against),
        candidates,
        run_screen,
        runner,
        is_prescreened=prescreened is not None,
    )
    threshold = compute_bonferroni_threshold(test_count)
    tester = CandidateTester(source, model, tests, fit_null_model, threshold, runner)
    pairs, considered_count = tester.fit_candidates(candidates, min_reported_pairs)
    is_truncated = is_full and considered_count >= MAX_CANDIDATES
    pairs = pairs.dropna(subset=["neglog10p", "best_neglog10p"])
    pairs = pairs.sort_values(["best_neglog10p", "a", "b"], ascending=[False, True, True])
    pairs["significant"] = pairs["best_neglog10p"] >= threshold
    reported = pairs.head(max(min_reported_pairs, pairs["significant"].sum()))
    return PairScan(reported.reset_index(drop=True), test_count, threshold, is_truncated)


def find_lead_pairs(scan: PairScan, reference: LdReference, chroms: IntArray) -> IntArray:
    """Assign each significant pair to the strongest pair that explains it through LD.

    A lead pair explains another on the same two chromosomes if that one is no longer significant
    given the lead. The r² of two products is taken as the product of their variants' r².

    Args:
        scan: The scan's result.
        reference: The genotypes from which LD is computed.
        chroms: The chromosome index of every variant.

    Returns:
        For each significant pair, the row of its lead in `scan.pairs`. A lead has its own row.
    """
    significant = scan.pairs[scan.pairs["significant"]]
    pairs = significant[["a", "b"]].to_numpy()
    z = neglog10p_to_z(significant["best_neglog10p"].to_numpy())
    significant_z = neglog10p_to_z(scan.threshold)
    # Pair i has the panel's variants 2i and 2i + 1.
    panel = reference.thin_samples(LOCAL_LD_SAMPLES).load_panel(pairs.ravel())
    lead_rows = np.full(len(pairs), -1)
    for row in range(len(pairs)):
        if lead_rows[row] >= 0:
            continue
        on_same_chromosomes = (chroms[pairs] == chroms[pairs[row]]).all(axis=1)
        unassigned = np.flatnonzero((lead_rows < 0) & on_same_chromosomes)
        r2_a = panel.compute_r2(np.full(len(unassigned), 2 * row), 2 * unassigned)
        r2_b = panel.compute_r2(np.full(len(unassigned), 2 * row + 1), 2 * unassigned + 1)
        r2 = np.nan_to_num(r2_a * r2_b).clip(0, 1)
        residual_z = z[unassigned] - np.sqrt(r2) * z[row]
        is_explained = (r2 > _MIN_EXPLAINING_R2) & (residual_z <= significant_z * np.sqrt(1 - r2))
        lead_rows[unassigned[is_explained]] = row
        lead_rows[row] = row
    return lead_rows
