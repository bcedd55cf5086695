"""The `joint` analysis: select the conditionally independent signals within each locus."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from pydantic import Field

from compute.core.arrays import DosageArray, FloatArray
from compute.core.digests import digest_values
from compute.finemap.mismatch import (
    describe_unverified_reference,
    find_reference_mismatch,
    has_enough_frequencies,
)
from compute.genotypes.blocks import impute_mean_dosage, read_dosages
from compute.gwas.traits import TraitScanModels
from compute.ld.correlation import LOCAL_LD_SAMPLES
from compute.loci.joint import LocusScoreStatistics, select_signals
from compute.mixed.models import iter_null_models
from compute.mixed.null import NullModel
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.gwas.analysis import GwasSection, fit_gwas_null_models
from pipelines.analyses.gwas.scans import (
    AssociationResults,
    compute_signed_z,
    load_association_results,
)
from pipelines.analyses.loci.analysis import REGION_POINT_COUNT, LociSection, get_thresholds
from pipelines.framework.analysis import Analysis, UnitScope
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import ASSOCIATIONS, TRAITS
from pipelines.framework.settings import SeededSettings
from pipelines.framework.units import compute_units
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.loci import Loci, LocusPoints, Signals

# Limits variants × samples in one locus. The most significant variants are kept.
MAX_LOCUS_GENOTYPES = 100_000_000

_MISMATCH_REASON = "the LD reference does not fit the statistics"
_UNVERIFIED_REASON = describe_unverified_reference("joint")

# Regions overlap, so a variant is assigned to the nearest locus.
_CANDIDATE_QUERY = """
    SELECT tested.*, lead_variant, threshold
    FROM tested JOIN points USING (trait, variant) JOIN thresholds USING (trait)
    JOIN extents USING (trait, lead_variant)
    QUALIFY 1 = row_number() OVER (
        PARTITION BY trait, variant
        ORDER BY greatest(first_pos - pos, pos - last_pos), lead_variant)
    ORDER BY trait, chrom, lead_variant, neglog10p DESC, variant
"""


class JointSection(ConfigModel):
    """The `joint:` section.

    Attributes:
        p: The threshold for a signal's joint p-value. The default is `loci.p`.
        same_ancestry: Whether to trust the LD reference where imported statistics have too few
            allele frequencies to verify its ancestry.
    """

    p: float | None = Field(default=None, gt=0, le=0.01)
    same_ancestry: bool = False


class JointSettings(SeededSettings):
    """The study keys that `joint` reads."""

    joint: JointSection
    loci: LociSection = LociSection()
    gwas: GwasSection | None = None


@dataclass(frozen=True)
class JointMetadata:
    """The number of signals, over all traits."""

    signals: int


def run_joint(context: AnalysisContext[JointSettings]) -> JointMetadata:
    """Publish the signals of every locus, with their effects in a joint model."""
    sources, loci = load_association_results(context), context.upstream["loci"].output
    digests = {
        trait: digest_values(
            source.reader.output.get_unit_fingerprint(trait), loci.get_unit_fingerprint(trait)
        )
        for source in sources
        for trait in source.scans.index
    }
    counts = compute_units(context, digests, partial(_fit_batch, sources), int)
    return JointMetadata(signals=sum(counts.values()))


def _fit_batch(
    sources: list[AssociationResults], context: AnalysisContext[JointSettings], traits: list[str]
) -> dict[str, int]:
    """Store the signals of `traits`, and return the number for each trait that has any."""
    signals: list[pd.DataFrame] = []
    for source in sources:
        if source_traits := list(source.scans.index.intersection(traits)):
            signals.extend(_find_signals(context, source.select_traits(traits), source_traits))
    context.writer.write_table(Signals, signals)
    return Counter(trait for rows in signals for trait in rows["trait"])


def _find_signals(
    context: AnalysisContext[JointSettings], source: AssociationResults, requested: list[str]
) -> Iterable[pd.DataFrame]:
    """Return the signals of the `requested` traits of `source`, as one data frame or none."""
    if source.genotypes is None:
        raise InterlociError("`joint` needs LD for imported results. Name an `ld_reference`.")
    candidates = _select_candidates(context, source, requested)
    locus_counts = candidates.groupby("trait")["lead_variant"].nunique()
    _report_skipped_loci(context, requested, locus_counts)
    if candidates.empty:
        return []

    traits, models = list(locus_counts.index), None
    if source.is_in_sample:
        models = fit_gwas_null_models(context, traits, estimates_raw_effects=False).models
    is_lead = candidates["variant"] == candidates["lead_variant"]
    lead_markers = candidates["marker"].where(is_lead)
    lead_markers = lead_markers.groupby([candidates["trait"], candidates["lead_variant"]])
    groups = source.genotypes.loco_groups[lead_markers.transform("max").to_numpy(int)]
    chunks = [rows for _, rows in candidates.assign(group=groups).groupby("group")]
    same_ancestry = context.settings.joint.same_ancestry
    work = partial(_fit_loco_group, source.genotypes, traits, models, same_ancestry)
    stage, chunk_bytes = f"joint-{source.analysis}", 20 * MAX_LOCUS_GENOTYPES
    signals = pd.concat(context.runner.map(stage, work, chunks, chunk_bytes=chunk_bytes))
    if "withheld_reason" in signals:
        for (trait, reason), count in signals.value_counts(["trait", "withheld_reason"]).items():
            note = f"In {count:,} loci only the lead variant is reported, because {reason}."
            context.add_note(note, trait=trait)
    return [signals.sort_values("trait", kind="stable")]


def _select_candidates(
    context: AnalysisContext[JointSettings], source: AssociationResults, traits: list[str]
) -> pd.DataFrame:
    """Return each region's variants that have an effect and LD, if its lead variant has both."""
    loci_reader = context.upstream["loci"].select_units(traits)
    thresholds = get_thresholds(source, context.settings.joint.p or context.settings.loci.p)
    rows = source.run_query(
        _CANDIDATE_QUERY,
        points=loci_reader.read_dataframe(LocusPoints, ["trait", "lead_variant", "variant"]),
        extents=loci_reader.read_dataframe(
            Loci, ["trait", "lead_variant", "first_pos", "last_pos"]
        ),
        thresholds=thresholds[thresholds["trait"].isin(traits)],
    )
    rows = source.match_to_genotypes(rows)
    has_effect = rows["beta"].notna() | rows["z"].notna()
    rows = rows[(rows["sign"] != 0) & has_effect]
    is_lead = rows["variant"].eq(rows["lead_variant"])
    return rows[is_lead.groupby([rows["trait"], rows["lead_variant"]]).transform("any")]


def _report_skipped_loci(
    context: AnalysisContext[JointSettings], traits: list[str], analysed_counts: pd.Series
) -> None:
    """Note each of `traits` that has more loci than `analysed_counts` gives for it."""
    locus_traits = context.upstream["loci"].read_dataframe(Loci, ["trait"])["trait"]
    total_counts = locus_traits[locus_traits.isin(traits)].value_counts()
    for trait, skipped_count in total_counts.sub(analysed_counts, fill_value=0).items():
        if skipped_count:
            context.add_note(
                f"{skipped_count:.0f} loci are skipped: the lead variant has no effect estimate, "
                "or no unambiguous match in the LD reference.",
                trait=trait,
            )


def _fit_loco_group(
    genotypes: FilteredGenotypes,
    traits: list[str],
    models: TraitScanModels | None,
    same_ancestry: bool,
    candidates: pd.DataFrame,
) -> pd.DataFrame:
    """Return the signals of the loci whose lead variants are in one `group` of `loco_groups`.

    `models` is indexed like `traits`, and is None for imported results.
    """
    by_trait = dict(iter(candidates.groupby("trait")))
    null_models: Iterable[NullModel | None] = [None] * len(by_trait)
    if models:
        is_autosomal = genotypes.is_autosomal[candidates["marker"].iloc[0]]
        fitted = models.get_models(is_autosomal=is_autosomal).models.fitted
        trait_models = [fitted[traits.index(trait)] for trait in by_trait]
        null_models = iter_null_models(trait_models, candidates["group"].iloc[0])
    return pd.concat(
        _fit_locus(genotypes, null_model, locus_rows, same_ancestry)
        for trait_rows, null_model in zip(by_trait.values(), null_models, strict=True)
        for _, locus_rows in trait_rows.groupby("lead_variant")
    )


def _fit_locus(
    genotypes: FilteredGenotypes,
    null_model: NullModel | None,
    candidates: pd.DataFrame,
    same_ancestry: bool,
) -> pd.DataFrame:
    """Return one locus's signals.

    The fit is exact for a quantitative trait with a `null_model`. For a binary trait or imported
    results, it is approximated from summary statistics and LD.
    """
    if null_model:
        samples = null_model.outcome.samples
    else:
        samples = genotypes.ld_reference.thin_samples(LOCAL_LD_SAMPLES).samples
    max_candidates = min(REGION_POINT_COUNT, MAX_LOCUS_GENOTYPES // len(samples))
    candidates = candidates.head(max_candidates).reset_index(drop=True)
    dosages = read_dosages(genotypes.source, candidates["marker"].to_numpy(), samples)

    if null_model and not null_model.outcome.is_binary:
        statistics = LocusScoreStatistics.from_genotypes(null_model, dosages)
        signals = select_signals(statistics, candidates["threshold"].iloc[0])
        basis = "genotypes"
    else:
        signals = _select_signals_from_summary(candidates, dosages, null_model, same_ancestry)
        basis = "summary statistics"
    labels = candidates.drop(columns=["beta", "se"])
    labels = labels.rename(columns={"neglog10p": "marginal_neglog10p"})
    return signals.join(labels).assign(basis=basis)


def _select_signals_from_summary(
    candidates: pd.DataFrame,
    dosages: DosageArray,
    binary_model: NullModel | None,
    same_ancestry: bool,
) -> pd.DataFrame:
    """Select signals from the marginal statistics of `candidates`.

    Args:
        candidates: One locus's associations, matched to the genotypes.
        dosages: Their dosages, shape (n_candidates, n_samples), which give the LD.
        binary_model: The null model of a binary trait, or None for imported results.
        same_ancestry: As in `JointSection`.
    """
    aligned = impute_mean_dosage(dosages) * candidates[["sign"]].to_numpy()
    if binary_model:
        covariance, reference_size = binary_model.compute_score_covariance(aligned.T), np.inf
    else:
        covariance, reference_size = np.atleast_2d(np.cov(aligned)), dosages.shape[1]
    z, sample_sizes = _compute_z_and_n(candidates, is_binary=binary_model is not None)
    implied_se = (candidates["beta"] / z).fillna(candidates["se"]).to_numpy()
    statistics = LocusScoreStatistics.from_summary(
        z, implied_se, sample_sizes, covariance, reference_size
    )
    signals = select_signals(statistics, candidates["threshold"].iloc[0])
    eaf, reason = candidates["eaf"].to_numpy(float), None
    if not binary_model and list(signals.index) != [0]:
        if find_reference_mismatch(statistics.scores, aligned, eaf):
            reason = _MISMATCH_REASON
        elif not (same_ancestry or has_enough_frequencies(eaf)):
            reason = _UNVERIFIED_REASON
    if reason:  # the candidates start with the most significant
        signals = statistics.fit_joint_effects([0]).assign(withheld_reason=reason)
    # The reported standard errors can differ from those that the p-values imply.
    signals["se"] *= (candidates["se"] * z / candidates["beta"]).fillna(1)
    return signals


def _compute_z_and_n(rows: pd.DataFrame, *, is_binary: bool) -> tuple[FloatArray, FloatArray]:
    """Return the z-score and sample size of each association in `rows`.

    For a binary trait, the p-value gives a better calibrated z-score than beta / SE does, and the
    sample size is NaN.
    """
    z_from_p = compute_signed_z(rows)
    if is_binary:
        return z_from_p.to_numpy(), np.full(len(rows), np.nan)
    z = (rows["beta"] / rows["se"]).fillna(rows["z"]).fillna(z_from_p)
    return z.to_numpy(), rows["n"].to_numpy(float)


ANALYSIS = Analysis(
    name="joint",
    description="One row of `signals` per variant that is significant in its locus's joint model.",
    order=170,
    settings=JointSettings,
    trigger_keys=("joint",),
    requires=("loci",),
    units=UnitScope(
        settings=("gwas",), dependencies=(ASSOCIATIONS, TRAITS, "loci", "genes", "cohort")
    ),
    run=run_joint,
)
