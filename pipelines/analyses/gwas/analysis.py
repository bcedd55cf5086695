"""The `gwas` analysis: test every variant against every trait."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from compute.core.digests import digest_values
from compute.gwas import scan_traits
from compute.gwas.call_patterns import compute_call_pattern_axes
from compute.gwas.codings import Coding
from compute.gwas.inflation import MAX_INFLATION
from compute.gwas.traits import ScanModels, fit_scan_models
from compute.kinship.matrix import Kinship
from compute.mixed.models import IndependentModel, RotatedModel, SolverName
from compute.mixed.shared_environment import describe_environment_inflation
from compute.stats.scales import Transform
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.data import MODEL_NAMES, Cohort, ModelChoice
from pipelines.analyses.cohort.filtered_genotypes import (
    FILTERED_GENOTYPES,
    KINSHIP_VARIANTS,
    FilteredGenotypes,
)
from pipelines.analyses.cohort.trait_units import declare_trait_units, digest_traits
from pipelines.analyses.gwas.checks import (
    InflationClassifier,
    check_inflation,
    check_tails,
    has_heavy_tails,
)
from pipelines.analyses.gwas.null_models import GwasNullModels
from pipelines.analyses.gwas.rows import label_rows, write_coding_associations
from pipelines.analyses.gwas.strata import Strata, write_stratified_associations
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.kinds import ASSOCIATION_PROVIDER
from pipelines.framework.settings import SeededSettings
from pipelines.framework.units import compute_units
from pipelines.readers.files import Names, OneOrMore
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.associations import Associations, Scans
from warehouse.schema.context import ContextScans
from warehouse.schema.polygenic import Heritability
from warehouse.storage.overviews import query_tested_associations, write_overviews

_LDSC_COLUMNS = ("intercept", "intercept_se", "prevalence", "h2_liability", "h2_liability_se")


class GwasSection(ConfigModel):
    """The `gwas:` section.

    `condition` names variants whose dosages become covariates. The additive test runs whether or
    not `tests` lists it. `strata` names a variable within whose levels the scan is repeated.
    """

    traits: Names | None = Field(default=None, min_length=1)
    covariates: Names | None = None
    model: ModelChoice = "mixed"
    pcs: int = Field(default=0, ge=0, le=100)
    transform: Transform = "auto"
    tests: OneOrMore[Literal["additive", Coding]] = Field(default=["additive"])
    strata: str | None = None
    condition: Names = Field(default=[], max_length=100)
    min_maf: float = Field(default=0.01, ge=0, le=0.5)
    kinship_variants: int = Field(default=KINSHIP_VARIANTS, ge=10)
    solver: SolverName = "auto"
    prior: Literal["auto", "infinitesimal"] = "auto"


class GwasSettings(SeededSettings):
    """The study keys that `gwas` reads."""

    gwas: GwasSection


@dataclass(frozen=True)
class GwasMetadata:
    """A summary of the scan.

    Attributes:
        traits: The number of traits with at least one test.
        tests: The number of tests, over all traits.
        leaves_out: Whether every chromosome was tested with a leave-one-chromosome-out (LOCO)
            genetic relationship matrix (GRM). None unless the model is mixed.
    """

    traits: int
    tests: int
    leaves_out: bool | None = None


def run_gwas(context: AnalysisContext[GwasSettings]) -> GwasMetadata:
    """Scan the genome for each new or changed trait, and publish the checks of all traits."""
    context.note_device_fallback()
    section = context.settings.gwas
    cohort = context.upstream.load(COHORT).select_covariates("gwas", section.covariates)
    strata, strata_digests = None, []
    if section.strata:
        strata = Strata.from_cohort(context.upstream.load(COHORT), section.strata)
        strata_digests = [digest_values(strata.codes, *strata.names)]
    digests = digest_traits(cohort, _select_traits(section, cohort), *strata_digests)
    heavy_tails = compute_units(context, digests, partial(_scan_batch, strata), bool)
    context.require_tested_trait(heavy_tails)

    is_loco = None
    if section.model == "mixed":
        genotypes = context.upstream.load(FILTERED_GENOTYPES)
        is_loco = _check_loco(context, genotypes, _build_kinship(section, genotypes))
    scans = context.writer.read_dataframe(Scans).sort_values("trait")
    check_tails(context, [trait for trait, is_heavy in heavy_tails.items() if is_heavy])
    check_inflation(context, scans, "gwas")
    if strata:
        differences = context.writer.read_dataframe(ContextScans).dropna(subset="inflation_status")
        check_inflation(context, differences, "gwas", name="strata_inflation")
    context.register_traits("scans", scans["trait"])
    return GwasMetadata(traits=len(scans), tests=int(scans["n_tests"].sum()), leaves_out=is_loco)


def _scan_batch(
    strata: Strata | None, context: AnalysisContext[GwasSettings], traits: list[str]
) -> dict[str, bool]:
    """Scan `traits` in one pass, and return whether each fitted one has uncorrected heavy tails."""
    null_models = fit_gwas_null_models(context, traits)
    models = null_models.models.autosomal.models
    for trait_index, reason in sorted(models.untestable_reasons.items()):
        context.add_note(f"Skipped: {reason}.", trait=traits[trait_index])
    if not models.fitted:
        return {}

    scans = _write_associations(context, null_models)
    write_coding_associations(context, null_models.genotypes, null_models.models, traits)
    if strata:
        write_stratified_associations(context, null_models, strata)
    if null_models.kinship:
        _write_heritability(context, null_models, null_models.kinship)
    _add_trait_notes(context, null_models, set(scans["trait"]))
    is_uncorrected = context.settings.gwas.transform != "auto"
    return {
        traits[index]: is_uncorrected and has_heavy_tails(model.outcome)
        for index, model in models.fitted.items()
    }


def _build_kinship(section: GwasSection, genotypes: FilteredGenotypes) -> Kinship:
    return genotypes.build_kinship(
        max_variants=section.kinship_variants, groups=genotypes.loco_groups
    )


def fit_gwas_null_models(
    context: AnalysisContext[Any],
    traits: list[str] | None = None,
    *,
    estimates_raw_effects: bool = True,
) -> GwasNullModels:
    """Fit the null models that the `gwas:` section describes.

    Args:
        context: A running analysis whose settings have `gwas` and `seed`.
        traits: The traits to fit. The default is every trait that the GWAS scans.
        estimates_raw_effects: Whether ranked traits also get a model on their original scale.
    """
    section: GwasSection = context.settings.gwas
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    cohort = context.upstream.load(COHORT).select_covariates("gwas", section.covariates)
    traits = traits or _select_traits(section, cohort)
    cohort = cohort.with_pcs(context, genotypes, section.pcs)
    cohort = cohort.with_variants(genotypes, "gwas.condition", section.condition)

    kinship, call_pattern_axes, tries_sparse_prior = None, None, False
    if section.model == "mixed":
        kinship = _build_kinship(section, genotypes)
        tries_sparse_prior = section.prior == "auto" and leaves_out_whole_chromosomes(
            genotypes, kinship
        )
        call_pattern_axes = compute_call_pattern_axes(
            genotypes.source, genotypes.is_autosomal, genotypes.sample_indices
        )
    models = fit_scan_models(
        cohort.traits[traits].to_numpy(),
        cohort.covariates.to_numpy(),
        sex_covariates=None if cohort.sex_covariates.empty else cohort.sex_covariates.to_numpy(),
        binary=[index for index, trait in enumerate(traits) if cohort.kinds[trait] == "binary"],
        transform=section.transform,
        estimates_raw_effects=estimates_raw_effects,
        kinship=kinship,
        call_pattern_axes=call_pattern_axes,
        solver=section.solver,
        tries_sparse_prior=tries_sparse_prior,
        seed=context.settings.seed,
        runner=context.runner,
    )
    return GwasNullModels(genotypes, cohort, traits, models, kinship, call_pattern_axes)


def _select_traits(section: GwasSection, cohort: Cohort) -> list[str]:
    """Return the section's traits, followed by the derived traits that every GWAS includes."""
    requested = [] if section.traits == [] else cohort.select_traits("gwas", section.traits)
    return list(dict.fromkeys(requested + cohort.always_scanned_traits))


def _get_model_names(section: GwasSection, cohort: Cohort, traits: list[str]) -> dict[str, str]:
    return {trait: MODEL_NAMES[section.model, cohort.kinds[trait] == "binary"] for trait in traits}


def _write_associations(
    context: AnalysisContext[GwasSettings], null_models: GwasNullModels
) -> pd.DataFrame:
    """Scan the genome, store the associations and their overviews, and return the `scans` rows."""
    section, genotypes = context.settings.gwas, null_models.genotypes
    blocks = scan_traits(
        genotypes.source,
        null_models.models,
        genotypes.loco_groups,
        genotypes.is_autosomal,
        min_maf=section.min_maf,
        runner=context.runner,
    )
    rows = label_rows(blocks, genotypes, null_models.traits, ("z", "raw_beta", "raw_se"))
    context.writer.write_table(Associations, rows, keys_are_unique=True)

    def annotate_scans(scans: pd.DataFrame) -> pd.DataFrame:
        models = null_models.models.autosomal
        indices = pd.Index(null_models.traits).get_indexer(scans["trait"])
        classifier = InflationClassifier(genotypes, section.min_maf, context.settings.seed)
        with query_tested_associations(context.writer) as connection:
            inflation_statuses = classifier.classify_scans(connection, scans)
        return scans.assign(
            scale=[models.scales[index] for index in indices],
            test=[_get_test_name(models, index) for index in indices],
            inflation_status=inflation_statuses,
        )

    model_names = _get_model_names(section, null_models.cohort, null_models.traits)
    return write_overviews(context.writer, model_names, annotate_scans=annotate_scans)


def _get_test_name(models: ScanModels, trait_index: int) -> str:
    model = models.models.fitted[trait_index]
    if model.outcome.is_binary:
        return "score with saddlepoint"
    name = "wald" if isinstance(model, IndependentModel | RotatedModel) else "score"
    if trait_index in models.residual_variances:
        name = f"robust {name}"
    return f"{name} with saddlepoint" if trait_index in models.residual_cgfs else name


def _write_heritability(
    context: AnalysisContext[GwasSettings], null_models: GwasNullModels, kinship: Kinship
) -> None:
    models = null_models.models.autosomal.models
    rows = [
        {
            **asdict(estimate),
            "trait": null_models.traits[trait_index],
            "scale": "logistic" if models.fitted[trait_index].outcome.is_binary else "observed",
            "n_effective": models.effective_n.get(trait_index),
        }
        for trait_index, estimate in models.heritability.items()
    ]
    estimates = pd.DataFrame(rows).assign(
        method="reml", n_variants=kinship.count_variants(), **dict.fromkeys(_LDSC_COLUMNS)
    )
    context.writer.write_table(Heritability, estimates)


def leaves_out_whole_chromosomes(genotypes: FilteredGenotypes, kinship: Kinship) -> bool:
    """Return whether each chromosome of `genotypes` can be left out of `kinship` as a whole."""
    group_counts = pd.Series(genotypes.loco_groups).groupby(genotypes.chromosome_indices).nunique()
    groups = {block.chrom for block in kinship.blocks}
    return bool(group_counts.max() == 1) and len(kinship.loco_chromosomes) == len(groups)


def _check_loco(
    context: AnalysisContext[GwasSettings], genotypes: FilteredGenotypes, kinship: Kinship
) -> bool:
    """Return whether every chromosome is left out of the GRM whole, with a note if one is not."""
    is_loco = leaves_out_whole_chromosomes(genotypes, kinship)
    if not is_loco:
        context.add_note(
            "One chromosome has all or nearly all the variants, so only a segment of it at a time "
            "is left out of the genetic relationship matrix (GRM). Tests are conservative where "
            "linkage reaches beyond a segment. For unrelated samples, set `gwas.model: linear`."
        )
    return is_loco


def _add_trait_notes(
    context: AnalysisContext[GwasSettings], null_models: GwasNullModels, tested_traits: set[str]
) -> None:
    """Note each fitted trait that lacks tests, or from whose model covariates were dropped."""
    models = null_models.models.autosomal.models
    sex_linked_models = null_models.models.get_models(is_autosomal=False).models
    for trait_index in sorted(models.fitted):
        trait = null_models.traits[trait_index]
        redundant_columns = models.redundant_covariates[trait_index]
        if trait not in tested_traits:
            min_maf = context.settings.gwas.min_maf
            context.add_note(
                f"Skipped: no testable variant reaches `gwas.min_maf` ({min_maf:g}).", trait=trait
            )
        elif redundant_columns:
            note = null_models.cohort.describe_redundant_covariates(redundant_columns)
            context.add_note(note, trait=trait)
        if gain := models.sparse_gains.get(trait_index):
            context.add_note(
                "The mixed model has a sparse prior, which lowers the squared error in held-out "
                f"samples by {gain:.0%}.",
                trait=trait,
            )
        model = models.fitted[trait_index]
        if not isinstance(model, IndependentModel) and model.inflation > 1:
            context.add_note(describe_environment_inflation(model.inflation), trait=trait)
        if reason := sex_linked_models.untestable_reasons.get(trait_index):
            context.add_note(f"Sex chromosomes are skipped: given sex, {reason}.", trait=trait)


def validate_gwas(context: ValidationContext[GwasSettings]) -> None:
    """Check the section's traits, and report how many each model will scan."""
    section = context.settings.gwas
    cohort = context.get_result(validate_cohort).select_covariates("gwas", section.covariates)
    model_names = _get_model_names(section, cohort, _select_traits(section, cohort))
    trait_counts = sorted(Counter(model_names.values()).items())
    summary = ", ".join(f"{count} trait(s) by the {model} model" for model, count in trait_counts)
    context.log_message(f"To scan: {summary}.")
    if section.strata:
        strata = Strata.from_cohort(context.get_result(validate_cohort), section.strata)
        context.log_message(f"Strata: {', '.join(strata.names)}.")


def estimate_gwas_seconds(settings: GwasSettings, size: StudySize) -> float:
    """Return the approximate CPU time of `settings` in a study of this `size`."""
    section = settings.gwas
    trait_count = size.count_traits(section.traits)
    seconds = size.count_genotypes() * (1e-9 + 1.5e-10 * trait_count) * (1 + size.has_dosages)
    if section.model == "mixed":  # traits share the products with the GRM
        seconds += 1.4e-8 * size.count_genotypes(section.kinship_variants) * (1 + trait_count)
    seconds += 1e-6 * size.variant_count * trait_count
    return seconds * (3 if section.strata else 1)


ANALYSIS = Analysis(
    name="gwas",
    description="One row of `associations` per trait and variant, with the points that plot them.",
    order=120,
    settings=GwasSettings,
    trigger_keys=("gwas",),
    requires=("genotypes", "qc", "cohort"),
    checks={
        "inflation": f"Linkage explains any genomic inflation above {MAX_INFLATION}.",
        "strata_inflation": "The same holds for the differences between strata.",
        "tails": "No skewed or heavy-tailed trait is tested as if it were normal.",
    },
    provides=(ASSOCIATION_PROVIDER,),
    units=declare_trait_units("gwas"),
    run=run_gwas,
    estimate_cpu_seconds=estimate_gwas_seconds,
    validate=validate_gwas,
)
