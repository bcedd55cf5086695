"""`gwas.strata`: the GWAS within each level of a variable, and the test of their difference."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from compute.gwas import scan_traits
from compute.gwas.strata import compare_strata, enable_residual_corrections, split_traits_by_stratum
from compute.gwas.traits import TraitScanModels, fit_scan_models
from compute.stats.coarsening import is_dominated
from compute.stats.disclosure import MIN_GROUP_SIZE
from pipelines.analyses.cohort.data import MODEL_NAMES, Cohort
from pipelines.analyses.gwas.checks import InflationClassifier
from pipelines.analyses.gwas.context_scans import ScanLabel, summarize_context_scans
from pipelines.analyses.gwas.null_models import GwasNullModels
from pipelines.analyses.gwas.rows import label_rows
from pipelines.framework.context import AnalysisContext
from pipelines.framework.tables import TableCollector
from warehouse.common.errors import InterlociError
from warehouse.common.sql_text import quote_literal
from warehouse.schema.context import StratumAssociations, StratumDifferences

MAX_STRATA = 20
MIN_STRATUM_SAMPLES = 20  # a smaller stratum is not scanned, and its name is not published


@dataclass(frozen=True)
class Strata:
    """A division of the samples.

    Attributes:
        variable: The name of the variable.
        names: Each stratum, as `variable=level`, in the order of the names.
        codes: Each sample's index into `names`, or -1.
    """

    variable: str
    names: list[str]
    codes: np.ndarray

    @classmethod
    def from_cohort(cls, cohort: Cohort, variable: str) -> "Strata":
        """Divide the samples of `cohort` by a covariate, a trait or `sex`, as `variable` names it.

        Raises:
            InterlociError: If the variable does not exist, or has too few or too many levels.
        """
        values = cohort.get_levels("gwas.strata", variable)
        counts = values.value_counts().sort_index()
        levels = counts.index[counts >= MIN_STRATUM_SAMPLES]
        if len(counts) > MAX_STRATA or len(levels) < 2:
            raise InterlociError(
                f"`gwas.strata`: `{variable}` has {len(counts):,} level(s), of which {len(levels)} "
                f"have {MIN_STRATUM_SAMPLES} or more samples. It needs two such levels, and at "
                f"most {MAX_STRATA} in all. For a continuous variable, use `gxe`."
            )
        return cls(
            variable, [f"{variable}={level}" for level in levels], levels.get_indexer(values)
        )


def write_stratified_associations(
    context: AnalysisContext[Any], pooled: GwasNullModels, strata: Strata
) -> None:
    """Scan each fitted trait within each stratum, and store the scans and their differences.

    Args:
        context: The running `gwas` analysis.
        pooled: The null models in all samples.
        strata: The strata.
    """
    section, genotypes = context.settings.gwas, pooled.genotypes
    trait_indices = sorted(pooled.models.autosomal.models.fitted)
    models = _fit_stratum_models(context, pooled, trait_indices, strata)
    labels = _label_scans(context, pooled, trait_indices, strata, models)
    if not labels:
        return
    traits = [pooled.traits[index] for index in trait_indices]
    stratum_counts = Counter(label.trait for label in labels.values())
    is_pair = {index: stratum_counts[trait] == 2 for index, trait in enumerate(traits)}
    first_labels = {label.trait: label for label in labels.values()}
    is_ranked = np.array(
        [trait in first_labels and first_labels[trait].is_ranked for trait in traits]
    )
    differences, policy = [], context.writer.policy

    def iter_blocks() -> Iterator[pd.DataFrame]:
        for block in scan_traits(
            genotypes.source,
            models,
            genotypes.loco_groups,
            genotypes.is_autosomal,
            min_maf=section.min_maf,
            stage="strata",
            runner=context.runner,
        ):
            is_kept = block["trait"].isin(labels) & (block["se"] > 0)
            if policy:  # a difference would reveal a withheld estimate
                is_kept &= ~policy.is_too_rare(block["eaf"].to_numpy(), block["n"].to_numpy())
            rows = block[is_kept].drop(columns="reason")
            rows["trait"], rows["stratum"] = np.divmod(rows["trait"], len(strata.names))
            compared = compare_strata(rows, is_pair)
            differences.append(compared.assign(is_ranked=is_ranked[compared["trait"]]))
            names = pd.array(strata.names, "str")[rows["stratum"].to_numpy()]
            yield rows.assign(stratum=names, is_ranked=is_ranked[rows["trait"]])

    for table, blocks in ((StratumAssociations, iter_blocks()), (StratumDifferences, differences)):
        rows = label_rows(blocks, genotypes, traits)
        context.writer.write_table(table, rows, keys_are_unique=True)
    difference_labels = [replace(label, term=strata.variable) for label in first_labels.values()]
    _write_summaries(context, pooled, list(labels.values()), difference_labels)


def _fit_stratum_models(
    context: AnalysisContext[Any], pooled: GwasNullModels, trait_indices: list[int], strata: Strata
) -> TraitScanModels:
    """Fit one model per trait and stratum, indexed as in `split_traits_by_stratum`."""
    section, cohort, stratum_count = context.settings.gwas, pooled.cohort, len(strata.names)
    is_binary = [cohort.kinds[pooled.traits[index]] == "binary" for index in trait_indices]
    covariates = cohort.covariates.to_numpy()
    if pooled.call_pattern_axes is not None and section.transform == "auto":
        covariates = np.hstack([covariates, pooled.call_pattern_axes])
    models = fit_scan_models(
        split_traits_by_stratum(pooled.models, trait_indices, strata.codes, stratum_count),
        covariates,
        sex_covariates=None if cohort.sex_covariates.empty else cohort.sex_covariates.to_numpy(),
        binary=np.flatnonzero(np.repeat(is_binary, stratum_count)).tolist(),
        transform="none",
        kinship=pooled.kinship,
        solver=section.solver,
        seed=context.settings.seed,
        runner=context.runner,
    )
    return enable_residual_corrections(models) if section.transform == "auto" else models


def _label_scans(
    context: AnalysisContext[Any],
    pooled: GwasNullModels,
    trait_indices: list[int],
    strata: Strata,
    models: TraitScanModels,
) -> dict[int, ScanLabel]:
    """Return the label of each model that is to be published, after a note on each other one."""
    labels, fits = {}, models.autosomal.models
    for index in range(len(trait_indices) * len(strata.names)):
        trait_index = trait_indices[index // len(strata.names)]
        trait, stratum = pooled.traits[trait_index], strata.names[index % len(strata.names)]
        reason = fits.untestable_reasons.get(index)
        if not reason and context.writer.policy and is_dominated(fits.fitted[index].outcome.values):
            reason = f"fewer than {MIN_GROUP_SIZE} samples hold most of its variance there"
        if reason:
            context.add_note(f"The stratum `{stratum}` is skipped: {reason}.", trait=trait)
            continue
        model = MODEL_NAMES[context.settings.gwas.model, pooled.cohort.kinds[trait] == "binary"]
        labels[index] = ScanLabel(
            trait, stratum, model, pooled.models.autosomal.scales[trait_index]
        )
    return labels


def _write_summaries(
    context: AnalysisContext[Any],
    pooled: GwasNullModels,
    stratum_labels: list[ScanLabel],
    difference_labels: list[ScanLabel],
) -> None:
    settings, tables = context.settings, TableCollector()
    tables.add_rows(
        summarize_context_scans(
            context, StratumAssociations, "stratum", stratum_labels, select="*, stratum AS term"
        )
    )
    tables.add_rows(
        summarize_context_scans(
            context,
            StratumDifferences,
            "stratum_difference",
            difference_labels,
            select=f"*, {quote_literal(difference_labels[0].term)} AS term",
            classifier=InflationClassifier(pooled.genotypes, settings.gwas.min_maf, settings.seed),
        )
    )
    tables.write_tables(context.writer)
