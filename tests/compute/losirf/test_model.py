"""Test lo-siRF from the forests to the verdicts, on simulated cohorts."""

import numpy as np
import pandas as pd
import pytest

from compute.core.chunks import Runner, ThreadExecutor
from compute.losirf import LosirfFit, LosirfParameters, LosirfSamples
from testing.simulations.losirf import ScreenedCohort

FAST_PARAMETERS = LosirfParameters(trees=40, bootstraps=6, permutations=500)


@pytest.fixture(scope="module")
def cohort():
    return ScreenedCohort.simulate(np.random.default_rng(3), 9000, n_small_loci=40)


@pytest.mark.parametrize(("degree", "sign"), [(2, 1), (3, -1)])
def test_simulated_interaction_is_selected_and_supported(cohort, degree, sign):
    rng = np.random.default_rng(degree)
    trait = cohort.simulate_trait(rng, n_interacting=degree, interaction_variance=0.06)
    _, verdicts = cohort.analyse_trait(sign * trait, FAST_PARAMETERS)
    assert verdicts[tuple(range(degree))] == "supported"
    sets_with_null_loci = [loci for loci in verdicts if len(loci) > 2 and max(loci) >= degree]
    assert len(sets_with_null_loci) <= 3, sets_with_null_loci


def test_sets_of_additive_loci_are_selected_but_not_supported(cohort):
    rng, all_verdicts = np.random.default_rng(4), []
    for _ in range(2):
        trait = cohort.simulate_trait(rng, n_additive=4, additive_variance=0.012)
        _, verdicts = cohort.analyse_trait(trait, FAST_PARAMETERS)
        all_verdicts += verdicts.values()
    assert len(list(filter(None, all_verdicts))) >= 8
    assert "supported" not in all_verdicts


def test_null_traits_fail_the_prediction_check(cohort):
    rng = np.random.default_rng(5)
    for _ in range(8):
        _, verdicts = cohort.analyse_trait(cohort.simulate_trait(rng), FAST_PARAMETERS)
        assert verdicts is None


def test_results_do_not_depend_on_the_number_of_threads(cohort):
    rng = np.random.default_rng(6)
    trait = cohort.simulate_trait(rng, n_interacting=2, interaction_variance=0.1)[:2000]
    samples = LosirfSamples(trait, False, np.arange(2000) < 1500, np.zeros(2000, int))
    features = cohort.dosages[:, :2000].astype(np.uint8)

    def compute_tables(n_threads):
        runner = Runner(ThreadExecutor(n_threads))
        fit = LosirfFit.from_features(features, cohort.loci, samples, FAST_PARAMETERS, runner)
        return [fit.evaluate_predictions(), *vars(fit.interpret_forests(runner)).values()]

    for serial, parallel in zip(compute_tables(1), compute_tables(4), strict=True):
        assert len(serial) > 0
        pd.testing.assert_frame_equal(serial, parallel, check_exact=True)
