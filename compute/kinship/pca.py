"""Principal component analysis (PCA) of genotypes, by a randomized block Krylov method."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.kinship.matrix import Kinship
from compute.stats.covariates import residualize

KRYLOV_ITERATIONS = 10  # each is one pass over the genotypes
_OVERSAMPLING = 10  # vectors in each block beyond the requested components


@dataclass(frozen=True)
class PcaResult:
    """The leading eigenpairs of the genetic relationship matrix (GRM), on plink2's scale.

    Attributes:
        eigenvalues: Shape (n_components,), in descending order.
        vectors: Shape (n_samples, n_components). Each column has unit length, and its entry of
            largest magnitude is positive.
        explained_variance_ratio: The proportion of the variance that each component explains.
    """

    eigenvalues: FloatArray
    vectors: FloatArray
    explained_variance_ratio: FloatArray


def compute_principal_components(
    kinship: Kinship,
    *,
    n_components: int,
    seed: int = 1,
    runner: Runner | None = None,
) -> PcaResult:
    """Compute the leading principal components among `kinship.samples`.

    Args:
        kinship: The GRM.
        n_components: The number of components. Fewer are returned if the GRM's rank is lower.
        seed: Seeds the starting vectors.
        runner: Runs the products with the GRM.
    """
    samples = kinship.samples
    block_width = n_components + _OVERSAMPLING
    basis, products = _build_krylov_basis(kinship, block_width, seed, runner or Runner())
    eigenvalues, rotation = np.linalg.eigh(basis.T @ products)
    leading = np.flatnonzero(eigenvalues > 1e-6 * eigenvalues[-1])[::-1][:n_components]
    vectors = basis @ rotation[:, leading]
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), range(len(leading))])
    trace = len(samples) * kinship.compute_mean_diagonal(samples)
    return PcaResult(eigenvalues[leading], vectors, eigenvalues[leading] / trace)


def _build_krylov_basis(
    kinship: Kinship, block_width: int, seed: int, runner: Runner
) -> tuple[FloatArray, FloatArray]:
    """Return an orthonormal basis of a block Krylov subspace, and its product with the GRM."""
    n_samples = len(kinship.samples)
    if n_samples <= block_width * KRYLOV_ITERATIONS:  # the subspace would be the whole space
        block = np.eye(n_samples)
    else:
        rng = create_chunk_rng(seed, "pca")
        block = np.linalg.qr(rng.normal(size=(n_samples, block_width))).Q
    basis, products = np.empty((n_samples, 0)), np.empty((n_samples, 0))
    for _ in range(KRYLOV_ITERATIONS):
        product = kinship.multiply_vectors(kinship.samples, block, runner)
        basis, products = np.hstack([basis, block]), np.hstack([products, product])
        if basis.shape[1] == n_samples:
            break
        # Orthonormalize twice, because the product can be nearly within the basis.
        block = np.linalg.qr(residualize(product, basis)).Q
        block = np.linalg.qr(residualize(block, basis)).Q
    return basis, products
