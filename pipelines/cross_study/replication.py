"""Test the findings of all other studies in one genotyped study, which fits each model once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from compute.stats.coarsening import is_dominated
from pipelines.analyses.cohort.identity import match_study_variants
from pipelines.analyses.hypotheses.lists import METHODS
from pipelines.analyses.hypotheses.locating import HypothesisLocator
from pipelines.cross_study.claims import ClaimTester
from pipelines.cross_study.comparison import Comparison
from pipelines.cross_study.descriptions import StudyDescription
from pipelines.cross_study.discoveries import DISCOVERIES, load_discoveries
from pipelines.cross_study.finding_tests import MatchedDiscoveries, Row, TraitReplicator
from pipelines.cross_study.null_models import StudyModels
from pipelines.cross_study.overlaps import OVERLAPS, Overlap, load_overlap
from pipelines.framework.context import AnalysisContext
from pipelines.framework.nullable_rows import build_nullable_rows
from pipelines.framework.outputs import write_intermediate_result
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cross_study import Replications
from warehouse.schema.genes import Genes


class ReplicationSettings(ConfigModel):
    """The studies of one step.

    Attributes:
        study: The key of the replication study.
        studies: By key, that study and each discovery study. A discovery study lists only its
            traits that have findings and that the replication study has too.
        claims: By key, each study without genotypes that has hypotheses about those traits.
    """

    study: str
    studies: dict[str, StudyDescription]
    claims: dict[str, StudyDescription]


@dataclass(frozen=True)
class ReplicationMetadata:
    """The number of other studies' findings that the study has the trait for."""

    findings: int


def run_replication(context: AnalysisContext[ReplicationSettings]) -> ReplicationMetadata:
    """Store each test in public, and the contrasts of the genotypic ones in private."""
    key = context.settings.study
    models = StudyModels(context.other_studies[key], context.runner)
    rows = [*_iter_finding_tests(context, models), *_iter_claim_tests(context, models)]
    table = build_nullable_rows(Replications, rows).assign(replication_study=key)
    traits = models.cohort.traits.filter(set(table["replication_trait"].dropna()))
    dominated_traits = [name for name in traits if is_dominated(traits[name].to_numpy(float))]
    table["is_dominated"] = table["replication_trait"].isin(dominated_traits)
    context.writer.write_table(Replications, table)
    contrasts = {row["interaction_id"]: row["contrasts"] for row in rows if row.get("contrasts")}
    write_intermediate_result(context.writer, contrasts)
    return ReplicationMetadata(findings=len(rows))


def _iter_claim_tests(
    context: AnalysisContext[ReplicationSettings], models: StudyModels
) -> Iterator[Row]:
    key = context.settings.study
    genes = context.other_studies[key].get("genes")
    locator = HypothesisLocator(models.genotypes, genes.read_dataframe(Genes) if genes else None)
    tester = ClaimTester(models, locator, context.settings.studies[key])
    for other_key, source in context.settings.claims.items():
        for row in tester.iter_tests(context.other_studies[other_key], source):
            yield row | {"study": other_key}


def _iter_finding_tests(
    context: AnalysisContext[ReplicationSettings], models: StudyModels
) -> Iterator[Row]:
    """Yield the rows of `replications` by trait, so that a trait's null model stays cached."""
    key, studies = context.settings.study, context.settings.studies
    sources = {
        other_key: _match_discoveries(context, models, other_key)
        for other_key in studies
        if other_key != key
    }
    for shared_name, trait in studies[key].traits.items():
        for other_key, source in sources.items():
            other = studies[other_key]
            if shared_name not in other.traits:
                continue
            discovered = source.discoveries.traits[other.traits[shared_name]]
            scales = other.get_scale(shared_name), studies[key].get_scale(shared_name)
            labels = {"study": other_key, "replication_trait": trait}
            for row in TraitReplicator(source, discovered, models, trait, scales).test_findings():
                yield row | labels


def _match_discoveries(
    context: AnalysisContext[ReplicationSettings], models: StudyModels, discovery_key: str
) -> MatchedDiscoveries:
    settings, discoveries = context.settings, load_discoveries(context, discovery_key)
    genome = settings.studies[discovery_key].genome
    target_genome = settings.studies[settings.study].genome
    if genome.is_other_species(target_genome):
        overlap = Overlap(failure=genome.explain_mismatch(target_genome))
        return MatchedDiscoveries(discoveries, {}, overlap)
    variants = discoveries.variant_frame
    rows, signs = match_study_variants(
        models.genotypes.variant_frame, variants, genome.choose_match_key(target_genome)
    )
    is_shared = signs != 0
    matches = np.column_stack([rows, signs])[is_shared].tolist()
    return MatchedDiscoveries(
        discoveries,
        dict(zip(variants.index[is_shared].tolist(), map(tuple, matches), strict=True)),
        load_overlap(context, discovery_key, settings.study),
    )


REPLICATION = Comparison(
    kind="replication",
    asset_name="replications",
    description="Each finding's test in every other genotyped study with its trait.",
    analyses=(*OVERLAPS.analyses, "genes", *METHODS),
    upstream=(OVERLAPS, DISCOVERIES),
    run=run_replication,
)
