"""Reading many records of a binary file with few system calls."""

from itertools import pairwise

import numpy as np

from compute.core.arrays import ByteArray, IntArray
from pipelines.readers.files import TRUNCATED_MESSAGE, InputFile


def read_byte_ranges(file: InputFile, starts: IntArray, stops: IntArray) -> ByteArray:
    """Return the concatenated bytes of some ranges. Adjacent ranges are read together.

    Args:
        file: An uncompressed file.
        starts: The offset of each range's first byte, in any order.
        stops: The offset after each range's last byte.

    Raises:
        InterlociError: If the file ends before a range does.
    """
    offsets = np.append(0, np.cumsum(stops - starts))
    content = np.empty(offsets[-1], np.uint8)
    if not len(starts):
        return content
    run_boundaries = [0, *(np.flatnonzero(starts[1:] != stops[:-1]) + 1), len(starts)]
    with file.path.open("rb") as stream:
        for first, stop in pairwise(run_boundaries):
            target = content[offsets[first] : offsets[stop]]
            stream.seek(starts[first])
            if stream.readinto(target.data) < len(target):
                raise file.make_error(TRUNCATED_MESSAGE)
    return content
