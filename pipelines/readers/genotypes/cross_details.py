"""What a cross's files say beyond dosages: its design, founders, genetic map and partial calls."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from pipelines.readers.crosses.qtl2 import Qtl2ControlFile
from pipelines.readers.crosses.rqtl import read_rqtl_cross
from pipelines.readers.files import ReadBudget
from pipelines.readers.genotypes.base import (
    POSITION_UNITS_PER_CM,
    GenotypeFiles,
    OpenGenotypeFile,
    ReadRequest,
)
from pipelines.readers.genotypes.codes import STANDARD_CROSS_CODES, CodeTable, build_code_table
from pipelines.readers.genotypes.cross_codes import find_partial_codes
from pipelines.readers.genotypes.crosses import (
    build_qtl2_codes,
    count_rqtl_calls,
    read_qtl2_calls,
    read_qtl2_map,
    resolve_rqtl_codes,
)
from pipelines.readers.genotypes.maps import read_marker_map
from pipelines.readers.genotypes.matrix import read_call_table
from pipelines.readers.tables.opening import open_table

_EXCLUDED_DOSAGE_BY_QTL2_GENOTYPE = {4: 2, 5: 0}
_CROSS_TYPES_WITHOUT_PARTIAL_CALLS = ("bc", "ri", "dh", "haploid", "magic", "genril")  # prefixes


@dataclass(frozen=True)
class CrossDetails:
    """The parts of a cross that the genotype store does not hold. Each may be absent.

    Attributes:
        cross_type: The design that a control file states.
        genetic_map: Positions in cM, by marker name.
        excluded_dosages: By marker name and sample ID, the homozygote that a dominant marker's
            call rules out, or NaN.
        founders: The founders' dosages, by marker name and founder name.
        cross_info: R/qtl2's cross information as text, by sample ID.
    """

    cross_type: str | None = None
    genetic_map: pd.Series | None = None
    excluded_dosages: pd.DataFrame = field(default_factory=pd.DataFrame)
    founders: pd.DataFrame | None = None
    cross_info: pd.DataFrame | None = None


def read_cross_details(
    spec: GenotypeFiles, study_directory: Path, scratch_directory: Path, *, has_joinmap_codes: bool
) -> CrossDetails:
    """Read the details of a study's genotype files.

    Args:
        spec: The files and their options.
        study_directory: The directory that relative paths start from.
        scratch_directory: A directory for temporary files.
        has_joinmap_codes: Whether a matrix has JoinMap's codes, among which are partial ones.
    """
    partial_calls = [pd.DataFrame()]
    for file in spec.resolve_files(study_directory):
        request = ReadRequest(file, spec, study_directory, scratch_directory, ReadBudget())
        file_format = spec.detect_format(file)
        if file_format == "rqtl2":
            return _read_qtl2_details(request)
        if file_format == "rqtl":
            partial_calls.append(_read_rqtl_partial_calls(request))
        elif file_format == "matrix" and has_joinmap_codes:
            partial_calls.append(_read_joinmap_partial_calls(request))
    excluded_dosages = pd.concat(partial_calls)
    return CrossDetails(excluded_dosages=excluded_dosages[~excluded_dosages.index.duplicated()])


def _read_rqtl_partial_calls(request: ReadRequest) -> pd.DataFrame:
    cross = read_rqtl_cross(request.file)
    cell_counts = count_rqtl_calls(cross)
    codes, _ = resolve_rqtl_codes(request, cell_counts)
    partial_codes = find_partial_codes(list(cell_counts), codes)
    if not partial_codes:
        return pd.DataFrame()
    codes = _keep_only_codes(codes, partial_codes)
    return _read_called_markers(read_call_table(request, cross.markers, codes, None, "rows"))


def _read_joinmap_partial_calls(request: ReadRequest) -> pd.DataFrame:
    spec = request.spec
    marker_map = None
    if spec.map:
        marker_map = read_marker_map(spec.map.resolve_file(request.study_directory))
    partial_codes = find_partial_codes(["h-", "k-"], STANDARD_CROSS_CODES)
    codes = _keep_only_codes(spec.codes or STANDARD_CROSS_CODES, partial_codes)
    table = open_table(request.file)
    return _read_called_markers(read_call_table(request, table, codes, marker_map, spec.markers))


def _read_qtl2_details(request: ReadRequest) -> CrossDetails:
    control = Qtl2ControlFile.read(request.file)
    settings, codes = control.settings, build_qtl2_codes(control.settings)
    partial_codes = {
        text: _EXCLUDED_DOSAGE_BY_QTL2_GENOTYPE[genotype]
        for text, genotype in settings.genotypes.items()
        if genotype in _EXCLUDED_DOSAGE_BY_QTL2_GENOTYPE
    }
    excluded_dosages, founders, genetic_map = pd.DataFrame(), None, None
    if partial_codes and not settings.crosstype.startswith(_CROSS_TYPES_WITHOUT_PARTIAL_CALLS):
        partial_calls = read_qtl2_calls(
            request, control, "geno", _keep_only_codes(codes, partial_codes)
        )
        excluded_dosages = _read_called_markers(partial_calls)
    if settings.founder_geno:
        founders = _read_called_markers(read_qtl2_calls(request, control, "founder_geno", codes))
    if marker_map := read_qtl2_map(control, "gmap"):
        placed = marker_map.markers[marker_map.markers["chrom"] != UNPLACED_CHROMOSOME]
        genetic_map = placed["pos"] / POSITION_UNITS_PER_CM
    cross_info = control.read_pedigree_columns("cross_info")
    return CrossDetails(settings.crosstype, genetic_map, excluded_dosages, founders, cross_info)


def _keep_only_codes(codes: Iterable[str], dosages: Mapping[str, float]) -> CodeTable:
    """Return a table in which all `codes` are missing, apart from those in `dosages`."""
    return build_code_table({**dict.fromkeys(codes), **dosages})


def _read_called_markers(genotypes: OpenGenotypeFile) -> pd.DataFrame:
    """Return the dosages by marker name and sample ID, of the markers that have any call."""
    names = pd.Index(genotypes.variants["variant"].to_pylist())
    dosages = genotypes.read_rows(np.arange(len(names))).to_dosages()
    is_kept = ~np.isnan(dosages).all(axis=1) & ~names.duplicated()
    return pd.DataFrame(dosages[is_kept], names[is_kept], genotypes.samples["sample"])
