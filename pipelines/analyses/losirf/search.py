"""One trait's lo-siRF search: fit a model per screen size, choose one, and rank its loci."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import ByteArray, FloatArray, IntArray
from compute.genome.intervals import compute_genomic_positions
from compute.genotypes.blocks import read_dosages
from compute.losirf.inputs import TEST, TRAIN, VALIDATION, LosirfSamples, round_to_hard_calls
from compute.losirf.model import (
    ITERATED_FOREST_NAME,
    LosirfFit,
    compare_with_baselines,
    passes_prediction_check,
)
from compute.losirf.screen import assign_gene_loci, find_ld_block_leads
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.losirf.settings import LosirfSettings
from pipelines.analyses.losirf.tables import FeatureLabels
from pipelines.analyses.verdicts.terms import make_interaction_id
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import InteractionCandidates
from pipelines.framework.tables import TableCollector
from warehouse.schema.losirf import LosirfModels, LosirfPrediction, LosirfRankings

SPLIT_NAMES = ("train", "validation", "test")  # indexed by `TRAIN`, `VALIDATION` and `TEST`
_VARIANTS_PER_READ = 256


@dataclass(frozen=True)
class _ScreenModel:
    """The forests of one screen size, with their rows of `losirf_prediction`."""

    labels: FeatureLabels
    fit: LosirfFit
    predictions: pd.DataFrame


@dataclass(frozen=True)
class LosirfSearch:
    """The inputs that the searches of all traits share.

    Attributes:
        context: The running analysis.
        genotypes: The study's genotypes.
        cohort: The study's traits.
        splits: Each sample's `TRAIN`, `VALIDATION` or `TEST`, or -1 if it is excluded.
        strata: Each sample's level of each `stratify` covariate.
        ancestry: The principal components of the samples that pass QC, if any adjust the forests.
        genes: The genes that name the loci, or None if every locus is an LD block.
        tables: Receives the rows of every trait.
    """

    context: AnalysisContext[LosirfSettings]
    genotypes: FilteredGenotypes
    cohort: Cohort
    splits: IntArray
    strata: pd.DataFrame
    ancestry: FloatArray
    genes: pd.DataFrame | None
    tables: TableCollector

    def search_trait(
        self, trait_index: int, trait: str, screen: pd.DataFrame
    ) -> InteractionCandidates:
        """Add a trait's rows to `tables`, and return the sets to test on the held-out samples.

        Args:
            trait_index: Distinguishes the trait's checkpoints.
            trait: The trait's name.
            screen: Its result of `screen_variants`, at the largest screen size.

        Raises:
            UntestableError: If the trait has too few samples.
        """
        splits = np.where(np.isnan(self.cohort.traits[trait].to_numpy()), -1, self.splits)
        models = self._fit_models(trait_index, trait, screen, splits)
        summary = _summarize_models(models)
        best_size = summary.sort_values(["passed", "auroc"], ascending=False)["screen"].iloc[0]
        sample_counts = {
            f"n_{name}": np.sum(splits == split) for split, name in enumerate(SPLIT_NAMES)
        }
        is_chosen = summary["screen"] == best_size
        self.tables.add_rows(
            {LosirfModels: summary}, trait=trait, chosen=is_chosen, **sample_counts
        )

        candidates = InteractionCandidates([], [])
        for size, passed in zip(list(models), summary["passed"], strict=True):
            model = models.pop(size)  # Frees each model's forests once they are interpreted.
            self.tables.add_rows({LosirfPrediction: model.predictions}, trait=trait, screen=size)
            if not passed:
                continue
            stage = f"bootstraps-{trait_index}-{size}"
            interpretation = model.fit.interpret_forests(self.context.runner, stage)
            ranking = model.labels.tabulate_ranking(interpretation)
            findings = {}
            if size == best_size:
                findings = model.labels.select_findings(interpretation)
                candidates = InteractionCandidates(
                    findings=list(findings.values()),
                    held_out=np.flatnonzero(splits == TEST).tolist(),
                    loci=[list(ranking["loci"][row]) for row in findings],
                )
                self.tables.add_rows(model.labels.tabulate_details(interpretation), trait=trait)
            variant_ids = self.genotypes.variant_frame["variant"]
            interaction_ids = {
                row: make_interaction_id(
                    self.context.id_namespace, trait, "losirf", finding, variant_ids
                )
                for row, finding in findings.items()
            }
            ranking = ranking.assign(
                interaction_id=pd.Series(interaction_ids, dtype="str"), chosen=size == best_size
            )
            self.tables.add_rows({LosirfRankings: ranking}, trait=trait, screen=size)
        return candidates

    def _fit_models(
        self, trait_index: int, trait: str, screen: pd.DataFrame, splits: IntArray
    ) -> dict[int, _ScreenModel]:
        """Fit and evaluate one model per screen size, ascending, without the test samples."""
        context, section = self.context, self.context.settings.losirf
        sample_indices = np.flatnonzero((splits == TRAIN) | (splits == VALIDATION))
        # The constant column puts all samples in one stratum if `stratify` is empty.
        levels = self.strata.iloc[sample_indices].assign(_=0)
        samples = LosirfSamples(
            self.cohort.traits[trait].to_numpy()[sample_indices],
            self.cohort.kinds[trait] == "binary",
            splits[sample_indices] == TRAIN,
            np.unique(levels, axis=0, return_inverse=True)[1],
        ).with_ancestry(self.ancestry[self.genotypes.sample_indices.searchsorted(sample_indices)])
        descriptions, features = self._build_features(screen, sample_indices, samples)
        parameters = section.build_parameters(context.settings.seed)
        models = {}
        for size in sorted(set(section.screen)):
            is_included = (descriptions["rank"] <= size).to_numpy()
            labels = FeatureLabels(descriptions[is_included].reset_index(drop=True))
            stage = f"{trait_index}-{size}"
            fit = LosirfFit.from_features(
                features[is_included],
                labels.locus_indices,
                samples,
                parameters,
                context.runner,
                stage,
            )
            predictions = context.runner.run_once(f"check-{stage}", fit.evaluate_predictions)
            models[size] = _ScreenModel(labels, fit, predictions)
        if models[max(models)].fit.has_inflated_tails:
            context.add_note(
                "Tied values make its tails larger than `thresholds` requests, so the thresholds "
                "differ little.",
                trait=trait,
            )
        return models

    def _build_features(
        self, screen: pd.DataFrame, sample_indices: IntArray, samples: LosirfSamples
    ) -> tuple[pd.DataFrame, ByteArray]:
        """Return the features' descriptions, and their values of shape (n_features, n_samples).

        The screened variants come first. Indicators of the levels of each `stratify` covariate
        follow, coded 0 or 2, with the covariate as their locus.
        """
        source = self.genotypes.source
        variant_indices = screen.index.to_numpy(np.int64)
        variants = self.genotypes.variant_frame.iloc[variant_indices].join(screen)
        variants = variants.assign(variant_index=variant_indices)
        descriptions = variants.assign(locus=self._assign_loci(variants))
        blocks = np.array_split(variant_indices, len(variant_indices) // _VARIANTS_PER_READ + 1)
        features = [
            round_to_hard_calls(read_dosages(source, block, sample_indices), samples.is_training)
            for block in blocks
        ]
        indicator_loci = []
        for covariate, levels in self.strata.iloc[sample_indices].items():
            for level in np.unique(levels)[1:]:
                indicator_loci.append(covariate)
                features.append(np.where(levels == level, 2, 0).astype(np.uint8))
        if indicator_loci:
            indicators = pd.DataFrame({"locus": indicator_loci, "rank": 0, "variant_index": -1})
            descriptions = pd.concat([descriptions, indicators])
        return descriptions.reset_index(drop=True), np.vstack(features)

    def _assign_loci(self, variants: pd.DataFrame) -> pd.Series:
        """Name each variant's locus by its genes, or else by the lead variant of its LD block."""
        if self.genes is None:
            loci = pd.Series(None, variants.index, "str")
        else:
            loci = assign_gene_loci(variants, self.genes)
        unassigned = variants[loci.isna()]
        if len(unassigned):
            lead_indices = find_ld_block_leads(
                self.genotypes.ld_reference,
                unassigned["variant_index"].to_numpy(),
                compute_genomic_positions(unassigned),
                unassigned["neglog10p"].to_numpy(),
            )
            variant_ids = self.genotypes.variant_frame["variant"]
            loci[unassigned.index] = variant_ids.iloc[lead_indices].to_numpy()
        return loci


def _summarize_models(models: dict[int, _ScreenModel]) -> pd.DataFrame:
    """Return one row of `losirf_models` per screen size, with means over the thresholds."""
    rows = []
    for size, model in models.items():
        forest_predictions = model.predictions[model.predictions["model"] == ITERATED_FOREST_NAME]
        rows.append(
            {
                "screen": size,
                "passed": passes_prediction_check(model.predictions, len(models)),
                "n_variants": model.labels.variant_count,
                "n_loci": model.labels.locus_count,
                **forest_predictions[["accuracy", "auroc"]].mean().to_dict(),
                **compare_with_baselines(model.predictions),
            }
        )
    return pd.DataFrame(rows)
