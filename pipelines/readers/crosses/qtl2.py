"""The R/qtl2 control file, which names a cross's data files and defines their codes."""

import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from pydantic import ConfigDict, Field

from pipelines.readers.files import TRUNCATED_MESSAGE, InputFile, Names
from pipelines.readers.tables.base import InMemoryTable, InputTable
from pipelines.readers.tables.opening import open_table
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel, load_yaml

_FILE_KEYS = ("geno", "founder_geno", "gmap", "pmap", "pheno", "covar")
_PEDIGREE_KEYS = ("sex", "cross_info")
_CONTROL_SUFFIXES = (".yaml", ".yml", ".json")


class Qtl2Settings(ConfigModel):
    """The control file's keys that Interloci uses. Other keys are ignored.

    `sex` and `cross_info` name a `file` or `covar` columns. Their other entries translate codes.
    """

    model_config = ConfigDict(extra="ignore")

    crosstype: str
    geno: Names = Field(min_length=1)
    founder_geno: Names = Field(default=[])
    gmap: Names = Field(default=[])
    pmap: Names = Field(default=[])
    pheno: Names = Field(default=[])
    covar: Names = Field(default=[])
    sex: str | dict[str, Names] | None = None
    cross_info: str | dict[str, Names] | None = None
    x_chr: Names | None = None
    geno_transposed: bool = False
    founder_geno_transposed: bool = False
    pheno_transposed: bool = False
    covar_transposed: bool = False
    genotypes: dict[str, int] = Field(default={"A": 1, "H": 2, "B": 3, "D": 4, "C": 5})
    alleles: Names = Field(default=[])
    missing: Names = Field(default=["-", "NA"], alias="na.strings")

    def get_pedigree_entries(self, key: str) -> dict[str, list[str]]:
        """Return the entries of `key`, `sex` or `cross_info`. A bare name is a `file`."""
        entries = getattr(self, key) or {}
        return {"file": [entries]} if isinstance(entries, str) else entries


@dataclass(frozen=True)
class Qtl2ControlFile:
    """A control file and its parsed settings.

    Attributes:
        file: The control file.
        settings: Its contents.
        extracted: For a zip file, the directory of its members. It lasts as long as this object.
    """

    file: InputFile
    settings: Qtl2Settings
    extracted: TemporaryDirectory[str] | None = None

    @classmethod
    def read(cls, file: InputFile) -> "Qtl2ControlFile":
        """Read and validate a control file.

        Args:
            file: The control file, in YAML or JSON, or a zip file of it and its data files.
        """
        file.require_readable()
        extracted = None
        if file.suffix == ".zip":
            extracted = TemporaryDirectory(prefix="interloci-")
            file = _extract_cross(file, Path(extracted.name))
        return cls(file, load_yaml(file.path, Qtl2Settings, label=file.label), extracted)

    def resolve_files(self, key: str) -> list[InputFile]:
        """Return the data files listed under a key.

        Args:
            key: A key that names files, such as `geno`, `gmap` or `sex`.
        """
        if key in _PEDIGREE_KEYS:
            names = self.settings.get_pedigree_entries(key).get("file", [])
        else:
            names = getattr(self.settings, key)
        return [self.file.resolve_relative(name) for name in names]

    def read_measurement_table(self, key: str) -> InputTable:
        """Read a table with one row per sample, in which the cross's missing codes are blank.

        Args:
            key: `pheno` or `covar`. Several files are joined by sample ID.

        Raises:
            InterlociError: If the key lists no file.
        """
        cells, line_numbers = self._read_sample_files(key)
        rows = cells.reset_index(allow_duplicates=True).to_numpy().tolist()
        names, data_rows = ["sample", *cells.columns], list(zip(line_numbers, rows, strict=True))
        return InMemoryTable.from_data_rows(self.resolve_files(key)[0], names, data_rows, "R/qtl2")

    def read_pedigree_columns(self, key: str) -> pd.DataFrame | None:
        """Return the cells of `sex` or `cross_info` by sample ID, with their codes translated.

        Args:
            key: `sex` or `cross_info`. If the control file lacks it, the result is None.

        Raises:
            InterlociError: If it names a column that `covar` lacks, or an ID is repeated.
        """
        entries = self.settings.get_pedigree_entries(key)
        if "file" not in entries and "covar" not in entries:
            return None
        source_key = key if "file" in entries else "covar"
        cells, _ = self._read_sample_files(source_key)
        self._require_unique_ids(source_key, cells)
        if source_key == "covar":
            if absent := [name for name in entries["covar"] if name not in cells]:
                raise self.file.make_error(f"`{key}.covar`: `covar` has no column `{absent[0]}`.")
            cells = cells[entries["covar"]]
        codes = {code.casefold(): values[0] for code, values in entries.items() if values}
        return cells.map(lambda cell: codes.get(cell.casefold(), cell))

    def _read_sample_files(self, key: str) -> tuple[pd.DataFrame, list[int]]:
        """Return the cells by sample ID, and each row's line in the first file."""
        parts = [self._read_sample_file(key, file) for file in self.resolve_files(key)]
        if not parts:
            raise self.file.make_error(f"the control file names no `{key}` file.")
        if len(parts) == 1:
            return parts[0]
        for cells, _ in parts:
            self._require_unique_ids(key, cells)
        joined = pd.concat([cells for cells, _ in parts], axis=1).fillna("")
        line_numbers = parts[0][1]
        return joined, line_numbers + [1] * (len(joined) - len(line_numbers))

    def _read_sample_file(self, key: str, file: InputFile) -> tuple[pd.DataFrame, list[int]]:
        batch = open_table(file).read_all_rows()
        sample_ids, *columns = (
            batch.get_text(column).to_pylist() for column in range(batch.table.column_count)
        )
        cells = pd.DataFrame(columns, batch.table.column_names[1:], sample_ids, dtype=object).T
        cells = cells.mask(cells.isin(self.settings.missing), "")
        if getattr(self.settings, f"{key}_transposed", False):
            return cells.T, [1] * cells.shape[1]
        return cells, batch.line_numbers.tolist()

    def _require_unique_ids(self, key: str, cells: pd.DataFrame) -> None:
        if cells.index.has_duplicates:
            raise self.file.make_error(f"a `{key}` file repeats an ID. Keep one row per sample.")


def _extract_cross(archive: InputFile, directory: Path) -> InputFile:
    """Extract `archive` into `directory`, and return the control file."""
    try:
        with zipfile.ZipFile(archive.path) as members:
            members.extractall(directory)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise archive.make_error(TRUNCATED_MESSAGE) from None
    except (RuntimeError, OSError):  # such as an encrypted member, or a full disk
        raise archive.make_error(
            "it cannot be extracted. Unzip it, and name its control file."
        ) from None
    paths = [
        path
        for path in directory.rglob("[!.]*")  # macOS adds a hidden companion of each file
        if path.suffix.lower() in _CONTROL_SUFFIXES
    ]
    if len(paths) != 1:
        raise archive.make_error(
            f"an R/qtl2 zip file should hold one control file (YAML or JSON), and this has "
            f"{len(paths)}. Unzip it, and name the file to read."
        )
    label = f"{archive.label}/{paths[0].relative_to(directory)}"
    return replace(archive, path=paths[0], label=label)


def list_qtl2_data_files(file: InputFile) -> list[InputFile]:
    """List the data files that a control file names. A zip file holds its own.

    Args:
        file: The control file. If it is unreadable the list is empty, and the analysis that reads
            it reports the error.
    """
    if file.suffix == ".zip":
        return []
    try:
        control = Qtl2ControlFile.read(file)
    except InterlociError:
        return []
    keys = (*_FILE_KEYS, *_PEDIGREE_KEYS)
    return [data_file for key in keys for data_file in control.resolve_files(key)]
