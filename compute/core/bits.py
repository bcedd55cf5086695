"""Boolean masks as 64-bit words, for population counts."""

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import BoolArray


def pack_mask(mask: BoolArray) -> NDArray[np.uint64]:
    """Pack a one-dimensional `mask` into words, padded with zeros."""
    return np.packbits(np.pad(mask, (0, -len(mask) % 64))).view(np.uint64)
