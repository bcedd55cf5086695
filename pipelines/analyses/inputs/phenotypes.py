"""The `phenotypes` analysis: read the supplied traits and covariates."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.analyses.inputs.measurement_store import (
    COVARIATES,
    TRAIT_PROVIDER,
    write_measurements,
)
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.readers.crosses.qtl2 import Qtl2ControlFile
from pipelines.readers.crosses.rqtl import has_trait_columns
from pipelines.readers.files import FileOptions, format_examples
from pipelines.readers.samples.measurements import (
    CovariateFile,
    Measurements,
    TraitFile,
    read_covariates,
    read_traits,
)
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel

_CONTINUOUS_KINDS = ("quantitative", "numeric")
_MAX_LISTED_COLUMNS = 30


class PhenotypeSettings(ConfigModel):
    """The files of traits and of covariates."""

    phenotypes: TraitFile | None = None
    covariates: CovariateFile | None = None


@dataclass(frozen=True)
class PhenotypeMetadata:
    """The number of supplied traits, or None if there are only covariates."""

    n_traits: int | None


def _read_sources(settings: PhenotypeSettings, directory: Path) -> dict[str, Measurements]:
    """Read both files, so that the errors of both are reported together."""
    sources, errors = {}, []
    try:
        if settings.phenotypes:
            sources["phenotypes"] = read_traits(settings.phenotypes, directory)
    except InterlociError as error:
        errors.append(error)
    try:
        if settings.covariates:
            sources[COVARIATES] = read_covariates(settings.covariates, directory)
    except InterlociError as error:
        errors.append(error)
    InterlociError.raise_all(errors)
    return sources


def run_phenotypes(context: AnalysisContext[PhenotypeSettings]) -> PhenotypeMetadata:
    """Store the traits and covariates in the private tables."""
    sources = _read_sources(context.settings, context.directory)
    for table in sources.values():
        for line in _describe_table(table):
            context.log_message(line)
    write_measurements(context.writer, sources)
    traits = sources.get("phenotypes")
    return PhenotypeMetadata(n_traits=len(traits.values) if traits else None)


def validate_phenotypes(context: ValidationContext[PhenotypeSettings]) -> dict[str, Measurements]:
    """Report what a refresh reports, and the notes that it publishes."""
    sources = _read_sources(context.settings, context.directory)
    for table in sources.values():
        lines = list(_describe_table(table))
        for line in lines + [f"{name}: {note}" for name, note in table.notes if note not in lines]:
            context.log_message(line)
    return sources


def _describe_table(table: Measurements) -> Iterator[str]:
    """Yield lines on a file's samples, its columns' kinds, and the columns that are not used."""
    kind_counts = Counter(kind.partition(",")[0] for kind in table.kinds.values())
    kinds = ", ".join(f"{count} {kind}" for kind, count in kind_counts.items())
    ids = f"IDs are in {table.id_column}." if table.has_ids else "There are no IDs."
    yield f"{table.label} ({table.format}): {len(table.samples):,} samples; {kinds}. {ids}"
    if table.record_layout:
        yield table.record_layout.description
    discrete_columns = [item for item in table.kinds.items() if item[1] not in _CONTINUOUS_KINDS]
    for name, kind in discrete_columns[:_MAX_LISTED_COLUMNS]:
        if kind == "binary":
            cases, controls = (int(np.sum(table.values[name] == code)) for code in (1, 0))
            yield f"{name}: {cases:,} cases, {controls:,} controls."
        else:
            yield f"{name}: {kind}."
    if len(discrete_columns) > _MAX_LISTED_COLUMNS:
        yield f"{len(discrete_columns) - _MAX_LISTED_COLUMNS:,} more are binary or categorical."
    if unused := table.unused_columns:
        yield f"Columns not used ({len(unused):,}): {format_examples(unused, _MAX_LISTED_COLUMNS)}."


def imply_cross_phenotypes(sections: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Return a `phenotypes` key for an R/qtl or R/qtl2 cross whose files hold traits.

    Args:
        sections: The study's keys.
        directory: The study file's directory.
    """
    genotypes = sections.get("genotypes")
    if genotypes is None or "phenotypes" in sections:
        return {}
    file = genotypes.resolve_files(directory)[0]
    file_format = genotypes.detect_format(file)
    if file_format not in ("rqtl", "rqtl2"):
        return {}
    options = genotypes.model_dump(include=set(FileOptions.model_fields))
    traits = TraitFile(file=file.label, format=file_format, **options)
    try:
        if file_format == "rqtl2":
            has_traits = bool(Qtl2ControlFile.read(file).settings.pheno)
        else:
            has_traits = has_trait_columns(file)
    except InterlociError:
        has_traits = True  # so that both analyses fail, and both keep their last results
    return {"phenotypes": traits} if has_traits else {}


ANALYSIS = Analysis(
    name="phenotypes",
    description="Traits and covariates: `private.phenotypes` and `private.covariates`.",
    group="inputs",
    order=30,
    settings=PhenotypeSettings,
    trigger_keys=("phenotypes", "covariates"),
    provides=(TRAIT_PROVIDER,),
    get_implied_keys=imply_cross_phenotypes,
    run=run_phenotypes,
    validate=validate_phenotypes,
)
