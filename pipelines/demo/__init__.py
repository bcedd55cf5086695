"""The demo workspace: simulated studies whose descriptions state their true effects.

Each study has a writer that saves its input files in the data directory and returns the contents
of its study file. The files depend on the order of the random draws within a writer.
"""

from collections.abc import Iterable
from pathlib import Path

import yaml

from pipelines.demo.biobank import write_biobank
from pipelines.demo.cardiac import write_cardiac, write_second_cardiac
from pipelines.demo.cohorts import write_cohort, write_imported_sumstats
from pipelines.demo.cross import write_cross
from pipelines.demo.intercross import write_intercross
from pipelines.demo.knockdowns import write_knockdowns, write_recordings
from pipelines.demo.lungs import write_lungs
from pipelines.demo.tissue import write_tissue
from warehouse.common.errors import InterlociError

_STUDIES = {
    "sim_biobank": write_biobank,
    "sim_cardiac": write_cardiac,
    "sim_cohort": write_cohort,
    "sim_cross": write_cross,
    "sim_f2": write_intercross,
    "sim_frames": write_recordings,
    "sim_imported": write_imported_sumstats,
    "sim_knockdowns": write_knockdowns,
    "sim_lungs": write_lungs,
    "sim_second": write_second_cardiac,
    "sim_tissue": write_tissue,
}
FIRST_STUDY = "sim_second"  # reads no other study, and compiles few kernels
_README_NAME = "README.txt"
# An existing demo workspace is recognised by this exact text.
_README_TEXT = "Interloci's demo. Every sample, genotype and trait in this folder is simulated.\n"


def write_demo(root: Path, study_keys: Iterable[str] = tuple(_STUDIES)) -> None:
    """Write the demo's input files and study files.

    A study whose file exists is skipped, because the user may have edited it.

    Args:
        root: A new or empty directory, or an existing demo workspace.
        study_keys: The studies to write. The default is all of them.

    Raises:
        InterlociError: If `root` contains files and is not a demo workspace.
    """
    readme_path = root / _README_NAME
    is_demo = readme_path.is_file() and readme_path.read_bytes() == _README_TEXT.encode()
    if root.exists() and any(root.iterdir()) and not is_demo:
        raise InterlociError(f"{root} holds other files. Name a new directory for the demo.")
    studies_directory, data_directory = root / "studies", root / "data"
    studies_directory.mkdir(parents=True, exist_ok=True)
    data_directory.mkdir(exist_ok=True)
    readme_path.write_text(_README_TEXT)
    for study_key in study_keys:
        study_path = studies_directory / f"{study_key}.yaml"
        if study_path.exists():
            continue
        study = {"simulated": True, **_STUDIES[study_key](data_directory)}
        study_path.write_text(yaml.safe_dump(study, sort_keys=False, default_flow_style=None))
