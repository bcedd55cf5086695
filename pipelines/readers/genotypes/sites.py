"""Code shared by the formats that are streamed one site at a time: VCF, BGEN and HapMap."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, compress, islice, zip_longest
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from compute.calls import MISSING_DOSAGE, Calls
from compute.core.arrays import BoolArray, DosageArray, IntArray
from pipelines.readers.genotypes.base import OpenGenotypeFile, ReadRequest, build_variant_table
from pipelines.readers.genotypes.spool import spool_blocks

IMPUTATION_QUALITY_KEYS = ("R2", "DR2", "INFO")  # the INFO keys of Minimac, Beagle and IMPUTE

DOSAGE_TOLERANCE = 0.01  # rounded dosages can add up to slightly more than the ploidy
_BLOCK_CALL_COUNT = 1 << 21
_MAX_BLOCK_SITES = 10_000

SiteT = TypeVar("SiteT")
VariantRow = tuple[str, str, int, str, str, float | None]  # the arguments of `build_variant_table`


@dataclass(frozen=True)
class SiteRecord:
    """One site, which may have several effect alleles.

    Attributes:
        id: The site's ID.
        chrom: The chromosome, as the file names it.
        pos: The 1-based position.
        other_allele: The reference allele.
        effect_alleles: The alleles that are counted.
        dosages: Copies as the file counts them, shape (n_effect_alleles, n_samples).
        ploidy: Shape (n_samples,), or None if every sample is diploid.
        info: The imputation quality score of each effect allele, if the site has any.
    """

    id: str
    chrom: str
    pos: int
    other_allele: str
    effect_alleles: Sequence[str]
    dosages: DosageArray
    ploidy: NDArray[np.integer] | None
    info: Sequence[float] = ()


@dataclass(frozen=True)
class SiteBlock:
    """The variants of some sites, with one variant per effect allele.

    Attributes:
        variants: A result of `build_variant_table`.
        calls: Their genotypes. Haploid calls are coded 0 or 2, as in PLINK.
        site_indices: Each variant's site, numbered within a batch of the file's sites.
        is_haploid: Whether every call is haploid or missing.
        polyploid_count: The number of sites that are omitted, since a sample's ploidy exceeds 2.
    """

    variants: pa.Table
    calls: Calls
    site_indices: IntArray
    is_haploid: bool
    polyploid_count: int = 0

    def merge(self, other: "SiteBlock") -> "SiteBlock":
        """Return the variants of this block and of `other`, from one batch, in the file's order."""
        site_indices = np.concatenate([self.site_indices, other.site_indices])
        order = np.argsort(site_indices, kind="stable")
        return SiteBlock(
            pa.concat_tables([self.variants, other.variants]).take(order),
            Calls.concatenate([self.calls, other.calls])[order],
            site_indices[order],
            self.is_haploid and other.is_haploid,
            self.polyploid_count + other.polyploid_count,
        )


def build_diploid_block(
    variants: Mapping[int, VariantRow], codes: NDArray[np.uint16], is_decoded: BoolArray
) -> SiteBlock:
    """Collect the biallelic, diploid sites that a fast decoder has accepted.

    Args:
        variants: By site index, each site that it tried.
        codes: Their dosages in the encoding of `Calls`, shape (n_sites, n_samples).
        is_decoded: Whether each of those rows is valid.
    """
    codes = codes if is_decoded.all() else codes[is_decoded]
    return SiteBlock(
        _tabulate_variants(list(compress(variants.values(), is_decoded))),
        Calls(codes.view(np.uint8), codes.shape[1]).to_narrowest_encoding(),
        np.array(list(variants), np.int64)[is_decoded],
        is_haploid=bool(codes.min(initial=MISSING_DOSAGE) == MISSING_DOSAGE),
    )


def pack_sites(request: ReadRequest, sites: Mapping[int, SiteRecord]) -> SiteBlock:
    """Pack the dosages of some sites.

    Args:
        request: The file, for messages.
        sites: At least one site, by site index.

    Raises:
        InterlociError: If a dosage is out of range.
    """
    kept = {
        index: site
        for index, site in sites.items()
        if site.ploidy is None or site.ploidy.max() <= 2
    }
    variants = _describe_variants(kept.values())
    no_dosages = next(iter(sites.values())).dosages[:0]
    dosages = np.concatenate([no_dosages, *map(_to_diploid_scale, kept.values())])
    return SiteBlock(
        variants,
        _pack_dosages(request, dosages, variants),
        np.array([index for index, site in kept.items() for _ in site.effect_alleles], np.int64),
        is_haploid=all(map(_is_haploid_site, kept.values())),
        polyploid_count=len(sites) - len(kept),
    )


def iter_site_blocks(
    request: ReadRequest, sites: Iterable[SiteRecord], sample_count: int
) -> Iterator[SiteBlock]:
    """Pack a stream of `sites`, each with `sample_count` samples, from the file of `request`."""
    for batch in iter_site_batches(sites, sample_count):
        yield pack_sites(request, dict(enumerate(batch)))


def spool_sites(
    request: ReadRequest, format: str, samples: pd.DataFrame, blocks: Iterable[SiteBlock]
) -> OpenGenotypeFile:
    """Write streamed sites to a temporary file, with a note of any that are omitted.

    Args:
        request: The file, the scratch directory and the time limit.
        format: A description of the format.
        samples: The file's sample table.
        blocks: The file's sites.

    Raises:
        InterlociError: If no variant remains.
    """
    variant_tables: list[pa.Table] = []
    polyploid_count = 0
    is_haploid = True

    def iter_call_blocks() -> Iterator[Calls]:
        nonlocal polyploid_count, is_haploid
        nonempty_blocks = (block for block in blocks if len(block.calls) or block.polyploid_count)
        for block in request.budget.limit_items(nonempty_blocks):
            polyploid_count += block.polyploid_count
            is_haploid = is_haploid and block.is_haploid
            if len(block.calls):
                variant_tables.append(block.variants)
                yield block.calls

    read_rows = spool_blocks(iter_call_blocks(), request.scratch_directory)
    note = f"{polyploid_count:,} sites have samples with a ploidy above 2, and are left out."
    if not variant_tables:
        raise request.file.make_error(note if polyploid_count else "there are no variants.")
    return OpenGenotypeFile(
        format,
        samples,
        pa.concat_tables(variant_tables),
        read_rows,
        is_haploid=is_haploid,
        notes=[note] if polyploid_count else [],
    )


def iter_site_batches(sites: Iterable[SiteT], sample_count: int) -> Iterator[list[SiteT]]:
    """Group `sites`, each with `sample_count` samples, into batches of a few megabytes."""
    block_size = min(max(_BLOCK_CALL_COUNT // sample_count, 1), _MAX_BLOCK_SITES)
    remaining_sites = iter(sites)
    while block := list(islice(remaining_sites, block_size)):
        yield block


def _describe_variants(sites: Iterable[SiteRecord]) -> pa.Table:
    rows = [
        (site.id, site.chrom, site.pos, allele, site.other_allele, info)
        for site in sites
        for allele, info in zip_longest(site.effect_alleles, site.info)
    ]
    return _tabulate_variants(rows)


def _tabulate_variants(rows: Sequence[VariantRow]) -> pa.Table:
    return build_variant_table(*(zip(*rows, strict=True) if rows else [()] * 6))


def _is_haploid_site(site: SiteRecord) -> bool:
    is_missing = np.isnan(site.dosages[0])  # a missing call is often `./.` whatever the ploidy
    if site.ploidy is None:
        return bool(is_missing.all())
    return bool((is_missing | (site.ploidy == 1)).all())


def _to_diploid_scale(site: SiteRecord) -> DosageArray:
    if site.ploidy is None:
        return site.dosages
    return np.where(site.ploidy == 1, 2 * site.dosages, site.dosages)


def _pack_dosages(request: ReadRequest, dosages: DosageArray, variants: pa.Table) -> Calls:
    is_invalid = ((dosages < -DOSAGE_TOLERANCE) | (dosages > 2 + DOSAGE_TOLERANCE)).any(axis=1)
    if is_invalid.any():
        variant = variants.slice(int(np.argmax(is_invalid)), 1).to_pylist()[0]
        raise request.file.make_error(
            f"at {variant['chrom']}:{variant['pos']}, a dosage is negative or above its sample's "
            "ploidy. Write a missing dosage as `.`, or use the hard calls with `field: GT`."
        )
    return Calls.from_dosages(dosages.clip(0, 2))


@cache
def build_allele_count_matrix(allele_count: int, ploidy: int, *, is_phased: bool) -> np.ndarray:
    """Return the copies of each allele that each stored probability stands for.

    Args:
        allele_count: The number of alleles at the site.
        ploidy: The sample's ploidy.
        is_phased: Whether the probabilities are of each haplotype's allele, or of genotypes.
    """
    if is_phased:
        return np.tile(np.eye(allele_count), (ploidy, 1))
    # BGEN and VCF order genotypes by their last allele, then by their first.
    genotypes = sorted(
        combinations_with_replacement(range(allele_count), ploidy),
        key=lambda genotype: genotype[::-1],
    )
    return np.array([np.bincount(genotype, minlength=allele_count) for genotype in genotypes])
