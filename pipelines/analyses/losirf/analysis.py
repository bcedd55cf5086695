"""The `losirf` analysis: split the samples, screen the variants, and rank loci and sets of loci.

Reference: Wang et al., Nature Cardiovascular Research 4:740, 2025.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.core.errors import UntestableError
from compute.losirf.inputs import SPLIT_PROPORTIONS, TRAIN
from compute.losirf.screen import screen_variants
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.ancestry import compute_ancestry_pcs
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.families import split_by_family
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES
from pipelines.analyses.cohort.structure import imply_structure_for
from pipelines.analyses.cohort.trait_units import declare_trait_units, digest_traits
from pipelines.analyses.inputs.gene_lookup import digest_genes, load_uniquely_named_genes
from pipelines.analyses.losirf.search import SPLIT_NAMES, LosirfSearch
from pipelines.analyses.losirf.settings import LosirfSettings
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.kinds import (
    CANDIDATE_PROVIDER,
    LEAD_VARIANTS,
    SCREENED,
    write_interaction_candidates,
)
from pipelines.framework.outputs import Provider, declare_metadata
from pipelines.framework.tables import TableCollector
from pipelines.framework.units import compute_units
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name
from warehouse.schema.losirf import LosirfModels, LosirfParts, LosirfVariants
from warehouse.storage.outputs import OutputReader

MAX_STRATUM_LEVELS = 50  # per `stratify` covariate
MIN_SCREEN_PCS = 5  # by default, as in the paper


@dataclass(frozen=True)
class LosirfMetadata:
    """The outcome of the search.

    Attributes:
        traits: The number of traits with a fitted model.
        passed: The number whose chosen model passes the prediction check.
        findings: The number of variant sets to test on the held-out samples.
    """

    traits: int
    passed: int
    findings: int


LOSIRF_METADATA = declare_metadata("losirf", LosirfMetadata)


def run_losirf(context: AnalysisContext[LosirfSettings]) -> LosirfMetadata:
    """Search each trait without the test samples, and pass its selected sets to the verdicts."""
    section = context.settings.losirf
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    cohort = context.upstream.load(COHORT).select_covariates("losirf", section.covariates)
    traits = cohort.select_traits("losirf", section.traits)
    strata = _encode_strata(cohort, section.stratify)
    splits = split_by_family(context, genotypes, SPLIT_PROPORTIONS)
    split_rows = pd.DataFrame(
        {"sample": genotypes.sample_ids, "part": np.array(SPLIT_NAMES)[splits]}
    )
    context.writer.write_table(LosirfParts, split_rows[splits >= 0])

    search_batch = partial(_search_batch, cohort, splits, strata)
    digests = digest_traits(cohort, traits, digest_genes(context))
    counts = compute_units(context, digests, search_batch, int)
    models = context.writer.read_dataframe(LosirfModels)
    passed_count = int((models["chosen"] & models["passed"]).sum())
    context.record_check(
        "prediction",
        passed_count == len(traits),
        f"{passed_count} of {len(traits)} traits are predicted better than chance.",
    )
    return LosirfMetadata(traits=len(counts), passed=passed_count, findings=sum(counts.values()))


def _search_batch(
    cohort: Cohort,
    splits: IntArray,
    strata: pd.DataFrame,
    context: AnalysisContext[LosirfSettings],
    traits: list[str],
) -> dict[str, int]:
    """Screen `traits` in one pass, search each, and return its number of selected sets."""
    section, genotypes = context.settings.losirf, context.upstream.load(FILTERED_GENOTYPES)
    ancestry = compute_ancestry_pcs(context, genotypes, genotypes.sample_indices, section.pcs)
    screen_pc_count = max(ancestry.shape[1], MIN_SCREEN_PCS) if section.pcs is None else section.pcs
    cohort = cohort.with_pcs(context, genotypes, screen_pc_count)
    screen_cohort = cohort.with_sex_covariates() if section.sex_chromosomes else cohort
    screens = screen_variants(
        genotypes.source,
        genotypes.loco_groups,
        np.where(splits[:, None] == TRAIN, cohort.traits[traits], np.nan),
        screen_cohort.covariates.to_numpy(),
        binary=[index for index, trait in enumerate(traits) if cohort.kinds[trait] == "binary"],
        kinship=genotypes.build_kinship(groups=genotypes.loco_groups),
        size=max(section.screen),
        allowed=genotypes.select_common_variants(0) | section.sex_chromosomes,
        min_maf=section.min_maf,
        seed=context.settings.seed,
        runner=context.runner,
    )

    genes = load_uniquely_named_genes(context) if section.loci == "genes" else None
    tables = TableCollector()
    search = LosirfSearch(context, genotypes, cohort, splits, strata, ancestry, genes, tables)
    candidates = {}
    for trait_index, (trait, screen) in enumerate(zip(traits, screens, strict=True)):
        with context.isolate_unit(trait), context.skip_untestable(trait, "Skipped"):
            if isinstance(screen, str):
                raise UntestableError(f"among the training samples, {screen}")
            candidates[trait] = search.search_trait(trait_index, trait, screen)
    tables.write_tables(context.writer)
    write_interaction_candidates(context.writer, candidates, context.settings.losirf.covariates)
    return {trait: len(selected.findings) for trait, selected in candidates.items()}


def _encode_strata(cohort: Cohort, names: list[str]) -> pd.DataFrame:
    """Return each sample's level of each named covariate, numbered from 0, or NaN if missing."""
    covariates = cohort.covariates
    # A categorical covariate has one column per level, named `name=level`.
    base_names = pd.Index([column.partition("=")[0] for column in covariates], dtype=str)
    strata = pd.DataFrame(index=covariates.index)
    for name in names:
        values = covariates.loc[:, (base_names == name) | (covariates.columns == name)].dropna()
        if values.columns.empty:
            hint = suggest_closest_name(name, list(base_names.unique()))
            raise InterlociError(
                f"`losirf.stratify`: there is no covariate `{name}`."
                + (hint or " Add it to `covariates`.")
            )
        levels, level_indices = np.unique(values, axis=0, return_inverse=True)
        if len(levels) > MAX_STRATUM_LEVELS:
            raise InterlociError(
                f"`losirf.stratify`: `{name}` has {len(levels):,} values, and the limit is "
                f"{MAX_STRATUM_LEVELS}. Name a categorical covariate, such as sex or an age group."
            )
        strata[name] = pd.Series(level_indices, values.index)
    return strata


def validate_losirf(context: ValidationContext[LosirfSettings]) -> None:
    """Check the section's traits and covariates, and report how loci will be defined."""
    section = context.settings.losirf
    cohort = context.get_result(validate_cohort).select_covariates("losirf", section.covariates)
    traits = cohort.select_traits("losirf", section.traits)
    stratum_count = len(_encode_strata(cohort, section.stratify).dropna().drop_duplicates())
    stratification = f", within {stratum_count} strata" if section.stratify else ""
    loci = "genes" if "genes" in context.results and section.loci == "genes" else "LD blocks"
    context.log_message(f"{len(traits)} trait(s){stratification}, with {loci} as loci.")


def read_lead_variants(reader: OutputReader) -> pd.DataFrame:
    """Return the prioritised variants in `reader`, and those screened, as `LEAD_VARIANTS`."""
    variants = reader.read_dataframe(LosirfVariants)
    prioritised = variants[variants["prioritised"].eq(True)].assign(analysis="losirf")
    prioritised = prioritised.sort_values("path_share", ascending=False, kind="stable")
    screened = variants.assign(analysis=SCREENED)
    return pd.concat(rows[["trait", "analysis", "variant"]] for rows in (prioritised, screened))


def estimate_losirf_seconds(settings: LosirfSettings, size: StudySize) -> float:
    """Return the approximate CPU time of `settings` for a study of `size`."""
    section = settings.losirf
    forest_count = len(section.thresholds) * (section.iterations + section.bootstraps)
    tree_count = len(section.screen) * forest_count * section.trees
    trait_seconds = 4e-8 * size.sample_count * tree_count + 5e-9 * size.count_genotypes()
    return size.count_traits(section.traits) * trait_seconds


ANALYSIS = Analysis(
    name="losirf",
    description="Each trait's prediction check, and its ranked loci in `losirf_loci`.",
    order=220,
    settings=LosirfSettings,
    trigger_keys=("losirf",),
    requires=("genotypes", "qc", "cohort", "structure"),
    optional_inputs=("genes",),
    checks={"prediction": "Every trait's forest beats chance on the validation samples."},
    get_implied_keys=imply_structure_for("losirf"),
    provides=(CANDIDATE_PROVIDER, Provider(LEAD_VARIANTS, read_lead_variants)),
    units=declare_trait_units("losirf", "genes", "sumstats"),
    run=run_losirf,
    validate=validate_losirf,
    estimate_cpu_seconds=estimate_losirf_seconds,
)
