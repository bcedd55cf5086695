"""The location of each role in one file, and extraction of its text from rows."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.readers.sumstats.columns import (
    find_role_columns,
    make_missing_role_error,
    require_declared_column,
    select_sample,
)
from pipelines.readers.sumstats.dialects import (
    ColumnRole,
    Dialect,
    SumstatsFile,
    match_column_name,
    select_dialect,
)
from pipelines.readers.sumstats.identifiers import detect_id_pattern
from pipelines.readers.tables.base import InputTable, RowBatch

_SIGNIFICANCE_ROLES = {"p", "neglog10p", "log10p", "ln_p", "z", "se", "ci_low", "score"}


@dataclass(frozen=True)
class SumstatsLayout:
    """The location of each role in one file.

    Attributes:
        name: The name of the dialect.
        dialect: The dialect.
        columns: Column indices by role.
        id_pattern: A regular expression that extracts further roles from the variant ID.
        packed_columns: The indices of the column of field names and of the column of their values.
        attributes_column: The index of the column of `KEY=value` pairs.
        labels: The name of each role's column or field in the file.
        constants: The value of each role that the header gives for all rows.
    """

    name: str
    dialect: Dialect
    columns: dict[str, int]
    id_pattern: str | None
    packed_columns: tuple[int, int] | None
    attributes_column: int | None
    labels: dict[str, str]
    constants: dict[str, float]

    @property
    def roles(self) -> set[str]:
        """Every role that the file supplies, directly or indirectly."""
        roles = {*self.labels, *re.compile(self.id_pattern or "").groupindex}
        return roles | {"other_allele"} if {"ref", "alt"} <= roles else roles

    def list_unused_columns(self, table: InputTable) -> list[str]:
        """Return the names of the columns of `table` that have no role. A VCF's are left out."""
        if self.packed_columns:
            return []
        used = {*self.columns.values(), self.attributes_column}
        return [name for index, name in enumerate(table.column_names) if name and index not in used]

    def extract_cells(self, rows: RowBatch) -> dict[str, pa.Array]:
        """Return the text of each role, shape (n_rows,).

        Args:
            rows: Rows of the file.
        """
        cells = {role: rows.get_text(column) for role, column in self.columns.items()}
        if self.packed_columns:
            field_names, field_values = map(rows.get_text, self.packed_columns)
            cells |= _unpack_fields(field_names, field_values, self.dialect.fields)
        if self.attributes_column is not None:
            attributes = rows.get_text(self.attributes_column)
            for role, key in self.dialect.fields.items():
                found = _extract_groups(attributes, f"(?i)(?:^|;){key}=(?P<{role}>[^;]*)")
                cells = found | cells
        for role, (pattern, replacement) in self.dialect.substitutions.items():
            if role in cells:
                cells[role] = pc.replace_substring_regex(cells[role], pattern, replacement)
        if self.id_pattern:
            cells |= _extract_groups(cells["variant"], self.id_pattern)
        return cells


def _extract_groups(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Return the text of each named group of `pattern`, which is empty where it does not match."""
    matches = pc.extract_regex(text, pattern)
    return {
        group.name: pc.struct_field(matches, group.name).fill_null("") for group in matches.type
    }


def _unpack_fields(
    field_names: pa.Array, field_values: pa.Array, names_by_role: dict[ColumnRole, str]
) -> dict[str, pa.Array]:
    """Split colon-separated fields. Rows may list different fields, and omit trailing values."""
    encoded_formats = field_names.dictionary_encode()
    distinct_formats = [text.split(":") for text in encoded_formats.dictionary.to_pylist()]
    split_values = pc.split_pattern(field_values, ":")
    row_offsets, flat_values = split_values.offsets.to_numpy(), split_values.flatten()
    cells = {}
    for role, name in names_by_role.items():
        index_by_format = np.array(
            [names.index(name) if name in names else -1 for names in distinct_formats]
        )
        if (index_by_format >= 0).any():
            field_indices = index_by_format[encoded_formats.indices.to_numpy()]
            is_absent = (field_indices < 0) | (field_indices >= np.diff(row_offsets))
            flat_indices = pa.array(row_offsets[:-1] + field_indices, mask=is_absent)
            cells[str(role)] = flat_values.take(flat_indices).fill_null("")
    return cells


def detect_layout(spec: SumstatsFile, first_batch: RowBatch) -> SumstatsLayout:
    """Detect a file's dialect, and locate each role.

    Args:
        spec: The file's options.
        first_batch: The first rows of the file.

    Raises:
        InterlociError: If the dialect cannot be imported, or an essential role has no column.
    """
    table = first_batch.table
    name, dialect = select_dialect(spec, first_batch)
    columns = find_role_columns(spec, first_batch, name, select_sample(spec, table, dialect))
    if "variant" not in columns and not {"chrom", "pos"} <= columns.keys():
        raise make_missing_role_error(table, "variant IDs or positions", "variant: NAME")
    id_pattern = dialect.marker or detect_id_pattern(spec, first_batch, dialect, columns)
    if "effect_allele" not in {*columns, *re.compile(id_pattern or "").groupindex}:
        raise make_missing_role_error(
            table, "the effect allele", "effect_allele: NAME, other_allele: NAME"
        )
    if _SIGNIFICANCE_ROLES.isdisjoint([*columns, *dialect.fields]):
        raise make_missing_role_error(
            table, "p-values or standard errors", "p: NAME, beta: NAME, se: NAME"
        )
    labels = {str(role): field_name for role, field_name in dialect.fields.items()}
    labels |= {role: table.column_names[column] for role, column in columns.items()}
    return SumstatsLayout(
        name=name,
        dialect=dialect,
        columns=columns,
        id_pattern=id_pattern,
        packed_columns=_find_packed_columns(spec, table, dialect),
        attributes_column=table.require_column(dialect.attributes) if dialect.attributes else None,
        labels=labels,
        constants=_parse_header_counts(table, dialect),
    )


def _parse_header_counts(table: InputTable, dialect: Dialect) -> dict[str, float]:
    return {
        role: float(suffix)
        for role, pattern in dialect.header_counts.items()
        for name in table.column_names
        if (suffix := match_column_name(pattern, name) or "").isdecimal()
    }


def _find_packed_columns(
    spec: SumstatsFile, table: InputTable, dialect: Dialect
) -> tuple[int, int] | None:
    if not dialect.packed:
        return None
    format_column = require_declared_column(table, dialect.packed)
    if spec.sample:
        return format_column, require_declared_column(table, spec.sample)
    value_column_count = table.column_count - format_column - 1
    if value_column_count != 1:
        raise table.file.make_error(
            f"it has {value_column_count:,} columns after {dialect.packed}. If each is a trait, "
            "choose one with `sample`; if they are individuals, list the file under `genotypes`."
        )
    return format_column, format_column + 1
