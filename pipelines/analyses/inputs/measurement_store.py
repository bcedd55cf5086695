"""Store and load traits and covariates, whether they were supplied or derived."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.framework.kinds import TRAITS
from pipelines.framework.outputs import Provider
from pipelines.readers.samples.measurements import Measurements
from warehouse.schema.base import ResultTable
from warehouse.schema.cohort import Covariates, Phenotypes, Samples
from warehouse.schema.records import Records
from warehouse.storage.outputs import OutputReader, OutputWriter

COVARIATES = "covariates"  # the name of the one source that does not hold traits


def write_measurements(writer: OutputWriter, sources: Mapping[str, Measurements]) -> None:
    """Store per-sample values, for an analysis that declares `TRAIT_PROVIDER`.

    Args:
        writer: The analysis's writer.
        sources: The tables of values, by a name that is unique within the study.
    """
    writer.write_table(
        Samples, (table.samples.assign(source=source) for source, table in sources.items())
    )
    for model, name_column in {_get_destination(source) for source in sources}:
        tables = (
            table for source, table in sources.items() if _get_destination(source)[0] is model
        )
        rows = (rows for table in tables for rows in _iter_long_rows(table, name_column))
        names = [name for table in sources.values() for name in table.values]
        # The keys of `Samples` have just been checked, so only a repeated name can repeat a key.
        writer.write_table(model, rows, keys_are_unique=len(set(names)) == len(names))
    if any(table.records for table in sources.values()):
        writer.write_table(Records, _iter_record_rows(sources), keys_are_unique=True)
    # Column names stay private until the samples match: a transposed file's would be sample IDs.
    writer.write_intermediate({source: table.get_metadata() for source, table in sources.items()})


def read_measurements(reader: OutputReader) -> dict[str, Measurements]:
    """Return what `write_measurements` stored in `reader`, by source name."""
    all_samples = reader.read_dataframe(Samples)
    records_by_trait = dict(iter(reader.read_dataframe(Records).groupby("trait")))
    sources = {}
    for source, metadata in reader.read_intermediate().items():
        model, name_column = _get_destination(source)
        samples = all_samples[all_samples["source"] == source].reset_index(drop=True)
        sample_index = pd.Index(samples["sample"])
        sample_ids = pa.array(samples["sample"], pa.string())
        values = {column: np.full(len(samples), np.nan) for column in metadata.pop("columns")}
        for batch in reader.iter_batches(model):
            rows = pc.index_in(batch["sample"], sample_ids).fill_null(-1).to_numpy()
            names, batch_values = batch[name_column].dictionary_encode(), batch["value"].to_numpy()
            name_codes = names.indices.to_numpy()
            for code, column in enumerate(names.dictionary.to_pylist()):
                if column in values:
                    is_selected = name_codes == code
                    values[column][rows[is_selected]] = batch_values[is_selected]
        records = {
            trait: rows.assign(row=sample_index.get_indexer(rows["sample"]))
            for trait, rows in records_by_trait.items()
            if trait in values and source != COVARIATES
        }
        sources[source] = Measurements(samples=samples, values=values, records=records, **metadata)
    return sources


def _get_destination(source: str) -> tuple[type[ResultTable], str]:
    """Return the table that stores a source, and its column of trait or covariate names."""
    if source == COVARIATES:
        return Covariates, "covariate"
    return Phenotypes, "trait"


def _iter_long_rows(table: Measurements, name_column: str) -> Iterator[pa.Table]:
    sample_ids = pa.array(table.samples["sample"], pa.string())
    for column, values in table.values.items():
        names = pa.repeat(column, len(values))
        rows = pa.table({"sample": sample_ids, name_column: names, "value": values})
        yield rows.filter(~np.isnan(values))


def _iter_record_rows(sources: Mapping[str, Measurements]) -> Iterator[pd.DataFrame]:
    for table in sources.values():
        sample_ids = table.samples["sample"].to_numpy()
        for trait, rows in table.records.items():
            yield rows.assign(trait=trait, record=rows.index, sample=sample_ids[rows["row"]])


TRAIT_PROVIDER = Provider(TRAITS, read_measurements)
