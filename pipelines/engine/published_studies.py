"""The published studies as the manifest records them, from which comparisons are planned.

A trait's *shared name* is its alias or else its own name, in lower case.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from pipelines.analyses.cohort.identity import Genome
from pipelines.analyses.hypotheses.lists import METHODS
from pipelines.analyses.inputs.study import STUDY_METADATA
from pipelines.analyses.inputs.trait_scales import TRAIT_SCALES_METADATA, TraitScale
from pipelines.analyses.regle.metadata import REGLE_METADATA
from pipelines.cross_study.descriptions import StudyDescription
from pipelines.engine.registry import PROVIDERS, resolve_names
from pipelines.framework.analysis import Dependency
from pipelines.framework.kinds import ASSOCIATIONS
from pipelines.framework.outputs import StudyOutputs, get_registered_traits
from warehouse.storage.manifest import AnalysisState
from warehouse.storage.outputs import OutputReader
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import Workspace


@dataclass(frozen=True)
class PublishedStudy:
    """One study.

    Attributes:
        key: Its key.
        states: The state of each of its analyses.
        outputs: The published output of each.
    """

    key: str
    states: Mapping[str, AnalysisState]
    outputs: StudyOutputs

    @cached_property
    def genome(self) -> Genome:
        """What its positions refer to."""
        return Genome.from_outputs(self.outputs)

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The `aliases` of its study file."""
        metadata = self.outputs.load_optional(STUDY_METADATA)
        return metadata.aliases if metadata else {}

    @cached_property
    def scales(self) -> dict[str, TraitScale]:
        """The `trait_scales` of its study file."""
        metadata = self.outputs.load_optional(TRAIT_SCALES_METADATA)
        scales = metadata.trait_scales if metadata else {}
        return {trait: TraitScale.model_validate(scale) for trait, scale in scales.items()}

    @property
    def is_genotyped(self) -> bool:
        """Whether it has genotypes that passed quality control."""
        return "qc" in self.outputs

    @cached_property
    def traits(self) -> dict[str, str]:
        """The traits with individual-level values, by shared name."""
        return self.find_traits("traits", "cohort")

    @cached_property
    def traits_with_findings(self) -> dict[str, str]:
        """The traits with interactions, by shared name."""
        return self.find_traits("findings", "verdicts")

    @cached_property
    def traits_with_claims(self) -> dict[str, str]:
        """The traits with hypotheses that only other studies can test, by shared name."""
        return {
            name: trait
            for method in METHODS
            for name, trait in self.find_traits(method, method).items()
        }

    @cached_property
    def scans(self) -> dict[str, tuple[str, str]]:
        """By shared name, the analysis that scanned a trait and the trait's own name."""
        return {
            shared_name: (analysis, trait)
            for analysis in resolve_names([ASSOCIATIONS])
            for shared_name, trait in self.find_traits("scans", analysis).items()
        }

    @cached_property
    def has_evidence(self) -> bool:
        """Whether it has a locus or an interaction, which the evidence views could count."""
        return any(
            part.rows
            for reader in self.outputs.values()
            for table, part in reader.output.parts.items()
            if table in ("loci", "losirf_loci", "interactions")
        )

    def find_traits(self, table: str, analysis: str) -> dict[str, str]:
        """Return the traits that `analysis` registered for `table`, by shared name.

        Each network's coordinates mean something different, so they need an alias to be shared.
        """
        if analysis not in self.outputs:
            return {}
        regle = self.outputs.load_optional(REGLE_METADATA)
        learned_traits = regle.learned_traits if regle else set()
        traits = get_registered_traits(self.outputs[analysis], table)
        return {
            self.aliases.get(trait, trait).lower(): trait
            for trait in sorted(traits, key=lambda trait: trait in self.aliases)  # an alias wins
            if trait in self.aliases or trait not in learned_traits
        }

    def select_outputs(self, analyses: Iterable[Dependency]) -> dict[str, OutputReader]:
        """Return the outputs of those `analyses` that the study has."""
        names = resolve_names(analyses)
        return {name: self.outputs[name] for name in names if name in self.outputs}

    def has_problem(self, analyses: Iterable[Dependency]) -> bool:
        """Return whether any of `analyses` is stale or has failed."""
        states = (self.states.get(name) for name in resolve_names(analyses))
        return any(state and not state.is_usable for state in states)

    def describe_traits(self, traits: Mapping[str, str]) -> StudyDescription:
        """Describe the study for a comparison of `traits`, which are given by shared name."""
        scales = {name: self.scales[own] for name, own in traits.items() if own in self.scales}
        return StudyDescription(genome=self.genome, traits=dict(traits), scales=scales)


def list_published_studies(workspace: Workspace) -> list[PublishedStudy]:
    """Return `workspace`'s published studies, in the order of their keys."""
    studies = []
    for key, states in sorted(read_published_manifest(workspace).studies.items()):
        readers = {
            name: OutputReader(workspace, key, state.output)
            for name, state in states.items()
            if state.output
        }
        studies.append(PublishedStudy(key, states, StudyOutputs(readers, PROVIDERS)))
    return studies


def iter_trait_name_warnings(workspace: Workspace) -> Iterator[str]:
    """Yield a warning for each alias or scale in `workspace` that names no trait."""
    for study in list_published_studies(workspace):
        traits = {
            trait
            for reader in study.outputs.values()
            for table in ("traits", *METHODS)
            for trait in get_registered_traits(reader, table)
        }
        for key, named in [
            ("aliases", study.aliases.keys()),
            ("trait_scales", study.scales.keys()),
        ]:
            for trait in sorted(named - traits):
                yield f"{study.key}: `{key}` names `{trait}`, which is none of its traits."
