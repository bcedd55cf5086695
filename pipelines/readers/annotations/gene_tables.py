"""Gene set libraries, gene-by-sample or gene-by-tissue matrices, and sample conditions."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipelines.readers.annotations.expression import (
    drop_non_gene_rows,
    find_gene_name_column,
    find_value_columns,
    transpose_table,
)
from pipelines.readers.annotations.gene_names import (
    require_no_date_like_names,
    strip_ensembl_versions,
)
from pipelines.readers.annotations.id_lists import read_gmt
from pipelines.readers.files import (
    FileSpec,
    InputFile,
    NamedFileSpec,
    format_examples,
    require_unique_names,
)
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.numbers import MISSING_TOKENS
from pipelines.readers.tables.opening import open_table, read_raw_rows

MAX_GENE_SETS = 100_000

_GENE_NAME_SUBSTRINGS = ("gene", "name", "symbol", "probe", "pid", "phenotype")
_SAMPLE_NAME_PREFIXES = ("sample", "iid", "individual", "subject", "patient", "donor", "tissue")
_CONDITION_NAMES = ("condition", "group", "class", "status", "treatment")


def read_gene_set_libraries(specs: list[NamedFileSpec], study_directory: Path) -> pd.DataFrame:
    """Read GMT files.

    Args:
        specs: One file per library.
        study_directory: The directory that relative paths start from.

    Returns:
        One row per gene of each set: the `library`, the set's `title`, the gene's `name`, and
        `gene_set`, which is the title followed by the library if several libraries have it.

    Raises:
        InterlociError: If a file is invalid, two libraries have one name, or there are more than
            `MAX_GENE_SETS` sets.
    """
    require_unique_names("libraries", (spec.get_name(study_directory) for spec in specs))
    rows = [
        (spec.get_name(study_directory), title, genes)
        for spec in specs
        for title, genes in read_gmt(spec.resolve_file(study_directory)).items()
    ]
    if len(rows) > MAX_GENE_SETS:
        last_file = specs[-1].resolve_file(study_directory)
        raise last_file.make_error(
            f"with this file there are {len(rows):,} sets; the limit is {MAX_GENE_SETS:,}."
        )
    gene_sets = pd.DataFrame(rows, columns=["library", "title", "name"])
    gene_sets = gene_sets.drop_duplicates(["library", "title"])
    titles = gene_sets["title"]
    qualified_titles = titles + " (" + gene_sets["library"] + ")"
    gene_sets["gene_set"] = titles.mask(titles.duplicated(keep=False), qualified_titles)
    return gene_sets.explode("name", ignore_index=True).dropna().astype("str")


def read_gene_matrix(spec: FileSpec, study_directory: Path) -> pd.DataFrame:
    """Read a numeric matrix whose genes are in either its rows or its columns.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.

    Returns:
        One row per gene and one column per sample or tissue. A gene may be repeated, as when an
        array has several probes for it.

    Raises:
        InterlociError: If the orientation is ambiguous, or there are no genes or no numbers.
    """
    file = spec.resolve_file(study_directory)
    table = open_table(file)
    rows = table.read_all_rows()
    gene_header = normalize_name(table.column_names[find_gene_name_column(table)])
    has_gene_header = any(text in gene_header for text in _GENE_NAME_SUBSTRINGS)
    if normalize_name(table.column_names[0]).startswith(_SAMPLE_NAME_PREFIXES):
        table = transpose_table(table)
        rows = table.read_all_rows()
    elif table.column_count > len(rows) and not has_gene_header:
        raise file.make_error(
            "its rows could be genes or samples. Head the first column `gene` or `sample`."
        )
    rows = drop_non_gene_rows(rows)
    columns = [
        column
        for column in find_value_columns(table)
        if np.isfinite(rows.parse_column(column).values).any()
    ]
    gene_names = strip_ensembl_versions(rows.get_series(find_gene_name_column(table)))
    require_no_date_like_names(file, gene_names)
    if not columns or gene_names.empty:
        raise file.make_error(
            "it needs the genes' names in its first column, and numbers in the others."
        )
    column_names = [table.column_names[column] for column in columns]
    return pd.DataFrame(rows.get_number_matrix(columns), pd.Index(gene_names), column_names)


def read_sample_conditions(file: InputFile, samples: pd.Index) -> pd.Series:
    """Read the condition of each sample of an expression matrix.

    Args:
        file: GSEA's `.cls`, or a table of sample IDs and conditions.
        samples: The matrix's sample IDs, in its order.

    Returns:
        The conditions, indexed by `samples`, with NaN where unknown.

    Raises:
        InterlociError: If the file does not give one condition per sample.
    """
    if file.suffix == ".cls":
        return _read_cls_conditions(file, samples)
    return _read_condition_table(file, samples)


def _read_cls_conditions(file: InputFile, samples: pd.Index) -> pd.Series:
    """Read a `.cls` file: a line of counts, a line of class names, then a label per sample."""
    with file.open_text() as stream:
        lines = [line.replace("#", " ").split() for line in stream if line.strip()]
    labels = [label for line in lines[2:] for label in line]
    if len(labels) != len(samples):
        raise file.make_error(f"it has {len(labels):,} labels, for {len(samples):,} samples.")
    class_names = lines[1]
    name_by_label = {}
    if not set(labels) <= set(class_names):
        is_zero_one = set(labels) <= {"0", "1"}
        ordered_labels = sorted(set(labels)) if is_zero_one else list(dict.fromkeys(labels))
        name_by_label = dict(zip(ordered_labels, class_names, strict=False))
    return pd.Series(labels, samples).replace(name_by_label)


def _read_condition_table(file: InputFile, samples: pd.Index) -> pd.Series:
    """Read a table, with or without a header, whose ID column is found by its content."""
    cells = pd.DataFrame(
        [dict(enumerate(map(str.strip, row))) for _, row in read_raw_rows(file)], dtype="str"
    )
    is_sample_id = cells.isin(samples)
    id_column = is_sample_id.sum().idxmax() if len(cells) else 0
    rows = cells[is_sample_id.any(axis=1)].drop_duplicates()
    non_empty_columns = [
        column
        for column in cells.columns.drop(id_column, errors="ignore")
        if (rows[column].fillna("") != "").any()
    ]
    named_columns = [
        column
        for column in non_empty_columns
        if cells[column].dropna().map(normalize_name).isin(_CONDITION_NAMES).any()
    ]
    candidates = named_columns or non_empty_columns
    if len(candidates) != 1 or rows[id_column].duplicated().any():
        raise file.make_error(
            "it needs a column that has each sample once, and one named `condition`.",
            private=f"The expression has {format_examples(samples)}.",
        )
    conditions = rows[candidates[0]].set_axis(rows[id_column])
    conditions = conditions.loc[~conditions.str.lower().isin(MISSING_TOKENS)]
    # Labels that differ only in letter case all take the first one's form.
    return conditions.groupby(conditions.str.casefold()).transform("first").reindex(samples)
