"""A study's computed and imported associations, as later analyses read them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from compute.genome.alleles import match_variants
from compute.stats.pvalues import neglog10p_to_z
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.cohort.ld_reference import load_ld_genotypes
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import ASSOCIATIONS
from pipelines.framework.outputs import get_registered_traits
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name
from warehouse.schema.associations import Scans
from warehouse.storage.outputs import OutputReader
from warehouse.storage.overviews import query_tested_associations


@dataclass(frozen=True)
class AssociationResults:
    """One analysis's associations, and the genotypes that give their linkage disequilibrium (LD).

    Attributes:
        analysis: The analysis's name, such as `gwas` or `sumstats`.
        reader: Its stored output.
        genotypes: The source of LD, if the study has one.
        is_in_sample: Whether `gwas` made the tests on those genotypes.
    """

    analysis: str
    reader: OutputReader
    genotypes: FilteredGenotypes | None
    is_in_sample: bool

    @cached_property
    def scans(self) -> pd.DataFrame:
        """Its rows of the table `scans`, indexed by trait."""
        return self.reader.read_dataframe(Scans).set_index("trait", drop=False).sort_index()

    def select_traits(self, traits: Iterable[str]) -> "AssociationResults":
        """Return the results without the files that hold none of `traits`. Others can remain."""
        return replace(self, reader=self.reader.select_units(traits))

    def run_query(self, sql: str, **frames: pd.DataFrame) -> pd.DataFrame:
        """Run `sql` on `frames` and on `tested`, the associations that have a p-value."""
        with query_tested_associations(self.reader, **frames) as connection:
            return connection.sql(sql).to_arrow_table().to_pandas()

    def read_trait(self, trait: str) -> pd.DataFrame:
        """Return the associations of `trait` that have a p-value."""
        requested = pd.DataFrame({"trait": [trait]})
        source = self.select_traits([trait]) if trait in self.scans.index else self
        return source.run_query(
            "FROM tested SEMI JOIN requested USING (trait)", requested=requested
        )

    def match_to_genotypes(self, rows: pd.DataFrame, *, same_strand: bool = False) -> pd.DataFrame:
        """Find each association's variant in `genotypes`.

        Args:
            rows: Rows of the table `associations`.
            same_strand: Whether both sources are known to report alleles on the same strand.

        Returns:
            `rows` with `marker`, the variant's index in the genotypes or -1; `sign`, which
            converts its effect to the genotypes' effect allele, or is 0; and the match's `status`.
        """
        if self.genotypes is None or rows.empty:
            return rows.assign(marker=-1, sign=0, status="absent")
        if self.is_in_sample:
            markers = self.genotypes.find_variant_indices(rows["variant"])
            return rows.assign(marker=markers, sign=1, status="same")
        matches = match_variants(self.genotypes.variant_frame, rows, same_strand=same_strand)
        return rows.join(matches.rename(columns={"row": "marker"}))


def load_association_results(
    context: AnalysisContext[Any], *, one_reference: bool = False
) -> list[AssociationResults]:
    """Return the results of each upstream provider of `ASSOCIATIONS` that tested a trait.

    Args:
        context: The running analysis.
        one_reference: Whether `gwas` too takes its LD from the study's `ld_reference`, if there is
            one, so that all results share it. By default `gwas` uses the study's genotypes.
    """
    shares_reference = one_reference and "reference" in context.upstream
    results = []
    for analysis, reader in context.upstream.load_all(ASSOCIATIONS).items():
        if not get_registered_traits(reader, "scans"):
            continue
        is_in_sample = analysis == "gwas" and not shares_reference
        genotypes = (
            context.upstream.load(FILTERED_GENOTYPES)
            if is_in_sample
            else load_ld_genotypes(context)
        )
        results.append(AssociationResults(analysis, reader, genotypes, is_in_sample))
    return results


def compute_signed_z(rows: pd.DataFrame) -> pd.Series:
    """Return the z-score of each association in `rows`, from its p-value and its effect's sign.

    The p-value is the one statistic that every source has.
    """
    return np.sign(rows["beta"].fillna(rows["z"])) * neglog10p_to_z(rows["neglog10p"].to_numpy())


def require_scanned_traits(
    study_key: str, requested: Iterable[str] | None, sources: list[AssociationResults]
) -> None:
    """Raise `InterlociError`, naming `study_key`, if a `requested` trait is in no `sources`."""
    scanned_traits = [trait for source in sources for trait in source.scans.index]
    for trait in requested or ():
        if trait not in scanned_traits:
            hint = suggest_closest_name(trait, scanned_traits)
            raise InterlociError(f"`{study_key}`: `{trait}` has no associations.{hint}")
