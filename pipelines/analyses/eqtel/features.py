"""Turn the `eqtel:` section's annotation files into the features of the regulatory prior."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.eqtel.annotation import AnnotatedGenes, CellTypeProfiles, ChromatinLoops, IntervalTrack
from compute.genome.intervals import GenomeAxis, find_nearest_features
from pipelines.analyses.eqtel.cis_data import CisData
from pipelines.analyses.eqtel.settings import CellTypeFiles, FineMappingSection
from pipelines.readers.annotations.epigenome import (
    EpigenomeTracks,
    map_loop_anchors,
    read_cell_type_signals,
    read_epigenome_tracks,
)
from pipelines.readers.files import require_unique_names
from pipelines.readers.variants import require_shared_chromosome
from warehouse.common.errors import InterlociError

MAX_TRACKS = 250
# A chromatin state that covers more of its file's bases is background, and is not displayed.
_MAX_DISPLAYED_STATE_FRACTION = 0.25
_MIN_DISPLAYED_QUANTILE = 0.9  # of a track's values


def read_annotations(
    section: FineMappingSection,
    directory: Path,
    build: str | None,
    chromosomes: list[str],
    log_message: Callable[[str], None],
) -> list[EpigenomeTracks]:
    """Return the tracks of each file in `eqtel.annotations`.

    Args:
        section: Names the files.
        directory: The study file's directory.
        build: The study's `build`.
        chromosomes: The genotypes' chromosomes, of which each file must have at least one.
        log_message: Receives a description of each file.
    """
    annotations = [read_epigenome_tracks(spec, directory, build) for spec in section.annotations]
    for spec, annotation in zip(section.annotations, annotations, strict=True):
        file_chromosomes: set[str] = set()
        for intervals in annotation.features.values():
            file_chromosomes.update(intervals["chrom"].unique())
        require_shared_chromosome(spec.file, file_chromosomes, "the genotypes", chromosomes)
        log_message(
            f"{Path(spec.file).name}: read as {annotation.kind}, in "
            f"{len(annotation.features)} track(s)."
        )
    names = [name for annotation in annotations for name in annotation.features]
    require_unique_names("annotations", names)
    if len(names) > MAX_TRACKS:
        raise InterlociError(
            f"`eqtel.annotations` has {len(names)} tracks, and the limit is {MAX_TRACKS}."
        )
    return annotations


def build_track(intervals: pd.DataFrame, axis: GenomeAxis) -> IntervalTrack:
    """Return `intervals`, with their `value` column if they have one, as a track on `axis`."""
    values = intervals["value"].to_numpy(float) if "value" in intervals else None
    return IntervalTrack.from_intervals(
        axis(intervals, "first_pos"), axis(intervals, "last_pos"), values
    )


def build_loops(anchor_pairs: pd.DataFrame, axis: GenomeAxis) -> ChromatinLoops:
    """Return `anchor_pairs`, the rows of a file of chromatin loops, as loops on `axis`."""
    return ChromatinLoops(map_loop_anchors(axis, anchor_pairs))


def annotate_genes(
    data: CisData,
    annotations: list[EpigenomeTracks],
    cell_type_files: CellTypeFiles | None,
    directory: Path,
    build: str | None,
) -> AnnotatedGenes:
    """Return the genes with everything from which their variants' features are computed.

    Args:
        data: The tested genes and variants.
        annotations: The result of `read_annotations`.
        cell_type_files: The section's `cell_types`, if any.
        directory: The study file's directory.
        build: The study's `build`.
    """
    axis, tracks, loops = data.axis, {}, {}
    for annotation in annotations:
        for name, rows in annotation.features.items():
            if annotation.kind == "loops":
                loops[name] = build_loops(rows, axis)
            else:
                tracks[name] = build_track(rows, axis)
    cell_types = None
    if cell_type_files:
        cell_types = _read_cell_type_profiles(data, cell_type_files, directory, build)
    return AnnotatedGenes(
        data.cis, axis(data.variants), axis(data.genes, "tss"), tracks, loops, cell_types
    )


def _read_cell_type_profiles(
    data: CisData, files: CellTypeFiles, directory: Path, build: str | None
) -> CellTypeProfiles:
    regions, signals, expression = read_cell_type_signals(
        files.accessibility, files.expression, directory, build
    )
    gene_expression = None if expression is None else _align_expression(expression, data.genes)
    starts, ends = data.axis(regions, "first_pos"), data.axis(regions, "last_pos")
    order = np.argsort(starts)
    return CellTypeProfiles(starts[order], ends[order], signals.to_numpy()[order], gene_expression)


def _align_expression(expression: pd.DataFrame, genes: pd.DataFrame) -> FloatArray:
    """Return each gene's row of `expression`, matched by ID or else by symbol, or NaN."""
    gene_ids = genes["gene"].str.upper()
    symbols = genes["symbol"].astype("str").str.upper()
    names = gene_ids.where(gene_ids.isin(expression.index), symbols)
    if not names.isin(expression.index).any():
        raise InterlociError(
            "`eqtel.cell_types.expression`: its first column names none of the genes. Use the "
            "IDs of `eqtel.expression`, or gene symbols."
        )
    return expression.reindex(names).to_numpy()


def iter_displayed_tracks(
    annotations: list[EpigenomeTracks], genes: pd.DataFrame, flank_bp: float
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `eqtel_tracks`: each track's strongest intervals near some genes.

    Args:
        annotations: The result of `read_annotations`. Loops are not displayed.
        genes: Has columns `chrom` and `tss`.
        flank_bp: The maximum distance from a transcription start site.
    """
    start_sites = genes.assign(first_pos=genes["tss"], last_pos=genes["tss"], name="")
    for annotation in annotations:
        if annotation.kind == "loops":
            continue
        lengths = {
            name: (intervals["last_pos"] - intervals["first_pos"]).sum()
            for name, intervals in annotation.features.items()
        }
        max_state_length = _MAX_DISPLAYED_STATE_FRACTION * sum(lengths.values())
        for name, intervals in annotation.features.items():
            if annotation.kind == "states" and lengths[name] > max_state_length:
                continue
            values = intervals["value"]
            strongest = intervals[values >= values.quantile(_MIN_DISPLAYED_QUANTILE)]
            strongest = strongest.drop_duplicates(["chrom", "first_pos", "last_pos"])
            is_near = find_nearest_features(strongest, start_sites)["gap"] <= flank_bp
            yield strongest[is_near].assign(track=name)
