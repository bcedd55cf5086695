"""The `correlations` analysis: genetic correlations with the scanned traits of other studies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.core.errors import UntestableError
from compute.polygenic.ldsc import MIN_VARIANTS, TraitZScores, estimate_genetic_correlation
from pipelines.analyses.cohort.identity import Genome, match_study_variants
from pipelines.analyses.cohort.ld_reference import load_ld_genotypes
from pipelines.analyses.gwas.scans import AssociationResults, load_association_results
from pipelines.analyses.polygenic.ldsc import LdscSettings, align_z_scores, read_z_scores
from pipelines.framework.analysis import Analysis, CrossStudyDependency
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import ASSOCIATIONS
from pipelines.framework.outputs import StudyOutputs, get_registered_traits
from warehouse.schema.correlations import CrossStudyCorrelations
from warehouse.schema.polygenic import Heritability, LdScores

_ESTIMATES = ("rg", "se", "covariance", "neglog10p", "intercept", "n_variants", "reason")


@dataclass(frozen=True)
class _StudyStatistics:
    """One study's side of every comparison.

    Attributes:
        genome: What its positions refer to.
        variants: Its variants that have an LD score, in genome order.
        ld_scores: Their LD scores.
        z_scores: By trait with a heritability estimate, their statistics.
    """

    genome: Genome
    variants: pd.DataFrame
    ld_scores: FloatArray
    z_scores: dict[str, TraitZScores]


def run_correlations(context: AnalysisContext[LdscSettings]) -> None:
    """Correlate each trait that `ldsc` analysed with each scanned trait of the other studies."""
    requested, rows = context.settings.ldsc.studies, []
    others = {
        key: outputs
        for key, outputs in context.other_studies.items()
        if requested is None or key in requested
    }
    if others:
        own = _load_statistics(context)
        for key, outputs in others.items():
            rows += [row | {"other_study": key} for row in _correlate_study(own, outputs)]
    table = pd.DataFrame(rows, columns=["trait", "other_study", "other_trait", *_ESTIMATES])
    context.writer.write_table(CrossStudyCorrelations, table.astype({"n_variants": "Int64"}))
    for key in sorted(set(requested or ()) - set(table["other_study"])):
        context.add_note(f"`ldsc.studies`: `{key}` is not a study with a scan of this species.")
    if table.empty:
        context.add_note(f"No genetic correlation across studies: {_explain_absence(context)}.")


def _explain_absence(context: AnalysisContext[LdscSettings]) -> str:
    if not _is_enabled(context.settings):
        return "`ldsc.correlations` or `ldsc.studies` turns them off"
    if context.upstream["ldsc"].read_dataframe(Heritability).empty:
        return "no trait of this study has a heritability estimate"
    return "no other study of this species has a scan"


def _load_statistics(context: AnalysisContext[LdscSettings]) -> _StudyStatistics:
    ldsc, genotypes = context.upstream["ldsc"], load_ld_genotypes(context)
    assert genotypes, "`ldsc` fails without LD."
    ld_scores = ldsc.read_dataframe(LdScores, ["variant", "ld_score"])
    indices = genotypes.find_variant_indices(ld_scores["variant"])
    traits = ldsc.read_dataframe(Heritability)["trait"]
    z_scores = {
        trait: read_z_scores(source, trait, indices)
        for source in load_association_results(context, one_reference=True)
        for trait in source.scans.index.intersection(traits)
    }
    variants = genotypes.variant_frame.iloc[indices].reset_index(drop=True)
    genome = Genome.from_outputs(context.upstream)
    return _StudyStatistics(genome, variants, ld_scores["ld_score"].to_numpy(), z_scores)


def _correlate_study(own: _StudyStatistics, outputs: StudyOutputs) -> Iterator[dict[str, object]]:
    """Yield a row for each trait of `own` and each scanned trait in another study's `outputs`."""
    genome = Genome.from_outputs(outputs)
    if own.genome.is_other_species(genome):
        return
    for analysis, reader in outputs.load_all(ASSOCIATIONS).items():
        source = AssociationResults(analysis, reader, None, is_in_sample=False)
        for other_trait in get_registered_traits(reader, "scans"):
            try:
                other_z_scores = _read_other_z_scores(own, genome, source, other_trait)
                estimates = {
                    trait: _correlate_traits(own.ld_scores, z_scores, other_z_scores)
                    for trait, z_scores in own.z_scores.items()
                }
            except UntestableError as reason:
                estimates = {trait: {"reason": str(reason)} for trait in own.z_scores}
            for trait, estimate in estimates.items():
                yield {"trait": trait, "other_trait": other_trait, **estimate}


def _read_other_z_scores(
    own: _StudyStatistics, genome: Genome, source: AssociationResults, trait: str
) -> TraitZScores:
    """Return another study's statistics for the variants and effect alleles of `own`."""
    rows = source.read_trait(trait)
    markers, signs = match_study_variants(own.variants, rows, own.genome.choose_match_key(genome))
    if np.count_nonzero(signs) < MIN_VARIANTS:
        raise UntestableError(
            own.genome.explain_mismatch(genome)
            or f"{np.count_nonzero(signs):,} variants are shared, and {MIN_VARIANTS:,} are needed"
        )
    matched = rows.assign(marker=markers, sign=signs)
    return align_z_scores(source, trait, matched, np.arange(len(own.variants)))


def _correlate_traits(
    ld_scores: FloatArray, first: TraitZScores, second: TraitZScores
) -> dict[str, object]:
    try:
        estimate = estimate_genetic_correlation(ld_scores, first, second)
    except UntestableError as reason:
        return {"reason": str(reason)}
    is_undefined = np.isnan(estimate["rg"])
    return {**estimate, "reason": "a heritability is not clearly above 0" if is_undefined else None}


def _is_enabled(settings: LdscSettings) -> bool:
    return settings.ldsc.correlations and settings.ldsc.studies != []


ANALYSIS = Analysis(
    name="correlations",
    description="One row of `cross_study_correlations` per trait and other study's trait.",
    order=185,
    settings=LdscSettings,
    trigger_keys=("ldsc",),
    requires=("study", "ldsc"),
    cross_study=CrossStudyDependency(("study", "genotypes", ASSOCIATIONS), is_enabled=_is_enabled),
    run=run_correlations,
)
