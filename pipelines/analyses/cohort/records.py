"""Publish the summaries of traits that have repeated records."""

from typing import Any

import numpy as np
import pandas as pd

from compute.stats.coarsening import is_dominated
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.stats.records import TraitRecords
from pipelines.analyses.cohort.data import Cohort
from pipelines.framework.context import AnalysisContext
from pipelines.framework.tables import TableCollector
from warehouse.schema.records import TraitEnvironments, TraitRepeatability


def write_record_summaries(context: AnalysisContext[Any], cohort: Cohort) -> None:
    """Store the variance components and environments of each trait with repeated records.

    Args:
        context: The running `cohort` analysis.
        cohort: The joined inputs.
    """
    tables = TableCollector()
    for trait in cohort.records:
        records = cohort.get_records(trait)
        if records is None or (context.writer.policy and is_dominated(records.residuals)):
            continue
        counts = {
            "n": np.count_nonzero(records.record_counts),
            "n_records": len(records.values),
            "n_environments": len(records.environment_names),
        }
        components = pd.DataFrame([counts | records.estimate_variance_components()])
        tables.add_rows({TraitRepeatability: components}, trait=trait)
        if len(records.environment_names) > 1:
            tables.add_rows({TraitEnvironments: _summarize_environments(records)}, trait=trait)
    tables.write_tables(context.writer)


def _summarize_environments(records: TraitRecords) -> pd.DataFrame:
    """Return the environments that have enough samples, with the flag for disclosure control."""
    rows = records.summarize_environments()
    values_by_environment = pd.Series(records.values).groupby(records.environments)
    rows["is_dominated"] = values_by_environment.agg(lambda each: is_dominated(each.to_numpy()))
    return rows[rows["n"] >= MIN_GROUP_SIZE]
