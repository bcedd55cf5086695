"""Turn the names in a hypothesis into variants of one study."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.core.errors import UntestableError
from compute.genome.alleles import complement_alleles
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import Coding, count_genotype_classes, encode_additive
from compute.genotypes.qc import compute_maf
from compute.mixed.null import Outcome
from compute.stats.covariates import residualize
from compute.verdicts import Finding
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.inputs.gene_lookup import look_up_genes
from pipelines.readers.annotations.interaction_lists import Hypothesis
from pipelines.readers.genotypes.base import POSITION_UNITS_PER_CM

GENE_FLANK_BP = 50_000
MIN_GENE_VARIANT_MAF = 0.05  # a rarer variant leaves too few carriers of both
_VARIANTS_PER_READ = 256
_POSITION = re.compile(
    r"(?i)(?:chr)?(?P<chrom>[^:]+): ?(?:(?P<pos>\d[\d,]*)|(?P<cm>\d+(?:\.\d+)?) ?cM)"
)
_CM_TOLERANCE = 0.005  # pages round positions to two decimals


@dataclass(frozen=True)
class HypothesisLocator:
    """Finds hypotheses in one study.

    Attributes:
        genotypes: The study's genotypes.
        genes: Its rows of the table `genes`, if it has any.
        is_genetic_map: Whether its positions are in centimorgans (cM).
    """

    genotypes: FilteredGenotypes
    genes: pd.DataFrame | None
    is_genetic_map: bool = False

    def locate_hypothesis(
        self, hypothesis: Hypothesis, outcome: Outcome, n_tests: int
    ) -> tuple[Finding, int]:
        """Express a hypothesis in the study's variants and effect alleles.

        Args:
            hypothesis: The claim.
            outcome: Its trait, by which a gene's variant is chosen.
            n_tests: The number of tests to correct for.

        Returns:
            The finding, with its variants in genome order; and -1 if its product has the opposite
            sign to that of the claim's effect alleles, and otherwise 1.

        Raises:
            UntestableError: If a name matches no variant, or an allele is not the variant's.
        """
        variants = np.array([self._find_variant(name, outcome) for name in hypothesis.loci])
        if len(set(variants)) < len(variants):
            raise UntestableError("two of its loci are the same variant")
        coding = hypothesis.coding
        if "genotypic" in coding:
            dosages = read_dosages(self.genotypes.source, variants, outcome.samples)
            if ((count_genotype_classes(dosages) > 0).sum(axis=1) <= 2).all():
                coding = ("additive",) * len(coding)  # which is the same test
        sign = 1
        for index, allele in enumerate(hypothesis.effect_alleles or ()):
            if hypothesis.coding[index] == "additive":
                sign *= self._compare_allele(variants[index], allele)
        order = np.argsort(variants)
        finding = Finding(
            tuple(variants[order].tolist()),
            tuple(cast("Coding", coding[index]) for index in order),
            n_tests,
            is_hypothesis=True,
            expected_sign=cast("Literal[-1, 0, 1]", sign * hypothesis.direction),
        )
        return finding, sign

    @cached_property
    def _variant_ids(self) -> pd.Index:
        return pd.Index(self.genotypes.variant_frame["variant"])

    def _find_variant(self, name: str, outcome: Outcome) -> int:
        """Return the index of the variant with an ID or at a position, or of a gene's variant."""
        for variant_id in (name, name.lower()):
            if variant_id in self._variant_ids:
                return int(self._variant_ids.get_loc(variant_id))
        if position := _POSITION.fullmatch(name):
            indices = self._find_at_position(position)
            if len(indices) == 1:
                return int(indices[0])
            if len(indices) > 1:
                raise UntestableError(f"{len(indices)} variants are at {name}; name one by its ID")
        if self.genes is not None:
            genes = look_up_genes(self.genes, pd.Series(name.split(";")))
            if genes["chrom"].notna().all() and genes["chrom"].nunique() == 1:
                return self._select_gene_variant(name, genes, outcome)
        kinds = "a variant that passes QC" + ("" if self.genes is None else ", or a gene")
        advice = "; a gene's name needs `genes`" if self.genes is None else ""
        raise UntestableError(f"{name} is not {kinds}{advice}")

    def _find_at_position(self, position: re.Match[str]) -> IntArray:
        """Return the variants at `position`, a match of `_POSITION`."""
        if position["pos"]:
            pos = int(position["pos"].replace(",", ""))
            return self._find_in_region(position["chrom"], pos, pos)
        if not self.is_genetic_map:
            raise UntestableError(f"{position[0]} is in cM, but the study has no genetic map")
        limits = float(position["cm"]) + np.array([-_CM_TOLERANCE, _CM_TOLERANCE])
        return self._find_in_region(position["chrom"], *np.rint(limits * POSITION_UNITS_PER_CM))

    def _find_in_region(self, chrom: str, first_pos: float, last_pos: float) -> IntArray:
        variants = self.genotypes.variant_frame
        indices = np.flatnonzero(variants["pos"].between(first_pos, last_pos))
        return indices[variants["chrom"].iloc[indices].str.upper() == chrom.upper()]

    def _select_gene_variant(self, name: str, genes: pd.DataFrame, outcome: Outcome) -> int:
        """Return the common variant with the strongest additive effect in or between `genes`.

        An interaction is tested given the additive effects, so this choice does not bias it.
        """
        first_pos, last_pos = genes["first_pos"].min(), genes["last_pos"].max()
        region = genes["chrom"].iloc[0], first_pos - GENE_FLANK_BP, last_pos + GENE_FLANK_BP
        indices = self._find_in_region(*region)
        maf = compute_maf(self.genotypes.variant_frame["eaf"].to_numpy()[indices])
        indices = indices[maf >= MIN_GENE_VARIANT_MAF]
        if not len(indices):
            raise UntestableError(f"{name} has no common variant within {GENE_FLANK_BP // 1000} kb")
        scores: list[Any] = []
        for start in range(0, len(indices), _VARIANTS_PER_READ):
            batch = indices[start : start + _VARIANTS_PER_READ]
            dosages = read_dosages(self.genotypes.source, batch, outcome.samples)
            columns = residualize(encode_additive(dosages).T, outcome.basis)
            scores += list(outcome.values @ columns / np.linalg.norm(columns, axis=0).clip(1e-6))
        return int(indices[np.abs(scores).round(9).argmax()])

    def _compare_allele(self, variant: int, allele: str) -> int:
        """Return 1 if `allele` is the variant's effect allele, and -1 if it is the other."""
        row = self.genotypes.variant_frame.iloc[variant]
        signs = {row["effect_allele"].upper(): 1, row["other_allele"].upper(): -1}
        for candidate in (allele, complement_alleles(pd.Series([allele]))[0]):
            if candidate in signs:
                return signs[candidate]
        raise UntestableError(f"{row['variant']} has no allele {allele}")
