"""Kernels that read the 16-bit dosages of `Calls` without unpacking a block."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from compute.calls import DOSAGE_SCALE, MISSING_DOSAGE
from compute.core.arrays import FloatArray
from compute.core.compiled import kernel

DosageCodes = NDArray[np.uint16]  # big-endian, shape (n_variants, n_samples)

# Numba's `int` keeps a narrow type narrow, and mypy does not take `np.int64` for an `int`.
to_int64: Any = np.int64

COLUMNS_PER_PASS = 3
ROWS_PER_PASS = 4  # so the sums of a pass fill 12 of the 16 vector registers of AVX2
_SAMPLES_PER_TILE = 512  # a pass's dosages stay in the L1 cache, and all weights in the L2 cache


@kernel
def swap_bytes(code: np.uint16) -> np.uint16:
    """Convert a 16-bit `code` between big-endian and the little-endian order of the processor."""
    return np.uint16(code << 8 | code >> 8)


@kernel
def _decode_dosages(codes: DosageCodes, dosages: NDArray[Any]) -> None:
    """Fill the start of `dosages` as `Calls.to_dosages` would, but with 0 where missing."""
    for sample in range(len(codes)):
        scaled = np.int32(swap_bytes(codes[sample]))
        scaled = np.int32(0) if scaled == MISSING_DOSAGE else scaled
        dosages[sample] = np.float32(scaled) / np.float32(DOSAGE_SCALE)


@kernel
def add_row_products(
    rows: NDArray[Any], weights: NDArray[Any], start: int, stop: int, sums: FloatArray
) -> None:
    """Add `rows[:4] @ weights[start:stop].T` to `sums[:4, start:stop]`, faster than BLAS would.

    `weights` and `sums` must extend past `stop` to a whole number of `COLUMNS_PER_PASS`.
    """
    for first in range(start, stop, COLUMNS_PER_PASS):
        x, y, z = weights[first], weights[first + 1], weights[first + 2]
        ax = ay = az = bx = by = bz = cx = cy = cz = dx = dy = dz = weights.dtype.type(0)
        for i in range(len(x)):
            # In this order, the three weights and one value take the four remaining registers.
            p, q, r = x[i], y[i], z[i]
            ax, ay, az = ax + rows[0, i] * p, ay + rows[0, i] * q, az + rows[0, i] * r
            bx, by, bz = bx + rows[1, i] * p, by + rows[1, i] * q, bz + rows[1, i] * r
            cx, cy, cz = cx + rows[2, i] * p, cy + rows[2, i] * q, cz + rows[2, i] * r
            dx, dy, dz = dx + rows[3, i] * p, dy + rows[3, i] * q, dz + rows[3, i] * r
        for row, products in enumerate(((ax, ay, az), (bx, by, bz), (cx, cy, cz), (dx, dy, dz))):
            for column in range(COLUMNS_PER_PASS):
                sums[row, first + column] += products[column]


@kernel
def multiply_dosages(codes: DosageCodes, weights: NDArray[Any], n_linear: int) -> FloatArray:
    """Return the product of the dosages and `weights`, shape (n_variants, k).

    Args:
        codes: The dosages. A missing one counts as 0.
        weights: Shape (n_samples, k). Each tile of samples is summed in their precision.
        n_linear: The number of leading columns that multiply dosages. The rest multiply squares.
    """
    n_variants, (n_samples, n_columns) = len(codes), weights.shape
    n_padded = n_linear + -n_linear % COLUMNS_PER_PASS
    sums = np.zeros((n_variants + ROWS_PER_PASS, n_columns + COLUMNS_PER_PASS))
    tile = np.zeros((n_padded + n_columns - n_linear, _SAMPLES_PER_TILE), weights.dtype)
    dosages = np.zeros((ROWS_PER_PASS, _SAMPLES_PER_TILE), weights.dtype)
    for start in range(0, n_samples, _SAMPLES_PER_TILE):
        width = min(_SAMPLES_PER_TILE, n_samples - start)
        if width < _SAMPLES_PER_TILE:
            dosages[:] = 0
        for sample in range(width):
            for column in range(n_columns):
                row = column if column < n_linear else column - n_linear + n_padded
                tile[row, sample] = weights[start + sample, column]
        for first in range(0, n_variants, ROWS_PER_PASS):
            for offset in range(min(ROWS_PER_PASS, n_variants - first)):
                variant_dosages = dosages[offset]
                _decode_dosages(codes[first + offset][start : start + width], variant_dosages)
                for column in range(n_linear, n_columns):
                    square_weights, total = tile[column - n_linear + n_padded], 0.0
                    for sample in range(width):
                        total += variant_dosages[sample] ** 2 * square_weights[sample]
                    sums[first + offset, column] += total
            add_row_products(dosages, tile, to_int64(0), n_linear, sums[first:])
    return sums[:n_variants, :n_columns]


@kernel
def find_missing_dosages(codes: DosageCodes) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the sample indices and per-variant offsets of missing `codes`, in CSR format."""
    offsets = np.zeros(len(codes) + 1, np.int32)
    for variant in range(len(codes)):
        row, missing_count = codes[variant], np.int32(0)
        for sample in range(len(row)):
            missing_count = np.int32(missing_count + (row[sample] == MISSING_DOSAGE))
        offsets[variant + 1] = offsets[variant] + missing_count

    samples = np.empty(offsets[-1], np.int32)
    for variant in range(len(codes)):
        output_index, sample = offsets[variant], 0
        while output_index < offsets[variant + 1]:
            samples[output_index] = sample
            output_index += codes[variant, sample] == MISSING_DOSAGE
            sample += 1
    return samples, offsets
