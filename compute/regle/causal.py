"""The latent causal variable (LCV) model (O'Connor and Price, Nat Genet 50:1728, 2018).

If one trait causes another, the variants with large effects on it have matching effects on the
other, but not the reverse. That shows in their mixed fourth cumulants, to which normal sampling
noise adds nothing.
"""

import numpy as np

from compute.core.arrays import FloatArray
from compute.core.errors import UntestableError
from compute.polygenic import ldsc
from compute.stats.pvalues import t_to_neglog10p

MIN_HERITABILITY_Z = 4
MIN_CORRELATION_Z = 2
_GCP_GRID = np.linspace(-1, 1, 201)


def estimate_genetic_causality(
    ld_scores: FloatArray, trait_a: ldsc.TraitZScores, trait_b: ldsc.TraitZScores
) -> dict[str, float]:
    """Estimate the genetic causality proportion (GCP) of two traits.

    Args:
        ld_scores: Shape (n_variants,), in genome order.
        trait_a: The first trait's z-scores for the same variants.
        trait_b: The second trait's.

    Returns:
        `gcp`, the posterior mean: 1 if `trait_a` wholly causes `trait_b`, and -1 for the reverse.
        Also its `se`, the `neglog10p` against a GCP of 0, and the genetic correlation `rg`.

    Raises:
        UntestableError: If a heritability or the genetic correlation is not clearly nonzero.
    """
    intercepts = ldsc.estimate_intercepts(ld_scores, trait_a, trait_b)
    aa, bb, ab, aaab, abbb = _compute_jackknife_moments(ld_scores, trait_a.z, trait_b.z)
    variance_a, variance_b, covariance = np.array([aa, bb, ab]) - intercepts
    heritability_z = min(_compute_jackknife_z(variance_a), _compute_jackknife_z(variance_b))
    if heritability_z < MIN_HERITABILITY_Z or min(variance_a.min(), variance_b.min()) <= 0:
        raise UntestableError("a heritability is not clearly above 0")
    rg = covariance / np.sqrt(variance_a * variance_b)
    if abs(_compute_jackknife_z(rg)) < MIN_CORRELATION_Z:
        raise UntestableError("the traits are not clearly correlated genetically")

    cumulant_a = (aaab - 3 * aa * ab) / np.sqrt(variance_a**3 * variance_b)
    cumulant_b = (abbb - 3 * bb * ab) / np.sqrt(variance_a * variance_b**3)
    z, df = _test_gcp_grid(cumulant_a, cumulant_b, rg), ldsc.JACKKNIFE_BLOCKS - 2
    log_density = -(df + 1) / 2 * np.log1p(z**2 / df)  # of Student's t distribution
    posterior = np.exp(log_density - log_density.max())
    gcp = np.average(_GCP_GRID, weights=posterior)
    return {
        "gcp": gcp,
        "se": np.sqrt(np.average((_GCP_GRID - gcp) ** 2, weights=posterior)),
        "neglog10p": float(t_to_neglog10p(z[len(_GCP_GRID) // 2], df)),
        "rg": rg[0],
    }


def _compute_jackknife_moments(
    ld_scores: FloatArray, z_a: FloatArray, z_b: FloatArray
) -> FloatArray:
    """Return weighted means of a², b², ab, a³b and ab³, with a column per jackknife replicate."""
    is_observed = ~np.isnan(z_a + z_b)
    a, b, weights = z_a[is_observed], z_b[is_observed], 1 / ld_scores[is_observed].clip(1)
    products = np.column_stack([np.ones_like(a), a * a, b * b, a * b, a**3 * b, a * b**3])
    blocks = np.array_split(products * weights[:, None], ldsc.JACKKNIFE_BLOCKS)
    sums = ldsc.compute_jackknife_sums(np.array([block.sum(0) for block in blocks]))
    return (sums[:, 1:] / sums[:, :1]).T


def _test_gcp_grid(cumulant_a: FloatArray, cumulant_b: FloatArray, rg: FloatArray) -> FloatArray:
    """Return the z-score of the model's lack of fit at each GCP in the grid."""
    absolute_rg = np.abs(rg)[:, None]
    forward = cumulant_a[:, None] * absolute_rg**_GCP_GRID
    backward = cumulant_b[:, None] / absolute_rg**_GCP_GRID
    differences = (forward - backward) / np.maximum(1 / absolute_rg, np.hypot(forward, backward))
    return np.array([_compute_jackknife_z(replicates) for replicates in differences.T])


def _compute_jackknife_z(replicates: FloatArray) -> float:
    estimate, se = ldsc.summarize_jackknife(replicates)
    return estimate / se
