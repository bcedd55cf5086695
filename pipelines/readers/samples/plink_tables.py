"""The sample files of PLINK (`.fam` and `.psam`) and of the Oxford programs (`.sample`)."""

from dataclasses import dataclass

import pandas as pd

from pipelines.readers.files import InputFile
from pipelines.readers.samples.id_columns import IdColumns
from pipelines.readers.samples.ids import assign_sex
from pipelines.readers.tables.base import InMemoryTable, InputTable, RowBatch
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.opening import open_table, open_whitespace_table, read_raw_rows

FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX", "PHENO1")
# An ID or missingness; a discrete or continuous covariate; a continuous or binary phenotype.
_OXFORD_COLUMN_TYPES = ("0", "D", "C", "P", "B")
_PEDIGREE_COLUMN_COUNT = 5


def open_plink_sample_table(file: InputFile) -> InputTable:
    """Open a `.fam` or `.psam`. Without a header, its traits are PHENO1, PHENO2 and so on.

    Args:
        file: The sample file.
    """
    table = open_whitespace_table(file, _PEDIGREE_COLUMN_COUNT)
    if any(line.startswith(("#FID", "#IID")) for line in table.comments.splitlines()):
        return open_table(file)
    trait_count = table.column_count - _PEDIGREE_COLUMN_COUNT
    trait_names = [f"PHENO{number}" for number in range(1, trait_count + 1)]
    return table.rename_columns([*FAM_COLUMNS[:_PEDIGREE_COLUMN_COUNT], *trait_names])


def extract_plink_samples(rows: RowBatch) -> pd.DataFrame:
    """Return the sample table of `rows`, which have the column IID and optionally FID and SEX."""
    table = rows.table
    id_columns = IdColumns(table.find_column(["iid"]) or 0, table.find_column(["fid"]))
    samples, sex_column = id_columns.extract_samples(rows), table.find_column(["sex"])
    if sex_column is None:
        return samples
    return assign_sex(samples, rows.get_text(sex_column).to_pylist())


@dataclass(frozen=True)
class OxfordTable(InMemoryTable):
    """A `.sample` file, with the `types` of its columns by name: 0, D, C, P or B."""

    types: dict[str, str]


def is_oxford_type_row(cells: list[str]) -> bool:
    """Return whether `cells` can be the row of column types below a `.sample` file's header."""
    types = [cell.upper() for cell in cells if cell]
    return types[0] == "0" and set(types) <= set(_OXFORD_COLUMN_TYPES)


def read_oxford_sample_table(file: InputFile) -> OxfordTable:
    """Read a `.sample` file, and name its ID columns as PLINK does.

    Args:
        file: The sample file. With two ID columns, the first is the family's.

    Raises:
        InterlociError: If it lacks the row of types.
    """
    rows = read_raw_rows(file)
    type_index = next((i for i, (_, cells) in enumerate(rows) if is_oxford_type_row(cells)), 0)
    if not type_index:
        raise file.make_error(
            "it should have a row of names, and then a row of types like `0 0 D`."
        )
    types = [cell.upper() for cell in rows[type_index][1] if cell]
    names = rows[type_index - 1][1][: len(types)]
    id_names = ["FID", "IID"] if [*map(normalize_name, names[1:2])] == ["id2"] else ["IID"]
    names = [*id_names, *names[len(id_names) :]]
    table = InMemoryTable.from_data_rows(file, names, rows[type_index + 1 :], "Oxford sample")
    types_by_name = dict(zip(names, types, strict=False))
    return OxfordTable(file, table.header, table.format, table.decimal, table.rows, types_by_name)
