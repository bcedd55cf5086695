"""Lists of variant IDs or gene names, and gene sets in GMT format."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, IntArray
from pipelines.readers.annotations.gene_names import normalize_gene_names
from pipelines.readers.files import InputFile, format_examples
from pipelines.readers.tables.opening import read_raw_rows

_MAX_HEADING_LINES = 2  # a title and a header
_GROUP_COLUMN_NAMES = ("TISSUE", "SET", "GENE_SET", "CELL_TYPE", "GROUP")


def read_variant_list(file: InputFile, known_ids: pd.Series) -> tuple[IntArray, str]:
    """Read a list of variant IDs.

    Args:
        file: One ID per line, or a table with a column of IDs.
        known_ids: The unique IDs of the variants that pass QC.

    Returns:
        The ascending indices in `known_ids` of the listed variants, and a note for the user.

    Raises:
        InterlociError: If fewer than about half of the listed IDs are known.
    """
    known_index = pd.Index(known_ids)
    ids, note = _select_known_ids(
        file, _read_columns(file), known_index, "variants that pass QC", "variants"
    )
    return np.unique(known_index.get_indexer(ids)), note


def read_gene_lists(file: InputFile, genes: pd.DataFrame) -> tuple[dict[str, BoolArray], str]:
    """Read lists of genes, named by ID or symbol in any letter case.

    Args:
        file: A GMT file, which has one list per line; or any other file, which is one list.
        genes: The `genes` table.

    Returns:
        A mask of shape (n_genes,) by list name, and a note for the user. The list in a file that
        is not GMT has the name "".

    Raises:
        InterlociError: If fewer than about half of the names are known, or a file that is not GMT
            holds several lists.
    """
    ids, symbols = normalize_gene_names(genes["gene"]), normalize_gene_names(genes["symbol"])
    known_names = pd.Index(pd.concat([ids, symbols]).dropna())

    def build_gene_mask(names: pd.Series) -> BoolArray:
        return (ids.isin(names) | symbols.isin(names)).to_numpy()

    def select_known_names(columns: list[pd.Series]) -> tuple[pd.Series, str]:
        return _select_known_ids(file, columns, known_names, "among the study's genes", "genes")

    if file.suffix == ".gmt":
        gene_sets = {
            title: normalize_gene_names(pd.Series(names)) for title, names in read_gmt(file).items()
        }
        _, note = select_known_names([pd.concat(gene_sets.values())])
        return {title: build_gene_mask(names) for title, names in gene_sets.items()}, note
    columns = [normalize_gene_names(column) for column in _read_columns(file)]
    listed_names, note = select_known_names(columns)
    is_listed = build_gene_mask(listed_names)
    for column in columns:
        # A second list shows as several labels under a header like TISSUE, or as further genes.
        group_labels = column[column.isin(_GROUP_COLUMN_NAMES).cummax()][1:]
        other_gene_count = (build_gene_mask(column) & ~is_listed).sum()
        if group_labels.nunique() > 1 or other_gene_count > max(is_listed.sum() / 5, 2):
            raise file.make_error(
                "it holds several lists. Give each its own file, or save them as GMT."
            )
    return {"": is_listed}, note


def read_gmt(file: InputFile) -> dict[str, list[str]]:
    """Read gene sets in GMT format, dropping any weights that Enrichr appends to the genes.

    Args:
        file: One set per line: its name, a description and its genes, separated by tabs.

    Returns:
        The genes of each set, by name. A name that is repeated is followed by its description.
    """
    with file.open_text() as stream:
        rows = [[cell.strip(' "\n') for cell in line.split("\t")] for line in stream]
    rows = [row for row in rows if row[0] and not row[0].startswith("#") and any(row[2:])]
    if not rows:
        raise file.make_error(
            "a GMT file has a set on each line: its name, a description and its genes, "
            "between tabs."
        )
    name_counts = Counter(row[0] for row in rows)
    gene_sets: dict[str, list[str]] = defaultdict(list)
    for name, description, *genes in rows:
        title = f"{name} ({description})" if name_counts[name] > 1 and description else name
        gene_sets[title] += [gene.partition(",")[0] for gene in genes if gene]
    return dict(gene_sets)


def _read_columns(file: InputFile) -> list[pd.Series]:
    """Read every column, including any header. A file with one row is read as one column."""
    rows = [cells for _, cells in read_raw_rows(file) if any(cells)]
    cells = pd.DataFrame([dict(enumerate(row)) for row in rows])
    if len(rows) == 1:
        cells = cells.T
    return [cells[column].dropna().str.strip() for column in cells]


def _select_known_ids(
    file: InputFile,
    columns: list[pd.Series],
    known_ids: pd.Index,
    known_description: str,
    table_name: str,
) -> tuple[pd.Series, str]:
    """Return the known IDs of the column that has the most of them, and a note for the user."""
    ids = max(
        (column.drop_duplicates() for column in columns),
        key=lambda column: column.isin(known_ids).sum(),
        default=pd.Series([], dtype="str"),
    )
    is_known = ids.isin(known_ids)
    summary = f"{is_known.sum():,} of its {len(ids):,} lines are {known_description}."
    unknown_examples = f"Not found: {format_examples(ids[~is_known])}."
    if not is_known.any() or 2 * is_known.sum() < len(ids) - _MAX_HEADING_LINES:
        raise file.make_error(
            f"only {summary} List IDs as the table `{table_name}` has them, one on each line.",
            private=unknown_examples,
        )
    note = f"{file.path.name}: {summary}"
    if not is_known.all():
        # A list of mostly known IDs is not a list of samples, so the others can be published.
        note += f" {unknown_examples}"
    return ids[is_known], note
