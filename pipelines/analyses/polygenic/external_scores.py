"""Compute polygenic risk scores (PRS) from external weights, and count how the weights match."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.genome.alleles import match_variants, require_variant_overlap
from compute.genotypes.qc import compute_maf
from compute.polygenic.scores import (
    ClumpAndThreshold,
    PartitionedPrs,
    PrsWeights,
    compute_prs,
    iter_genotype_scores,
)
from compute.polygenic.shrinkage import fit_summary_weights
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.gwas.scans import (
    AssociationResults,
    compute_signed_z,
    require_scanned_traits,
)
from pipelines.framework.context import AnalysisContext
from pipelines.readers.annotations.weights import GENOTYPE_WEIGHT_COLUMNS, ScoringFileWeights
from warehouse.common.errors import InterlociError

# The values of `score_matches.outcome`.
MATCHED = "matched"
_OUTCOME_BY_MATCH_STATUS = {
    "absent": "not among the genotypes",
    "mismatch": "the alleles differ",
    "ambiguous": "the strand or the indel is unclear",
}


@dataclass(frozen=True)
class WeightMatcher:
    """Matches scoring files and imported associations to a study's genotypes.

    Attributes:
        genotypes: The study's genotypes.
        parts: Each variant's part of the genome, as in `compute_prs`.
        same_strand: Whether the weights and genotypes are known to be on the same strand.
        min_match: The smallest acceptable proportion of a score's variants that match.
        match_counts: Accumulates the rows of `score_matches`, one data frame per score.
    """

    genotypes: FilteredGenotypes
    parts: IntArray
    same_strand: bool
    min_match: float
    match_counts: list[pd.DataFrame] = field(default_factory=list)

    def match_weights(
        self, context: AnalysisContext[Any], weights: ScoringFileWeights
    ) -> Callable[[BoolArray], PartitionedPrs]:
        """Match a scoring file's variants to the genotypes.

        Args:
            context: The running analysis, which receives notes on the file and the match.
            weights: The file's weights.

        Returns:
            A function that scores every sample, given a mask of the variants to include.

        Raises:
            InterlociError: If too few variants match.
        """
        context.add_note(weights.description)
        matches = match_variants(
            self.genotypes.variant_frame, weights.rows, same_strand=self.same_strand
        )
        rows = weights.rows.join(matches.rename(columns={"row": "marker"}))
        rows = self._select_matched_rows(context, weights.name, rows, self.min_match)

        def score_samples(is_included: BoolArray) -> PartitionedPrs:
            return self._sum_genotype_weights(context, rows[is_included[rows["marker"]]])

        return score_samples

    def match_sumstats(
        self, context: AnalysisContext[Any], study_key: str, trait: str
    ) -> "MatchedSumstats":
        """Match an imported trait's associations to the genotypes.

        Args:
            context: The running analysis, which receives a note on the match.
            study_key: The key that names the trait, for error messages.
            trait: A trait of the `sumstats` analysis.

        Raises:
            InterlociError: If the trait is unknown, has no effect sizes, or matches too little.
        """
        rows = self._read_sumstats(context, study_key, trait)
        variant_count = len(self.parts)
        # Associations denser than the genotypes are not penalised for the variants that those lack.
        min_match = self.min_match * min(variant_count / len(rows), 1)
        rows = self._select_matched_rows(context, trait, rows, min_match).drop_duplicates("marker")
        rows = rows.set_index("marker").reindex(range(variant_count))
        return MatchedSumstats(self, context, rows)

    def _read_sumstats(
        self, context: AnalysisContext[Any], study_key: str, trait: str
    ) -> pd.DataFrame:
        """Return the imported associations of `trait` that have an effect, with their matches."""
        sources = []
        if "sumstats" in context.upstream:
            reader = context.upstream["sumstats"]
            sources = [AssociationResults("sumstats", reader, self.genotypes, is_in_sample=False)]
        require_scanned_traits(study_key, [trait], sources)
        (source,) = sources
        rows = source.read_trait(trait).dropna(subset="beta")
        if rows.empty:
            raise InterlociError(
                f"`{study_key}`: `{trait}` has no effect sizes. Import a file with betas or odds "
                "ratios."
            )
        return source.match_to_genotypes(rows, same_strand=self.same_strand)

    def _sum_genotype_weights(
        self, context: AnalysisContext[Any], rows: pd.DataFrame
    ) -> PartitionedPrs:
        """Score every sample with matched `rows`, which have one weight per genotype.

        Additive rows reduce to a slope and an intercept, and are scored by one matrix product.
        Other rows, such as dominant and recessive ones, are added one at a time.
        """
        source, ploidy = self.genotypes.source, self.genotypes.source.ploidy
        variant_indices = rows["marker"].to_numpy()
        weights = _align_genotype_weights(rows, ploidy)
        intercepts, slopes = weights[:, 0], weights[:, 1] - weights[:, 0]
        is_additive = np.isclose(
            weights[:, ploidy] - intercepts, ploidy * slopes, rtol=1e-9, atol=0
        )

        summed_slopes = pd.Series(slopes[is_additive]).groupby(variant_indices[is_additive]).sum()
        additive_weights = PrsWeights(
            summed_slopes.index.to_numpy(),
            summed_slopes.to_numpy()[:, None],
            np.arange(source.n_samples),
        )
        scores = self.compute_scores(context, additive_weights)
        part_intercepts = np.bincount(
            self.parts[variant_indices], np.where(is_additive, intercepts, 0), len(scores)
        )
        scores += part_intercepts[:, None, None]

        nonadditive_variants = variant_indices[~is_additive]
        contributions = iter_genotype_scores(
            source, nonadditive_variants, weights[~is_additive], self.genotypes.mean_dosages
        )
        for part, contribution in zip(self.parts[nonadditive_variants], contributions, strict=True):
            scores[part, :, 0] += contribution
        return PartitionedPrs(scores, np.array([len(rows)]), additive_weights)

    def compute_scores(self, context: AnalysisContext[Any], weights: PrsWeights) -> FloatArray:
        """Return the sums of `weights`, as `compute_prs` does on the runner of `context`."""
        genotypes = self.genotypes
        (scores,) = compute_prs(
            genotypes.source, [weights], self.parts, genotypes.mean_dosages, context.runner
        )
        return scores

    def _select_matched_rows(
        self, context: AnalysisContext[Any], score_name: str, rows: pd.DataFrame, min_match: float
    ) -> pd.DataFrame:
        """Count each outcome of matching `rows`, and return the rows that match."""
        outcomes = rows["status"].map(_OUTCOME_BY_MATCH_STATUS).fillna(MATCHED)
        if "refusal" in rows:
            outcomes = rows["refusal"].fillna(outcomes)
        genotyped_chromosomes = self.genotypes.variant_frame["chrom"].to_numpy()[rows["marker"]]
        chromosomes = rows["chrom"].mask(rows["marker"] >= 0, genotyped_chromosomes)
        counts = pd.DataFrame({"chrom": chromosomes, "outcome": outcomes}).value_counts(sort=False)
        self.match_counts.append(counts.reset_index(name="n").assign(score=score_name))

        is_matched = outcomes == MATCHED
        unmatched_counts = outcomes[~is_matched].value_counts()
        reasons = "; ".join(f"{count:,}: {reason}" for reason, count in unmatched_counts.items())
        try:
            require_variant_overlap(
                chromosomes[is_matched].value_counts(),
                chromosomes.value_counts(sort=False),
                min_match,
            )
        except UntestableError as error:
            raise InterlociError(
                f"The score `{score_name}` does not fit the genotypes ({reasons}). {error} "
                "`min_match` sets the limit."
            ) from None
        summary = (
            f"`{score_name}`: {is_matched.sum():,} of {len(rows):,} variants match, or "
            f"{is_matched.mean():.0%}"
        )
        context.add_note(f"{summary} ({reasons})." if reasons else f"{summary}.")
        return rows[is_matched]


@dataclass(frozen=True)
class MatchedSumstats:
    """An imported trait's associations. Calling it gives scores by clumping and thresholding.

    Attributes:
        matcher: Holds the genotypes.
        context: The running analysis.
        rows: One row per variant of the genotypes, which is empty if no association matches.
    """

    matcher: WeightMatcher
    context: AnalysisContext[Any]
    rows: pd.DataFrame

    def __call__(self, clumping: ClumpAndThreshold) -> PartitionedPrs:
        """Score every sample with the weights that `clumping` selects."""
        beta = (self.rows["beta"] * self.rows["sign"]).to_numpy(float)
        all_samples = np.arange(self.matcher.genotypes.source.n_samples)
        (weights,) = clumping.select_weights(
            beta[None],
            self.rows["neglog10p"].to_numpy(float)[None],
            [all_samples],
            self.context.runner,
        )
        return self._score_samples(weights)

    def shrink_effects(self, min_maf: float, seed: int) -> PartitionedPrs:
        """Score every sample with shrinkage weights for the variants that reach `min_maf`.

        `seed` seeds the choice of the prior.

        Raises:
            UntestableError: If the sample size is unknown.
        """
        genotypes, rows = self.matcher.genotypes, self.rows
        maf = compute_maf(genotypes.variant_frame["eaf"].to_numpy())
        z = (compute_signed_z(rows) * rows["sign"]).where(maf >= min_maf)
        weights = fit_summary_weights(
            genotypes.ld_reference,
            genotypes.chromosome_indices,
            z.to_numpy(float),
            rows["n"].to_numpy(float),
            np.sqrt(genotypes.source.ploidy * maf * (1 - maf)),
            seed=seed,
            runner=self.context.runner,
        )
        return self._score_samples(weights)

    def _score_samples(self, weights: PrsWeights) -> PartitionedPrs:
        variant_counts = np.count_nonzero(weights.values, axis=0).astype(float)
        scores = self.matcher.compute_scores(self.context, weights)
        return PartitionedPrs(scores, variant_counts, weights)


def _align_genotype_weights(rows: pd.DataFrame, ploidy: int) -> FloatArray:
    """Return each row's weights for 0, 1 and 2 copies of the genotypes' effect allele."""
    weights = rows[GENOTYPE_WEIGHT_COLUMNS].to_numpy(copy=True)
    if ploidy == 1:
        weights[:, 2] = weights[:, 1]
    is_swapped = rows["sign"].to_numpy() < 0
    weights[is_swapped, : ploidy + 1] = weights[is_swapped, ploidy::-1]
    return weights
