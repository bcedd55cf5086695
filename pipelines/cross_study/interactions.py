"""Meta-analyse one study's interactions with their tests in the other studies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.meta.genotypic import ContrastScores
from compute.meta.pooling import fit_bayesian_meta_analysis, pool_effects, pool_joint_scores
from compute.verdicts.rules import SUPPORTED
from pipelines.cross_study.comparison import Comparison
from pipelines.cross_study.descriptions import OTHER_UNITS_REASON
from pipelines.cross_study.discoveries import DISCOVERIES, load_discoveries
from pipelines.cross_study.overlaps import OVERLAPS, load_overlap
from pipelines.cross_study.replication import REPLICATION
from pipelines.framework.context import AnalysisContext
from pipelines.framework.outputs import read_intermediate_result
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cross_study import (
    MetaExclusions,
    MetaInteractions,
    MetaPosteriors,
    Replications,
)
from warehouse.schema.interactions import Interactions
from warehouse.storage.outputs import OutputReader

# `source` is a study key, and `contrasts` is the `ContrastScores` of a genotypic finding.
_ESTIMATE_COLUMNS = ["interaction_id", "source", "n", "beta", "se", "contrasts"]


class MetaInteractionSettings(ConfigModel):
    """The discovery study, and how many of its supported findings get a Bayesian fit."""

    study: str
    posteriors: int


@dataclass(frozen=True)
class MetaInteractionMetadata:
    """The number of findings with a test in another study."""

    findings: int


def run_meta_interactions(
    context: AnalysisContext[MetaInteractionSettings],
) -> MetaInteractionMetadata:
    """Pool each finding's estimates, with and without the discovery study's."""
    study = context.settings.study
    tests = _load_tests(context)
    is_excluded = tests["reason"].notna()
    exclusions = tests[is_excluded].rename(columns={"source": "other_study"})
    context.writer.write_table(MetaExclusions, exclusions.assign(study=study))
    tests = tests[~is_excluded]
    if tests.empty:
        return MetaInteractionMetadata(findings=0)
    findings = _load_findings(context)
    findings = findings[findings["interaction_id"].isin(tests["interaction_id"])]
    estimates = pd.concat([findings[_ESTIMATE_COLUMNS], tests[_ESTIMATE_COLUMNS]])
    pooled = [
        _pool_by_interaction(estimates).assign(study=study, scope="all"),
        _pool_by_interaction(tests).assign(study=study, scope="replications"),
    ]
    context.writer.write_table(MetaInteractions, pooled)
    supported = findings[(findings["verdict"] == SUPPORTED) & findings["contrasts"].isna()]
    strongest = supported.nlargest(context.settings.posteriors, "neglog10p")
    if len(strongest):
        posteriors = _fit_posteriors(strongest, estimates)
        context.writer.write_table(MetaPosteriors, posteriors.assign(study=study))
    return MetaInteractionMetadata(findings=len(findings))


def _load_findings(context: AnalysisContext[MetaInteractionSettings]) -> pd.DataFrame:
    """Return the study's rows of `interactions`, with their `source` and `contrasts`."""
    study = context.settings.study
    contrasts = {
        finding.interaction_id: finding.contrasts
        for trait in load_discoveries(context, study).traits.values()
        for finding in trait.findings
    }
    findings = context.other_studies[study]["verdicts"].read_dataframe(Interactions)
    return findings.assign(source=study, contrasts=findings["interaction_id"].map(contrasts.get))


def _read_tests(reader: OutputReader) -> dict[str, list[dict[str, object]]]:
    """Return a replication step's successful tests, by discovery study."""
    contrasts = read_intermediate_result(reader, dict[str, ContrastScores])
    tests: dict[str, list[dict[str, object]]] = {}
    for row in reader.read_table(Replications).to_pylist():
        if row["beta"] is not None:
            row |= {"source": row["replication_study"]}
            row |= {"contrasts": contrasts.get(row["interaction_id"])}
            tests.setdefault(row["study"], []).append(row)
    return tests


def _load_tests(context: AnalysisContext[MetaInteractionSettings]) -> pd.DataFrame:
    """Return the findings' tests in other studies, with the `reason` for not pooling any."""
    study = context.settings.study
    rows = [
        row
        for key in context.other_studies.keys() - {study}
        for row in REPLICATION.load_results(context, key, _read_tests).get(study, [])
    ]
    tests = pd.DataFrame(rows, columns=[*_ESTIMATE_COLUMNS, "same_units"])
    tests = tests.sort_values(["n", "source"], ascending=False, ignore_index=True)
    kept_studies: dict[str, list[str]] = {}
    reasons = []
    for test in tests.itertuples():
        larger_studies = kept_studies.setdefault(test.interaction_id, [])
        reason = OTHER_UNITS_REASON
        if test.same_units:
            reason = _explain_dependence(context, test.source, larger_studies)
        if not reason:
            larger_studies.append(test.source)
        reasons.append(reason or None)
    return tests.assign(reason=reasons)


def _explain_dependence(
    context: AnalysisContext[MetaInteractionSettings], key: str, larger_keys: list[str]
) -> str:
    """Return why a study may not be independent of some larger ones, or an empty string."""
    for larger_key in larger_keys:
        overlap = load_overlap(context, key, larger_key)
        if overlap.reason:
            return f"{overlap.reason} a larger study"
        if overlap.failure:
            return f"it may share samples with a larger study: {overlap.failure}"
    return ""


def _pool_by_interaction(estimates: pd.DataFrame) -> pd.DataFrame:
    """Pool products by their effect, and genotypic findings by all of their contrasts."""
    groups = estimates.groupby("interaction_id")
    counts = groups.agg(n=("n", "sum"), n_studies=("n", "size"), studies=("source", sorted))
    beta = estimates["beta"].where(estimates["contrasts"].isna()).to_numpy(float)
    pooled = pool_effects(groups.ngroup().to_numpy(), beta, estimates["se"].to_numpy(float))
    pooled = counts.join(pooled.set_axis(counts.index)).assign(df=1)
    for interaction_id, rows in estimates.dropna(subset="contrasts").groupby("interaction_id"):
        scores = np.array([contrasts.scores for contrasts in rows["contrasts"]])
        information = np.array([contrasts.information for contrasts in rows["contrasts"]])
        for column, value in pool_joint_scores(scores, information).items():
            pooled.loc[interaction_id, column] = value
    return pooled.reset_index()


def _fit_posteriors(findings: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    """Return each finding's hierarchical fit, with the probability of the discovered direction."""
    estimates = estimates[estimates["interaction_id"].isin(findings["interaction_id"])]
    groups, interaction_ids = pd.factorize(estimates["interaction_id"])
    fits = fit_bayesian_meta_analysis(
        groups, estimates["beta"].to_numpy(), estimates["se"].to_numpy()
    )
    is_positive = findings.set_index("interaction_id")["beta"][interaction_ids].to_numpy() > 0
    same_direction = fits["above_zero"].where(is_positive, 1 - fits["above_zero"])
    return fits.assign(interaction_id=interaction_ids, same_direction=same_direction)


META_INTERACTIONS = Comparison(
    kind="interactions",
    asset_name="meta_interactions",
    description="Each finding's effect, pooled over the studies that tested it.",
    analyses=("verdicts",),
    upstream=(OVERLAPS, DISCOVERIES, REPLICATION),
    run=run_meta_interactions,
)
