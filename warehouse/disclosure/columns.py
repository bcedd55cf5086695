"""Find the columns that each rule applies to, from a table's declared names and types.

The schema gives one kind of statistic the same name in every table, so a new table gets the rules
without declaring anything else.
"""

from dataclasses import dataclass
from functools import cache

import pyarrow as pa

from warehouse.schema.base import TableSchema

VARIANT_COLUMNS = ("variant", "lead_variant", "variant_a", "variant_b")
_TERM_COLUMNS = ("variants", "interaction_id", "pos")
_TRAIT_COLUMNS = ("replication_trait", "trait")  # the first names the trait that was analysed
_FREQUENCY_COLUMNS = ("eaf", "maf", "frequency")
# Other functions of a variant's genotypes, which keep two significant digits.
_ROUNDED_COLUMNS = (
    *("info", "ld_score", "weight", "tau2", "i2"),
    *("power", "detectable_beta", "direction_z", "sd_ratio", "posterior_beta"),
)
HWE_COLUMN = "hwe_neglog10p"
_STUDY_FILE_PREFIX = "claimed_"  # such a column repeats the study file, and describes no sample


@dataclass(frozen=True)
class ColumnRoles:
    """The columns of one table, by the rule that applies to them.

    Attributes:
        trait: The column that names the analysed trait, if any.
        is_per_variant: Whether each row describes particular variants.
        effects: Each effect with its SE: `beta` and `se`, with any common prefix or suffix.
        pvalues: `neglog10p`, with any prefix.
        z_scores: `z`.
        frequencies: Allele frequencies.
        moments: `mean`, then `sd` or `se`, then any fitted mean `expected`, in a table with `n`.
        ld_r2: `r2`, where it is the linkage disequilibrium with a lead variant.
        rounded: The other statistics that are rounded.
        has_bin_counts: Whether `n` counts a bin of a trait's histogram, or a genotype at an eQTL.
        estimates: Every column that is linear in the trait, or tests such a column.
    """

    trait: str | None
    is_per_variant: bool
    effects: tuple[tuple[str, str], ...]
    pvalues: tuple[str, ...]
    z_scores: tuple[str, ...]
    frequencies: tuple[str, ...]
    moments: tuple[str, ...]
    ld_r2: tuple[str, ...]
    rounded: tuple[str, ...]
    has_bin_counts: bool
    estimates: tuple[str, ...]

    @property
    def has_variant_statistics(self) -> bool:
        """Whether the table has a rounded statistic for each of some variants."""
        tests = self.effects or self.pvalues or self.z_scores
        return self.is_per_variant and bool(tests or self.frequencies or self.ld_r2 or self.rounded)

    @property
    def is_rounded(self) -> bool:
        """Whether the published rows differ from the exact ones."""
        return self.has_variant_statistics or bool(self.moments) or self.has_bin_counts


def get_exact_part_name(table_name: str) -> str:
    """Return the name of the private part and view with the unrounded rows of `table_name`."""
    return f"private.exact_{table_name}"


def get_original_part_name(table_name: str) -> str:
    """Return the name of the private part and view with `table_name` as it was before migration."""
    return f"private.original_{table_name}"


@cache
def find_column_roles(table: TableSchema) -> ColumnRoles:
    """Return the roles of the columns of `table`. A private table's have none."""
    columns = () if table.name.startswith("private.") else table.columns
    names = {column.name for column in columns}
    floats = [
        column.name
        for column in columns
        if column.arrow == pa.float64() and not column.name.startswith(_STUDY_FILE_PREFIX)
    ]

    def select_floats(*candidates: str) -> tuple[str, ...]:
        return tuple(name for name in candidates if name in floats)

    effects = tuple(
        (name, name.replace("beta", "se"))
        for name in floats
        if "beta" in name.split("_") and name.replace("beta", "se") in floats
    )
    pvalues = tuple(name for name in floats if name.endswith("neglog10p") and name != HWE_COLUMN)
    spread = select_floats("sd", "se")[:1]
    has_moments = {"mean", "n"} <= names and spread
    moments = ("mean", *spread, *select_floats("expected")) if has_moments else ()
    check_statistics = (
        select_floats("q_value", "value", "evidence") if "interaction_id" in names else ()
    )
    linear = (
        *moments,
        *select_floats("z", "estimate"),
        *(name for pair in effects for name in pair),
    )
    return ColumnRoles(
        trait=next((name for name in _TRAIT_COLUMNS if name in names), None),
        is_per_variant=not names.isdisjoint(VARIANT_COLUMNS + _TERM_COLUMNS),
        effects=effects,
        pvalues=pvalues,
        z_scores=select_floats("z"),
        frequencies=select_floats(*_FREQUENCY_COLUMNS),
        moments=moments,
        ld_r2=select_floats("r2") if "lead_variant" in names else (),
        rounded=select_floats(*_ROUNDED_COLUMNS, HWE_COLUMN),
        has_bin_counts={"trait", "low", "high", "n"} <= names or {"gene", "dosage", "n"} <= names,
        estimates=(*linear, *pvalues, *check_statistics),
    )
