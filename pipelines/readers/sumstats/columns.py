"""Assignment of a file's columns to roles. A header that has two readings is an error."""

import re

import pyarrow.compute as pc

from pipelines.readers.sumstats.dialects import (
    GENERIC_DIALECT,
    SAMPLE_PLACEHOLDER,
    Dialect,
    SumstatsFile,
    match_column_name,
)
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.column_names import normalize_name
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name

# Declaring a column for one role of a group disables the dialect's columns for the whole group.
_ALTERNATIVE_ROLES = (
    {"beta", "odds_ratio"},
    {"p", "neglog10p", "log10p", "ln_p"},
    {"se", "ci_low", "ci_high"},
)
# MungeSumstats puts these columns first, and gives these roles no other name. It keeps
# daner's `FRQ_U_<count>`.
_MUNGESUMSTATS_LEADING_NAMES = ["snp", "chr", "bp", "a1", "a2"]
_MUNGESUMSTATS_NAMES = {"eaf": r"frq(u\d+)?", "beta": "beta", "se": "se", "p": "p", "n": "n"}
_MAX_LISTED_SAMPLES = 20


def select_sample(spec: SumstatsFile, table: InputTable, dialect: Dialect) -> Dialect:
    """Return a dialect whose column names have the selected trait or population for `{sample}`.

    Args:
        spec: The file's options.
        table: The open table.
        dialect: The file's dialect. It is returned unchanged if it has no such columns.

    Raises:
        InterlociError: If the file has several and no default applies, or lacks `spec.sample`.
    """
    pattern = next((name for name in dialect.columns.get("beta", ()) if "{" in name), None)
    if pattern is None:
        return dialect
    available = [
        sample for name in table.column_names if (sample := match_column_name(pattern, name))
    ]
    preferred = [spec.sample] if spec.sample else dialect.default_samples
    selected = [sample for sample in map(normalize_name, preferred) if sample in available]
    if not selected and not spec.sample and len(available) == 1:
        selected = available
    if not selected:
        prefix_length = pattern.index(SAMPLE_PLACEHOLDER)
        names = [
            name[prefix_length:] for name in table.column_names if match_column_name(pattern, name)
        ]
        raise table.file.make_error(
            f"it has results for {', '.join(names[:_MAX_LISTED_SAMPLES]) or 'no trait'}. Set "
            "`sample` to the one to import."
        )
    columns = {
        role: [name.replace(SAMPLE_PLACEHOLDER, selected[0]) for name in names]
        for role, names in dialect.columns.items()
    }
    return dialect.model_copy(update={"columns": columns})


def find_role_columns(
    spec: SumstatsFile, first_batch: RowBatch, dialect_name: str, dialect: Dialect
) -> dict[str, int]:
    """Return column indices by role: the declared columns, then the dialect's.

    Args:
        spec: The file's options.
        first_batch: The first rows of the file.
        dialect_name: The name of the file's dialect.
        dialect: The result of `select_sample`.

    Raises:
        InterlociError: If a declared column is absent, or several columns could have one role.
    """
    table, is_generic = first_batch.table, dialect_name == GENERIC_DIALECT
    columns = {
        str(role): require_declared_column(table, name) for role, name in spec.columns.items()
    }
    overridden_roles = _find_overridden_roles(table, dialect, columns)
    for role, patterns in dialect.columns.items():
        if role in overridden_roles:
            continue
        candidates = [
            column
            for pattern in patterns
            for column, name in enumerate(table.column_names)
            if match_column_name(pattern, name) is not None
            and (role in ("ref", "alt") or column not in columns.values())
        ]
        if candidates:
            if is_generic:
                _require_identical_columns(first_batch, role, candidates)
            columns[role] = candidates[0]
    if "alt" in columns and "effect_allele" not in columns:
        _require_no_other_allele_column(first_batch, columns)
        columns["effect_allele"] = columns["alt"]
    if not spec.format and "effect_allele" not in spec.columns:
        _require_not_mungesumstats(table, dialect_name, columns)
    if dialect.may_have_ln_p and "p" in columns and "p" not in spec.columns:
        has_negative_values = (first_batch.parse_column(columns["p"]).values < 0).any()
        columns["ln_p" if has_negative_values else "p"] = columns.pop("p")
    return columns


def _require_no_other_allele_column(first_batch: RowBatch, columns: dict[str, int]) -> None:
    """Check that ALT is the only column that could hold the effect allele, by name or content."""
    table = first_batch.table
    alleles = [
        pc.utf8_upper(first_batch.get_text(columns[role]))
        for role in ("ref", "alt")
        if role in columns
    ]
    for column, name in enumerate(table.column_names):
        if column in columns.values():
            continue
        cells = pc.utf8_upper(first_batch.get_text(column))
        if cells.equals(alleles[-1]):
            continue
        allele_fraction = sum(pc.mean(pc.equal(cells, allele)).as_py() for allele in alleles)
        if allele_fraction > 0.5 or normalize_name(name).endswith("allele"):
            alt_name = table.column_names[columns["alt"]]
            raise table.file.make_error(
                f"both `{name}` and `{alt_name}` could hold the effect allele. Choose one, as in "
                f"`columns: {{effect_allele: {name}}}`."
            )


def _require_not_mungesumstats(
    table: InputTable, dialect_name: str, columns: dict[str, int]
) -> None:
    """Check that A1 is not read as the effect allele of a header that MungeSumstats can write."""
    names = [normalize_name(name) for name in table.column_names]
    if "effect_allele" not in columns or names[columns["effect_allele"]] != "a1":
        return
    has_other_names = any(
        not re.fullmatch(pattern, names[columns[role]])
        for role, pattern in _MUNGESUMSTATS_NAMES.items()
        if role in columns
    )
    start = 0 if names[0] == "snp" else 1  # R and pandas put row numbers first.
    if names[start : start + 5] == _MUNGESUMSTATS_LEADING_NAMES and not has_other_names:
        raise table.file.make_error(
            "MungeSumstats writes this header with A2 as the effect allele, and other programs "
            f"with A1. Set `format: mungesumstats` for A2, or `format: {dialect_name}` for A1.",
            line=table.header.line,
        )


def _find_overridden_roles(
    table: InputTable, dialect: Dialect, declared_columns: dict[str, int]
) -> set[str]:
    """Return the roles for which the dialect's columns must not be used."""
    roles = set(declared_columns)
    for alternatives in _ALTERNATIVE_ROLES:
        if not alternatives.isdisjoint(declared_columns):
            roles |= alternatives
    default_column = table.find_column(
        map(normalize_name, dialect.columns.get("effect_allele", ()))
    )
    declared_column = declared_columns.get("effect_allele", default_column)
    if default_column is not None and declared_column != default_column:
        roles |= {"eaf", "allele_count"}  # these describe the dialect's effect allele
    return roles


def require_declared_column(table: InputTable, name: str) -> int:
    """Return the index of the column `name` of `table`, preferring an exact match of its name."""
    if name in table.column_names:
        return table.column_names.index(name)
    column = table.find_column([normalize_name(name)])
    if column is None:
        suggestion = suggest_closest_name(name, table.column_names)
        raise table.file.make_error(f"there is no column `{name}`.{suggestion}")
    return column


def make_missing_role_error(table: InputTable, description: str, example: str) -> InterlociError:
    """Return the error for a `table` without a column for `description`, with `example` options."""
    return table.file.make_error(
        f"no column clearly holds {description}. Name it, as in `columns: {{{example}}}`.",
        line=table.header.line,
        private=f"It has {', '.join(table.column_names[:40])}.",
    )


def _require_identical_columns(first_batch: RowBatch, role: str, columns: list[int]) -> None:
    table = first_batch.table
    preferred_name = table.column_names[columns[0]]
    for column in columns[1:]:
        if not first_batch.get_text(columns[0]).equals(first_batch.get_text(column)):
            raise table.file.make_error(
                f"both `{preferred_name}` and `{table.column_names[column]}` could hold the "
                f"{role}. Choose one, as in `columns: {{{role}: {preferred_name}}}`."
            )
