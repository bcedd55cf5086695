"""`interloci init`: create a workspace from the templates."""

from importlib.resources import files
from pathlib import Path

from warehouse.common.errors import InterlociError
from warehouse.workspace.layout import SETTINGS_FILE


def make_workspace(root: Path) -> Path:
    """Create a workspace in `root`, overwriting nothing, and return its example study file."""
    study_path = root / "studies" / "example.yaml"
    if any(study_path.parent.glob("*")):
        raise InterlociError(f"{root} is already a workspace: {study_path.parent} has files.")
    study_path.parent.mkdir(parents=True, exist_ok=True)
    templates = files("pipelines.cli") / "templates"
    contents = {
        study_path: (templates / "study.yaml").read_bytes(),
        root / SETTINGS_FILE: (templates / SETTINGS_FILE).read_bytes(),
        root / ".gitignore": b"/store/\n/warehouse.duckdb\n",  # the store holds private data
    }
    for path, content in contents.items():
        if not path.exists():
            path.write_bytes(content)
    return study_path
