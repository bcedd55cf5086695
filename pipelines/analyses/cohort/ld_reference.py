"""The `reference` analysis: another study's genotypes, as the LD reference for imported results."""

from dataclasses import dataclass
from typing import Any

from compute.genome.species import normalize_build_name
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.framework.analysis import Analysis, CrossStudyDependency
from pipelines.framework.builds import read_build
from pipelines.framework.context import AnalysisContext
from pipelines.framework.outputs import declare_metadata
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel


class LdReferenceSettings(ConfigModel):
    """The key of the reference study, and this study's build."""

    ld_reference: str
    build: str | None = None


@dataclass(frozen=True)
class LdReferenceMetadata:
    """The reference study's build and key."""

    build: str | None
    ld_reference: str


LD_REFERENCE_METADATA = declare_metadata("reference", LdReferenceMetadata)


def run_reference(context: AnalysisContext[LdReferenceSettings]) -> LdReferenceMetadata:
    """Check that the reference study has fresh genotypes on this study's build."""
    key, build = context.settings.ld_reference, context.settings.build
    outputs = context.other_studies.get(key)
    if outputs is None or "qc" not in outputs:
        raise InterlociError(
            f"`ld_reference`: `{key}` has no fresh genotypes. Give it `genotypes`, and refresh it."
        )
    reference_build = read_build(outputs["study"]) or read_build(outputs["genotypes"])
    known_builds = {normalize_build_name(name) for name in (build, reference_build) if name} - {""}
    if len(known_builds) > 1:
        raise InterlociError(
            f"`ld_reference`: `{key}` is on {reference_build}, and this study on {build}."
        )
    return LdReferenceMetadata(reference_build, key)


def load_ld_genotypes(context: AnalysisContext[Any]) -> FilteredGenotypes | None:
    """Return the `ld_reference` study's genotypes, or else this study's, if it has any."""
    if reference := context.upstream.load_optional(LD_REFERENCE_METADATA):
        return context.other_studies[reference.ld_reference].load(FILTERED_GENOTYPES)
    return context.upstream.load_optional(FILTERED_GENOTYPES)


ANALYSIS = Analysis(
    name="reference",
    description="The published genotypes of another study, as the LD reference.",
    group="inputs",
    order=150,
    settings=LdReferenceSettings,
    trigger_keys=("ld_reference",),
    cross_study=CrossStudyDependency(
        ("study", "genotypes", "qc"), get_study=lambda settings: settings.ld_reference
    ),
    run=run_reference,
)
