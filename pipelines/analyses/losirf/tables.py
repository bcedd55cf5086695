"""Turn lo-siRF's results, which use indices of loci and features, into rows with their names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.genotypes.coding import Coding
from compute.losirf.model import LosirfInterpretation
from compute.verdicts import Finding
from pipelines.framework.tables import RowsByTable
from warehouse.schema.losirf import (
    LosirfImportance,
    LosirfLoci,
    LosirfScores,
    LosirfTests,
    LosirfVariantPairs,
    LosirfVariants,
)

_ADDITIVE: Coding = "additive"


@dataclass(frozen=True)
class FeatureLabels:
    """The names of one model's features and loci.

    Attributes:
        features: One row per feature, with its `locus`. A variant has its description and its
            `variant_index` in the study's genotypes. A stratum's indicator has the index -1.
    """

    features: pd.DataFrame

    @cached_property
    def _locus_names(self) -> list[str]:
        return sorted(set(self.features["locus"]))

    @property
    def _variants(self) -> pd.DataFrame:
        return self.features[self.features["variant_index"] >= 0]

    @property
    def locus_indices(self) -> IntArray:
        """Each feature's locus, numbered in name order so that a set's names come out sorted."""
        return pd.Index(self._locus_names).get_indexer(self.features["locus"])

    @property
    def variant_count(self) -> int:
        """The number of features that are variants."""
        return len(self._variants)

    @property
    def locus_count(self) -> int:
        """The number of loci that consist of variants."""
        return self._variants["locus"].nunique()

    def tabulate_ranking(self, interpretation: LosirfInterpretation) -> pd.DataFrame:
        """Return the ranking of `interpretation`, as rows of `losirf_rankings`."""
        ranking = interpretation.ranking
        feature_names = self.features["variant"].fillna(self.features["locus"])
        variants = [list(feature_names.iloc[list(features)]) for features in ranking["features"]]
        return self._name_signed_sets(ranking).assign(variants=variants)

    def select_findings(self, interpretation: LosirfInterpretation) -> dict[int, Finding]:
        """Return the selected sets of variants to test, by row of `interpretation`'s ranking."""
        ranking = interpretation.ranking
        variant_indices = self.features["variant_index"].to_numpy()
        variant_sets = {}
        for row, features in ranking["features"][ranking["is_finding"]].items():
            variants = tuple(sorted(variant_indices[list(features)].tolist()))
            if min(variants) >= 0:  # A set with a stratum's indicator is not tested.
                variant_sets[row] = variants
        return {
            row: Finding(variants, (_ADDITIVE,) * len(variants), len(variant_sets))
            for row, variants in variant_sets.items()
        }

    def tabulate_details(self, interpretation: LosirfInterpretation) -> RowsByTable:
        """Return the rows of `interpretation` that are published only for the chosen model."""
        variants = self._variants.join(interpretation.features)
        alleles = np.where(variants["flipped"], variants["other_allele"], variants["effect_allele"])
        ranking = interpretation.ranking
        loci = self._name_signed_sets(ranking[ranking["degree"] == 1])
        positions = self.features[["locus", "variant", "chrom", "pos"]]
        loci = loci.assign(feature=loci["features"].str[0]).join(positions, on="feature")
        variant_counts = loci["locus"].map(variants["locus"].value_counts()).fillna(0)
        prioritised_counts = variants.groupby("locus")["prioritised"].sum()
        loci = loci.assign(n_prioritised=loci["locus"].map(prioritised_counts).fillna(0))
        pairs = interpretation.feature_pairs
        for side in ("a", "b"):
            names = variants[["variant", "locus"]].add_suffix(f"_{side}")
            pairs = pairs.join(names, on=side, how="inner")
        partner_counts = pd.concat([pairs["a"], pairs["b"]]).value_counts()
        variants["n_partners"] = partner_counts.reindex(variants.index, fill_value=0)
        return {
            LosirfLoci: loci.assign(n_variants=variant_counts),
            LosirfVariantPairs: pairs,
            LosirfScores: self._name_signed_sets(interpretation.scores),
            LosirfTests: self._name_signed_sets(interpretation.tests),
            LosirfImportance: self._name_signed_sets(interpretation.distributions),
            LosirfVariants: variants.assign(allele=alleles),
        }

    def _name_signed_sets(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Replace `signed` by `loci` and `signs`. A code is twice the locus, plus 1 if positive."""
        loci, signs = [], []
        for signed_set in rows["signed"]:
            loci.append([self._locus_names[code // 2] for code in signed_set])
            signs.append(["+" if code % 2 else "-" for code in signed_set])
        return rows.drop(columns="signed").assign(loci=loci, signs=signs)
