"""Recognition of a numbered X chromosome in the genotypes of a study whose species is unknown.

PLINK numbers X after the autosomes, so chromosome 23 is X in humans and an autosome in cattle. The
genotypes can tell which: males are not heterozygous on X.
"""

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray
from compute.genome.species import SPECIES, number_sex_chromosomes
from compute.genotypes.blocks import thin_evenly
from pipelines.readers.genotypes.base import CallReader
from warehouse.common.errors import InterlociError

_HUMAN_X = 23
_CODES_AFTER_X = 3  # Y, the pseudoautosomal region and MT
_MAX_VARIANTS = 500  # per chromosome
_MAX_CALLS = 1 << 23
# A proportion of the expected heterozygous calls. It allows for the pseudoautosomal regions.
_MAX_MALE_HETEROZYGOSITY = 0.2
_MIN_EXPECTED_HETEROZYGOTES = 15
_MIN_MALE_FRACTION = 0.05


def infer_sex_chromosome_codes(
    chroms: pd.Series, sexes: pd.Series, read_rows: CallReader, *, can_be_human: bool
) -> tuple[dict[str, str], list[str]]:
    """Return the canonical name of each number that is not an autosome, and notes for the user.

    Args:
        chroms: Each variant's chromosome, by row index.
        sexes: Each sample's sex, which can be missing.
        read_rows: Reads the calls of variants.
        can_be_human: False if the study says that it is of another species.

    Raises:
        InterlociError: If chromosome 23 could be X, and the genotypes do not show whether it is.
    """
    names = set(chroms.unique())
    numbers = {int(name) for name in names if name.isdecimal()}
    if names & {"X", "Z"} or not numbers:
        return {}, []
    x_numbers = {
        int(code)
        for species in SPECIES.values()
        for code, name in species.chromosome_codes.items()
        if name == "X" and species.autosome_count == int(code) - 1
    }
    for number in sorted(numbers & x_numbers, reverse=True):
        if max(numbers) > number + _CODES_AFTER_X:
            break
        is_x = _test_hemizygosity(number, chroms, sexes, read_rows)
        if is_x:
            note = f"Chromosome {number} is read as X, since males are not heterozygous on it."
            return number_sex_chromosomes(number - 1), [note]
        if can_be_human and number == _HUMAN_X and is_x is None:
            raise InterlociError(
                "`genotypes`: chromosome 23 is X in humans and an autosome in some other species, "
                "and the calls do not show which. Set `species`, or `build`."
            )
    return {}, []


def _test_hemizygosity(
    number: int, chroms: pd.Series, sexes: pd.Series, read_rows: CallReader
) -> bool | None:
    """Return whether males lack heterozygous calls on a chromosome, or None if that is unclear."""
    is_male, is_female = (sexes == "male").to_numpy(), (sexes == "female").to_numpy()
    if number != _HUMAN_X and not is_female.any():
        return None
    observed, call_counts = _count_heterozygotes((chroms == str(number)).to_numpy(), read_rows)
    if call_counts[is_female].any():
        female_rate = observed[is_female].sum() / call_counts[is_female].sum()
        expected_total = female_rate * call_counts[is_male].sum()
        if expected_total >= _MIN_EXPECTED_HETEROZYGOTES:
            return bool(observed[is_male].sum() <= _MAX_MALE_HETEROZYGOSITY * expected_total)
    is_previous = (chroms == str(number - 1)).to_numpy()
    if number != _HUMAN_X or not is_previous.any():
        return None
    # Inbreeding and crosses make any chromosome homozygous, so the previous one is a control.
    control, control_call_counts = _count_heterozygotes(is_previous, read_rows)
    expected = call_counts * control / np.maximum(control_call_counts, 1)
    is_informative = expected >= _MIN_EXPECTED_HETEROZYGOTES
    is_homozygous = observed <= _MAX_MALE_HETEROZYGOSITY * expected
    has_outbred_control = is_informative.mean() > 1 - _MIN_MALE_FRACTION
    if has_outbred_control and (is_informative & is_homozygous).mean() >= 2 * _MIN_MALE_FRACTION:
        return True
    return None


def _count_heterozygotes(
    is_selected: BoolArray, read_rows: CallReader
) -> tuple[FloatArray, FloatArray]:
    """Return each sample's numbers of heterozygous and of non-missing calls at some variants."""
    sample_count = read_rows(np.flatnonzero(is_selected)[:1]).n_samples
    rows = thin_evenly(is_selected, min(_MAX_VARIANTS, max(_MAX_CALLS // sample_count, 1)))
    dosages = read_rows(rows).to_dosages()
    return (np.rint(dosages) == 1).sum(axis=0, dtype=float), np.isfinite(dosages).sum(0, float)
