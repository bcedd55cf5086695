"""The exact tests of the screen's candidates, from the strongest down."""

import math
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, DosageArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.genotypes.blocks import read_dosages
from compute.genotypes.source import GenotypeSource
from compute.mixed.null import Outcome
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.pairwise.exact import fit_pairs, limit_small_sample_evidence
from compute.stats.pvalues import neglog10p_to_z
from compute.terms.genotypic import build_genotypic_design, has_separation
from compute.terms.joint import fit_joint_designs

PairTest = Literal["additive", "genotypic"]
NullModelFitter = Callable[[Outcome], WholeGenomeNullModel]

# Multiplies the largest observed ratio of an exact statistic to its screening statistic.
SAFETY_FACTOR = 1.25
_BATCH_CALLS = 1 << 21  # pairs x samples in one batch of exact tests
_GENOTYPIC_GROUP_CALLS = 1 << 18  # the same for genotypic tests that share a solve


def count_expected_solves(min_reported_pairs: int, tests: Collection[PairTest]) -> int:
    """Return about how many columns a mixed model solves to report `min_reported_pairs` pairs.

    Args:
        min_reported_pairs: As in `CandidateTester.fit_candidates`.
        tests: An additive test has three columns. About half of the pairs need the eight of a
            genotypic test.
    """
    return min_reported_pairs * 5 // 4 * (3 + 4 * ("genotypic" in tests))


@dataclass(frozen=True)
class CandidateTester:
    """Tests one trait's candidate pairs.

    Attributes:
        source: The genotypes.
        model: The trait's null model.
        tests: The tests that can make a pair significant.
        fit_null_model: Fits a binary trait's model on the risk scale, if a pair needs it.
        threshold: The significance threshold, as -log10 p.
        runner: Runs the batches.
    """

    source: GenotypeSource
    model: WholeGenomeNullModel
    tests: Collection[PairTest]
    fit_null_model: NullModelFitter
    threshold: float
    runner: Runner
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def fit_candidates(
        self, candidates: FloatArray, min_reported_pairs: int
    ) -> tuple[pd.DataFrame, int]:
        """Test candidates exactly, until the rest could not be significant.

        A statistic on the risk scale can be several times its screening statistic. That ratio
        applies only to pairs with separation, since no other pair is tested on that scale.

        Args:
            candidates: Rows of two variant indices and a screening statistic, strongest first. A
                fourth column can bound the statistic that adjusting for covariates would give.
            min_reported_pairs: Somewhat more pairs than this are tested in any case.

        Returns:
            The tested pairs, and the number of candidates that were considered. The pairs have the
            columns of `fit_pairs`; `genotypic_df` and `genotypic_neglog10p`, which are NaN where
            that test is impossible, or neither significant nor the stronger one; and `test` and
            `best_neglog10p`, the stronger of `tests`.
        """
        sample_count = len(self.model.null_model.outcome.samples)
        batch_size = int(np.clip(_BATCH_CALLS // sample_count, 16, 256))
        significant_statistic = neglog10p_to_z(self.threshold) ** 2
        min_count = min(min_reported_pairs + min_reported_pairs // 4, len(candidates))
        is_considered = np.zeros(len(candidates), bool)

        def select_plausible(ratio: float) -> BoolArray:
            is_plausible = candidates[:, -1] * ratio * SAFETY_FACTOR >= significant_statistic
            return ~is_considered & (is_plausible | (np.arange(len(candidates)) < min_count))

        def compute_max_ratio(neglog10p: pd.Series, statistics: pd.Series) -> float:
            exact = neglog10p_to_z(neglog10p.fillna(0).to_numpy()) ** 2
            screened = np.maximum(statistics.to_numpy(), significant_statistic / 4)
            return float(np.max(exact / screened, initial=1.0))

        results: list[pd.DataFrame] = []
        # The largest ratios of an exact statistic to its screening one, without and with the tests
        # on the risk scale.
        max_ratio = max_risk_ratio = 1.0
        while True:
            is_selected = select_plausible(max_ratio)
            requires_separation = not is_selected.any()
            if requires_separation:
                is_selected = select_plausible(max_risk_ratio)
            if not is_selected.any():
                pairs = pd.concat(results, ignore_index=True)
                return pairs.drop(columns=["statistic", "is_risk_scale"]), int(is_considered.sum())
            selected = candidates[is_selected]
            is_considered |= is_selected
            if requires_separation:
                selected = selected[list(map(self._is_pair_separated, selected))]
                if len(selected) == 0:
                    continue
            batches = np.array_split(selected, math.ceil(len(selected) / batch_size))
            fits = pd.concat(self.runner.map_stream(self._fit_batch, batches), ignore_index=True)
            results.append(fits)
            best, statistics = fits["best_neglog10p"], fits["statistic"]
            max_risk_ratio = max(max_risk_ratio, compute_max_ratio(best, statistics))
            if not requires_separation:
                best = best.mask(fits["is_risk_scale"], fits["neglog10p"])
                max_ratio = max(max_ratio, compute_max_ratio(best, statistics))

    def _is_pair_separated(self, candidate: FloatArray) -> bool:
        samples = self.model.null_model.outcome.samples
        variants = np.sort(candidate[:2].astype(np.int64))
        return self._needs_risk_scale(read_dosages(self.source, variants, samples))

    def _fit_batch(self, candidates: FloatArray) -> pd.DataFrame:
        pairs, statistics = np.sort(candidates[:, :2].astype(np.int64)), candidates[:, -1]
        fits = fit_pairs(self.source, self.model, pairs)
        additive = fits["neglog10p"].to_numpy()
        if "additive" not in self.tests:
            additive = np.full(len(pairs), np.nan)
        genotypic = np.full((len(pairs), 3), np.nan)
        if "genotypic" in self.tests:
            # The screening statistic is the larger of the two tests'.
            is_explained = neglog10p_to_z(additive) ** 2 * SAFETY_FACTOR >= statistics
            is_weak = statistics * SAFETY_FACTOR**2 < neglog10p_to_z(self.threshold) ** 2
            is_needed = ~(is_explained & is_weak) | (additive >= self.threshold)
            if self.model.null_model.outcome.is_binary:
                # The screening statistic does not bound a statistic on the risk scale.
                is_needed[~is_needed] = list(map(self._is_pair_separated, candidates[~is_needed]))
            genotypic[is_needed] = self._fit_genotypic(pairs[is_needed])
            genotypic[:, 1] = limit_small_sample_evidence(
                genotypic[:, 1],
                genotypic[:, 0],
                fits["n"].to_numpy(),
                self.model.null_model.outcome,
            )
        best = np.fmax(additive, genotypic[:, 1])
        return fits.assign(
            genotypic_df=genotypic[:, 0],
            genotypic_neglog10p=genotypic[:, 1],
            test=np.where(best == additive, "additive", "genotypic"),
            best_neglog10p=best,
            statistic=statistics,
            is_risk_scale=genotypic[:, 2] == 1,
        )

    def _fit_genotypic(self, pairs: IntArray) -> FloatArray:
        """Return each pair's degrees of freedom, -log10 p and 1 for the risk scale, or NaN."""
        results = np.full((len(pairs), 3), np.nan)
        samples = self.model.null_model.outcome.samples
        dosages = read_dosages(self.source, pairs.ravel(), samples).reshape(-1, 2, len(samples))
        # With one degree of freedom, the genotypic test repeats the additive one.
        min_df = 2 if "additive" in self.tests else 1
        calls = np.rint(dosages)
        has_three_classes = np.all([(calls == code).any(axis=2) for code in range(3)], axis=0)
        rows = np.flatnonzero(has_three_classes.any(axis=1) | (min_df == 1))
        needs_risk_scale = np.array([self._needs_risk_scale(dosages[row]) for row in rows], bool)
        group_size = 1
        if self.model.apply_inverse:
            group_size = int(np.clip(_GENOTYPIC_GROUP_CALLS // len(samples), 2, 8))
        for is_risk_scale in (False, True):
            scale_rows = rows[needs_risk_scale == is_risk_scale]
            for start in range(0, len(scale_rows), group_size):
                group = scale_rows[start : start + group_size]
                results[group] = self._fit_genotypic_group(dosages[group], is_risk_scale, min_df)
        return results

    def _fit_genotypic_group(
        self, dosages: DosageArray, is_risk_scale: bool, min_df: int
    ) -> FloatArray:
        """Return `_fit_genotypic`'s rows for pairs on one scale, which share a linear solve."""
        designs = {}
        for row, pair_dosages in enumerate(dosages):
            with suppress(UntestableError):
                model = self._select_model(is_risk_scale)
                designs[row] = build_genotypic_design(model, pair_dosages)
        effects = fit_joint_designs(list(designs.values())) if designs else []
        results = np.full((len(dosages), 3), np.nan)
        for row, effect in zip(designs, effects, strict=True):
            if effect and effect.df >= min_df:
                results[row] = effect.df, effect.neglog10p, is_risk_scale
        return results

    def _needs_risk_scale(self, dosages: DosageArray) -> bool:
        """Return whether separation leaves a pair's log odds without information."""
        outcome = self.model.null_model.outcome
        return outcome.is_binary and has_separation(dosages, outcome.values)

    def _select_model(self, is_risk_scale: bool) -> WholeGenomeNullModel:
        if not is_risk_scale:
            return self.model
        with self._lock:
            return self._risk_scale_model

    @cached_property
    def _risk_scale_model(self) -> WholeGenomeNullModel:
        return self.fit_null_model(replace(self.model.null_model.outcome, is_binary=False))
