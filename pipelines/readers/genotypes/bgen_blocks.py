"""The decoder of the common kind of BGEN variant, which runs on any number of threads.

It takes a biallelic variant in layout 2 whose samples are all diploid, with 8 or 16 bits per
probability. It reports no errors: any other variant is left to the `bgen` library.
"""

import struct
from contextlib import suppress

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from pyarrow import Codec

from compute.calls import DOSAGE_SCALE, MISSING_DOSAGE
from compute.core.arrays import ByteArray
from compute.core.compiled import kernel
from compute.genotypes.dosage_kernels import swap_bytes

_MISSING_FLAG = 0x80
_DIPLOID = 2
_PROBABILITY_TYPES = {8: np.uint8, 16: np.uint16}


def decode_variant(
    record: memoryview, compression: str | None, codes: NDArray[np.uint16], *, counts_first: bool
) -> bool:
    """Decode one variant of a file in layout 2, and return whether it is of the supported kind.

    Args:
        record: The variant's bytes, from its ID to the end of its probabilities.
        compression: The file's compression: `zlib`, `zstd` or None.
        codes: The output, in the encoding of `Calls`, shape (n_samples,).
        counts_first: Whether dosages count the first allele, instead of the second.
    """
    sample_count = len(codes)
    with suppress(struct.error, isal_zlib.error, OSError):  # type: ignore[arg-type]
        data = _read_probability_data(record, compression, max_size=10 + 5 * sample_count)
        phase_flag, bit_count = struct.unpack_from("BB", data, 8 + sample_count)
        if (
            struct.unpack_from("<IHBB", data) == (sample_count, 2, _DIPLOID, _DIPLOID)
            and bit_count in _PROBABILITY_TYPES
            and len(data) == 10 + sample_count * (1 + bit_count // 4)
        ):
            ploidy = np.frombuffer(data, np.uint8, sample_count, 8)
            values = np.frombuffer(data, _PROBABILITY_TYPES[bit_count], offset=10 + sample_count)
            maximum = (1 << bit_count) - 1
            return _convert_probabilities(ploidy, values, maximum, phase_flag, counts_first, codes)
    return False


def _read_probability_data(record: memoryview, compression: str | None, max_size: int) -> bytes:
    """Return a biallelic variant's decompressed data, or no bytes for any other variant."""
    offset = 0
    for _ in ("ID", "rsID", "chromosome"):
        offset += 2 + struct.unpack_from("<H", record, offset)[0]
    _, allele_count = struct.unpack_from("<IH", record, offset)
    offset += 6
    for _ in range(allele_count):
        offset += 4 + struct.unpack_from("<I", record, offset)[0]
    _, size = struct.unpack_from("<II", record, offset)
    if compression is None:
        return bytes(record[offset + 4 :])
    if allele_count != 2 or size > max_size:
        return b""
    if compression == "zlib":
        return isal_zlib.decompress(record[offset + 8 :], bufsize=size)
    return Codec("zstd").decompress(record[offset + 8 :], size, asbytes=True)


@kernel
def _convert_probabilities(
    ploidy: ByteArray,
    values: NDArray[np.unsignedinteger],
    maximum: int,
    is_phased: int,
    counts_first: bool,
    codes: NDArray[np.uint16],
) -> bool:
    """Fill `codes` from two values per sample, and return whether they are all probabilities."""
    first_weight, scale = 1 if is_phased else 2, DOSAGE_SCALE / maximum
    largest_sum = np.int32(0)
    for sample in range(len(codes)):
        first, second = np.int32(values[2 * sample]), np.int32(values[2 * sample + 1])
        largest_sum = max(largest_sum, np.int32(first + second))
        copies = np.int32(first_weight * first + second)
        copies = copies if counts_first else np.int32(2 * maximum - copies)
        scaled = swap_bytes(np.uint16(np.int32(copies * scale + 0.5)))
        codes[sample] = MISSING_DOSAGE if ploidy[sample] & _MISSING_FLAG else scaled
    return bool(is_phased or largest_sum <= maximum)
