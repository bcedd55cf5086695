"""Sample subsetting of packed genotypes, without unpacking them."""

import numpy as np
from numpy.typing import NDArray

from compute.calls import Calls
from compute.core.arrays import ByteArray, IntArray
from compute.core.compiled import kernel


def subset_samples(calls: Calls, samples: IntArray) -> Calls:
    """Return the genotypes of some samples, in the same encoding.

    Args:
        calls: A block of genotypes.
        samples: Distinct sample indices, in ascending order.
    """
    return calls if len(samples) == calls.n_samples else gather_samples(calls, samples)


def gather_samples(calls: Calls, samples: IntArray) -> Calls:
    """Return the genotypes of a sequence of samples, in the same encoding.

    Args:
        calls: A block of genotypes.
        samples: Sample indices, in any order and possibly repeated.
    """
    contiguous = np.ascontiguousarray(calls.packed)
    if not calls.is_hard_called:
        scaled_dosages = contiguous.view(np.uint16).take(samples, axis=1)
        return Calls(scaled_dosages.view(np.uint8), len(samples))
    padding = -len(samples) % 4
    samples_by_byte = np.pad(samples, (0, padding)).astype(np.uint32).reshape(-1, 4)
    source_bytes, slots = np.divmod(samples_by_byte, np.uint32(4))
    packed = _gather_hard_calls(contiguous, source_bytes, np.uint32(2) * slots)
    packed[:, -1:] &= 0xFF >> (2 * padding)  # clear the calls that padding added
    return Calls(packed, len(samples))


@kernel
def _gather_hard_calls(
    packed: ByteArray, source_bytes: NDArray[np.uint32], source_shifts: NDArray[np.uint32]
) -> ByteArray:
    """Build each output byte from the four calls at the given bytes and bit offsets."""
    gathered = np.empty((len(packed), len(source_bytes)), np.uint8)
    for variant in range(len(packed)):
        for byte in range(len(source_bytes)):
            output_byte = 0
            for slot in range(4):
                source_byte = packed[variant, source_bytes[byte, slot]]
                code = (source_byte >> source_shifts[byte, slot]) & 3
                output_byte |= code << (2 * slot)
            gathered[variant, byte] = output_byte
    return gathered
