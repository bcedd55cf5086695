"""The GWAS's checks of genomic inflation and of heavy tails."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb
import pandas as pd

from compute.genotypes.qc import compute_maf
from compute.gwas.inflation import MAX_INFLATION, InflationNull, InflationStatus, explain_inflation
from compute.mixed.null import NullModel, Outcome
from compute.stats.scales import needs_ranks
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.framework.context import AnalysisContext

_MAX_SAMPLED_TESTS = 100_000  # per trait, for the median p-value outside some chromosomes
_STATUS_DESCRIPTIONS = {
    "chance": "within the range of simulated null traits, given the linkage between variants",
    "linked_loci": "confined to chromosomes that have a significant variant",
    "unexplained": "not explained by linkage",
}


@dataclass(frozen=True)
class InflationClassifier:
    """Finds whether linkage explains each scan's genomic inflation.

    Attributes:
        genotypes: The scanned genotypes.
        min_maf: The lowest minor allele frequency that was tested.
        seed: Seeds the simulated null traits.
    """

    genotypes: FilteredGenotypes
    min_maf: float
    seed: int

    @cached_property
    def _null(self) -> InflationNull:
        genotypes = self.genotypes
        maf = compute_maf(genotypes.variant_frame["eaf"].to_numpy())
        return InflationNull.simulate(
            genotypes.source,
            (maf >= self.min_maf) & (maf > 0),
            genotypes.chromosome_indices,
            genotypes.sample_indices,
            self.seed,
        )

    def classify_scans(
        self, connection: duckdb.DuckDBPyConnection, scans: pd.DataFrame
    ) -> pd.Series:
        """Return the `inflation_status` of each of `scans`, which are rows of that table.

        Args:
            connection: Its view `tested` has their tests.
            scans: The scans.
        """
        statuses = pd.Series("normal", scans.index)
        inflated = scans[scans["inflation"] > MAX_INFLATION]
        if inflated.empty:
            return statuses
        chrom_indices = pd.Series(
            self.genotypes.chromosome_indices, self.genotypes.variant_frame["chrom"]
        )
        chromosomes = chrom_indices.drop_duplicates().rename("chrom_index").reset_index()
        connection.register("inflated", inflated).register("chrom_indices", chromosomes)
        tests = connection.sql(f"""
            SELECT trait, chrom_index, neglog10p, neglog10p >= threshold AS is_significant,
                   hash(variant) % (1 + n_tests // {_MAX_SAMPLED_TESTS}) = 0 AS is_sampled
            FROM tested JOIN (SELECT trait, threshold, n_tests FROM inflated) USING (trait)
            JOIN chrom_indices USING (chrom) WHERE is_sampled OR is_significant
        """).df()
        by_trait = {trait: self._classify_tests(rows) for trait, rows in tests.groupby("trait")}
        return scans["trait"].map(by_trait).fillna(statuses)

    def _classify_tests(self, tests: pd.DataFrame) -> InflationStatus:
        sampled = tests[tests["is_sampled"]]
        return explain_inflation(
            sampled["neglog10p"].to_numpy(),
            sampled["chrom_index"].to_numpy(),
            tests.loc[tests["is_significant"], "chrom_index"].unique(),
            self._null,
        )


def check_inflation(
    context: AnalysisContext[Any], scans: pd.DataFrame, section: str, *, name: str = "inflation"
) -> None:
    """Record whether any scan has an unexplained inflation.

    Args:
        context: The running analysis.
        scans: Rows of `scans` or `context_scans`.
        section: The study key of the scans' settings.
        name: The name of the check.
    """
    noun = "scans" if "term" in scans else "traits"
    counts = Counter(scans["inflation_status"] if len(scans) else ())
    inflated_count = len(scans) - counts["normal"]
    detail = (
        f"{inflated_count} of {len(scans)} {noun} have a genomic inflation above {MAX_INFLATION}."
    )
    for status, description in _STATUS_DESCRIPTIONS.items():
        if counts[status]:
            detail += f" For {counts[status]}, it is {description}."
    if counts["unexplained"]:
        detail += " Polygenicity, confounding and genotyping artefacts are possible causes."
        if getattr(context.settings, section).model != "mixed":
            detail += f" `{section}.model: mixed` allows for relatedness and population structure."
    context.record_check(name, not counts["unexplained"], detail)


def check_tails(context: AnalysisContext[Any], traits: list[str]) -> None:
    """Record in `context` the `traits` whose tests assume normal residuals that they lack."""
    for trait in traits:
        context.add_note(
            "The trait is skewed or has extreme values, which cause false positives at rare "
            "variants. Set `gwas.transform: auto`.",
            trait=trait,
        )
    detail = f"{len(traits)} skewed or heavy-tailed trait(s) are tested as if they were normal."
    context.record_check("tails", not traits, detail)


def has_heavy_tails(outcome: Outcome) -> bool:
    """Return whether `outcome` is quantitative, with residuals that are far from normal."""
    return not outcome.is_binary and needs_ranks(NullModel.fit_independent(outcome).residuals)
