"""The `cohort` analysis: join the inputs once, and summarise the samples and traits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compute.genome.chromosomes import is_autosome
from compute.stats.disclosure import MIN_GROUP_SIZE, compute_safe_histogram
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, GENOTYPED_SAMPLES
from pipelines.analyses.cohort.join import MATCHED, join_inputs
from pipelines.analyses.cohort.qc import validate_qc
from pipelines.analyses.cohort.records import write_record_summaries
from pipelines.analyses.cohort.sex import SexSources
from pipelines.analyses.inputs.genotypes import GENOTYPE_METADATA
from pipelines.analyses.inputs.samples import EXCLUDED, KEEP_LIST, NOT_LISTED, validate_samples
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.disclosure import register_dominated_traits
from pipelines.framework.kinds import TRAITS
from pipelines.framework.outputs import StudyOutputs, TypedOutput
from pipelines.readers.samples.measurements import Measurements
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cohort import SampleCounts, TraitHistograms, Traits
from warehouse.schema.sex import SexMismatches

MIN_MATCHED_FRACTION = 0.9  # of the smallest input's samples, for the check `samples_match`


@dataclass(frozen=True)
class CohortMetadata:
    """The number of samples that can be analysed and, without genotypes, of all samples."""

    n_matched: int
    n_samples: int | None


def _merge_sources(provided: Iterable[dict[str, Measurements]]) -> dict[str, Measurements]:
    return {name: table for sources in provided for name, table in sources.items()}


def _join_stored_inputs(
    outputs: StudyOutputs, sources: dict[str, Measurements], log_message: Callable[[str], None]
) -> tuple[Cohort, SexSources | None]:
    """Return the cohort and, if it has a sex chromosome, the sources of its samples' sex."""
    samples = outputs.load_optional(GENOTYPED_SAMPLES)
    cohort = join_inputs(samples, sources, outputs.load_optional(KEEP_LIST), log_message)
    if samples is None or is_autosome(pd.Series(outputs.load(GENOTYPE_METADATA).chromosomes)).all():
        return cohort, None
    sex_columns = (
        table.samples["sex"].map({"female": 0.0, "male": 1.0}).reindex(cohort.source_rows[name])
        for name, table in sources.items()
        if "sex" in table.samples and table.samples["sex"].notna().any()
    )
    tables = (
        cohort.covariates,
        *(column.to_frame().reset_index(drop=True) for column in sex_columns),
        cohort.traits,
    )
    sex_sources = SexSources(tables, samples, outputs.load(FILTERED_GENOTYPES))
    return replace(cohort, sex_covariates=sex_sources.build_covariates()), sex_sources


def _load_cohort(outputs: StudyOutputs) -> Cohort:
    sources = _merge_sources(outputs.load_all(TRAITS).values())
    return _join_stored_inputs(outputs, sources, lambda _: None)[0]


COHORT = TypedOutput("cohort", _load_cohort)


def run_cohort(context: AnalysisContext[ConfigModel]) -> CohortMetadata:
    """Join the inputs for later analyses, and publish the sample counts and trait summaries."""
    sources = _merge_sources(context.upstream.load_all(TRAITS).values())
    cohort, sex_sources = _join_stored_inputs(context.upstream, sources, context.log_message)
    context.upstream.loaded[COHORT] = cohort
    for table in sources.values():
        for column, note in table.notes:
            context.add_note(f"{table.label}, column `{column}`: {note}")
    context.writer.write_table(SampleCounts, cohort.sample_counts)
    _write_trait_summaries(context, cohort)
    write_record_summaries(context, cohort)
    context.register_traits("traits", cohort.kinds)

    context.log_message(_describe_matched_samples(cohort))
    counts = cohort.sample_counts
    listed_counts = counts[~counts["outcome"].isin([NOT_LISTED, EXCLUDED])]
    smallest_input_size = listed_counts.groupby("source")["n"].sum().min()
    matched_count = _count_matched_samples(cohort)
    context.record_check(
        "samples_match",
        matched_count >= MIN_MATCHED_FRACTION * smallest_input_size,
        f"{matched_count:,} samples are usable, of the {smallest_input_size:,} in the smallest "
        "input.",
    )
    if sex_sources:
        _check_sex(context, sex_sources)
    has_genotypes = "genotypes" in context.upstream
    return CohortMetadata(matched_count, None if has_genotypes else len(cohort.traits))


def _check_sex(context: AnalysisContext[ConfigModel], sources: SexSources) -> None:
    """Report the samples whose sex is unknown, inferred, or contradicted by their genotypes."""
    if not sources.has_sex_chromosome:
        return
    is_unrecorded = sources.recorded_sex.isna().to_numpy()[sources.genotypes.sample_indices]
    if is_unrecorded.any():
        hemizygosity = sources.hemizygosity[sources.genotypes.sample_indices]
        unknown_count = np.isnan(hemizygosity[is_unrecorded]).sum()
        note = (
            f"{is_unrecorded.sum():,} samples have no recorded sex, and the genotypes show it for "
            f"{is_unrecorded.sum() - unknown_count:,} of them."
        )
        if unknown_count:
            note += (
                " If the others include both sexes, a sex difference looks like an effect of the "
                "sex chromosomes: add a `sex` column to the phenotypes."
            )
        context.add_note(note)

    is_mismatch = sources.find_mismatches()
    if is_mismatch is None:
        return
    mismatches = sources.samples[is_mismatch]
    context.writer.write_table(SexMismatches, mismatches)
    detail = f"{len(mismatches):,} samples have a recorded sex that their genotypes contradict."
    if len(mismatches):
        detail += " They may be swapped or mislabelled. `private.sex_mismatches` lists them."
    context.record_check("sex", mismatches.empty, detail)


def _write_trait_summaries(context: AnalysisContext[ConfigModel], cohort: Cohort) -> None:
    summary = cohort.traits.agg(["count", "mean", "std"]).T.set_axis(["n", "mean", "sd"], axis=1)
    summary.loc[summary["n"] < MIN_GROUP_SIZE, ["mean", "sd"]] = np.nan
    summary = summary.assign(trait=summary.index, kind=summary.index.map(cohort.kinds))
    dominated_traits = register_dominated_traits(context, cohort.traits, cohort.unfiltered_traits)
    summary["is_dominated"] = summary["trait"].isin(dominated_traits)
    context.writer.write_table(Traits, summary)
    histograms = (
        compute_safe_histogram(cohort.traits[trait].dropna().to_numpy()).assign(trait=trait)
        for trait, kind in cohort.kinds.items()
        if kind == "quantitative"
    )
    context.writer.write_table(TraitHistograms, histograms)


def _count_matched_samples(cohort: Cohort) -> int:
    counts = cohort.sample_counts
    return int(counts.loc[counts["outcome"] == MATCHED, "n"].iloc[0])


def _describe_matched_samples(cohort: Cohort) -> str:
    return f"{_count_matched_samples(cohort):,} samples are in every input, with every covariate."


def validate_cohort(context: ValidationContext[ConfigModel]) -> Cohort:
    """Report how many samples every input has, and return the joined inputs."""
    cohort = join_inputs(
        context.get_optional_result(validate_qc),
        _merge_sources(context.get_all_results(TRAITS)),
        context.get_optional_result(validate_samples),
        context.log_message,
    )
    context.log_message(_describe_matched_samples(cohort))
    return cohort


ANALYSIS = Analysis(
    name="cohort",
    description="The inputs joined by sample ID: `sample_counts` and `traits`.",
    group="inputs",
    order=110,
    settings=ConfigModel,
    trigger_keys=(TRAITS,),
    requires_any=(TRAITS,),
    optional_inputs=("genotypes", "samples", "qc"),
    checks={
        "samples_match": "At least 90% of the smallest input's samples can be analysed.",
        "sex": "No sample's recorded sex contradicts its genotypes.",
    },
    run=run_cohort,
    validate=validate_cohort,
)
