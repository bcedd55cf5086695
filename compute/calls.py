"""`Calls`, the packed, variant-major representation of a block of genotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import ByteArray, DosageArray

MISSING_CALL = 3  # the 2-bit code of a missing hard call
DOSAGE_SCALE = 30_000  # represents a dosage with four decimals exactly
MISSING_DOSAGE = 0xFFFF  # the 16-bit code of a missing dosage
_CALLS_PER_ROUNDING_TILE = 1 << 18
_INTEGER_DOSAGE_CODES = np.array([0, DOSAGE_SCALE, 2 * DOSAGE_SCALE, MISSING_DOSAGE], ">u2").view(
    np.uint16
)

# Lookup tables for unpacking: the four hard calls in each byte, and the dosage of each 16-bit code.
_BYTE_TO_CODES = (np.arange(256)[:, None] >> np.array([0, 2, 4, 6])) & 3
_BYTE_TO_DOSAGES = np.where(_BYTE_TO_CODES == MISSING_CALL, np.nan, _BYTE_TO_CODES).astype(
    np.float32
)
_SCALED_TO_DOSAGE = np.append(np.arange(MISSING_DOSAGE) / DOSAGE_SCALE, np.nan).astype(np.float32)


@dataclass(frozen=True)
class Calls:
    """Effect-allele counts in one of two encodings, which the row width distinguishes.

    A hard call takes two bits, with the first sample in the lowest bits of a byte: 0, 1, 2 or
    `MISSING_CALL`. A dosage takes two bytes, big-endian: the dosage times `DOSAGE_SCALE`, or
    `MISSING_DOSAGE`. `len` counts the variants, and indexing selects variants.

    Attributes:
        packed: The encoded genotypes, shape (n_variants, n_bytes).
        n_samples: The number of samples in each row.
    """

    packed: ByteArray
    n_samples: int

    @classmethod
    def from_codes(cls, codes: NDArray[np.int8]) -> "Calls":
        """Pack hard calls.

        Args:
            codes: Effect-allele counts, shape (n_variants, n_samples). A code whose lowest two
                bits are both set, such as -9, is missing.
        """
        n_variants, n_samples = codes.shape
        n_bytes = (n_samples + 3) // 4
        padded = np.zeros((n_variants, 4 * n_bytes), np.int8)
        np.bitwise_and(codes, 3, out=padded[:, :n_samples])
        words = padded.view("<u4")
        words *= 0x01041040  # one multiplication moves four calls into the top byte
        words >>= 24
        return cls(words.astype(np.uint8), n_samples)

    @classmethod
    def from_dosages(cls, dosages: NDArray[np.floating]) -> "Calls":
        """Pack dosages, as hard calls if all of them are integers.

        Args:
            dosages: Effect-allele dosages from 0 to 2, shape (n_variants, n_samples). NaN is
                missing.

        Raises:
            ValueError: If a dosage is below 0 or above 2.
        """
        if (dosages < 0).any() or (dosages > 2).any():
            raise ValueError(
                "Dosages must lie between 0 and 2. Use NaN in `dosages` for a missing genotype."
            )
        filled = np.fmin(dosages, MISSING_CALL)
        codes = filled.astype(np.int8)
        if (codes == filled).all():
            return cls.from_codes(codes)
        return cls._pack_scaled_dosages(dosages)

    @classmethod
    def _pack_scaled_dosages(cls, dosages: NDArray[np.floating]) -> "Calls":
        scaled = np.fmin(np.rint(dosages * DOSAGE_SCALE), MISSING_DOSAGE)
        return cls(scaled.astype(">u2", order="C").view(np.uint8), dosages.shape[1])

    @classmethod
    def concatenate(cls, blocks: Sequence["Calls"]) -> "Calls":
        """Stack blocks of variants. The result holds dosages if any block does.

        Args:
            blocks: At least one block. All must have the same samples.
        """
        if not all(block.is_hard_called for block in blocks):
            blocks = [
                cls._pack_scaled_dosages(block.to_dosages()) if block.is_hard_called else block
                for block in blocks
            ]
        return cls(np.concatenate([block.packed for block in blocks]), blocks[0].n_samples)

    @property
    def is_hard_called(self) -> bool:
        """Whether the encoding is 2-bit hard calls rather than 16-bit dosages."""
        return self.packed.shape[1] < 2 * self.n_samples

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, variants: slice | NDArray[np.integer]) -> "Calls":
        return Calls(self.packed[variants], self.n_samples)

    def to_hard_calls(self) -> "Calls":
        """Round each dosage to the nearest allele count."""
        if self.is_hard_called:
            return self
        packed = np.empty((len(self), (self.n_samples + 3) // 4), np.uint8)
        tile_size = max(_CALLS_PER_ROUNDING_TILE // self.n_samples, 1)
        for start in range(0, len(self), tile_size):
            scaled = self[start : start + tile_size].to_dosage_codes().view(">u2").astype(np.uint16)
            codes = (scaled > DOSAGE_SCALE // 2).view(np.int8)  # a tie rounds to an even count
            codes += (scaled >= 3 * DOSAGE_SCALE // 2).view(np.int8)
            codes += (scaled == MISSING_DOSAGE).view(np.int8)
            packed[start : start + tile_size] = Calls.from_codes(codes).packed
        return Calls(packed, self.n_samples)

    def to_narrowest_encoding(self) -> "Calls":
        """Return the same genotypes, as hard calls if every dosage is an integer."""
        if self.is_hard_called:
            return self
        codes = self.to_dosage_codes()
        zero, one, two, missing = _INTEGER_DOSAGE_CODES
        for rows in (codes[:1], codes):  # imputed data usually fails in its first row
            if not ((rows == zero) | (rows == one) | (rows == two) | (rows == missing)).all():
                return self
        return self.to_hard_calls()

    def to_dosage_codes(self) -> NDArray[np.uint16]:
        """Return the bytes of dosages as contiguous 16-bit integers, still big-endian."""
        return np.ascontiguousarray(self.packed).view(np.uint16)

    def to_dosages(self) -> DosageArray:
        """Unpack to shape (n_variants, n_samples), with NaN for a missing genotype."""
        if not self.is_hard_called:
            return _SCALED_TO_DOSAGE.take(np.ascontiguousarray(self.packed).view(">u2"))
        by_byte = _BYTE_TO_DOSAGES.take(self.packed, axis=0)
        return by_byte.reshape(len(self), 4 * self.packed.shape[1])[:, : self.n_samples]

    def to_words(self, *, copy: bool = True) -> NDArray[np.uint64]:
        """Return the packed rows, padded with zeros to whole 64-bit words.

        Args:
            copy: If false, the result is a view wherever the rows need no padding.
        """
        n_bytes = self.packed.shape[1]
        if not copy and n_bytes % 8 == 0 and self.packed.flags.carray:
            return self.packed.view(np.uint64)
        n_words = (n_bytes + 7) // 8
        padded = np.empty((len(self), 8 * n_words), np.uint8)
        padded[:, :n_bytes] = self.packed
        padded[:, n_bytes:] = 0
        return padded.view(np.uint64)

    def iter_transposed(self) -> Iterator["Calls"]:
        """Yield the transpose in blocks of a few megabytes, for files with one row per sample."""
        columns_per_block = 4 * max((1 << 20) // len(self), 1)
        bits_per_call = 2 if self.is_hard_called else 16
        for start in range(0, self.n_samples, columns_per_block):
            stop = start + columns_per_block
            packed = self.packed[:, start * bits_per_call // 8 : stop * bits_per_call // 8]
            block = Calls(packed, min(columns_per_block, self.n_samples - start))
            yield Calls.from_dosages(block.to_dosages().T)
