"""The `regle_loci` analysis: each trait set's joint test and loci, compared with its baselines."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compute.core.errors import UntestableError
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from compute.genome.intervals import find_nearest_features
from compute.regle.joint import MultiTraitTest
from compute.stats.pvalues import z_to_neglog10p
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES
from pipelines.analyses.gwas.analysis import GwasSection
from pipelines.analyses.gwas.scans import AssociationResults, compute_signed_z
from pipelines.analyses.inputs.gene_lookup import find_nearest_genes
from pipelines.analyses.loci.analysis import (
    LociSettings,
    clump_hits,
    get_thresholds,
    summarize_loci,
)
from pipelines.analyses.regle.conditional import condition_lead_variant, select_known_variants
from pipelines.analyses.regle.metadata import REGLE_METADATA
from pipelines.analyses.regle.settings import FEATURES, PCA_BASELINES
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from pipelines.readers.annotations.catalogue import read_catalogue
from warehouse.schema.regle import RegleJoint, RegleLoci, RegleScans

_MAX_CALIBRATION_VARIANTS = 200_000
_BASELINE_COLUMNS = ["beyond_features", "beyond_pca"]


@dataclass(frozen=True)
class RegleLociMetadata:
    """The number of loci, summed over the trait sets."""

    loci: int


def run_regle_loci(context: AnalysisContext[LociSettings]) -> RegleLociMetadata:
    """Test each trait set jointly at every variant, and merge its significant ones into loci."""
    context = replace(context, runner=context.runner.without_checkpoints())
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    results = AssociationResults("gwas", context.upstream["gwas"], genotypes, True)
    thresholds = get_thresholds(results, context.settings.loci.p)["threshold"]
    trait_sets = {}
    for model, traits in context.upstream.load(REGLE_METADATA).sets.items():
        scanned_traits = [trait for trait in traits if trait in thresholds]
        if scanned_traits:
            trait_sets[model] = scanned_traits
    joint_tests = _calibrate_joint_tests(context, results, trait_sets)
    summary = _summarize_sets(trait_sets, joint_tests, thresholds.max())
    hits: list[pd.DataFrame] = []

    def iter_joint_rows() -> Iterator[pd.DataFrame]:
        """Yield the joint tests one chromosome at a time, and append to `hits`."""
        for chromosome in genotypes.variant_frame["chrom"].unique():
            variants, z_scores = _read_z_scores(results, "chrom", pd.DataFrame([chromosome]))
            for model, traits in trait_sets.items():
                set_z_scores = z_scores.reindex(columns=traits)
                rows = variants.assign(model=model, neglog10p=np.nan)
                if model in joint_tests:
                    rows["neglog10p"] = joint_tests[model](set_z_scores.to_numpy())
                    yield rows.dropna(subset="neglog10p")
                set_hits = _select_hits(rows, set_z_scores, summary["threshold"][model])
                if len(set_hits):
                    hits.append(set_hits)

    context.writer.write_table(RegleJoint, iter_joint_rows(), keys_are_unique=True)
    known, entries = context.settings.loci.known, None
    if known:
        entries = read_catalogue(known, context.directory, context.settings.build).rows
    loci = _build_loci(context, results, hits, list(trait_sets), entries)
    loci = loci.assign(conditional_neglog10p=np.nan, n_conditioned=np.nan)
    if entries is not None:
        _condition_novel_loci(context, results, loci, entries, trait_sets, joint_tests)
    context.writer.write_table(RegleLoci, loci)
    context.writer.write_table(RegleScans, _add_locus_counts(context, summary, loci))
    return RegleLociMetadata(len(loci))


def _read_z_scores(
    results: AssociationResults, column: str, selected: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the variants whose `column` is in `selected`, and their z-scores by trait."""
    rows = results.run_query(
        f"""SELECT trait, variant, chrom, pos, beta, z, neglog10p FROM tested
            WHERE {column} IN (FROM selected) ORDER BY chrom, pos, variant""",
        selected=selected,
    )
    rows["z"] = compute_signed_z(rows)
    variants = rows.drop_duplicates("variant")[["variant", "chrom", "pos"]].reset_index(drop=True)
    z_scores = rows.pivot(index="variant", columns="trait", values="z").reindex(variants["variant"])
    return variants, z_scores.reset_index(drop=True)


def _calibrate_joint_tests(
    context: AnalysisContext[LociSettings],
    results: AssociationResults,
    trait_sets: dict[str, list[str]],
) -> dict[str, MultiTraitTest]:
    variant_ids = context.upstream.load(FILTERED_GENOTYPES).variant_frame[["variant"]]
    stride = 1 + len(variant_ids) // _MAX_CALIBRATION_VARIANTS
    _, z_scores = _read_z_scores(results, "variant", variant_ids[::stride])
    tests = {}
    for model, traits in trait_sets.items():
        try:
            tests[model] = MultiTraitTest.from_z_scores(z_scores.reindex(columns=traits).to_numpy())
        except UntestableError as reason:
            context.add_note(f"`{model}` has no joint test: {reason}.")
    return tests


def _summarize_sets(
    trait_sets: dict[str, list[str]], joint_tests: dict[str, MultiTraitTest], threshold: float
) -> pd.DataFrame:
    """Return each set's size, and its `threshold` with a Bonferroni correction for its tests."""
    summary = pd.DataFrame({"model": list(trait_sets)}, list(trait_sets))
    summary["n_traits"] = pd.Series({model: len(traits) for model, traits in trait_sets.items()})
    summary["df"] = pd.Series({model: test.df for model, test in joint_tests.items()}, dtype=float)
    test_counts = summary["n_traits"] + summary["df"].notna().astype(int)
    summary["threshold"] = threshold + np.log10(test_counts)
    return summary


def _select_hits(
    joint_rows: pd.DataFrame, z_scores: pd.DataFrame, threshold: float
) -> pd.DataFrame:
    """Return the variants at which the joint test or any one trait reaches `threshold`."""
    absolute_z = z_scores.abs().fillna(0)
    neglog10p = np.fmax(joint_rows["neglog10p"], z_to_neglog10p(absolute_z.max(axis=1)))
    rows = joint_rows.assign(
        trait=joint_rows["model"], best=absolute_z.idxmax(axis=1), neglog10p=neglog10p
    )
    return rows[(neglog10p >= threshold) & (rows["chrom"] != UNPLACED_CHROMOSOME)]


def _build_loci(
    context: AnalysisContext[LociSettings],
    results: AssociationResults,
    hits: list[pd.DataFrame],
    models: list[str],
    known_entries: pd.DataFrame | None,
) -> pd.DataFrame:
    """Clump `hits` into loci, and flag those that are known or that a baseline set misses."""
    if not hits:
        return pd.DataFrame(columns=["model", "chrom", "known", *_BASELINE_COLUMNS])
    settings = context.settings.loci
    matched_hits = results.match_to_genotypes(pd.concat(hits, ignore_index=True))
    loci = summarize_loci(clump_hits(context, results, matched_hits))
    loci = loci.assign(trait=loci["best"], nearest_gene=find_nearest_genes(context, loci)["name"])
    loci[["known", *_BASELINE_COLUMNS]] = None

    def is_near(query: pd.DataFrame, reference: pd.DataFrame) -> pd.Series:
        gaps = find_nearest_features(query, reference.assign(name=""))["gap"]
        return gaps <= 1000 * settings.merge_kb

    if known_entries is not None:
        loci["known"] = is_near(loci, known_entries)
    for model, model_loci in loci[loci["model"].isin(PCA_BASELINES)].groupby("model"):
        baselines = FEATURES, PCA_BASELINES[model]
        for column, baseline in zip(_BASELINE_COLUMNS, baselines, strict=True):
            if baseline in models:
                baseline_loci = loci[loci["model"] == baseline]
                loci.loc[model_loci.index, column] = ~is_near(model_loci, baseline_loci)
    return loci


def _condition_novel_loci(
    context: AnalysisContext[LociSettings],
    results: AssociationResults,
    loci: pd.DataFrame,
    known_entries: pd.DataFrame,
    trait_sets: dict[str, list[str]],
    joint_tests: dict[str, MultiTraitTest],
) -> None:
    """Fill in `conditional_neglog10p` and `n_conditioned` for the novel rows of `loci`."""
    genotypes, cohort = context.upstream.load(FILTERED_GENOTYPES), context.upstream.load(COHORT)
    for chromosome, novel_loci in loci[loci["known"].eq(False)].groupby("chrom"):
        variants, all_z_scores = _read_z_scores(results, "chrom", pd.DataFrame([chromosome]))
        variant_ids = pd.Index(variants["variant"])
        for model, model_loci in novel_loci.groupby("model"):
            z_scores = all_z_scores.reindex(columns=trait_sets[model]).fillna(0)
            known_indices = select_known_variants(
                variants["pos"].to_numpy(),
                z_scores.to_numpy(),
                known_entries[known_entries["chrom"] == chromosome],
                1000 * context.settings.loci.merge_kb,
            )
            for row, lead in model_loci["lead_variant"].items():
                z, variant_count = condition_lead_variant(
                    genotypes, cohort, variants, z_scores, variant_ids.get_loc(lead), known_indices
                )
                neglog10p = z_to_neglog10p(z).max()
                if model in joint_tests:
                    neglog10p = max(neglog10p, joint_tests[model](z[None])[0])
                loci.loc[row, ["conditional_neglog10p", "n_conditioned"]] = neglog10p, variant_count


def _add_locus_counts(
    context: AnalysisContext[LociSettings], summary: pd.DataFrame, loci: pd.DataFrame
) -> pd.DataFrame:
    def count_loci(selection: pd.Series | slice) -> pd.Series:
        return loci["model"][selection].value_counts().reindex(summary.index, fill_value=0)

    is_network = summary["model"].isin(PCA_BASELINES)
    has_feature_baseline = is_network & (FEATURES in summary.index)
    has_catalogue = context.settings.loci.known is not None
    remains_significant = loci["conditional_neglog10p"] >= loci["model"].map(summary["threshold"])
    return summary.assign(
        n_loci=count_loci(slice(None)),
        n_novel=count_loci(loci["known"].eq(False)) if has_catalogue else None,
        n_novel_conditional=count_loci(remains_significant) if has_catalogue else None,
        beyond_features=count_loci(loci["beyond_features"].eq(True)).where(has_feature_baseline),
        beyond_pca=count_loci(loci["beyond_pca"].eq(True)).where(is_network),
    )


def imply_gwas(sections: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Return default sections with which a GWAS scans REGLE's traits and no others.

    Args:
        sections: The study's top-level keys.
        directory: Unused.
    """
    if "regle" not in sections or "genotypes" not in sections:
        return {}
    return {"gwas": GwasSection.model_construct(traits=[]), "structure": {}}


ANALYSIS = Analysis(
    name="regle_loci",
    description="`regle_joint` and `regle_loci`: each set of coordinates, tested jointly.",
    order=320,
    settings=LociSettings,
    trigger_keys=("regle",),
    requires=("genotypes", "regle", "cohort", "gwas"),
    optional_inputs=("genes",),
    get_implied_keys=imply_gwas,
    run=run_regle_loci,
)
