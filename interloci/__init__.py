"""Interloci's Python API: workspaces, and each method as a function on arrays or data frames.

Every export is imported on first use, so importing this package loads no numerical library.
"""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from compute.core.errors import UntestableError
from warehouse.common.errors import InterlociError

if TYPE_CHECKING:
    from compute.iform import Rules
    from compute.losirf import LosirfParameters
    from compute.morphology.recordings import measure_recording
    from interloci.association import run_gwas, scan_pairs
    from interloci.coordinated import analyse_coordinated_epistasis
    from interloci.eqtel import fine_map_gene
    from interloci.growth import fit_growth_curves
    from interloci.iform import fit_iform
    from interloci.losirf import fit_losirf
    from interloci.lv_mass import measure_lv_mass
    from interloci.regle import embed_curves
    from interloci.workspace import WorkspaceClient

_LAZY_EXPORTS = {
    "LosirfParameters": "compute.losirf",
    "Rules": "compute.iform",
    "WorkspaceClient": "interloci.workspace",
    "analyse_coordinated_epistasis": "interloci.coordinated",
    "embed_curves": "interloci.regle",
    "fine_map_gene": "interloci.eqtel",
    "fit_growth_curves": "interloci.growth",
    "fit_iform": "interloci.iform",
    "fit_losirf": "interloci.losirf",
    "measure_lv_mass": "interloci.lv_mass",
    "measure_recording": "compute.morphology.recordings",
    "run_gwas": "interloci.association",
    "scan_pairs": "interloci.association",
}

__all__ = [
    "InterlociError",
    "LosirfParameters",
    "Rules",
    "UntestableError",
    "WorkspaceClient",
    "analyse_coordinated_epistasis",
    "embed_curves",
    "fine_map_gene",
    "fit_growth_curves",
    "fit_iform",
    "fit_losirf",
    "measure_lv_mass",
    "measure_recording",
    "open_workspace",
    "run_gwas",
    "scan_pairs",
]


def open_workspace(path: str | PathLike[str] = ".") -> "WorkspaceClient":
    """Open the workspace in the directory `path`, to query and refresh its results.

    Raises:
        InterlociError: If `path` is not a workspace, or its settings are invalid.
    """
    from interloci.workspace import WorkspaceClient

    return WorkspaceClient(path)


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
