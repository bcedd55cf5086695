"""Transcription factor motifs in JASPAR's formats, and sequences from a reference FASTA file."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from compute.core.arrays import ByteArray, FloatArray
from compute.eqtel.motifs import BASES, MOTIF_FLANK_BP
from pipelines.readers.files import InputFile
from pipelines.readers.variants import map_batch_chromosomes

_UNKNOWN_BASE_CODE = 4


def _encode_base(character: str) -> int:
    index = BASES.find(character.upper()[0])
    return _UNKNOWN_BASE_CODE if index < 0 else index


# Maps a byte to the index of its base in ACGT, in either letter case, or to 4 for any other byte.
BASE_CODES = np.array([_encode_base(chr(byte)) for byte in range(256)], np.uint8)


def read_motifs(file: InputFile) -> dict[str, FloatArray]:
    """Read position frequency matrices.

    Args:
        file: Records that start with `>NAME`, and have one row per base or one per position.

    Returns:
        The counts of A, C, G and T by motif name, shape (n_positions, 4).

    Raises:
        InterlociError: If a motif is malformed or too long, or its name is repeated.
    """
    motifs = {}
    for line_number, name, lines in _iter_records(file):
        counts = _parse_motif_counts(lines)
        is_valid = (
            counts.shape[1:] == (4,) and len(counts) <= MOTIF_FLANK_BP and (counts >= 0).all()
        )
        if not is_valid or name in motifs:
            raise file.make_error(
                f"the motif `{name}` needs a unique name, and counts of A, C, G and T at up to "
                f"{MOTIF_FLANK_BP} positions.",
                line=line_number,
            )
        motifs[name] = counts
    return motifs


def _parse_motif_counts(lines: list[str]) -> FloatArray:
    """Return one row per position, or an empty array if the lines are not a numeric matrix."""
    rows = [re.sub(r"[\[\]|:,]", " ", line).split() for line in lines]
    base_labels = ""
    for row in rows:
        if row and row[0].upper() in BASES:
            base_labels += row.pop(0).upper()
    try:
        counts = np.array(rows, float)
    except ValueError:
        return np.empty(0)
    has_row_per_base = (
        counts.ndim == 2 and len(counts) == 4 and (base_labels or counts.shape[1] != 4)
    )
    return counts[np.argsort(list(base_labels or BASES))].T if has_row_per_base else counts


def read_flanking_sequences(
    file: InputFile, variants: pd.DataFrame, build: str | None
) -> ByteArray:
    """Read the reference sequence around each variant, in the form that the motif scan takes.

    Args:
        file: A FASTA file with one record per chromosome.
        variants: The columns `chrom` and `pos`, which is 1-based.
        build: The genome build, which decides the standard chromosome names.

    Returns:
        Values of `BASE_CODES`, centred on each variant; shape (n_variants, 2 * flank + 1). Bases
        that the file does not cover are unknown.
    """
    window_length = 2 * MOTIF_FLANK_BP + 1
    padding = "N" * MOTIF_FLANK_BP
    sequences = np.full((len(variants), window_length), BASE_CODES[ord("N")])
    seen_contigs: set[str] = set()
    for _, header, lines in _iter_records(file):
        contig = header.partition(" ")[0]
        chrom = map_batch_chromosomes(file, [contig], seen_contigs, build)[contig]
        is_on_chromosome = (variants["chrom"] == chrom).to_numpy()
        if is_on_chromosome.any():
            padded_sequence = np.frombuffer("".join([padding, *lines, padding]).encode(), np.uint8)
            # With the padding, a variant's 0-based position is the start of its window.
            window_starts = variants["pos"].to_numpy()[is_on_chromosome, None] - 1
            indices = window_starts + np.arange(window_length)
            sequences[is_on_chromosome] = BASE_CODES[padded_sequence.take(indices, mode="clip")]
    return sequences


def _iter_records(file: InputFile) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the line number and text of each `>` header, and the lines below it."""
    header_line, header = 0, ""
    lines: list[str] = []
    with file.open_text() as stream:
        for line_number, raw_line in enumerate(stream, start=1):
            line = raw_line.strip("\ufeff \t\r\n")
            if line.startswith(">"):
                if header_line:
                    yield header_line, header, lines
                header_line, header, lines = line_number, " ".join(line[1:].split()), []
            elif header_line and line and not line.startswith("#"):
                lines.append(line)
    if not header_line:
        raise file.make_error("no line starts with `>`, as each of its records should.")
    yield header_line, header, lines
