"""Write simulated genotypes as a PLINK 1 file set, for the demo, the tests and the benchmarks."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from compute.calls import Calls
from compute.core.arrays import DosageArray

_BED_HEADER = b"\x6c\x1b\x01"  # the magic number, and variant-major order
_BED_CODES = np.array([0b11, 0b10, 0b00, 0b01], np.int8)  # for 0, 1 and 2 copies of A1, and missing
_MISSING_INDEX = 3  # in `_BED_CODES`
_BIM_COLUMNS = ["chrom", "marker", "cm", "pos", "effect_allele", "other_allele"]


def write_bed(
    prefix: Path, variants: pd.DataFrame, samples: Iterable[str], blocks: Iterable[DosageArray]
) -> None:
    """Write the `.bed`, `.bim` and `.fam` files of hard-called genotypes.

    Args:
        prefix: The path of the three files, without a suffix.
        variants: Has `marker`, `chrom`, `pos`, `effect_allele` and `other_allele`.
        samples: The sample IDs, which are also written as family IDs.
        blocks: Effect-allele dosages of consecutive variants, each of shape
            (n_block_variants, n_samples), with NaN for a missing call.
    """
    with prefix.with_suffix(".bed").open("wb") as bed_file:
        bed_file.write(_BED_HEADER)
        for dosages in blocks:
            codes = _BED_CODES[np.nan_to_num(dosages, nan=_MISSING_INDEX).astype(np.int8)]
            bed_file.write(Calls.from_codes(codes).packed.data)
    bim = variants.assign(cm=0)[_BIM_COLUMNS]
    bim.to_csv(prefix.with_suffix(".bim"), sep="\t", header=False, index=False)
    fam_lines = [f"{sample_id} {sample_id} 0 0 0 -9\n" for sample_id in samples]
    prefix.with_suffix(".fam").write_text("".join(fam_lines))
