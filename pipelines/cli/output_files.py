"""Checks of the name of a file that a command is about to write."""

from pathlib import Path

from warehouse.common.errors import InterlociError
from warehouse.workspace.layout import Workspace

# A file with one of these extensions would be mistaken for a format that it does not have.
_KNOWN_EXTENSIONS = {
    *(".html", ".htm", ".pdf", ".png", ".svg", ".docx", ".md", ".json", ".yaml", ".yml", ".xml"),
    *(".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet", ".feather", ".rds", ".rdata", ".vcf"),
    *(".duckdb", ".sqlite", ".sqlite3", ".sql", ".safetensors", ".pt", ".pth", ".onnx", ".h5"),
    *(".gz", ".bgz", ".bz2", ".xz", ".zst", ".zip", ".tar"),
}


def require_extension(path: Path, description: str, *extensions: str) -> None:
    """Refuse a `path` whose extension names a format other than those of `extensions`."""
    extension = path.suffix.lower()
    if extension in _KNOWN_EXTENSIONS.difference(extensions):
        raise InterlociError(
            f"This command writes {description}, not a {extension} file. Give a name such as "
            f"{path.with_suffix(extensions[0])}."
        )


def require_writable(workspace: Workspace, path: Path, overwrite: bool) -> None:
    """Refuse a `path` that is in `workspace`'s store, or that exists without `overwrite`."""
    if path.resolve().is_relative_to(workspace.store_directory.resolve()):
        raise InterlociError(f"{path} is part of the workspace's store. Choose another name.")
    if path.exists() and not overwrite:
        raise InterlociError(f"{path} exists. Choose another name, or replace it with --force.")
    if not path.parent.is_dir():
        raise InterlociError(f"There is no directory {path.parent}.")
