"""The `study` analysis: the study file's own description of the study."""

from dataclasses import dataclass, field
from typing import Annotated

import pandas as pd
from pydantic import AfterValidator

from compute.genome.species import OTHER_SPECIES, SPECIES, find_species_by_name
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from pipelines.framework.outputs import declare_metadata
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cross_study import TraitAliases


def _normalize_species_name(name: str) -> str:
    species = find_species_by_name(name)
    if species is None:
        names = ", ".join(known for known in SPECIES if known != OTHER_SPECIES)
        raise ValueError(f"Give one of {names}; or `{OTHER_SPECIES}` for another non-human species")
    return species.name


SpeciesName = Annotated[str, AfterValidator(_normalize_species_name)]


class StudySettings(ConfigModel):
    """The keys that describe a study. `aliases` gives each trait's name in other studies."""

    title: str | None = None
    description: str | None = None
    build: str | None = None
    species: SpeciesName | None = None
    simulated: bool = False
    disclosure_control: bool | None = None
    aliases: dict[str, str] = {}  # noqa: RUF012


@dataclass(frozen=True)
class StudyMetadata:
    """The values of `StudySettings`, as published."""

    title: str | None = None
    description: str | None = None
    build: str | None = None
    species: str | None = None
    simulated: bool = False
    aliases: dict[str, str] = field(default_factory=dict)


STUDY_METADATA = declare_metadata("study", StudyMetadata)


def run_study(context: AnalysisContext[StudySettings]) -> StudyMetadata:
    """Publish the study's description and its trait aliases."""
    if aliases := context.settings.aliases:
        rows = pd.DataFrame(aliases.items(), columns=["trait", "alias"])
        context.writer.write_table(TraitAliases, rows)
    return StudyMetadata(**context.settings.model_dump(exclude={"disclosure_control"}))


ANALYSIS = Analysis(
    name="study",
    description="The study file, validated: one row of `studies`.",
    group="inputs",
    order=10,
    settings=StudySettings,
    run=run_study,
)
