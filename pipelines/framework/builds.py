"""A study's species and genome build, which its file can state and its inputs can show."""

from collections.abc import Mapping
from dataclasses import dataclass

from compute.genome.species import infer_species_name, is_known_build, normalize_build_name
from pipelines.framework.outputs import read_metadata
from warehouse.common.errors import InterlociError
from warehouse.storage.outputs import OutputReader

_BUILD_SOURCES = ("study", "genotypes", "sumstats")  # in order of precedence


@dataclass(frozen=True)
class _BuildMetadata:
    """Any analysis whose files show a build has this field in its metadata."""

    build: str | None = None
    species: str | None = None


def read_build(reader: OutputReader) -> str | None:
    """Return the build in the metadata of `reader`'s analysis, as it was spelled."""
    return read_metadata(reader, _BuildMetadata).build


def get_study_build(outputs: Mapping[str, OutputReader], stated: str | None = None) -> str | None:
    """Return the standard name of a study's build, or None if it is unknown.

    Args:
        outputs: The study's outputs, by analysis name.
        stated: The study's `build` key, for a caller whose `outputs` lack `study`.
    """
    builds = [stated, *(read_build(outputs[name]) for name in _BUILD_SOURCES if name in outputs)]
    return next(filter(None, (normalize_build_name(build or "") for build in builds)), None)


def get_study_species(outputs: Mapping[str, OutputReader], stated: str | None = None) -> str | None:
    """Return a study's species as a key of `compute.genome.species.SPECIES`, or None if unknown.

    Args:
        outputs: The study's outputs, by analysis name. That of `study` or `genotypes` suffices.
        stated: The caller's `build` setting, which includes the study's `species` key.
    """
    candidates = [infer_species_name(stated)]
    for name in _BUILD_SOURCES:
        if name in outputs:
            metadata = read_metadata(outputs[name], _BuildMetadata)
            candidates += [metadata.species, infer_species_name(metadata.build)]
    return next(filter(None, candidates), None)


def require_one_build(builds: Mapping[str, str | None]) -> None:
    """Raise `InterlociError` if `builds`, by analysis name, holds two different known builds."""
    known_builds = {name: build for name, build in builds.items() if is_known_build(build)}
    if len({normalize_build_name(build) for build in known_builds.values() if build}) > 1:
        listed = ", ".join(f"`{name}` is on {build}" for name, build in known_builds.items())
        raise InterlociError(
            f"The builds differ: {listed}. Give each its own study, or lift one over."
        )
