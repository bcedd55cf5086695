"""The association scan's kernels on a GPU, in double precision. Import this module lazily.

They compute the same sums as `compute.gwas.kernels.NumbaKernels`, up to the order of additions.
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import torch

from compute.calls import Calls
from compute.core.arrays import BoolArray, FloatArray
from compute.device.tensors import (
    DeviceCalls,
    copy_to_device,
    get_available_memory,
    get_total_memory,
)
from compute.gwas.kernels import RegressionSums
from compute.stats.covariates import COLLINEARITY_TOLERANCE

_GATHER_VALUES = 1 << 26  # design values gathered at once for missing calls


class TorchKernels:
    """Implements `ScanKernels` on a torch device."""

    design_order: Literal["C", "F"] = "F"  # columns are filled contiguously, then transposed here

    def __init__(self, device: torch.device) -> None:
        """Select the device.

        Args:
            device: Where the kernels run.
        """
        self._device = device

    def load_design(self, design: FloatArray) -> torch.Tensor:
        """Copy a design matrix to the device, and append a row of zeros for padding.

        Designs that would leave under two thirds of the device's memory stay on the host, and are
        copied for each block.

        Args:
            design: Shape (n_samples, n_columns).
        """
        remaining_bytes = get_available_memory(self._device) - design.nbytes
        fits_on_device = remaining_bytes > get_total_memory(self._device) * 2 // 3
        device = self._device if fits_on_device else torch.device("cpu")
        padded = torch.zeros((len(design) + 1, design.shape[1]), dtype=torch.float64, device=device)
        padded[:-1] = copy_to_device(design, device)
        return padded

    def load_blocks(self, blocks: Iterable[Calls]) -> list["TorchBlock"]:
        """Join a chunk's blocks on the device, because one large product is faster than several.

        Args:
            blocks: Consecutive variants.
        """
        return [TorchBlock(Calls.concatenate(list(blocks)), self._device)]


class TorchBlock:
    """Implements `GenotypeBlock`, for designs from `TorchKernels.load_design`."""

    def __init__(self, calls: Calls, device: torch.device) -> None:
        """Unpack genotypes on a device.

        Args:
            calls: Hard calls or dosages.
            device: The destination.
        """
        self.calls = calls
        self._device = device
        dosages, self._is_missing = DeviceCalls.from_calls(calls, device).decode_dosages()
        self._dosages = dosages.double()
        self._squared_dosages = self._dosages.square()
        self.has_missing_calls = bool(self._is_missing.any())

    def compute_score_sums(self, design: torch.Tensor) -> tuple[FloatArray, FloatArray]:
        """Return the products with a design, and its sums over each variant's missing calls.

        Args:
            design: Its last column multiplies squared dosages.
        """
        design = design.to(self._device)
        products = self._multiply_design(design).cpu().numpy()
        if not self.has_missing_calls:
            return products, np.zeros_like(products)
        return products, (self._is_missing.double() @ design[:-1]).cpu().numpy()

    def compute_regression_sums(
        self, design: torch.Tensor, is_included: BoolArray, rank: int
    ) -> RegressionSums:
        """Return each variant's least-squares sums among the samples that have its call.

        Args:
            design: See `GenotypeBlock.compute_regression_sums`.
            is_included: Shape (n_samples,): the samples that have the traits.
            rank: The number of covariate columns.
        """
        design = design.to(self._device)
        products = self._multiply_design(design)
        covariate_products, scores = products[:, :rank], products[:, rank:-2]
        sample_counts = np.full(len(products), float(is_included.sum()))
        ranks = np.full(len(products), rank)
        if self.has_missing_calls:
            is_dropped = self._is_missing & copy_to_device(is_included, self._device)
            dropped_counts, cross_products, squares = _sum_dropped_samples(design, is_dropped, rank)
            identity = torch.eye(rank, dtype=torch.float64, device=self._device)
            whitening, is_independent = _whiten_covariates(identity - cross_products[:, :, :rank])
            covariate_products = (whitening @ covariate_products[:, :, None])[:, :, 0]
            # The traits are orthogonal to the covariates until samples are dropped.
            trait_products = -(whitening @ cross_products[:, :, rank:-2])
            scores = scores - (covariate_products[:, None] @ trait_products)[:, 0]
            unexplained = 1 - squares[:, rank:-2] - trait_products.square_().sum(dim=1)
            trait_squares = unexplained.cpu().numpy()
            sample_counts -= dropped_counts.cpu().numpy()
            ranks = is_independent.sum(dim=1).cpu().numpy()
        else:
            trait_squares = np.ones((len(products), 1))
        variance = products[:, -1] - covariate_products.square().sum(dim=1)
        return RegressionSums(
            n=sample_counts,
            rank=ranks,
            dosage_sum=products[:, -2].cpu().numpy(),
            dosage_squares=products[:, -1].cpu().numpy(),
            variance=variance.cpu().numpy(),
            scores=scores.cpu().numpy(),
            trait_squares=trait_squares,
        )

    def _multiply_design(self, design: torch.Tensor) -> torch.Tensor:
        products = self._dosages @ design[:-1]
        products[:, -1] = self._squared_dosages @ design[:-1, -1].contiguous()
        return products


def _sum_dropped_samples(
    design: torch.Tensor, is_dropped: torch.Tensor, rank: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Sum the rows of `design` that each variant's missing calls remove from its regression.

    Returns:
        Per variant: the number of such rows; their cross-products of the covariates with every
        column, shape (n_variants, rank, n_columns); and each column's sum of squares.
    """
    n_variants, n_columns = len(is_dropped), design.shape[1]
    variants, samples = torch.nonzero(is_dropped, as_tuple=True)
    offsets = torch.searchsorted(
        variants.contiguous(), torch.arange(n_variants + 1, device=design.device)
    )
    counts = offsets.diff()
    cross_products = design.new_zeros((n_variants, rank, n_columns))
    squares = design.new_zeros((n_variants, n_columns))

    # Variants with similar counts share a batch, which is padded with the design's row of zeros.
    sorted_counts, order = counts.sort(descending=True, stable=True)
    descending_counts = sorted_counts.tolist()
    start = 0
    while start < n_variants and descending_counts[start] > 0:
        max_count = descending_counts[start]
        batch = order[start : start + max(_GATHER_VALUES // (max_count * n_columns), 1)]
        positions = offsets[batch, None] + torch.arange(max_count, device=design.device)
        is_padding = positions >= offsets[batch + 1, None]
        row_indices = samples[positions.clamp_(max=len(samples) - 1)]
        rows = design[row_indices.masked_fill_(is_padding, len(design) - 1)]
        cross_products[batch] = rows[:, :, :rank].mT @ rows
        squares[batch] = torch.linalg.vector_norm(rows, dim=1).square_()
        start += len(batch)
    return counts, cross_products, squares


def _whiten_covariates(gram: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Invert the Cholesky factor of each (rank, rank) Gram matrix, skipping collinear covariates.

    Returns:
        The inverse factors, with a row of zeros for a skipped covariate; and a mask of the
        covariates that were kept, shape (n_variants, rank).
    """
    rank = gram.shape[1]
    identity = torch.eye(rank, dtype=gram.dtype, device=gram.device).expand_as(gram)
    augmented = torch.cat([gram, identity], dim=2)
    factor_rows, is_independent = [], []
    for covariate in range(rank):
        pivot = augmented[:, covariate, covariate]
        is_independent.append(pivot > COLLINEARITY_TOLERANCE)
        scale = torch.where(is_independent[-1], pivot.rsqrt(), 0.0)
        row = augmented[:, covariate] * scale[:, None]
        augmented -= row[:, :rank, None] * row[:, None]
        factor_rows.append(row[:, rank:])
    return torch.stack(factor_rows, dim=1), torch.stack(is_independent, dim=1)
