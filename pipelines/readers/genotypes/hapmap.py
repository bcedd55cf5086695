"""HapMap tables, as TASSEL, GAPIT and rMVP use them. The second of `alleles` is counted."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from pipelines.readers.files import format_examples
from pipelines.readers.genotypes.base import OpenGenotypeFile, ReadRequest
from pipelines.readers.genotypes.sites import SiteRecord, iter_site_blocks, spool_sites
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.opening import open_table

_ID, _ALLELES, _CHROM, _POS, _STRAND, _ASSEMBLY = range(6)
_DESCRIPTION_COLUMN_COUNT = 11
_SYMBOLS = "NACGTDI+-"  # a call is stored as the indices of its two alleles in this string
_MISSING, _DELETION = _SYMBOLS.index("N"), _SYMBOLS.index("-")
# Calls that are not spelled as their alleles: IUPAC's heterozygotes, TASSEL's, and missing calls.
_CALL_SYNONYMS = {
    "R": "AG",
    "Y": "CT",
    "S": "CG",
    "W": "AT",
    "K": "GT",
    "M": "AC",
    "0": "+-",
    **dict.fromkeys(("", ".", "..", "?", "??", "00", "XX", "NA"), "NN"),
}


def read_hapmap(request: ReadRequest) -> OpenGenotypeFile:
    """Stream a HapMap table into a temporary file of packed calls.

    Args:
        request: Its `file` is the table, whose calls have two letters or one IUPAC code.
    """
    table = open_table(request.file)
    names = table.column_names
    if len(names) <= _DESCRIPTION_COLUMN_COUNT or normalize_name(names[_ALLELES]) != "alleles":
        raise request.file.make_error(
            "a HapMap header has 11 columns, from `rs#` and `alleles` to `QCcode`, and then one "
            "for each sample.",
            line=table.header.line,
        )
    sample_ids = names[_DESCRIPTION_COLUMN_COUNT:]
    samples = build_sample_table(
        request.file, sample_ids, line_numbers=np.full(len(sample_ids), table.header.line)
    )
    genotypes = spool_sites(
        request, "HapMap", samples, iter_site_blocks(request, _iter_sites(table), len(samples))
    )
    assemblies = pc.unique(table.read_first_batch().get_text(_ASSEMBLY)).to_pylist()
    return replace(genotypes, header=" ".join(assemblies))


def _iter_sites(table: InputTable) -> Iterator[SiteRecord]:
    for batch in table.iter_batches():
        rows = batch.drop_total_rows(_ID)
        ids, declared_alleles, chroms = (
            rows.get_text(column).to_pylist() for column in (_ID, _ALLELES, _CHROM)
        )
        positions = rows.get_numbers(_POS, integer=True)
        for row, calls in enumerate(_decode_calls(rows)):
            declared = _parse_declared_alleles(declared_alleles[row])
            is_missing = (calls == _MISSING).any(axis=0)
            if _DELETION not in declared:  # `-` is a missing call unless it is an allele here
                is_missing |= (calls == _DELETION).any(axis=0)
            other_allele, *effect_alleles = _order_alleles(declared, calls[:, ~is_missing])
            dosages = np.array([(calls == allele).sum(axis=0) for allele in effect_alleles], "f4")
            dosages[:, is_missing] = np.nan
            is_placed = positions[row] >= 0
            yield SiteRecord(
                ids[row],
                chroms[row] if is_placed else UNPLACED_CHROMOSOME,
                int(positions[row]) if is_placed else 0,
                _SYMBOLS[other_allele],
                [_SYMBOLS[allele] for allele in effect_alleles],
                dosages,
                None,
            )


def _decode_calls(rows: RowBatch) -> NDArray[np.int8]:
    """Return indices into `_SYMBOLS`, shape (n_rows, 2, n_samples)."""
    distinct_cells, cell_indices = rows.encode_cells()
    cell_indices = cell_indices[:, _DESCRIPTION_COLUMN_COUNT:]
    allele_pairs = np.zeros((2, len(distinct_cells)), np.int8)
    for index in np.flatnonzero(np.bincount(cell_indices.ravel())):
        cell = distinct_cells[index].as_py()
        call = re.sub(r"[/|]", "", cell.upper())
        call = _CALL_SYNONYMS.get(call, call * 2 if len(call) == 1 else call)
        if len(call) != 2 or not set(call) <= set(_SYMBOLS):
            raise rows.table.file.make_error(
                "a call is neither two alleles (AG), an IUPAC code (R), nor missing (NN). For "
                "numeric calls, keep only the columns `rs#`, `chrom` and `pos` before the samples, "
                "and set `format: matrix`.",
                line=int(rows.line_numbers[(cell_indices == index).any(axis=1)][0]),
                private=f"Found {format_examples([cell])}.",
            )
        allele_pairs[:, index] = [_SYMBOLS.index(allele) for allele in call]
    return allele_pairs[:, cell_indices].swapaxes(0, 1)


def _parse_declared_alleles(cell: str) -> list[int]:
    symbols = "" if cell.upper() in ("NA", "N/A", "#N/A") else cell.upper()
    return [_SYMBOLS.index(symbol) for symbol in dict.fromkeys(symbols) if symbol in _SYMBOLS[1:]]


def _order_alleles(declared: list[int], calls: NDArray[np.int8]) -> list[int]:
    """Return at least two alleles: those declared, or by frequency if the calls contradict them."""
    counts = np.bincount(calls.ravel(), minlength=len(_SYMBOLS))
    observed = [int(allele) for allele in np.argsort(-counts, kind="stable") if counts[allele]]
    alleles = declared if set(observed) <= set(declared) else observed
    return alleles + [_MISSING] * (2 - len(alleles))
