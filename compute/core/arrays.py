"""Type aliases for the NumPy arrays that cross function boundaries."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
# Effect-allele dosages, shape (n_variants, n_samples). NaN is a missing genotype.
DosageArray = NDArray[np.float32]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
ByteArray = NDArray[np.uint8]
