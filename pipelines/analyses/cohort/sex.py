"""Sex and cross direction: the covariates of tests on sex chromosomes, and their check."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genotypes.blocks import read_dosages, thin_evenly
from compute.genotypes.cross_sex import MAX_CROSS_VARIANTS, estimate_sex_covariates
from compute.genotypes.qc import compute_maf
from compute.genotypes.sex import (
    find_heterozygous_samples,
    group_by_genotype_classes,
    infer_hemizygosity,
)
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes

_SEX_COLUMNS = ("sex", "gender")
_DIRECTION_COLUMNS = ("pgm", "cross_direction")
_HEMIZYGOUS_SEX = {"X": "male", "Z": "female"}
_MAX_CODES = 3  # in a column of sex or direction, one of which may mean unknown
_MAX_VARIANTS = 1000
_MIN_MAF = 0.05


@dataclass(frozen=True)
class SexSources:
    """The inputs that can state or show each genotyped sample's sex.

    Attributes:
        tables: Covariates or traits, with a row per genotyped sample. Any may have a column of sex
            or cross direction.
        samples: The genotype files' sample table, with `sex` and `cross_direction`.
        genotypes: The genotypes.
    """

    tables: tuple[pd.DataFrame, ...]
    samples: pd.DataFrame
    genotypes: FilteredGenotypes

    @property
    def has_sex_chromosome(self) -> bool:
        """Whether there is a common diploid variant on X or Z."""
        return bool(self._is_sex_linked.any())

    @cached_property
    def recorded_sex(self) -> pd.Series:
        """Each sample's sex as one input codes it, or NaN."""
        return self._find_column(_SEX_COLUMNS, "sex")

    @cached_property
    def hemizygosity(self) -> FloatArray:
        """1 where the genotypes show one copy of X or Z, 0 for two, and otherwise NaN."""
        genotypes, hemizygosity = self.genotypes, np.full(len(self.samples), np.nan)
        if not self.has_sex_chromosome:
            return hemizygosity
        chroms = genotypes.chromosome_indices
        is_control = self._is_common & genotypes.is_autosomal
        is_control &= chroms == np.bincount(chroms, is_control).argmax()
        # As many consecutive variants as the sex chromosome has are about as strongly linked.
        control_count = self._is_sex_linked.sum()
        is_control &= np.cumsum(is_control) <= control_count
        hemizygosity[genotypes.sample_indices] = infer_hemizygosity(
            genotypes.source,
            self._sex_linked_variants,
            thin_evenly(is_control, _MAX_VARIANTS),
            genotypes.sample_indices,
        )
        return hemizygosity

    def build_covariates(self) -> pd.DataFrame:
        """Return an indicator for each combination of sex and cross direction but the first.

        Where sex is not recorded, the genotypes supply it. Samples whose sex or direction stays
        unknown form groups of their own, so no sample is lost. In a cross, further columns hold
        their probabilities of each sex and direction.
        """
        labels = pd.DataFrame(
            {
                "sex": self.recorded_sex,
                "direction": self._find_column(_DIRECTION_COLUMNS, "cross_direction"),
            }
        ).iloc[self.genotypes.sample_indices]
        probabilities = pd.DataFrame(index=labels.index)
        if labels["sex"].isna().any():
            inferred = self.hemizygosity[self.genotypes.sample_indices]
            labels["inferred"] = np.where(labels["sex"].isna(), inferred, np.nan)
            is_unknown = labels["sex"].isna().to_numpy() & np.isnan(inferred)
            if self.has_sex_chromosome and is_unknown.any():
                strata, columns = self._infer_sex_proxies(self.genotypes.sample_indices[is_unknown])
                labels.loc[is_unknown, "stratum"] = strata
                probabilities = pd.DataFrame(columns, labels.index[is_unknown])
        groups = labels.groupby(list(labels), dropna=False).ngroup()
        indicators = pd.get_dummies(groups, prefix="sex group", prefix_sep="=", drop_first=True)
        covariates = indicators.astype(float).join(probabilities.add_prefix("sex probability "))
        return covariates.fillna(0).reindex(self.samples.index)

    def _infer_sex_proxies(self, samples: IntArray) -> tuple[IntArray, FloatArray]:
        """Return the strata and covariates that are proxies for the unknown sex of `samples`."""
        source = self.genotypes.source
        variants = thin_evenly(self._is_sex_linked, MAX_CROSS_VARIANTS)
        probabilities = estimate_sex_covariates(read_dosages(source, variants, samples))
        if probabilities is not None:
            return np.zeros_like(samples), probabilities
        strata = group_by_genotype_classes(source, self._sex_linked_variants, samples)
        return strata, np.empty((len(samples), 0))

    def find_mismatches(self) -> BoolArray | None:
        """Return whether each sample's recorded sex contradicts its genotypes, if both exist."""
        sex = self.recorded_sex
        if sex.isna().all() or not self.has_sex_chromosome:
            return None
        is_comparable = sex.notna().to_numpy() & ~np.isnan(self.hemizygosity)
        is_recorded_hemizygous = (sex == self._find_hemizygous_code(is_comparable)).to_numpy()
        if is_comparable.any():
            return is_comparable & (is_recorded_hemizygous != self.hemizygosity)
        samples = np.intersect1d(
            np.flatnonzero(is_recorded_hemizygous), self.genotypes.sample_indices
        )
        if not len(samples):
            return None
        is_mismatch = np.zeros(len(sex), bool)
        is_mismatch[samples] = find_heterozygous_samples(
            self.genotypes.source, self._sex_linked_variants, samples
        )
        return is_mismatch

    def _find_hemizygous_code(self, is_comparable: BoolArray) -> object:
        """Return the value of `recorded_sex` that means one copy of the sex chromosome.

        A table's numeric codes are arbitrary, so the genotypes decide. None means undecided.
        """
        if not pd.api.types.is_numeric_dtype(self.recorded_sex):
            chrom = self.genotypes.variant_frame["chrom"].iloc[self._sex_linked_variants[0]]
            return _HEMIZYGOUS_SEX[chrom]
        votes = pd.Series(self.hemizygosity - 0.5)[is_comparable].groupby(self.recorded_sex).sum()
        return votes.idxmax() if len(votes) and votes.max() > 0 else None

    def _find_column(self, table_names: tuple[str, ...], sample_column: str) -> pd.Series:
        """Return the genotype files' `sample_column`, or else a covariate or trait by its name."""
        column = self.samples.get(sample_column, pd.Series(np.nan, self.samples.index))
        if column.notna().any():
            return column
        for table in self.tables:
            names = [name for name in table if name.partition("=")[0].casefold() in table_names]
            if not names:
                continue
            # A categorical covariate has one indicator per level after the first.
            codes = table[names] @ np.arange(1.0, len(names) + 1)
            if codes.nunique() <= _MAX_CODES:
                return codes
        return column

    @cached_property
    def _is_common(self) -> BoolArray:
        return compute_maf(self.genotypes.variant_frame["eaf"].to_numpy()) >= _MIN_MAF

    @cached_property
    def _is_sex_linked(self) -> BoolArray:
        is_on_chromosome = self.genotypes.variant_frame["chrom"].isin(list(_HEMIZYGOUS_SEX))
        return is_on_chromosome.to_numpy() & self._is_common & (self.genotypes.source.ploidy == 2)

    @cached_property
    def _sex_linked_variants(self) -> IntArray:
        return thin_evenly(self._is_sex_linked, _MAX_VARIANTS)
