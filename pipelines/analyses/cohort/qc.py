"""The `qc` analysis: summarise the genotypes, and filter the samples and then the variants."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field

from compute.core.arrays import BoolArray, FloatArray
from compute.genome.chromosomes import is_autosome
from compute.genotypes.blocks import split_into_blocks
from compute.genotypes.counting import GenotypeCounts
from compute.genotypes.hardy_weinberg import compute_hwe_neglog10p
from compute.genotypes.qc import (
    GenotypeSummary,
    compute_maf,
    estimate_inbreeding,
    summarize_counts,
    summarize_genotypes,
)
from compute.stats.disclosure import MIN_GROUP_SIZE, compute_safe_histogram
from pipelines.analyses.inputs.genotypes import GENOTYPE_METADATA, validate_genotypes
from pipelines.analyses.inputs.samples import (
    KEEP_LIST,
    explain_unlisted_samples,
    find_unlisted_samples,
    validate_samples,
)
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import declare_metadata
from pipelines.readers.files import ReadBudget
from pipelines.readers.genotypes.reader import InputGenotypes
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cohort import (
    DroppedSamples,
    Genotypes,
    QcHistograms,
    Samples,
    VariantCounts,
    Variants,
)
from warehouse.storage.genotype_store import StoredGenotypes
from warehouse.storage.overviews import write_variant_index

LOW_CALL_RATE = 0.9
# Beyond this inbreeding coefficient, of either sign, mating is not random. A backcross has -1/3.
MAX_RANDOM_MATING_INBREEDING = 0.25
KEPT = "kept"
_LOW_CALL_RATE_REASON = "low call rate"


class QcSection(ConfigModel):
    """The `qc:` section. Every filter is off by default."""

    min_call_rate: float = Field(default=0, ge=0, le=1)
    min_sample_call_rate: float = Field(default=0, ge=0, le=1)
    min_maf: float = Field(default=0, ge=0, le=0.5)
    min_hwe_p: float = Field(default=0, ge=0, le=1)
    min_info: float = Field(default=0, ge=0, le=1)


class QcSettings(ConfigModel):
    """The study keys that `qc` reads."""

    qc: QcSection = QcSection()


@dataclass(frozen=True)
class QcMetadata:
    """The inbreeding coefficient (1 for haploids), and the numbers that pass the filters."""

    inbreeding: float
    variants_kept: int
    samples_kept: int


QC_METADATA = declare_metadata("qc", QcMetadata)


def run_qc(context: AnalysisContext[QcSettings]) -> QcMetadata:
    """Store each variant's statistics, and which samples and variants the filters drop."""
    store = StoredGenotypes.open(context.upstream["genotypes"].get_table_path(Genotypes))
    summary, is_listed, is_sample_kept = _filter_samples(context, store)

    variants = store.read_variants().to_pandas()
    is_autosomal = is_autosome(variants["chrom"])
    inbreeding = 1.0 if store.ploidy == 1 else estimate_inbreeding(summary.counts[is_autosomal])
    variants = variants.assign(
        eaf=np.where(summary.counts.sum(axis=1) < MIN_GROUP_SIZE, np.nan, summary.eaf),
        call_rate=summary.variant_call_rate,
        info=variants["info"].fillna(pd.Series(summary.info)),
        hwe_neglog10p=_test_hardy_weinberg(context, summary, is_autosomal, inbreeding),
    )
    is_variant_kept = _filter_variants(
        context, variants, compute_maf(summary.eaf), int(is_sample_kept.sum())
    )
    context.writer.write_table(QcHistograms, _compute_histograms(summary, is_listed))

    low_variant_count = np.sum(summary.variant_call_rate[is_variant_kept] < LOW_CALL_RATE)
    low_sample_count = np.sum(summary.sample_call_rate[is_sample_kept] < LOW_CALL_RATE)
    context.record_check(
        "call_rate",
        low_variant_count == low_sample_count == 0,
        f"{low_variant_count:,} variants and {low_sample_count:,} samples are kept with a call "
        f"rate under {LOW_CALL_RATE:.0%}.",
    )
    return QcMetadata(inbreeding, int(is_variant_kept.sum()), int(is_sample_kept.sum()))


def _filter_samples(
    context: AnalysisContext[QcSettings], store: StoredGenotypes
) -> tuple[GenotypeSummary, BoolArray, BoolArray]:
    """Return the kept samples' genotype summary, and masks of the listed and the kept samples."""
    min_call_rate = context.settings.qc.min_sample_call_rate
    samples = context.upstream["genotypes"].read_dataframe(Samples)
    keep_list = context.upstream.load_optional(KEEP_LIST)
    list_reasons = explain_unlisted_samples(samples, "genotypes", keep_list)
    is_listed = list_reasons == ""
    if not is_listed.any():
        raise InterlociError("`exclude_samples` lists every sample that would be analysed.")
    if is_listed.all():
        summary = summarize_counts(GenotypeCounts(*store.read_counts()), len(samples), store.ploidy)
    else:
        summary = summarize_genotypes(store, is_listed, context.runner)
    has_low_call_rate = _find_low_call_rates(summary.sample_call_rate, is_listed, min_call_rate)
    is_kept = is_listed & ~has_low_call_rate
    if has_low_call_rate.any():
        summary = summarize_genotypes(store, is_kept, context.runner)
    reasons = np.where(is_listed, _LOW_CALL_RATE_REASON, list_reasons)
    dropped = samples.assign(reason=reasons)[~is_kept]
    context.writer.write_table(DroppedSamples, dropped)
    for reason, count in dropped["reason"].value_counts().items():
        context.add_note(f"{count:,} samples are dropped: {reason}.")
    return summary, is_listed, is_kept


def _filter_variants(
    context: AnalysisContext[QcSettings], variants: pd.DataFrame, maf: FloatArray, sample_count: int
) -> BoolArray:
    """Store each variant with the first filter that it fails, and return a mask of those kept."""
    filters = context.settings.qc
    failures = {
        "low call rate": variants["call_rate"].round(12) < filters.min_call_rate,
        "poorly imputed": variants["info"] < filters.min_info,
        "rare": np.nan_to_num(maf) < filters.min_maf,
        "not in Hardy-Weinberg proportions": 10 ** -variants["hwe_neglog10p"] < filters.min_hwe_p,
    }
    outcome_codes = np.select(list(failures.values()), range(1, len(failures) + 1), 0)
    outcomes = pd.Categorical.from_codes(outcome_codes, [KEPT, *failures])
    counts = outcomes.value_counts().rename_axis("outcome").reset_index(name="n").query("n > 0")
    if KEPT not in set(counts["outcome"]):
        causes = ", ".join(f"{n:,} {reason}" for reason, n in counts.itertuples(index=False))
        raise InterlociError(f"The `qc` filters drop every variant ({causes}). Loosen them.")
    rows = variants.assign(dropped=outcomes.remove_categories(KEPT))
    context.writer.write_table(Variants, rows, sample_count=sample_count)
    write_variant_index(context.writer, Variants, "genotypes")
    context.writer.write_table(VariantCounts, counts.assign(source="genotypes", trait=""))
    return outcomes == KEPT


def _test_hardy_weinberg(
    context: AnalysisContext[QcSettings],
    summary: GenotypeSummary,
    is_autosomal: BoolArray,
    inbreeding: float,
) -> FloatArray:
    """Return each variant's -log10 p; NaN where the test is not requested or does not apply."""
    neglog10p = np.full(len(is_autosomal), np.nan)
    if not context.settings.qc.min_hwe_p:
        return neglog10p
    is_cross = context.upstream.load(GENOTYPE_METADATA).is_cross
    if is_cross or abs(inbreeding) > MAX_RANDOM_MATING_INBREEDING:
        context.add_note(
            "`min_hwe_p` is not applied: the samples are haploid, inbred or from a cross."
        )
    else:
        neglog10p[is_autosomal] = compute_hwe_neglog10p(summary.counts[is_autosomal])
    return neglog10p


def _compute_histograms(summary: GenotypeSummary, is_listed: BoolArray) -> list[pd.DataFrame]:
    lowest_call_rate = min(np.floor(summary.variant_call_rate.min() * 10) / 10, LOW_CALL_RATE)
    histograms = {
        "maf": _bin_evenly(compute_maf(summary.eaf), 0, 0.5),
        "variant_call_rate": _bin_evenly(summary.variant_call_rate, lowest_call_rate, 1),
        "sample_call_rate": compute_safe_histogram(summary.sample_call_rate[is_listed], ceiling=1),
    }
    return [bins.assign(measure=measure) for measure, bins in histograms.items()]


def _bin_evenly(values: FloatArray, low: float, high: float) -> pd.DataFrame:
    counts, edges = np.histogram(values[~np.isnan(values)], bins=25, range=(low, high))
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "n": counts})


def _find_low_call_rates(
    call_rates: FloatArray, is_listed: BoolArray, min_call_rate: float
) -> BoolArray:
    """Return a mask of the listed samples that `min_sample_call_rate` drops."""
    is_low = is_listed & (call_rates.round(12) < min_call_rate)
    if is_low.any() and is_low[is_listed].all():
        raise InterlociError(
            f"`qc.min_sample_call_rate` drops every sample at {min_call_rate:g}. Lower it."
        )
    return is_low


def _preview_sample_call_rates(genotypes: InputGenotypes) -> FloatArray | None:
    """Return each sample's call rate, or None if the calls cannot all be read in a preview."""
    if genotypes.is_partial:
        return None
    variant_count, sample_count = len(genotypes.variants), len(genotypes.samples)
    budget, missing_counts = ReadBudget.for_preview(), np.zeros(sample_count)
    for block in budget.limit_items(split_into_blocks(variant_count, sample_count)):
        missing_counts += np.isnan(genotypes.read_block(block).to_dosages()).sum(axis=0)
    return None if budget.is_exhausted else 1 - missing_counts / variant_count


def validate_qc(context: ValidationContext[QcSettings]) -> pd.DataFrame:
    """Report on the sample filters, and return the genotyped samples with any `reason` to drop."""
    genotypes = context.get_result(validate_genotypes)
    samples, keep_list = genotypes.samples, context.get_optional_result(validate_samples)
    is_listed = ~find_unlisted_samples(samples, "genotypes", keep_list)
    if keep_list is not None:
        context.log_message(
            f"{is_listed.sum():,} of {len(samples):,} genotyped samples pass the sample lists."
        )
    min_call_rate = context.settings.qc.min_sample_call_rate
    if not min_call_rate:
        return samples
    call_rates = _preview_sample_call_rates(genotypes)
    if call_rates is None:
        context.log_message(
            "The genotypes are too large to apply `min_sample_call_rate` here, so a refresh can "
            "keep fewer samples than the counts below."
        )
        return samples
    is_low = _find_low_call_rates(call_rates, is_listed, min_call_rate)
    if is_low.any():
        context.log_message(f"{is_low.sum():,} samples are dropped: {_LOW_CALL_RATE_REASON}.")
    return samples.assign(reason=pd.Series(_LOW_CALL_RATE_REASON, samples.index).where(is_low))


ANALYSIS = Analysis(
    name="qc",
    description="One row of `variants` per variant: its frequency, its quality and any filter.",
    group="inputs",
    order=90,
    settings=QcSettings,
    trigger_keys=("genotypes", "qc"),
    requires=("genotypes",),
    optional_inputs=("samples",),
    checks={"call_rate": "Every variant and sample that is kept has at least 90% of its calls."},
    run=run_qc,
    estimate_cpu_seconds=lambda _, size: 5e-10 * size.count_genotypes(),
    validate=validate_qc,
)
