"""Decoding of the cells of a genotype matrix into dosages and alleles."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from compute.core.arrays import DosageArray, IntArray
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.numbers import MISSING_TOKENS, parse_numbers

_INVALID_DOSAGE = -1
_NUMERIC_ALLELE_PAIR = ("1", "0")  # the allele names when no code supplies any
_MAX_INVALID_CELLS_PER_BATCH = 1000  # distinct cells


@dataclass(frozen=True)
class GenotypeCode:
    """The meaning of a code: `dosage` copies of `effect_allele`, as opposed to `other_allele`."""

    dosage: float
    effect_allele: str
    other_allele: str


CodeTable = Mapping[str, GenotypeCode | None]  # None is a missing call


def _define_codes(
    effect_allele: str, other_allele: str, *codes: str
) -> dict[str, GenotypeCode | None]:
    """Give `codes` the dosages 0, 1 and so on."""
    return {
        code: GenotypeCode(dosage, effect_allele, other_allele) for dosage, code in enumerate(codes)
    }


STANDARD_CROSS_CODES: dict[str, GenotypeCode | None] = {
    # Backcrosses, intercrosses and inbred lines.
    **_define_codes("B", "A", "A", "H", "B"),
    **_define_codes("B", "A", "AA", "AB", "BB"),
    "BA": GenotypeCode(1, "B", "A"),
    # JoinMap's full-sib families. Their partially informative calls are missing.
    **_define_codes("m", "l", "ll", "lm"),
    **_define_codes("p", "n", "nn", "np"),
    **_define_codes("k", "h", "hh", "hk", "kk"),
    **dict.fromkeys(("h-", "k-", "U")),
}


def build_code_table(dosages: Mapping[str, float | None]) -> CodeTable:
    """Build a code table whose alleles are named after the codes of highest and lowest dosage.

    Args:
        dosages: The study's `codes` option: each code's dosage, or None for a missing call.
    """
    ranked = sorted((dosage, code) for code, dosage in dosages.items() if dosage is not None)
    alleles = [ranked[-1][1], ranked[0][1]] if ranked else ["", ""]
    if all(len(allele) == 2 and allele[0] == allele[1] for allele in alleles):  # BB and AA
        alleles = [allele[0] for allele in alleles]
    return {
        code: None if dosage is None else GenotypeCode(dosage, *alleles)
        for code, dosage in dosages.items()
    }


@dataclass
class CallDecoder:
    """Converts the cells of one table to dosages, and counts the invalid cells.

    Attributes:
        table: The table, for its decimal mark and for messages.
        codes: The meaning of each cell. If None, cells are numeric dosages; if the cells prove to
            be non-numeric, this becomes `STANDARD_CROSS_CODES`.
        max_observed_dosage: The highest dosage so far.
        min_observed_dosage: The lowest dosage so far.
        allele_pairs: The distinct pairs of effect allele and other allele so far.
    """

    table: InputTable
    codes: CodeTable | None
    max_observed_dosage: float = 0
    min_observed_dosage: float = 2
    allele_pairs: list[tuple[str, str]] = field(default_factory=lambda: [_NUMERIC_ALLELE_PAIR])
    _invalid_counts: Counter[str] = field(default_factory=Counter)
    _first_invalid_line: int | None = None

    @property
    def max_possible_dosage(self) -> float:
        """The highest dosage of any code or, without codes, of any cell so far."""
        code_dosages = (code.dosage for code in (self.codes or {}).values() if code)
        return max(code_dosages, default=self.max_observed_dosage)

    def decode_calls(
        self, rows: RowBatch, columns: list[int], *, sample_axis: int
    ) -> tuple[DosageArray, IntArray]:
        """Decode a batch. Invalid cells become NaN, and are reported by `require_valid_calls`.

        Args:
            rows: Rows of the table.
            columns: The indices of the columns that hold calls.
            sample_axis: 0 if each row is a sample, or 1 if each column is.

        Returns:
            The dosages, shape (n_rows, len(columns)); and each marker's index in `allele_pairs`.
        """
        distinct_cells, cell_indices = rows.encode_cells()
        cell_indices = cell_indices[:, columns]
        counts = np.bincount(cell_indices.ravel(), minlength=len(distinct_cells))
        used = np.flatnonzero(counts)
        dosages = np.full(len(distinct_cells), np.nan, np.float32)
        pair_indices = np.zeros(len(distinct_cells), np.int8)
        dosages[used], pair_indices[used] = self._decode_distinct_cells(distinct_cells.take(used))
        is_invalid = dosages == _INVALID_DOSAGE
        for index in np.flatnonzero(is_invalid)[:_MAX_INVALID_CELLS_PER_BATCH]:
            self._invalid_counts[distinct_cells[index].as_py()] += int(counts[index])
            if not self._first_invalid_line:
                row_has_cell = (cell_indices == index).any(axis=1)
                self._first_invalid_line = int(rows.line_numbers[row_has_cell][0])
        dosages[is_invalid] = np.nan
        self.min_observed_dosage = np.fmin.reduce(dosages, initial=self.min_observed_dosage)
        self.max_observed_dosage = np.fmax.reduce(dosages, initial=self.max_observed_dosage)
        return dosages[cell_indices], pair_indices[cell_indices].max(axis=sample_axis, initial=0)

    def _decode_distinct_cells(self, cells: pa.Array) -> tuple[np.ndarray, list[int] | int]:
        """Return each cell's dosage, and its index in `allele_pairs`."""
        if self.codes is None:
            numbers = parse_numbers(cells, self.table.decimal)
            values = numbers.values
            has_numbers = self.max_observed_dosage > 0 or not np.isnan(values).all()
            if has_numbers or not numbers.is_invalid.any():
                is_invalid = numbers.is_invalid | numbers.is_ambiguous | (values < 0) | (values > 2)
                return np.where(is_invalid, _INVALID_DOSAGE, values), 0
            self.codes = STANDARD_CROSS_CODES
        codes = _look_up_codes(cells.to_pylist(), self.codes)
        pairs = [
            (code.effect_allele, code.other_allele) if code else _NUMERIC_ALLELE_PAIR
            for code in codes
        ]
        self.allele_pairs = list(dict.fromkeys([*self.allele_pairs, *pairs]))
        dosages = np.array([code.dosage if code else np.nan for code in codes])
        return dosages, [self.allele_pairs.index(pair) for pair in pairs]

    def require_valid_calls(self) -> None:
        """Check the calls after the last batch.

        Raises:
            InterlociError: If a cell was invalid, or numeric calls ranged from 1 to 2, which
                suggests that they are codes and not dosages.
        """
        if self._invalid_counts:
            most_common = self._invalid_counts.most_common(8)
            listed = ", ".join(f"{cell[:20]!r} ({count:,})" for cell, count in most_common)
            expected = "among the codes" if self.codes else "dosages from 0 to 2"
            raise self.table.file.make_error(
                f"{self._invalid_counts.total():,} calls are not {expected}. Give every code's "
                "dosage, as in `codes: {A: 0, H: 1, B: 2, U: null}`, where null is a missing call.",
                line=self._first_invalid_line,
                private=f"Found {listed}.",
            )
        if self.codes is None and (self.min_observed_dosage, self.max_observed_dosage) == (1, 2):
            raise self.table.file.make_error(
                "its calls are 1 and 2, with no 0. Say what they mean, as in `codes: {1: 0, 2: 1}`."
            )


def _look_up_codes(cells: list[str], codes: CodeTable) -> list[GenotypeCode | None]:
    """Look up each cell exactly, or else without letter case and a spreadsheet's `.0`."""
    lower_case_codes = {text.lower(): code for text, code in codes.items()}
    if len(lower_case_codes) < len(codes):  # letter case is significant, as in AA, Aa and aa
        lower_case_codes = {}
    fallback_codes = dict.fromkeys((*MISSING_TOKENS, "./.")) | lower_case_codes
    invalid_code = GenotypeCode(_INVALID_DOSAGE, *_NUMERIC_ALLELE_PAIR)
    return [
        codes.get(cell, fallback_codes.get(cell.lower().removesuffix(".0"), invalid_code))
        for cell in cells
    ]
