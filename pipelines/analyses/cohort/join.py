"""Join a study's genotypes, traits and covariates by sample ID."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compute.core.arrays import FloatArray, IntArray
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.inputs.measurement_store import COVARIATES
from pipelines.analyses.inputs.samples import EXCLUDED, NOT_LISTED, explain_unlisted_samples
from pipelines.readers.samples.measurements import Measurements
from warehouse.common.errors import InterlociError

MATCHED = "matched"  # the outcome of a sample that can be analysed
_COVARIATE_MISSING = "a covariate is missing"


def join_inputs(
    genotyped_samples: pd.DataFrame | None,
    sources: dict[str, Measurements],
    keep_list: pd.DataFrame | None,
    log_message: Callable[[str], None],
) -> Cohort:
    """Align every source with the genotyped samples, and count the samples that are lost.

    Args:
        genotyped_samples: Their IDs, and optionally a `reason` for dropping each. If None, the
            first source of traits defines the samples.
        sources: The tables of traits and covariates, by source name.
        keep_list: The IDs of the samples to keep, if the study lists them.
        log_message: Receives examples of IDs that do not match.

    Raises:
        InterlociError: If a table is transposed, a trait is repeated, or no sample remains.
    """
    trait_sources = {name: table for name, table in sources.items() if name != COVARIATES}
    _require_distinct_traits(trait_sources)
    if genotyped_samples is None:
        base_name = next(iter(trait_sources))
        base_samples = sources[base_name].samples
    else:
        base_name, base_samples = "genotypes", genotyped_samples

    source_rows = {}
    for name, table in sources.items():
        _require_samples_in_rows(table, base_samples, has_genotypes=genotyped_samples is not None)
        source_rows[name], mismatches = table.match_rows(base_samples, base_name)
        if mismatches:
            match_count = np.sum(source_rows[name] >= 0)
            log_message(f"{table.label}: {match_count:,} samples match. {mismatches}")

    trait_columns: dict[str, FloatArray] = {}
    for name, table in trait_sources.items():
        trait_columns |= _align_columns(table, source_rows[name])
    traits = pd.DataFrame(trait_columns)
    covariate_columns = {}
    if COVARIATES in sources:
        covariate_columns = _align_columns(sources[COVARIATES], source_rows[COVARIATES])
    covariates = pd.DataFrame(covariate_columns, index=traits.index, dtype=float)

    outcomes = _classify_samples(base_samples, base_name, keep_list, source_rows, covariates)
    if keep_list is not None and (keep_list["source"] == "exclude_samples").any():
        log_message(f"{np.sum(outcomes == EXCLUDED):,} samples of the {base_name} are {EXCLUDED}.")
    covariate_outcomes = [_COVARIATE_MISSING, f"not in the {COVARIATES}"]
    incomplete_traits = traits[np.isin(outcomes, covariate_outcomes)].copy()
    traits[outcomes != MATCHED] = np.nan
    return Cohort(
        traits=traits,
        kinds={
            name: kind for table in trait_sources.values() for name, kind in table.kinds.items()
        },
        covariates=covariates,
        sample_counts=_count_outcomes(outcomes, base_name, sources, source_rows),
        supplied_traits=list(sources["phenotypes"].kinds) if "phenotypes" in sources else [],
        always_scanned_traits=[
            trait for table in sources.values() if table.to_scan for trait in table.kinds
        ],
        source_rows=source_rows,
        incomplete_traits=incomplete_traits,
        reference_levels=sources[COVARIATES].reference_levels if COVARIATES in sources else {},
        recorded_sex=_merge_recorded_sex(base_samples, sources, source_rows),
        records={
            trait: _align_records(records, source_rows[name])
            for name, table in trait_sources.items()
            for trait, records in table.records.items()
        },
    )


def _merge_recorded_sex(
    base_samples: pd.DataFrame, sources: dict[str, Measurements], source_rows: dict[str, IntArray]
) -> pd.Series:
    """Return each sample's sex, from the first input that states it."""
    tables = [table.samples.reindex(source_rows[name]) for name, table in sources.items()]
    sex = pd.Series(None, range(len(base_samples)), "str")
    for samples in (*tables, base_samples):
        if "sex" in samples:
            sex = sex.fillna(samples["sex"].astype("str").reset_index(drop=True))
    return sex


def _align_records(records: pd.DataFrame, rows: IntArray) -> pd.DataFrame:
    """Return the records of the samples that `rows` selects, with `row` as an index into it."""
    sample_indices = pd.Series(np.flatnonzero(rows >= 0), rows[rows >= 0])
    return records.assign(row=records["row"].map(sample_indices)).dropna().astype({"row": int})


def _require_distinct_traits(trait_sources: dict[str, Measurements]) -> None:
    if not trait_sources:
        raise InterlociError("The study has `covariates` but no traits. Add `phenotypes`.")
    traits = pd.Index([trait for table in trait_sources.values() for trait in table.kinds])
    if traits.has_duplicates:
        raise InterlociError(
            f"Two inputs give the trait `{traits[traits.duplicated()][0]}`. Rename one."
        )


def _require_samples_in_rows(
    table: Measurements, base_samples: pd.DataFrame, *, has_genotypes: bool
) -> None:
    if base_samples["sample"].isin(list(table.kinds)).mean() > 0.5:
        raise InterlociError(f"{table.label}: samples are in its columns. Transpose it.")
    if table.looks_transposed and not has_genotypes:
        raise InterlociError(
            f"{table.label}: samples seem to be in its columns. Transpose it or, if they are "
            'in its rows, name the column of IDs with `sample` (`""` if it has no name).'
        )


def _align_columns(table: Measurements, rows: IntArray) -> dict[str, FloatArray]:
    return {
        name: np.where(rows >= 0, values[rows], np.nan) for name, values in table.values.items()
    }


def _classify_samples(
    samples: pd.DataFrame,
    base_name: str,
    keep_list: pd.DataFrame | None,
    source_rows: dict[str, IntArray],
    covariates: pd.DataFrame,
) -> NDArray[np.str_]:
    """Return, for each sample, the first reason for dropping it, or else `MATCHED`."""
    list_reasons = explain_unlisted_samples(samples, base_name, keep_list)
    masks = {reason: list_reasons == reason for reason in (NOT_LISTED, EXCLUDED)}
    if "reason" in samples:
        for reason in samples["reason"].dropna().unique():
            masks[reason] = (samples["reason"] == reason).to_numpy()
    trait_sources = [name for name in source_rows if name != COVARIATES]
    masks[f"not in the {' or the '.join(trait_sources)}"] = np.all(
        [source_rows[name] < 0 for name in trait_sources], axis=0
    )
    if COVARIATES in source_rows:
        masks[f"not in the {COVARIATES}"] = source_rows[COVARIATES] < 0
    masks[_COVARIATE_MISSING] = covariates.isna().any(axis=1).to_numpy()
    outcomes = np.select(list(masks.values()), list(masks), MATCHED)
    if not (outcomes == MATCHED).any():
        raise InterlociError(
            "No sample is kept that has traits and every covariate. Check `samples` and `qc`, or "
            "choose covariates with `columns`."
        )
    return outcomes


def _count_outcomes(
    base_outcomes: NDArray[np.str_],
    base_name: str,
    sources: dict[str, Measurements],
    source_rows: dict[str, IntArray],
) -> pd.DataFrame:
    """Return the number of each input's samples with each outcome."""
    outcomes = {base_name: base_outcomes}
    for name, rows in source_rows.items():
        outcomes[name] = np.full(len(sources[name].samples), f"not in the {base_name}", object)
        outcomes[name][rows[rows >= 0]] = base_outcomes[rows >= 0]
    records = [
        (name, outcome, count)
        for name, source_outcomes in outcomes.items()
        for outcome, count in pd.Series(source_outcomes).value_counts().items()
    ]
    return pd.DataFrame(records, columns=["source", "outcome", "n"])
