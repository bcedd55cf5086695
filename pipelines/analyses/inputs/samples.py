"""The `samples` analysis: the lists of samples to keep and to exclude."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compute.core.arrays import BoolArray
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import TypedOutput
from pipelines.readers.files import FileSpec
from pipelines.readers.samples.ids import match_samples
from pipelines.readers.samples.lists import read_sample_list
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cohort import Samples

# The reasons for dropping a sample.
NOT_LISTED = "not in `samples`"
EXCLUDED = "in `exclude_samples`"

# The rows of both lists. The column `source` has the study key that names each one.
KEEP_LIST = TypedOutput[pd.DataFrame](
    "samples", lambda outputs: outputs["samples"].read_dataframe(Samples)
)


class KeepListSettings(ConfigModel):
    """The files that list the samples to keep, and those to exclude."""

    samples: FileSpec | None = None
    exclude_samples: FileSpec | None = None


@dataclass(frozen=True)
class KeepListMetadata:
    """The number of samples in the list of those to keep, if there is one."""

    n_listed: int | None


def _read_lists(
    context: AnalysisContext[KeepListSettings] | ValidationContext[KeepListSettings],
) -> pd.DataFrame:
    """Report the length of each list, and return their rows."""
    lists = []
    for key, spec in context.settings:
        if spec:
            samples = read_sample_list(spec.resolve_file(context.directory))
            action = "keep" if key == "samples" else "exclude"
            context.log_message(f"{spec.file}: {len(samples):,} samples to {action}.")
            lists.append(samples.assign(source=key))
    if not lists:
        raise InterlociError("`samples` and `exclude_samples` each need a file. Name or remove it.")
    return pd.concat(lists, ignore_index=True)


def run_samples(context: AnalysisContext[KeepListSettings]) -> KeepListMetadata:
    """Store the listed sample IDs."""
    lists = _read_lists(context)
    context.writer.write_table(Samples, lists)
    return KeepListMetadata(n_listed=int((lists["source"] == "samples").sum()) or None)


def explain_unlisted_samples(
    samples: pd.DataFrame, source: str, keep_list: pd.DataFrame | None
) -> NDArray[np.object_]:
    """Return the reason for which the lists drop each sample, or an empty string if they keep it.

    Args:
        samples: One input's table of sample IDs.
        source: That input's name, for error messages.
        keep_list: The value of `KEEP_LIST`. None excludes no sample.
    """
    reasons = np.full(len(samples), "", object)
    for key, listed in keep_list.groupby("source") if keep_list is not None else ():
        is_keep_list = key == "samples"
        rows, _ = match_samples(
            samples, source, listed.reset_index(drop=True), f"`{key}`", require_overlap=is_keep_list
        )
        if is_keep_list:
            reasons[rows < 0] = NOT_LISTED
        elif (rows < 0).all() and listed["family"].isin(samples["individual"]).any():
            raise InterlociError(
                f"`{key}`: its first column has IDs from the {source}, but it is read as FID and "
                "IID, which match no sample. Add a header that names the column of IDs `IID`."
            )
        else:
            reasons[rows >= 0] = EXCLUDED
    return reasons


def find_unlisted_samples(
    samples: pd.DataFrame, source: str, keep_list: pd.DataFrame | None
) -> BoolArray:
    """Return a mask of the samples that the lists drop. See `explain_unlisted_samples`.

    Args:
        samples: One input's table of sample IDs.
        source: That input's name, for error messages.
        keep_list: The value of `KEEP_LIST`. None excludes no sample.
    """
    return explain_unlisted_samples(samples, source, keep_list).astype(bool)


def validate_samples(context: ValidationContext[KeepListSettings]) -> pd.DataFrame:
    """Report the length of each list, and return what `KEEP_LIST` would hold."""
    return _read_lists(context)


ANALYSIS = Analysis(
    name="samples",
    description="The samples to keep and to exclude.",
    group="inputs",
    order=50,
    settings=KeepListSettings,
    trigger_keys=("samples", "exclude_samples"),
    run=run_samples,
    validate=validate_samples,
)
