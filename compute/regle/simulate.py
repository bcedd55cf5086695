"""Simulated spirograms, for the demo, the tests and the benchmarks."""

import numpy as np
from scipy.special import expit

from compute.core.arrays import FloatArray
from compute.regle.spirograms import SAMPLING_INTERVAL


def simulate_spirograms(
    rng: np.random.Generator, factors: FloatArray, n_steps: int = 600
) -> FloatArray:
    """Simulate the cumulative exhaled volume in mL, shape (n_samples, n_steps).

    Args:
        rng: Draws the sensor drift.
        factors: Standard normal values, shape (n_samples, 4), for lung size, emptying time, rise
            time and notch time. The notch is a brief dip in flow between 1 and 2.3 seconds that is
            immediately compensated, so no expert-defined feature shows it.
        n_steps: The number of readings, which are `SAMPLING_INTERVAL` seconds apart.
    """
    size, emptying, onset, notch = factors.T[..., None]
    time = SAMPLING_INTERVAL * np.arange(n_steps)
    decay, rise = 0.5 * np.exp(0.2 * emptying), 0.04 * np.exp(0.3 * onset)
    fast_phase = 1 - (decay * np.exp(-time / decay) - rise * np.exp(-time / rise)) / (decay - rise)
    slow_phase = 1 - np.exp(-time / 2.5)
    litres = 4 * np.exp(0.15 * size) * (0.85 * fast_phase + 0.15 * slow_phase)
    litres -= 0.06 * np.exp(-(((time - 1.35 - 0.9 * expit(notch)) / 0.12) ** 2))
    drift = rng.normal(0, 0.2, litres.shape).cumsum(axis=1)
    return np.rint(1000 * litres + drift * (time > 0)).clip(0)
