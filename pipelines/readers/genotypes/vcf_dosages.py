"""The dosages of one VCF record, from its FORMAT fields DS, HDS, GP and GT."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, DosageArray
from compute.genome.chromosomes import is_autosome, map_chromosome_names
from compute.genome.species import HUMAN, make_genome_label
from pipelines.readers.files import InputFile
from pipelines.readers.genotypes.sites import build_allele_count_matrix
from warehouse.common.errors import InterlociError

_FIELDS = ("DS", "HDS", "GP", "GT")  # in order of preference
# Special values in cyvcf2's array of allele indices.
_MISSING_ALLELE = -1
_PLOIDY_PADDING = -2  # the sample has fewer copies than another sample at this site
_UNKNOWN_PLOIDY = 0
_ALL_DIPLOID = np.array(2, np.int8)  # broadcasts over the samples
_ROUNDING_TOLERANCE = 0.01


@dataclass
class DosageParser:
    """Reads the dosages of consecutive records of one file.

    Attributes:
        file: The file, for messages.
        field: The option `field`. By default, a sample's dosage is from the first field with one.
    """

    file: InputFile
    field: str | None
    # Whether the file has written `.` instead of `./.` for a diploid sample.
    _abbreviates_missing_calls: bool = False

    def parse_record(self, record: Any) -> tuple[DosageArray, np.ndarray | None]:
        """Return the copies of each ALT, shape (n_alts, n_samples), and each sample's ploidy.

        A ploidy of None means that every sample is diploid.

        Args:
            record: A record from cyvcf2.

        Raises:
            InterlociError: If the record lacks a usable field, or has an invalid one.
        """
        parsed = _Record(self.file, record)
        fields = [name for name in _FIELDS if name in parsed.fields]
        if self.field:
            # PLINK 2 omits a dosage that equals the hard call, so GT completes any field.
            is_present = self.field in fields
            fields = [name for name in fields if is_present and name in (self.field, "GT")]
        elif parsed.alt_count > 1 and "HDS" in fields:
            fields.remove("HDS")  # it has no standard layout for several ALTs
        if not fields:
            raise self.file.make_error(
                f"the record at {parsed.location} has no {self.field or 'GT or DS'} field. "
                "If these are summary statistics, list the file under `sumstats`."
            )
        dosages, ploidy = parsed.read_field(fields[0])
        for name in fields[1:]:
            is_missing = np.isnan(dosages).any(axis=0)
            if not is_missing.any():
                break
            fallback_dosages, fallback_ploidy = parsed.read_field(name)
            dosages = np.where(is_missing, fallback_dosages, dosages)
            ploidy = np.where(is_missing, fallback_ploidy, ploidy)
        if ploidy is _ALL_DIPLOID:
            return dosages, None
        if not ploidy.all():
            is_unknown = ploidy == _UNKNOWN_PLOIDY
            ploidy = np.where(is_unknown, self._infer_ploidy(parsed, dosages, is_unknown), ploidy)
        return dosages, ploidy

    def _infer_ploidy(self, parsed: "_Record", dosages: DosageArray, is_unknown: BoolArray) -> int:
        """Return the ploidy of the samples whose GT is absent, or is a bare `.`."""
        totals = dosages[:, is_unknown].sum(axis=0)
        if "GT" not in parsed.fields or np.isnan(totals).all():
            return 2
        has_haploids, has_diploids = (parsed.ploidy == 1).any(), (parsed.ploidy == 2).any()
        can_be_haploid = has_haploids or (has_diploids and not parsed.is_autosomal)
        if (totals > 1 + _ROUNDING_TOLERANCE).any() or (has_diploids and not can_be_haploid):
            self._abbreviates_missing_calls = True
        return 1 if can_be_haploid and not self._abbreviates_missing_calls else 2


class _Record:
    """One record, whose fields are parsed on demand."""

    def __init__(self, file: InputFile, record: Any) -> None:
        self._file, self._record = file, record
        self.fields = record.FORMAT
        self.alt_count = len(record.ALT) or 1

    @property
    def location(self) -> str:
        """The chromosome and position, for messages."""
        return f"{self._record.CHROM}:{self._record.POS}"

    @property
    def is_autosomal(self) -> bool:
        """Whether the chromosome is neither named nor numbered like a human sex chromosome."""
        names = map_chromosome_names([self._record.CHROM], make_genome_label(None, HUMAN))
        return bool(is_autosome(pd.Series(names))[0])

    @cached_property
    def _allele_indices(self) -> np.ndarray:
        """The GT field, shape (max_ploidy, n_samples), in which 0 is REF."""
        indices = np.ascontiguousarray(self._record.genotype.array()[:, :-1].T)  # drops the phase
        if indices.max() > self.alt_count:
            raise self._file.make_error(
                f"a call at {self.location} names an allele that the record lacks."
            )
        # PLINK 2 writes the Y chromosome of females to BCF with no copies at all.
        indices[0, indices[0] == _PLOIDY_PADDING] = _MISSING_ALLELE
        return indices

    @cached_property
    def ploidy(self) -> np.ndarray:
        """Each sample's ploidy according to GT, which a bare `.` leaves unknown."""
        indices = self._allele_indices
        if len(indices) == 2 and indices.min() != _PLOIDY_PADDING:
            return _ALL_DIPLOID
        ploidy = (indices != _PLOIDY_PADDING).sum(axis=0, dtype=np.int8)
        if indices[0].min() == _MISSING_ALLELE:
            ploidy[(ploidy == 1) & (indices[0] == _MISSING_ALLELE)] = _UNKNOWN_PLOIDY
        return ploidy

    def read_field(self, name: str) -> tuple[DosageArray, np.ndarray]:
        """Return the dosages that the field `name` gives, and each sample's ploidy."""
        if name == "GT":
            return self._count_alt_alleles(), self.ploidy
        values = self._record.format(name).T
        if values.dtype.kind == "i":  # htslib marks missing integers with the lowest values
            values = np.where(values < np.iinfo(np.int32).min + 8, np.nan, values)
        if values.dtype.kind != "f":
            raise self._make_field_error(name, "numbers, and be declared as Float in the header")
        if name == "GP":
            return self._convert_probabilities(values)
        if name == "HDS":
            return self._sum_haplotype_dosages(values)
        if len(values) != self.alt_count and np.isnan(values).all():
            values = np.full((self.alt_count, values.shape[1]), np.nan, np.float32)
        if len(values) != self.alt_count:
            raise self._make_field_error(name, "a Float for each ALT")
        return values, self.ploidy if "GT" in self.fields else _ALL_DIPLOID

    def _count_alt_alleles(self) -> DosageArray:
        """Return the copies of each ALT in GT. A half-missing call is missing."""
        indices = self._allele_indices
        dosages = np.array(
            [(indices == alt).sum(axis=0, dtype=np.int8) for alt in range(1, self.alt_count + 1)],
            np.float32,
        )
        dosages[:, (indices == _MISSING_ALLELE).any(axis=0)] = np.nan
        return dosages

    def _sum_haplotype_dosages(self, values: np.ndarray) -> tuple[DosageArray, np.ndarray]:
        if self.alt_count > 1:
            raise self._make_field_error("HDS", "dosages of one ALT")
        ploidy = np.isfinite(values).sum(axis=0)
        is_complete = ploidy > 0
        if "GT" in self.fields:
            is_complete &= ploidy >= self.ploidy
        return np.where(is_complete, np.nansum(values, axis=0), np.nan)[None], ploidy

    def _convert_probabilities(self, values: np.ndarray) -> tuple[DosageArray, np.ndarray]:
        """Return the expected dosages. The number of a sample's values shows its ploidy."""
        if (values > 1 + _ROUNDING_TOLERANCE).any():  # Phred-scaled, as before VCF 4.3
            values = 10 ** (-values / 10)
        value_counts, totals = np.isfinite(values).sum(axis=0), np.nansum(values, axis=0)
        dosages = np.full((self.alt_count, len(totals)), np.nan, np.float32)
        ploidy = np.full(len(totals), _UNKNOWN_PLOIDY)
        for copy_count in (1, 2):
            design = build_allele_count_matrix(self.alt_count + 1, copy_count, is_phased=False)
            is_used = (value_counts == len(design)) & (totals > 0)  # all zeros mean missing
            if is_used.any():
                probabilities = values[: len(design), is_used] / totals[is_used]
                dosages[:, is_used] = design[:, 1:].T @ probabilities
                ploidy[is_used] = copy_count
        if "GT" in self.fields:
            # A site with a polyploid sample is omitted, whatever its probabilities.
            ploidy = np.where(self.ploidy > 2, self.ploidy, ploidy)
        if (values < 0).any() or ((totals > 0) & (ploidy == _UNKNOWN_PLOIDY)).any():
            raise self._make_field_error("GP", "a probability for each possible genotype")
        return dosages, ploidy

    def _make_field_error(self, name: str, expected: str) -> InterlociError:
        remedy = " To use the hard calls, set `field: GT`." if "GT" in self.fields else ""
        return self._file.make_error(f"at {self.location}, {name} should hold {expected}.{remedy}")
