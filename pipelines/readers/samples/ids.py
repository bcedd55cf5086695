"""Sample tables, and matching them between files. IDs are always text.

A sample table is a data frame with the columns of `private.samples`: `individual` (PLINK's IID),
`family` (FID, or missing), `sample` (a unique ID), `number` (the 0-based row index), and `sex` and
`cross_direction`, which are missing unless a genotype file states them.
"""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from pipelines.readers.files import InputFile, format_examples
from warehouse.common.errors import InterlociError

PLINK_SEX_CODES = {"1": "male", "2": "female"}
DUPLICATE_REMEDY = "Keep one row per sample."
_SEX_NAMES = {"m": "male", "male": "male", "f": "female", "female": "female"}


def build_sample_table(
    file: InputFile,
    individuals: list[str],
    families: list[str] | None = None,
    line_numbers: IntArray | None = None,
    *,
    duplicate_remedy: str = DUPLICATE_REMEDY,
) -> pd.DataFrame:
    """Build a sample table. `sample` is the IID, or `FID_IID` throughout if any IID is repeated.

    Args:
        file: The source of the IDs, for messages.
        individuals: Each sample's IID.
        families: Each sample's FID, if the file has them.
        line_numbers: Each sample's line in the file, for messages.
        duplicate_remedy: What the message about a repeated ID advises.

    Raises:
        InterlociError: If there are no samples, or an ID is empty or repeated.
    """
    samples = pd.DataFrame({"individual": individuals, "family": families}, dtype="str")
    samples["sample"] = samples["individual"]
    if families and samples["individual"].duplicated().any():
        samples["sample"] = _join_family_ids(samples)
    for is_invalid, problem in [
        (samples["individual"] == "", "a sample has no ID."),
        (samples["sample"].duplicated(), f"a sample's ID is repeated. {duplicate_remedy}"),
    ]:
        if is_invalid.any():
            raise file.make_error(
                f"{problem} This affects {is_invalid.sum():,} in all.",
                line=None if line_numbers is None else int(line_numbers[is_invalid][0]),
                private=f"Found {format_examples(samples['sample'][is_invalid])}.",
            )
    if samples.empty:
        raise file.make_error("there are no samples.")
    return samples.assign(number=np.arange(len(samples)), sex=None, cross_direction=np.nan)


def build_numbered_samples(file: InputFile, count: int) -> pd.DataFrame:
    """Build the sample table of `file`, which has no IDs, by numbering `count` samples from 1."""
    return build_sample_table(file, [str(number) for number in range(1, count + 1)])


def assign_sex(
    samples: pd.DataFrame, cells: Iterable[str], codes: Mapping[str, str] = PLINK_SEX_CODES
) -> pd.DataFrame:
    """Return a sample table with a `sex` column, which is missing where a cell is not recognised.

    Args:
        samples: A sample table.
        cells: Each sample's sex as the file writes it: a code, `M`, `F`, `male` or `female`.
        codes: The format's own codes, in lower case, each mapped to `male` or `female`.
    """
    sex_by_cell = {**_SEX_NAMES, **codes}
    sexes = [sex_by_cell.get(cell.casefold()) for cell in cells]
    return samples.assign(sex=pd.Series(sexes, samples.index, "str"))


def _join_family_ids(samples: pd.DataFrame) -> pd.Series:
    return samples["family"] + "_" + samples["individual"]


def match_samples(
    reference: pd.DataFrame,
    reference_name: str,
    query: pd.DataFrame,
    query_label: str,
    *,
    require_overlap: bool = True,
) -> tuple[IntArray, str]:
    """Match the samples of two files by ID.

    Args:
        reference: A sample table, whose order the result follows.
        reference_name: A noun for its source, such as "genotypes".
        query: The sample table to search.
        query_label: The label of its file.
        require_overlap: Whether it is an error that no ID matches.

    Returns:
        For each reference sample, its row index in `query` or -1; and a description of the
        unmatched samples, which contains IDs and must not be published.

    Raises:
        InterlociError: If no ID matches, or some differ only by letter case, leading zeros or `.0`.
    """
    query_indices = _find_query_indices(reference, query)
    reference_only = reference["sample"][query_indices < 0]
    query_only = query["sample"].drop(query_indices[query_indices >= 0])
    unmatched_description = " ".join(
        f"Only in {side}: {len(ids):,} ({format_examples(ids)})."
        for side, ids in [(f"the {reference_name}", reference_only), (query_label, query_only)]
        if len(ids)
    )
    near_match_count = len(_normalize_ids(reference_only) & _normalize_ids(query_only))
    if near_match_count:
        raise InterlociError(
            f"{query_label}: {near_match_count:,} IDs differ from those in the {reference_name} "
            "only by letter case, leading zeros or `.0`. Write them identically; a spreadsheet "
            "may have changed them.",
            unmatched_description,
        )
    if require_overlap and (query_indices < 0).all():
        raise InterlociError(
            f"{query_label}: none of its sample IDs is in the {reference_name}. Write them "
            "identically, or name the column of IDs with `sample`.",
            unmatched_description,
        )
    return query_indices, unmatched_description


def _find_query_indices(reference: pd.DataFrame, query: pd.DataFrame) -> IntArray:
    reference_ids, query_ids = reference["sample"], query["sample"]
    have_families = reference["family"].notna().all() and query["family"].notna().all()
    if have_families and not (reference["individual"].is_unique and query["individual"].is_unique):
        reference_ids, query_ids = _join_family_ids(reference), _join_family_ids(query)
    indices = pd.Index(query_ids).get_indexer(reference_ids)
    if (indices < 0).all():  # one file may write FID_IID, as files converted by PLINK do
        for reference_ids, query_ids in [
            (_join_family_ids(reference), query["sample"]),
            (reference["sample"], _join_family_ids(query)),
        ]:
            if reference_ids.notna().all() and query_ids.notna().all() and query_ids.is_unique:
                indices = np.maximum(indices, pd.Index(query_ids).get_indexer(reference_ids))
    return indices


def count_near_duplicate_ids(ids: pd.Series) -> int:
    """Count the distinct `ids` that equal an earlier one but for case, leading zeros or `.0`."""
    return len(ids) - len(_normalize_ids(ids))


def _normalize_ids(ids: pd.Series) -> set[str]:
    """Remove letter case, leading zeros and a spreadsheet's `.0`."""
    return {re.sub(r"^0+(?=\d)|\.0$", "", sample_id.casefold()) for sample_id in ids}
