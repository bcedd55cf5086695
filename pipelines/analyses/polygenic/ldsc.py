"""The `ldsc` analysis: heritability and genetic correlations by LD-score regression (LDSC)."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from compute.genome.intervals import compute_genomic_positions, is_in_intervals
from compute.ld.correlation import compute_ld_scores
from compute.polygenic.ldsc import (
    TraitZScores,
    estimate_genetic_correlation,
    estimate_heritability,
    estimate_stratified_heritability,
)
from compute.polygenic.liability import compute_liability_factor
from compute.stats.pvalues import Z95
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.cohort.ld_reference import load_ld_genotypes
from pipelines.analyses.gwas.analysis import GwasMetadata
from pipelines.analyses.gwas.scans import (
    AssociationResults,
    compute_signed_z,
    load_association_results,
    require_scanned_traits,
)
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.kinds import ASSOCIATIONS
from pipelines.framework.outputs import read_metadata
from pipelines.readers.annotations.intervals import AnnotationFile, read_intervals
from pipelines.readers.files import Names, OneOrMore
from pipelines.readers.variants import require_shared_chromosome
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cohort import Traits
from warehouse.schema.polygenic import (
    GeneticCorrelations,
    Heritability,
    LdScores,
    StratifiedHeritability,
)

Proportion = Annotated[float, Field(gt=0, lt=1)]


class LdscSection(ConfigModel):
    """The `ldsc:` section. Heritability is stratified by `annotations`, if there are any.

    `studies` limits the other studies whose traits are correlated with this one's. By binary trait,
    `prevalence` is the proportion of cases in the population, and `sample_prevalence` in the scan.
    """

    traits: Names | None = Field(default=None, min_length=1)
    annotations: OneOrMore[AnnotationFile] = Field(default=[], max_length=100)
    correlations: bool = True
    studies: Names | None = None
    prevalence: dict[str, Proportion] = {}  # noqa: RUF012
    sample_prevalence: dict[str, Proportion] = {}  # noqa: RUF012
    window_kb: float = Field(default=1000, gt=0, le=1e6)
    min_maf: float = Field(default=0.01, gt=0, le=0.5)


class LdscSettings(ConfigModel):
    """The study keys that `ldsc` reads."""

    ldsc: LdscSection
    build: str | None = None


@dataclass(frozen=True)
class LdscMetadata:
    """The numbers of variants with an LD score, and of traits with a heritability estimate."""

    variants: int
    traits: int


def run_ldsc(context: AnalysisContext[LdscSettings]) -> LdscMetadata:
    """Compute LD scores, and regress each trait's association statistics on them."""
    section, genotypes = context.settings.ldsc, load_ld_genotypes(context)
    if genotypes is None:
        raise InterlociError("`ldsc` needs LD. Give the study `genotypes` or an `ld_reference`.")
    sources = load_association_results(context, one_reference=True)
    require_scanned_traits("ldsc.traits", section.traits, sources)
    require_scanned_traits("ldsc.prevalence", section.prevalence, sources)
    require_scanned_traits("ldsc.sample_prevalence", section.sample_prevalence, sources)
    variant_indices = _select_variants(genotypes, section.min_maf)
    variants = genotypes.variant_frame.iloc[variant_indices]
    annotations = _read_annotations(context.settings, context.directory)
    membership = _build_membership_matrix(variants, annotations)
    ld_scores = compute_ld_scores(
        genotypes.ld_reference,
        variant_indices,
        compute_genomic_positions(variants),
        membership,
        window=1000 * section.window_kb,
        runner=context.runner,
    )
    total_ld_scores = ld_scores[:, 0]
    context.writer.write_table(
        LdScores, variants.assign(ld_score=total_ld_scores), keys_are_unique=True
    )

    z_scores = _write_heritability(context, sources, variant_indices, total_ld_scores)
    strata = []
    if annotations:
        for trait, trait_z_scores in z_scores.items():
            with context.skip_untestable(trait, "Not stratified"):
                rows = estimate_stratified_heritability(ld_scores, membership, trait_z_scores)
                strata.append(rows.assign(trait=trait, annotation=list(annotations)))
    context.writer.write_table(StratifiedHeritability, strata)
    correlations = pd.DataFrame()
    if section.correlations:
        correlations = _estimate_correlations(context, z_scores, total_ld_scores)
    if correlations.empty:
        reason = "`ldsc.correlations` is false"
        if section.correlations:
            reason = (
                f"{len(z_scores)} trait(s) have a heritability estimate, and no pair can be tested"
            )
        context.add_note(f"No genetic correlation within the study: {reason}.")
    context.writer.write_table(GeneticCorrelations, correlations)
    return LdscMetadata(variants=len(variants), traits=len(z_scores))


def _select_variants(genotypes: FilteredGenotypes, min_maf: float) -> IntArray:
    is_placed = genotypes.variant_frame["chrom"] != UNPLACED_CHROMOSOME
    variant_indices = np.flatnonzero(genotypes.select_common_variants(min_maf) & is_placed)
    if not len(variant_indices):
        raise InterlociError(
            f"`ldsc` needs autosomal variants that have positions and reach `ldsc.min_maf` "
            f"({min_maf:g}), and the genotypes have none."
        )
    return variant_indices


def _read_annotations(settings: LdscSettings, directory: Path) -> dict[str, pd.DataFrame]:
    """Return each annotation's intervals, by name."""
    annotations = {}
    for spec in settings.ldsc.annotations:
        file, name = spec.resolve_file(directory), spec.get_name(directory)
        if name in annotations:
            raise file.make_error(f"another annotation is called `{name}` too. Give it a `name`.")
        annotations[name] = read_intervals(file, spec, settings.build).coordinates
    return annotations


def _build_membership_matrix(
    variants: pd.DataFrame, annotations: dict[str, pd.DataFrame]
) -> BoolArray:
    """Return a mask of shape (n_variants, 1 + n_annotations). Column 0 has every variant."""
    columns = [np.ones(len(variants), bool)]
    for name, intervals in annotations.items():
        require_shared_chromosome(
            name, intervals["chrom"].unique(), "the genotypes", variants["chrom"].unique()
        )
        is_member = is_in_intervals(variants, intervals)
        if is_member.all() or not is_member.any():
            raise InterlociError(
                f"`ldsc.annotations`: `{name}` covers {is_member.sum():,} of the "
                f"{len(variants):,} variants. An annotation must cover some variants, but not all."
            )
        columns.append(is_member)
    return np.column_stack(columns)


def _write_heritability(
    context: AnalysisContext[LdscSettings],
    sources: list[AssociationResults],
    variant_indices: IntArray,
    ld_scores: FloatArray,
) -> dict[str, TraitZScores]:
    """Store each trait's heritability, and return the z-scores of the traits that have one."""
    z_scores, estimates = {}, []
    for source in sources:
        scanned_traits = source.scans.index
        for trait in scanned_traits.intersection(context.settings.ldsc.traits or scanned_traits):
            with context.skip_untestable(trait, "Skipped"):
                trait_z_scores = read_z_scores(source, trait, variant_indices)
                estimate = estimate_heritability(ld_scores, trait_z_scores)
                liability = _convert_to_liability(context, source, trait, estimate)
                estimates.append(estimate | liability | {"trait": trait})
                z_scores[trait] = trait_z_scores
    batches = [_complete_heritability_rows(pd.DataFrame(estimates))] if estimates else []
    context.writer.write_table(Heritability, batches)
    return z_scores


def _convert_to_liability(
    context: AnalysisContext[LdscSettings],
    source: AssociationResults,
    trait: str,
    estimate: dict[str, float],
) -> dict[str, float]:
    """Return the liability-scale columns of an `estimate`, with a note if they cannot be filled."""
    section, factor = context.settings.ldsc, np.nan
    summaries = context.upstream["cohort"] if source.analysis == "gwas" else source.reader
    summary = summaries.read_dataframe(Traits).set_index("trait").loc[trait]
    prevalence = section.prevalence.get(trait, np.nan)
    sample_prevalence = section.sample_prevalence.get(trait, summary["mean"])
    if trait not in section.prevalence:
        if summary["kind"] == "binary":
            note = "For heritability on the liability scale, give its `ldsc.prevalence`."
            context.add_note(note, trait=trait)
    elif summary["kind"] == "quantitative":
        raise InterlociError(f"`ldsc.prevalence`: `{trait}` is not binary. Remove it.")
    elif pd.isna(sample_prevalence):
        raise InterlociError(
            f"`ldsc.prevalence`: `{trait}` also needs its proportion of cases, as "
            "`ldsc.sample_prevalence`. Give 0.5 if its `n` is an effective sample size."
        )
    else:
        factor = compute_liability_factor(prevalence, sample_prevalence)
    return {
        "prevalence": prevalence,
        "h2_liability": factor * estimate["h2"],
        "h2_liability_se": factor * estimate["se"],
    }


def _complete_heritability_rows(estimates: pd.DataFrame) -> pd.DataFrame:
    return estimates.assign(
        ci_low=estimates["h2"] - Z95 * estimates["se"],
        ci_high=estimates["h2"] + Z95 * estimates["se"],
        method="ldsc",
        scale="observed",
        n_effective=None,
    )


def _estimate_correlations(
    context: AnalysisContext[LdscSettings], z_scores: dict[str, TraitZScores], ld_scores: FloatArray
) -> pd.DataFrame:
    rows = []
    for trait_a, trait_b in combinations(sorted(z_scores), 2):
        with context.skip_untestable(trait_a, f"No correlation with `{trait_b}`"):
            estimate = estimate_genetic_correlation(ld_scores, z_scores[trait_a], z_scores[trait_b])
            rows.append(estimate | {"trait_a": trait_a, "trait_b": trait_b})
    return pd.DataFrame(rows)


def read_z_scores(
    source: AssociationResults, trait: str, variant_indices: IntArray
) -> TraitZScores:
    """Return a trait's z-scores, for the genotypes' effect alleles, and its sample sizes.

    A mixed model's sample sizes are scaled to its effective sample size.

    Args:
        source: The results that hold the trait.
        trait: The trait's name.
        variant_indices: Indices into `source.genotypes`. A variant without a test gets NaN.

    Raises:
        UntestableError: If the sample size is unknown, or the mixed model did not leave the tested
            chromosome out.
    """
    rows = source.match_to_genotypes(source.read_trait(trait))
    return align_z_scores(source, trait, rows, variant_indices)


def align_z_scores(
    source: AssociationResults, trait: str, rows: pd.DataFrame, variant_indices: IntArray
) -> TraitZScores:
    """Return what `read_z_scores` does, from `rows` that have their `marker` and `sign`.

    Args:
        source: The results that hold the trait.
        trait: The trait's name.
        rows: Its associations.
        variant_indices: The values of `marker` to return, in order.
    """
    rows = rows.query("sign != 0").drop_duplicates("marker")
    rows = rows.set_index("marker").reindex(variant_indices)
    if rows["neglog10p"].notna().any() and rows["n"].isna().all():
        raise UntestableError("its sample size is unknown. Give it as `n`")
    sample_sizes = rows["n"].to_numpy(float) * _get_effective_size_ratio(source, trait)
    return TraitZScores((compute_signed_z(rows) * rows["sign"]).to_numpy(float), sample_sizes)


def _get_effective_size_ratio(source: AssociationResults, trait: str) -> float:
    """Return a mixed model's effective sample size over its actual one, or 1 for other models."""
    if source.analysis != "gwas":
        return 1.0
    is_loco = read_metadata(source.reader, GwasMetadata).leaves_out
    if is_loco is None:
        return 1.0
    if not is_loco:
        raise UntestableError(
            "its mixed model does not leave out the tested chromosome. Set `gwas.model: linear`"
        )
    effective_sizes = source.reader.read_dataframe(Heritability).set_index("trait")["n_effective"]
    return float(np.nan_to_num(effective_sizes[trait] / source.scans["n"][trait], nan=1))


def validate_ldsc(context: ValidationContext[LdscSettings]) -> None:
    """Read each annotation, and report its size."""
    for name, intervals in _read_annotations(context.settings, context.directory).items():
        context.log_message(f"{name}: {len(intervals):,} intervals.")


ANALYSIS = Analysis(
    name="ldsc",
    description="`ld_scores`, and from them `heritability` and `genetic_correlations`.",
    order=180,
    settings=LdscSettings,
    trigger_keys=("ldsc",),
    optional_inputs=("qc", "reference", ASSOCIATIONS),
    run=run_ldsc,
    validate=validate_ldsc,
)
