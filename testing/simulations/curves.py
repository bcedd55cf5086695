"""Simulated curves with a heritable factor that principal component analysis (PCA) spreads out."""

import numpy as np

from compute.regle.joint import MultiTraitTest


def simulate_moving_waves(rng, n_samples, *, n_causal=10, n_variants=1000, n_points=96):
    """Simulate curves with a tall wave and a lower one, whose timing is heritable.

    Both waves move by several times their width, so each takes many principal components. The tall
    wave's height and the baseline vary too. The causal variants explain 30% of the timing.

    Args:
        rng: The random generator.
        n_samples: The number of curves.
        n_causal: The number of causal variants, which come first.
        n_variants: The number of independent variants.
        n_points: The length of a curve.

    Returns:
        The curves, shape (n_samples, 1, n_points), the standardised dosages, shape
        (n_variants, n_samples), and the heritable timing.
    """
    dosages = (rng.binomial(2, 0.3, (n_variants, n_samples)) - 0.6) / np.sqrt(0.42)
    timing = np.sqrt(0.3 / n_causal) * dosages[:n_causal].sum(axis=0)
    timing += np.sqrt(0.7) * rng.normal(size=n_samples)
    tall_timing, height, baseline = rng.normal(size=(3, n_samples, 1))
    time = np.linspace(0, 1, n_points)

    def build_wave(center, timings):
        return np.exp(-(((time - center - 0.06 * timings) / 0.035) ** 2) / 2)

    curves = (1 + 0.1 * height) * build_wave(0.27, tall_timing) + 0.1 * baseline
    curves += 0.25 * build_wave(0.73, timing[:, None]) + rng.normal(0, 0.01, curves.shape)
    return curves[:, None].astype(np.float32), dosages, timing


def find_significant_variants(dosages, traits):
    """Return whether each variant's joint test against `traits` reaches p < 5e-8.

    Args:
        dosages: Standardised, shape (n_variants, n_samples).
        traits: Shape (n_samples, n_traits).
    """
    standardized = (traits - traits.mean(axis=0)) / traits.std(axis=0)
    z_scores = dosages @ standardized / np.sqrt(len(traits))
    return MultiTraitTest.from_z_scores(z_scores)(z_scores) > -np.log10(5e-8)
