"""The `iform` analysis: forward selection of main effects and interactions for each trait."""

from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from pydantic import Field

from compute.core.digests import digest_values
from compute.core.errors import UntestableError
from compute.gwas.call_patterns import compute_call_pattern_axes
from compute.iform import (
    Heredity,
    IformFit,
    IformResampling,
    IformTraitFit,
    Procedure,
    Rules,
    fit_traits,
    resample_trait,
)
from compute.stats.scales import Transform
from compute.verdicts import Finding
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.data import Cohort, require_quantitative_traits
from pipelines.analyses.cohort.families import FoldCount, split_by_family
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.cohort.trait_units import declare_trait_units, digest_traits
from pipelines.analyses.growth.analysis import SampleCurves, load_fitted_curves
from pipelines.analyses.iform.growth_curves import build_growth_curve_rows
from pipelines.analyses.qtl.imputation import IMPUTED_GENOTYPES
from pipelines.analyses.verdicts.terms import describe_term_variants, label_genotype_cells
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.kinds import (
    CANDIDATE_PROVIDER,
    InteractionCandidates,
    write_interaction_candidates,
)
from pipelines.framework.settings import SeededSettings
from pipelines.framework.tables import RowsByTable, TableCollector
from pipelines.framework.units import compute_units
from pipelines.readers.files import Names
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.iform import IformCells, IformModels, IformPath, IformTerms


class IformResamplingSection(ConfigModel):
    """The `iform.resampling:` section. A count of 0 turns that procedure off."""

    subsamples: int = Field(default=50, ge=0, le=10_000)
    permutations: int = Field(default=99, ge=0, le=10_000)
    folds: FoldCount = 10


class IformSection(ConfigModel):
    """The `iform:` section. `order` is the largest number of variants in one term."""

    traits: Names | None = Field(default=None, min_length=1)
    covariates: Names | None = None
    order: int = Field(default=2, ge=1, le=6)
    heredity: Heredity = "strong"
    procedure: Procedure = "recommended"
    dominance: bool = True
    min_maf: float = Field(default=0.05, ge=0, le=0.5)
    transform: Transform = "auto"
    probabilities: bool = False
    resampling: IformResamplingSection | None = None

    @property
    def rules(self) -> Rules:
        """The keys that define the search, as `compute.iform` takes them."""
        return Rules(
            self.order, self.heredity, self.procedure, self.dominance, self.min_maf, self.transform
        )


class IformSettings(SeededSettings):
    """The study keys that `iform` reads."""

    iform: IformSection


@dataclass(frozen=True)
class IformMetadata:
    """The numbers of fitted traits, and of interaction candidates over all of them."""

    traits: int
    interactions: int


def run_iform(context: AnalysisContext[IformSettings]) -> IformMetadata:
    """Fit one model per quantitative trait, and pass its interaction terms to `verdicts`."""
    section = context.settings.iform
    cohort = context.upstream.load(COHORT).select_covariates("iform", section.covariates)
    if section.probabilities and "qtl" not in context.upstream:
        raise InterlociError("`iform.probabilities` needs a `qtl` section, such as `qtl: {}`.")
    if not section.rules.is_published:
        cohort = cohort.with_sex_covariates()
    traits = require_quantitative_traits(context, cohort, "iform", section.traits)
    curves = load_fitted_curves(context.upstream, cohort.source_rows)
    digests = digest_traits(cohort, traits)
    for trait in digests.keys() & curves.keys():
        digests[trait] = digest_values(digests[trait], curves[trait].times, curves[trait].values)
    if section.probabilities:
        calls_digest = digest_values(context.upstream.load(IMPUTED_GENOTYPES).calls.packed)
        digests = {trait: digest_values(digest, calls_digest) for trait, digest in digests.items()}
    counts = compute_units(context, digests, partial(_fit_batch, cohort, curves), int)
    context.require_tested_trait(counts)
    return IformMetadata(traits=len(counts), interactions=sum(counts.values()))


def _fit_batch(
    cohort: Cohort,
    curves: dict[str, SampleCurves],
    context: AnalysisContext[IformSettings],
    traits: list[str],
) -> dict[str, int]:
    """Store the models of `traits`, and return each fitted one's number of interactions."""
    section, resampling = context.settings.iform, context.settings.iform.resampling
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    source = context.upstream.load(IMPUTED_GENOTYPES) if section.probabilities else genotypes.source
    values, covariates = cohort.traits[traits].to_numpy(), cohort.covariates.to_numpy()
    chroms, axes = genotypes.chromosome_indices, None
    if not section.rules.is_published:
        axes = compute_call_pattern_axes(source, genotypes.is_autosomal, genotypes.sample_indices)
    results = list(
        fit_traits(
            source,
            values,
            covariates,
            section.rules,
            context.runner,
            chroms=chroms,
            call_pattern_axes=axes,
        )
    )
    folds = None
    if resampling and resampling.folds:
        folds = split_by_family(context, genotypes, [1] * resampling.folds)

    tables = TableCollector()
    candidates: dict[str, InteractionCandidates] = {}
    for trait_index, (trait, result) in enumerate(zip(traits, results, strict=True)):
        if isinstance(result, UntestableError):
            context.add_note(f"Skipped: {result}.", trait=trait)
            continue
        if axis_count := result.fit.ancestry_axis_count:
            context.add_note(f"{axis_count} axes of ancestry are covariates.", trait=trait)
        trait_values = values[:, trait_index]
        if resampling:
            resampled = resample_trait(
                source,
                trait_values,
                covariates,
                section.rules,
                result.fit,
                folds,
                chroms=chroms,
                call_pattern_axes=axes,
                subsamples=resampling.subsamples,
                permutations=resampling.permutations,
                seed=context.settings.seed,
                stage=f"iform-{trait_index}",
                runner=context.runner,
            )
        else:
            term_frequencies = np.full(len(result.fit.terms), np.nan)
            resampled = IformResampling(term_frequencies, np.nan, np.nan, np.nan)
        rows = _build_model_rows(result, resampled, genotypes, section)
        if trait in curves:
            samples = np.flatnonzero(~np.isnan(trait_values))
            rows |= build_growth_curve_rows(result.fit, genotypes, samples, curves[trait])
        tables.add_rows(rows, trait=trait)
        candidates[trait] = _select_candidates(result.fit)

    tables.write_tables(context.writer)
    write_interaction_candidates(context.writer, candidates, context.settings.iform.covariates)
    return {trait: len(selected.findings) for trait, selected in candidates.items()}


def _select_candidates(fit: IformFit) -> InteractionCandidates:
    """Return the model's products of distinct variants.

    The `published` procedure can also multiply two columns of the same variant.
    """
    products = fit.terms[fit.terms["degree"] > 1]
    findings = [
        Finding(term.variants, term.coding, fit.n_products)
        for term in products.itertuples()
        if len(set(term.variants)) == term.degree
    ]
    return InteractionCandidates(findings, tabulated=list(fit.terms["variants"]))


def _build_model_rows(
    result: IformTraitFit,
    resampled: IformResampling,
    genotypes: FilteredGenotypes,
    section: IformSection,
) -> RowsByTable:
    """Return one trait's rows of the four `iform_` tables."""
    fit = result.fit
    variants_by_step = [genotypes.variant_frame.iloc[list(term)] for term in fit.path["variants"]]
    labels_by_step = pd.DataFrame(map(describe_term_variants, variants_by_step))
    labels_by_step = labels_by_step.assign(coding=fit.path["coding"].map(list))
    summary = {
        **asdict(resampled),
        "frequency": None,  # it is per term
        "ebic": fit.ebic,
        "r2": fit.r2,
        "n": fit.n,
        "n_markers": fit.n_markers,
        "n_products": fit.n_products,
        "n_terms": len(fit.terms),
        "n_interactions": (fit.terms["degree"] > 1).sum(),
        "max_degree": section.order,
        "heredity": section.heredity,
        "procedure": section.procedure,
        "scale": fit.scale,
    }
    terms = fit.terms[["step", "degree", "beta", "se", "raw_beta", "raw_se", "neglog10p"]]
    cells = [
        label_genotype_cells(step_cells, variants_by_step[step], genotypes.source.ploidy)
        for step, step_cells in result.cells.groupby("step")
    ]
    return {
        IformModels: pd.DataFrame([summary]),
        IformPath: fit.path[["step", "ebic", "r2"]].join(labels_by_step),
        IformTerms: terms.assign(frequency=resampled.frequency).join(labels_by_step, on="step"),
        IformCells: pd.concat(cells) if cells else pd.DataFrame(),
    }


def validate_iform(context: ValidationContext[IformSettings]) -> None:
    """Check that the section's traits exist and are quantitative."""
    section = context.settings.iform
    cohort = context.get_result(validate_cohort).select_covariates("iform", section.covariates)
    traits, _ = cohort.select_quantitative_traits("iform", section.traits)
    context.log_message(
        f"{len(traits)} trait(s), to order {section.order}, with {section.heredity} heredity."
    )


_TRAIT_UNITS = declare_trait_units("iform")


def estimate_iform_seconds(settings: IformSettings, size: StudySize) -> float:
    """Return the approximate CPU time of `settings` in a study of this `size`."""
    section, search_count = settings.iform, 1
    if resampling := section.resampling:
        search_count += resampling.subsamples + resampling.permutations + resampling.folds
    seconds_per_genotype = 1.5e-7 if section.heredity == "strong" else 4.5e-7
    first_search = seconds_per_genotype * size.count_genotypes() * size.count_traits(section.traits)
    return first_search * (1 + (search_count - 1) / 5)  # the resampled searches are shorter


ANALYSIS = Analysis(
    name="iform",
    description="One iFORM model per trait: its terms, its path, and trait means by genotype.",
    order=210,
    settings=IformSettings,
    trigger_keys=("iform",),
    requires=("genotypes", "qc", "cohort"),
    optional_inputs=("structure", "qtl"),
    provides=(CANDIDATE_PROVIDER,),
    units=replace(_TRAIT_UNITS, dependencies=(*_TRAIT_UNITS.dependencies, "qtl")),
    run=run_iform,
    estimate_cpu_seconds=estimate_iform_seconds,
    validate=validate_iform,
)
