"""The power of interaction tests, against simulation."""

import numpy as np
import pytest

from compute.mixed.null import Outcome
from compute.terms.power import TARGET_POWER, InteractionDesign

SAMPLE_COUNT = 500


def fit_design(dosages, values, coding="additive"):
    basis = np.full((SAMPLE_COUNT, 1), SAMPLE_COUNT**-0.5)
    outcome = Outcome(np.arange(SAMPLE_COUNT), values, basis, is_binary=False)
    return InteractionDesign.from_genotypes(outcome, dosages, (coding,) * 2)


def test_the_detectable_effect_is_detected_at_the_target_rate():
    rng, level = np.random.default_rng(0), 0.005
    dosages = rng.binomial(2, 0.4, (2, SAMPLE_COUNT)).astype(np.float32)
    noise = rng.normal(size=(400, SAMPLE_COUNT))
    design = fit_design(dosages, noise[0] / noise[0].std())
    beta, _ = design.compute_detectable_effect(level)
    assert design.compute_power(level, beta) == pytest.approx(TARGET_POWER)
    effects = [fit_design(dosages, beta * dosages.prod(axis=0) + each).effect for each in noise]
    detected = [effect.neglog10p > -np.log10(level) for effect in effects]
    assert np.mean(detected) == pytest.approx(TARGET_POWER, abs=0.06)

    genotypic = fit_design(dosages, noise[0], "genotypic")
    assert genotypic.df == 4
    assert level < genotypic.compute_power(level) < design.compute_power(level)
