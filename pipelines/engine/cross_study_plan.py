"""Plan the comparisons of studies. Only the manifest is read, so hundreds of studies are quick.

A step belongs to one study or to one trait, never to a pair of studies. Its fingerprint covers the
studies that its own results depend on, and not whatever else its ancestors read.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from pipelines.analyses.cohort.identity import Genome
from pipelines.analyses.hypotheses.lists import METHODS
from pipelines.cross_study.associations import META_ASSOCIATIONS, MetaAssociationSettings
from pipelines.cross_study.colocalisation import TRAIT_COLOCALISATIONS, ColocalisationSettings
from pipelines.cross_study.comparison import Comparison
from pipelines.cross_study.discoveries import DISCOVERIES, DiscoverySettings
from pipelines.cross_study.interactions import META_INTERACTIONS, MetaInteractionSettings
from pipelines.cross_study.overlaps import OVERLAPS, OverlapSettings
from pipelines.cross_study.replication import REPLICATION, ReplicationSettings
from pipelines.engine.code_digest import compute_code_digest, compute_digest
from pipelines.engine.plan import PlannedStep, RefreshPlan, collect_fingerprints
from pipelines.engine.published_studies import PublishedStudy, list_published_studies
from warehouse.common.yaml_files import ConfigModel
from warehouse.storage.outputs import OutputReader
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import CROSS_STUDY_KEY, Workspace

COMPARISONS = (
    OVERLAPS,
    DISCOVERIES,
    REPLICATION,
    META_INTERACTIONS,
    META_ASSOCIATIONS,
    TRAIT_COLOCALISATIONS,
)
_GENOTYPE_COMPARISONS = (OVERLAPS, DISCOVERIES, REPLICATION, META_INTERACTIONS)

_Inputs = dict[str, dict[str, OutputReader]]  # by study key and analysis name


class _CrossStudyPlanner:
    """Adds each kind of comparison to a plan, in the order of `COMPARISONS`."""

    def __init__(self, workspace: Workspace) -> None:
        self.plan = RefreshPlan(workspace, CROSS_STUDY_KEY, {})
        self._studies = list_published_studies(workspace)
        self._genotyped = self._select_consistent_studies()
        self._discovering = [study for study in self._genotyped if study.traits_with_findings]
        self._replicated_names = {
            name for study in self._discovering for name in study.traits_with_findings
        }

    def _select_consistent_studies(self) -> list[PublishedStudy]:
        """Return the genotyped studies whose outputs match each other, and block the rest.

        After a failure they match only if none has changed since a comparison last read them.
        """
        published = read_published_manifest(self.plan.workspace).across
        compared = {
            item
            for state in published.values()
            if state.output
            for item in state.output.run.input_hashes.items()
        }
        studies = []
        for study in filter(lambda study: study.is_genotyped, self._studies):
            analyses = (DISCOVERIES if study.traits_with_findings else OVERLAPS).analyses
            fingerprints = collect_fingerprints({study.key: study.select_outputs(analyses)})
            if study.has_problem(analyses) and not compared.issuperset(fingerprints.items()):
                self.plan.blocked.update(
                    each.name_step(study.key) for each in _GENOTYPE_COMPARISONS
                )
            else:
                studies.append(study)
        return studies

    def add_overlaps(self) -> None:
        inputs = {study.key: study.select_outputs(OVERLAPS.analyses) for study in self._genotyped}

        def get_storage_time(study: PublishedStudy) -> datetime:
            return max(reader.output.run.started_at for reader in inputs[study.key].values())

        studies = sorted(self._genotyped, key=get_storage_time)
        for index, study in enumerate(studies):
            if earlier := [other for other in studies[:index] if self._needs_overlap(study, other)]:
                genomes = {each.key: each.genome for each in (study, *earlier)}
                self._add_step(
                    OVERLAPS,
                    study.key,
                    OverlapSettings(study=study.key, genomes=genomes),
                    {key: inputs[key] for key in genomes},
                    separable_studies=[other.key for other in earlier],
                )

    def _needs_overlap(self, first: PublishedStudy, second: PublishedStudy) -> bool:
        """Return whether any result depends on the samples that two studies share."""
        if first.genome.is_other_species(second.genome):
            return False
        if self._replicated_names & first.traits.keys() & second.traits.keys():
            return True
        if first.genome.is_same(second.genome) and first.scans.keys() & second.scans.keys():
            return True
        has_same_species = first.genome.species == second.genome.species is not None
        could_share_samples = has_same_species or first.genome.build == second.genome.build
        return could_share_samples and first.has_evidence and second.has_evidence

    def add_discoveries(self) -> None:
        for study in self._discovering:
            others = self._list_replication_studies(study)
            traits = [
                trait
                for name, trait in study.traits_with_findings.items()
                if any(name in other.traits for other in others)
            ]
            if traits:
                settings = DiscoverySettings(study=study.key, traits=traits)
                inputs = {study.key: study.select_outputs(DISCOVERIES.analyses)}
                self._add_step(DISCOVERIES, study.key, settings, inputs)

    def _list_replication_studies(self, study: PublishedStudy) -> list[PublishedStudy]:
        names = study.traits_with_findings.keys()
        return [other for other in self._genotyped if other is not study and names & other.traits]

    def add_replications(self) -> None:
        for study in self._genotyped:
            descriptions, inputs = {}, {study.key: study.select_outputs(OVERLAPS.analyses)}
            for other in self._discovering:
                traits = _select_traits(other.traits_with_findings, study.traits)
                if traits and other is not study:
                    descriptions[other.key] = other.describe_traits(traits)
                    inputs[other.key] = other.select_outputs(DISCOVERIES.analyses)
            claims = {}
            for other in self._studies:
                if traits := _select_traits(other.traits_with_claims, study.traits):
                    claims[other.key] = other.describe_traits(traits)
                    inputs[other.key] = other.select_outputs(METHODS)
                    inputs[study.key] |= study.select_outputs(["genes"])
            if not descriptions and not claims:
                continue
            names = {name for each in (descriptions | claims).values() for name in each.traits}
            own = {study.key: study.describe_traits(_select_traits(study.traits, names))}
            self._add_step(
                REPLICATION,
                study.key,
                ReplicationSettings(study=study.key, studies=own | descriptions, claims=claims),
                inputs,
                ancestors=[
                    *self._find_steps(OVERLAPS, inputs),
                    *self._find_steps(DISCOVERIES, descriptions),
                ],
                separable_studies=[*descriptions, *claims],
            )

    def add_meta_interactions(self) -> None:
        posteriors = self.plan.workspace.settings.across.posteriors
        for study in self._discovering:
            others = self._list_replication_studies(study)
            others = [other for other in others if not study.genome.is_other_species(other.genome)]
            if not others:
                continue
            inputs = {other.key: other.select_outputs(OVERLAPS.analyses) for other in others}
            ancestors = self._find_steps(REPLICATION, inputs)
            inputs[study.key] = study.select_outputs(DISCOVERIES.analyses)
            ancestors += [*self._find_steps(OVERLAPS, inputs), DISCOVERIES.name_step(study.key)]
            descriptions = [
                each.describe_traits(_select_traits(each.traits, study.traits_with_findings))
                for each in (study, *others)
            ]
            self._add_step(
                META_INTERACTIONS,
                study.key,
                MetaInteractionSettings(study=study.key, posteriors=posteriors),
                inputs,
                ancestors=ancestors,
                indirect_settings=descriptions,
            )

    def add_meta_associations(self) -> None:
        groups: dict[str, dict[Genome, list[PublishedStudy]]] = defaultdict(dict)
        for study in self._studies:
            for name in study.scans:
                genomes = groups[name]
                genome = next(
                    (each for each in genomes if each.is_same(study.genome)), study.genome
                )
                genomes.setdefault(genome, []).append(study)
        for name, genomes in groups.items():
            largest, *rest = sorted(genomes.values(), key=len, reverse=True)
            lone_studies = [group[0] for group in rest if len(group) == 1]
            if len(largest) > 1 or lone_studies:
                self._add_meta_association(name, largest, lone_studies)
            for group in rest:
                if len(group) > 1:
                    self._add_meta_association(name, group, [])

    def _add_meta_association(
        self, name: str, studies: list[PublishedStudy], lone_studies: list[PublishedStudy]
    ) -> None:
        label = studies[0].genome.label
        subject = f"{name} ({label})" if label else name
        computed = [study for study in studies if study.scans[name][0] != "sumstats"]
        overlap_steps = {OVERLAPS.name_step(study.key) for study in computed}
        is_stale = any(study.has_problem(OVERLAPS.analyses) for study in computed)
        if is_stale or overlap_steps & self.plan.blocked:
            self.plan.blocked.add(META_ASSOCIATIONS.name_step(subject))
            return
        pooled, lone = (
            {study.key: study.describe_traits({name: study.scans[name][1]}) for study in group}
            for group in (studies, lone_studies)
        )
        inputs: _Inputs = {key: {} for key in lone}
        inputs |= {study.key: study.select_outputs([study.scans[name][0]]) for study in studies}
        for study in computed:
            inputs[study.key] |= study.select_outputs(OVERLAPS.analyses)
        self._add_step(
            META_ASSOCIATIONS,
            subject,
            MetaAssociationSettings(trait=name, studies=pooled, other_genomes=lone),
            inputs,
            ancestors=self._find_steps(OVERLAPS, [study.key for study in computed]),
            separable_studies=list(lone),
            units={study.key: study.scans[name] for study in studies},
        )

    def add_colocalisations(self) -> None:
        mapped = [study for study in self._studies if "finemap" in study.outputs]
        for study in mapped:
            others = [each for each in mapped if not study.genome.is_other_species(each.genome)]
            genomes = {each.key: each.genome for each in others}
            self._add_step(
                TRAIT_COLOCALISATIONS,
                study.key,
                ColocalisationSettings(study=study.key, genomes=genomes),
                {each.key: each.select_outputs(TRAIT_COLOCALISATIONS.analyses) for each in others},
                separable_studies=[each.key for each in others if each is not study],
            )

    def _find_steps(self, comparison: Comparison, keys: Iterable[str]) -> list[str]:
        """Return the names of the steps that `comparison` has for the studies `keys`."""
        return [name for name in map(comparison.name_step, keys) if name in self.plan.steps]

    def _add_step(
        self,
        comparison: Comparison,
        subject: str,
        settings: ConfigModel,
        inputs: _Inputs,
        *,
        ancestors: Sequence[str] = (),
        separable_studies: Sequence[str] = (),
        indirect_settings: Sequence[ConfigModel] = (),
        units: Mapping[str, tuple[str, str]] | None = None,
    ) -> None:
        """Add a step to the plan.

        Args:
            comparison: Its kind.
            subject: Its study or trait.
            settings: Its settings.
            inputs: The outputs that it depends on.
            ancestors: The steps that it reads.
            separable_studies: As in `PlannedStep`.
            indirect_settings: The settings of its ancestors that affect its results.
            units: By study key, an analysis in `inputs` and the only trait that it reads of it.
        """
        input_hashes = collect_fingerprints(inputs)
        for key, (analysis, trait) in (units or {}).items():
            output = inputs[key][analysis].output
            if (fingerprint := output.get_unit_fingerprint(trait)) != output.fingerprint:
                del input_hashes[f"{key}/{analysis}"]
                input_hashes[f"{key}/{analysis}/{trait}"] = fingerprint
        indirect = [each.model_dump(mode="json") for each in indirect_settings]
        self.plan.steps[comparison.name_step(subject)] = PlannedStep(
            settings=settings,
            input_hashes=input_hashes,
            code_version=compute_code_digest(
                each.run for each in (comparison, *comparison.upstream)
            ),
            run=comparison.run,
            ancestors=list(ancestors),
            upstream_fingerprints={"settings": compute_digest(indirect)},
            other_studies=inputs,
            separable_studies=list(separable_studies),
        )


def _select_traits(traits: Mapping[str, str], shared_names: Iterable[str]) -> dict[str, str]:
    return {name: traits[name] for name in sorted(traits.keys() & shared_names)}


def plan_cross_study(workspace: Workspace) -> RefreshPlan:
    """Return the replications and meta-analyses that `workspace`'s published studies call for."""
    planner = _CrossStudyPlanner(workspace)
    planner.add_overlaps()
    planner.add_discoveries()
    planner.add_replications()
    planner.add_meta_interactions()
    if workspace.settings.across.associations:
        planner.add_meta_associations()
    planner.add_colocalisations()
    return planner.plan


def get_step_kind(name: str) -> str:
    """Return a step's `name` without the study or trait that a comparison's name ends with."""
    return name.partition(":")[0]
