"""One trait's marginal epistasis tests, exact or randomized, and their verdicts."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from compute.core.arrays import IntArray
from compute.core.errors import UntestableError
from compute.genome.intervals import compute_genomic_positions
from compute.kinship.matrix import Kinship
from compute.mixed.null import Outcome
from compute.mixed.whole_genome import (
    MAX_DENSE_SAMPLES,
    WholeGenomeNullFitter,
    WholeGenomeNullModel,
)
from compute.pairwise.grm_operator import OffDiagonalGrm
from compute.pairwise.marginal import MAX_SAMPLES, scan_marginal_epistasis
from compute.pairwise.marginal_verdicts import validate_marginal_findings
from compute.pairwise.randomized_marginal import MAX_VARIANTS, RandomizedMarginalTest
from compute.stats.pvalues import compute_bonferroni_threshold
from compute.verdicts.context import GenomeContext
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes


@dataclass(frozen=True)
class MarginalScanner:
    """Tests `variants`, which are variant indices, with the GRM `kinship` of `model_fitter`."""

    genotypes: FilteredGenotypes
    kinship: Kinship
    model_fitter: WholeGenomeNullFitter
    variants: IntArray

    @cached_property
    def _genome(self) -> GenomeContext:
        positions = compute_genomic_positions(self.genotypes.variant_frame)
        return GenomeContext(self.genotypes.source, positions, self.model_fitter)

    def scan_trait(
        self, outcome: Outcome, mixed_model: WholeGenomeNullModel | None, stage: str
    ) -> pd.DataFrame:
        """Return one trait's rows.

        Args:
            outcome: The trait and its covariates.
            mixed_model: Its mixed null model, if that has been fitted.
            stage: The name of the checkpoints.

        Raises:
            UntestableError: If the trait is binary, or the variants are too many for its samples.
        """
        fitter, genotypes, sample_count = self.model_fitter, self.genotypes, len(outcome.samples)
        is_exact = sample_count <= MAX_SAMPLES
        if outcome.is_binary:
            raise UntestableError("it needs a quantitative trait")
        if not is_exact and len(self.variants) > MAX_VARIANTS:
            raise UntestableError(
                f"with over {MAX_SAMPLES:,} samples it takes at most {MAX_VARIANTS:,} variants, "
                f"not {len(self.variants):,}. Set `pairwise.marginal` to a file of variant IDs"
            )
        if mixed_model is None or MAX_DENSE_SAMPLES < sample_count <= MAX_SAMPLES:
            mixed_model = fitter.fit(outcome, dense_up_to=MAX_SAMPLES)
        grm = OffDiagonalGrm(self.kinship, outcome.samples, fitter.runner)
        test = RandomizedMarginalTest(mixed_model, grm, fitter.seed)
        source, chroms = genotypes.source, genotypes.chromosome_indices
        if is_exact:
            dense_kinship = fitter.get_dense_kinship(self.kinship, outcome.samples)
            rows = scan_marginal_epistasis(
                source, mixed_model, dense_kinship, self.variants, chroms, fitter.runner
            )
        else:
            rows = test.scan_variants(source, self.variants, chroms, stage)
        if rows.empty:
            raise UntestableError("none of its variants varies among the trait's samples")

        threshold = compute_bonferroni_threshold(len(rows))
        rows["significant"] = rows["neglog10p"] >= threshold
        findings = rows[rows["significant"]].sort_values("neglog10p", ascending=False)
        verdicts = validate_marginal_findings(
            test, self._genome, findings["variant"].to_numpy(), chroms, threshold
        )
        verdicts["lead_variant"] = verdicts["lead"].map(genotypes.variant_frame["variant"])
        rows = rows.join(verdicts.set_index("variant"), on="variant")
        rows = rows.astype(dict.fromkeys(["lead_variant", "verdict", "failed_check"], "str"))
        rows = rows.rename(columns={"variant": "variant_index"})
        return rows.join(genotypes.variant_frame, on="variant_index")
