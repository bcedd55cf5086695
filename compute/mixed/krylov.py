"""Lanczos quadrature and conjugate gradients, for many independent columns at once."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import eigh_tridiagonal

from compute.core.arrays import FloatArray, IntArray
from compute.core.errors import UntestableError

RESIDUAL_TOLERANCE = 1e-3  # the norm of a solution's residual, relative to its right-hand side
MAX_ITERATIONS = 1000
_NOT_CONVERGED = "its mixed model did not converge. Try `solver: exact`, or add `pcs`"


def iter_lanczos_quadrature(
    multiply: Callable[[FloatArray], FloatArray], start_vectors: FloatArray, *, interval: int
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield increasingly accurate quadrature rules for x'f(A)x, one for each column x.

    Args:
        multiply: Returns the product of the positive semidefinite matrix A with some columns.
        start_vectors: The columns x, shape (n_samples, n_columns).
        interval: The number of Lanczos iterations between two results.

    Yields:
        Nodes and weights, each of shape (n_columns, n_iterations), such that
        `weights[j] @ f(nodes[j])` approximates x'f(A)x for column j.

    Raises:
        UntestableError: If the caller has not stopped within `MAX_ITERATIONS`.
    """
    squared_norms = _dot_columns(start_vectors, start_vectors)
    n_columns = len(squared_norms)
    previous, current = np.zeros_like(start_vectors), start_vectors / np.sqrt(squared_norms)
    off_diagonal = np.zeros(n_columns)
    diagonals: list[FloatArray] = []
    off_diagonals: list[FloatArray] = []
    for iteration in range(1, MAX_ITERATIONS):
        product = multiply(current) - off_diagonal * previous
        diagonals.append(_dot_columns(current, product))
        product -= diagonals[-1] * current
        if iteration % interval == 0:
            nodes, unit_weights = _compute_quadrature_rules(
                np.transpose(diagonals), np.reshape(off_diagonals, (iteration - 1, n_columns)).T
            )
            yield nodes, squared_norms[:, None] * unit_weights
        off_diagonal = np.sqrt(_dot_columns(product, product))
        off_diagonals.append(off_diagonal)
        previous, current = current, product / np.maximum(off_diagonal, 1e-300)
    raise UntestableError(_NOT_CONVERGED)


def solve_conjugate_gradients(
    multiply: Callable[[FloatArray, IntArray], FloatArray], right_hand_sides: FloatArray
) -> FloatArray:
    """Solve A_j x = right_hand_sides[:, j] for each column j. Columns converge independently.

    Args:
        multiply: Given vectors and their column indices j, returns each one's product with A_j.
        right_hand_sides: Shape (n_samples, n_columns).

    Raises:
        UntestableError: If a column has not converged within `MAX_ITERATIONS`.
    """
    solution = np.zeros_like(right_hand_sides)
    residuals, directions = right_hand_sides.copy(), right_hand_sides.copy()
    squared_norms = _dot_columns(right_hand_sides, right_hand_sides)
    squared_tolerances = RESIDUAL_TOLERANCE**2 * squared_norms
    for _ in range(MAX_ITERATIONS):
        active = np.flatnonzero(squared_norms > squared_tolerances)
        if not len(active):
            return solution
        direction = directions[:, active]
        product = multiply(direction, active)
        step_size = squared_norms[active] / _dot_columns(direction, product)
        solution[:, active] += step_size * direction
        residual = residuals[:, active] - step_size * product
        residuals[:, active] = residual
        new_squared_norms = _dot_columns(residual, residual)
        directions[:, active] = residual + new_squared_norms / squared_norms[active] * direction
        squared_norms[active] = new_squared_norms
    raise UntestableError(_NOT_CONVERGED)


def _compute_quadrature_rules(
    diagonals: FloatArray, off_diagonals: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the Gauss quadrature nodes and weights of one tridiagonal matrix per row."""
    eigenpairs = [eigh_tridiagonal(*bands) for bands in zip(diagonals, off_diagonals, strict=True)]
    nodes = np.array([eigenvalues for eigenvalues, _ in eigenpairs]).clip(0)
    return nodes, np.array([eigenvectors[0] for _, eigenvectors in eigenpairs]) ** 2


def _dot_columns(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("sk,sk->k", left, right)
