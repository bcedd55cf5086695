"""Read one trait's associations from several studies, aligned to the same variants and alleles."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from compute.genome.alleles import flip_effect_signs
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from compute.meta.comparability import TraitMoments
from pipelines.analyses.cohort.identity import MatchKey, match_study_variants
from pipelines.analyses.gwas.scans import compute_signed_z
from pipelines.analyses.inputs.trait_scales import TraitScale
from pipelines.framework.outputs import read_metadata
from warehouse.schema.associations import Associations, Scans
from warehouse.schema.cohort import Traits
from warehouse.storage.outputs import OutputReader

VARIANT_KEY = ["chrom", "pos", "effect_allele", "other_allele"]
_COLUMNS_READ = [*VARIANT_KEY, "variant", "eaf", "n", "beta", "se", "neglog10p", "z"]


@dataclass(frozen=True)
class _ImportMetadata:
    """By trait, the imported test, unless it is of the additive main effect."""

    tests: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class StudyScan:
    """One study's scan of one trait.

    Attributes:
        trait: The study's own name for the trait.
        reader: The output that holds the scan.
        scale: The trait's declared scale, to which its effects are converted.
        cohort_reader: The output that summarises the trait's values, if the study has them.
    """

    trait: str
    reader: OutputReader
    scale: TraitScale
    cohort_reader: OutputReader | None

    @property
    def study(self) -> str:
        """The study's key."""
        return self.reader.study

    @cached_property
    def summary(self) -> pd.Series:
        """Its row of the table `scans`."""
        return self.reader.read_dataframe(Scans).set_index("trait").loc[self.trait]

    @property
    def is_imported(self) -> bool:
        """Whether another program computed it."""
        return self.summary["model"].startswith("imported")

    @cached_property
    def kind(self) -> str:
        """`quantitative`, `binary`, or `unknown` for an import that does not say."""
        if self.is_imported:
            return self.reader.read_dataframe(Traits).set_index("trait")["kind"][self.trait]
        return "binary" if "logistic" in self.summary["model"] else "quantitative"

    @cached_property
    def test(self) -> str | None:
        """The name of an imported test that is not of the additive main effect."""
        if not self.is_imported:
            return None
        return read_metadata(self.reader, _ImportMetadata).tests.get(self.trait)

    @property
    def is_standardized(self) -> bool:
        """Whether its effects are known to be in SDs of a rank-normalized trait."""
        return self.summary.get("scale") == "rank_normal"

    @property
    def multiplier(self) -> float:
        """What converts its effects to the shared scale."""
        return self.scale.get_multiplier(is_binary=self.kind == "binary" or self.is_standardized)

    @cached_property
    def moments(self) -> TraitMoments:
        """The trait's moments on the shared scale. An imported scan's mean and SD are NaN."""
        if self.is_imported or self.cohort_reader is None:
            return TraitMoments(self.sample_size or np.inf, np.nan, np.nan)
        row = self.cohort_reader.read_dataframe(Traits).set_index("trait").loc[self.trait]
        return TraitMoments(row["n"], row["mean"], row["sd"]).rescale_trait(self.multiplier)

    @property
    def sample_size(self) -> float:
        """Its number of samples, or 0 if that is unknown."""
        return np.nan_to_num(float(self.summary["n"]))

    def read_associations(self, row_filter: pc.Expression) -> pd.DataFrame:
        """Return the associations that pass `row_filter` and have a position and a signed `z`."""
        row_filter &= (pc.field("trait") == self.trait) & pc.field("neglog10p").is_valid()
        rows = pq.read_table(
            self.reader.list_table_paths(Associations),
            columns=_COLUMNS_READ,
            filters=row_filter,
            partitioning=None,
        ).to_pandas()
        rows["z"] = compute_signed_z(rows) * np.sign(self.multiplier)
        rows["beta"] *= self.multiplier
        rows["se"] *= abs(self.multiplier)
        is_usable = rows["z"].notna() & (rows["chrom"] != UNPLACED_CHROMOSOME)
        return rows[is_usable].reset_index(drop=True)


def align_scans(
    scans: list[StudyScan], match_key: MatchKey, row_filter: pc.Expression
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Match the variants of several `scans` by `match_key`, among the rows that pass `row_filter`.

    Returns:
        The distinct variants, each as the first scan that has it describes it; and every estimate,
        converted to those alleles, with its `other_study` and its variant's row as `group`.
    """
    variants, estimates = pd.DataFrame(), []
    for scan in scans:
        rows = scan.read_associations(row_filter).assign(other_study=scan.study, group=-1, sign=1)
        if len(variants) and len(rows):
            rows["group"], signs = match_study_variants(variants, rows, match_key)
            rows["sign"] = np.where(rows["group"] < 0, 1, signs)
        is_new = rows["group"] < 0
        rows.loc[is_new, "group"] = len(variants) + np.arange(is_new.sum())
        new_variants = rows.loc[is_new, [*VARIANT_KEY, "variant", "eaf"]]
        variants = pd.concat([variants, new_variants], ignore_index=True)
        rows = rows[rows["sign"] != 0].drop_duplicates("group")
        effects = rows[["other_study", "group", "eaf", "n", "beta", "se", "z"]]
        estimates.append(flip_effect_signs(effects, rows["sign"].to_numpy()))
    return variants, pd.concat(estimates, ignore_index=True)
