"""BGEN files, read as dosages. The first allele is the reference, unless `ref` is `last`."""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from bgen import BgenReader

from compute.core.arrays import DosageArray
from pipelines.readers.files import TRUNCATED_MESSAGE, InputFile
from pipelines.readers.genotypes.base import OpenGenotypeFile, ReadRequest
from pipelines.readers.genotypes.bgen_blocks import decode_variant
from pipelines.readers.genotypes.byte_ranges import read_byte_ranges
from pipelines.readers.genotypes.file_sets import list_companion_files
from pipelines.readers.genotypes.sites import (
    SiteBlock,
    SiteRecord,
    VariantRow,
    build_allele_count_matrix,
    build_diploid_block,
    iter_site_batches,
    pack_sites,
    spool_sites,
)
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.samples.plink_tables import extract_plink_samples, read_oxford_sample_table


def read_bgen(request: ReadRequest) -> OpenGenotypeFile:
    """Stream a BGEN file into a temporary file of packed dosages.

    Args:
        request: Its `file` is the `.bgen`.
    """
    try:
        with closing(BgenReader(str(request.file.path), delay_parsing=True)) as reader:
            samples = _read_samples(request, reader)
            with closing(_iter_blocks(request, reader)) as blocks:  # stops its threads first
                return spool_sites(request, "BGEN", samples, blocks)
    except (ValueError, RuntimeError, IndexError, OverflowError):
        raise request.file.make_error(f"this is not BGEN, or {TRUNCATED_MESSAGE}") from None


def _read_samples(request: ReadRequest, reader: Any) -> pd.DataFrame:
    """Take IDs from the `sample` option, or else the BGEN file, or else a companion `.sample`."""
    embedded_ids = list(reader.samples) if reader.header.has_sample_ids else None
    if request.spec.sample:
        sample_files = [request.spec.sample.resolve_file(request.study_directory)]
    else:
        sample_files = list_companion_files(request.file, "bgen")
    if not sample_files:
        if embedded_ids is None:
            raise request.file.make_error(
                "it holds no sample IDs. Name its `.sample` file with `sample`."
            )
        return build_sample_table(request.file, embedded_ids)
    sample_file = sample_files[0]
    samples = _read_sample_file(sample_file, request.file, reader.header.nsamples)
    if embedded_ids and not request.spec.sample:
        # A companion file that agrees with the embedded IDs adds the family IDs and the sex.
        individuals = samples["individual"]
        joined_ids = samples["family"].fillna(individuals) + "_" + individuals
        if embedded_ids not in (individuals.tolist(), joined_ids.tolist()):
            return build_sample_table(request.file, embedded_ids)
    return samples


def _read_sample_file(file: InputFile, bgen: InputFile, sample_count: int) -> pd.DataFrame:
    """Read a `.sample` file as a sample table. With two ID columns, the first is the FID."""
    samples = extract_plink_samples(read_oxford_sample_table(file).read_all_rows())
    if len(samples) != sample_count:
        raise file.make_error(
            f"it should have two header lines, then a full row for each of the "
            f"{sample_count:,} samples in {bgen.label}. It has {len(samples):,}."
        )
    return samples


def _iter_blocks(request: ReadRequest, reader: Any) -> Generator[SiteBlock, None, None]:
    """Decode batches of variants on several threads, and the unusual ones on this thread."""
    header, site_count = reader.header, 0
    decode_batch = partial(_decode_batch, request, header)
    for batch, block in request.executor.map(
        decode_batch, iter_site_batches(reader, header.nsamples)
    ):
        site_count += len(batch)
        remaining = np.setdiff1d(np.arange(len(batch)), block.site_indices).tolist()
        sites = {index: _read_site(request, batch[index]) for index in remaining}
        yield block.merge(pack_sites(request, sites)) if sites else block
    if site_count < header.nvariants:
        raise request.file.make_error(TRUNCATED_MESSAGE)


def _decode_batch(
    request: ReadRequest, header: Any, batch: list[Any]
) -> tuple[list[Any], SiteBlock]:
    """Return `batch`, with those of its variants that `decode_variant` supports."""
    counts_first = request.spec.ref == "last"
    variants: dict[int, VariantRow] = {}
    for index, variant in enumerate(batch):
        if len(alleles := variant.alleles) == 2 and header.layout == 2:
            effect, other = alleles if counts_first else alleles[::-1]
            variants[index] = (_get_id(variant), variant.chrom, variant.pos, effect, other, None)
    starts = np.array([batch[index].fileoffset for index in variants], np.int64)
    stops = np.array([batch[index].next_variant_offset for index in variants], np.int64)
    if stops.max(initial=0) > request.file.path.stat().st_size:
        raise request.file.make_error(TRUNCATED_MESSAGE)
    content = read_byte_ranges(request.file, starts, stops).data
    codes, compression = np.empty((len(variants), header.nsamples), np.uint16), header.compression
    bounds = pairwise([0, *np.cumsum(stops - starts).tolist()])
    is_decoded = [
        decode_variant(content[start:stop], compression, row, counts_first=counts_first)
        for row, (start, stop) in zip(codes, bounds, strict=True)
    ]
    return batch, build_diploid_block(variants, codes, np.array(is_decoded, bool))


def _get_id(variant: Any) -> str:
    return variant.varid if variant.rsid in ("", ".") else variant.rsid


def _read_site(request: ReadRequest, variant: Any) -> SiteRecord:
    alleles, ploidy = variant.alleles, np.array(variant.ploidy)
    reference_index = 0 if request.spec.ref == "first" else len(alleles) - 1
    effect_indices = [index for index in range(len(alleles)) if index != reference_index]
    is_diploid = bool((ploidy == 2).all())
    if is_diploid and effect_indices == [1] and not variant.is_phased:
        dosages = variant.alt_dosage[None]
    else:
        dosages = _compute_allele_dosages(variant, ploidy)[effect_indices]
    return SiteRecord(
        _get_id(variant),
        variant.chrom,
        variant.pos,
        alleles[reference_index],
        [alleles[index] for index in effect_indices],
        dosages,
        None if is_diploid else ploidy,
    )


def _compute_allele_dosages(variant: Any, ploidy: np.ndarray) -> DosageArray:
    """Return the expected copies of each allele, shape (n_alleles, n_samples)."""
    allele_count, probabilities = len(variant.alleles), variant.probabilities
    dosages = np.full((len(ploidy), allele_count), np.nan, np.float32)
    for copy_count in {1, 2} & set(np.unique(ploidy)):
        design = build_allele_count_matrix(allele_count, copy_count, is_phased=variant.is_phased)
        has_ploidy = ploidy == copy_count
        dosages[has_ploidy] = probabilities[has_ploidy, : len(design)] @ design
    return dosages.T
