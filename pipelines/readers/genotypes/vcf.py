"""VCF and BCF files. Each ALT allele is the effect allele of one variant."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from cyvcf2 import VCF, Writer
from cyvcf2.cyvcf2 import set_htslib_log_level

from pipelines.readers.files import NO_FINAL_NEWLINE_MESSAGE, InputFile
from pipelines.readers.genotypes.base import OpenGenotypeFile, ReadRequest
from pipelines.readers.genotypes.bgzf import iter_line_chunks
from pipelines.readers.genotypes.sites import (
    IMPUTATION_QUALITY_KEYS,
    SiteBlock,
    SiteRecord,
    iter_site_blocks,
    pack_sites,
    spool_sites,
)
from pipelines.readers.genotypes.vcf_dosages import DosageParser
from pipelines.readers.genotypes.vcf_text import parse_chunk
from pipelines.readers.samples.ids import build_sample_table

_BUILD_HEADER_PREFIXES = ("##reference", "##contig", "##assembly")
# From version 4.4, a call can start with a phase mark, as in `|0|1`.
_PHASE_MARK_VERSION = re.compile(r"##fileformat=VCFv4\.[4-9]")
_FLOAT_DOSAGE_DECLARATION = re.compile(r"^##FORMAT=<ID=DS,Number=[^,]+,Type=Float\b", re.MULTILINE)
_BCF_MAGIC = b"BCF"
_HEADER_LOCATION = "the header"


class _VcfReader(Writer):
    """A reader that can also parse one line, which cyvcf2 offers only as a method of its writer."""

    def __init__(self, path: str) -> None:
        VCF.__init__(self, path)

    def close(self) -> None:
        VCF.close(self)


def read_vcf(request: ReadRequest) -> OpenGenotypeFile:
    """Stream a VCF or BCF file into a temporary file of packed calls.

    Args:
        request: Its `file` is the VCF or BCF.
    """
    file = request.file
    if file.path.suffix.lower() == ".vcf":
        _require_final_newline(file)
    set_htslib_log_level(0)  # htslib would print a warning for each contig that a header omits
    try:
        vcf = _VcfReader(str(file.path.resolve()))
    except Exception:  # cyvcf2 raises no narrower exception
        raise file.make_error(
            "this is not a VCF or BCF with a valid header. It must start with `##fileformat`, "
            "be separated by tabs, and name each sample once."
        ) from None
    with closing(vcf):
        samples = build_sample_table(file, list(vcf.samples))
        if _is_bcf(file):
            blocks = iter_site_blocks(request, _iter_bcf_sites(request, vcf), len(samples))
        else:
            blocks = _iter_text_blocks(request, vcf)
        genotypes = spool_sites(request, "VCF", samples, blocks)
        header_lines = vcf.raw_header.splitlines()
    build_lines = [line for line in header_lines if line.startswith(_BUILD_HEADER_PREFIXES)]
    return replace(genotypes, header="\n".join(build_lines))


def _require_final_newline(file: InputFile) -> None:
    with file.path.open("rb") as stream:
        stream.seek(max(file.path.stat().st_size - 1, 0))
        if stream.read() != b"\n":
            raise file.make_error(NO_FINAL_NEWLINE_MESSAGE)


def _is_bcf(file: InputFile) -> bool:
    with file.open_text() as stream:
        return stream.buffer.read(len(_BCF_MAGIC)) == _BCF_MAGIC


def _iter_bcf_sites(request: ReadRequest, vcf: Any) -> Iterator[SiteRecord]:
    parser, location = DosageParser(request.file, request.spec.field), _HEADER_LOCATION
    while (record := _parse_record(request.file, partial(next, vcf, None), location)) is not None:
        location = f"{record.CHROM}:{record.POS}"
        yield _read_site(parser, record)


def _iter_text_blocks(request: ReadRequest, vcf: Any) -> Iterator[SiteBlock]:
    """Parse chunks of lines on several threads, and the unusual lines with htslib on this one."""
    file, location, header = request.file, _HEADER_LOCATION, vcf.raw_header
    parser, has_phase_marks = (
        DosageParser(file, request.spec.field),
        _PHASE_MARK_VERSION.match(header),
    )
    parse_text = partial(
        parse_chunk,
        sample_count=len(vcf.samples),
        field=request.spec.field,
        is_dosage_declared=bool(_FLOAT_DOSAGE_DECLARATION.search(header)),
    )
    for chunk in request.executor.map(parse_text, iter_line_chunks(file, request.executor)):
        sites = {}
        for line in chunk.unparsed_lines:
            text = line.text
            if has_phase_marks:  # htslib rejects a mark before a first allele
                text = text.replace("\t|", "\t").replace("\t/", "\t")
            parse_line = partial(vcf.variant_from_string, text)
            record = _parse_record(file, parse_line, line.previous_location or location)
            sites[line.index] = _read_site(parser, record)
        location = chunk.last_location or location
        yield chunk.block.merge(pack_sites(request, sites)) if sites else chunk.block


def _parse_record(file: InputFile, parse: Callable[[], Any], previous_location: str) -> Any:
    try:
        return parse()
    except Exception:  # cyvcf2 raises no narrower exception
        raise file.make_error(
            f"the record after {previous_location} is malformed, or the file is truncated there."
        ) from None


def _read_site(parser: DosageParser, record: Any) -> SiteRecord:
    alt_alleles = record.ALT or ["."]
    return SiteRecord(
        record.ID or ".",
        record.CHROM,
        record.POS,
        record.REF,
        alt_alleles,
        *parser.parse_record(record),
        _read_imputation_quality(record, len(alt_alleles)),
    )


def _read_imputation_quality(record: Any, alt_count: int) -> list[float]:
    """Return each ALT's value of the first score that the record has, or an empty list."""
    for key in IMPUTATION_QUALITY_KEYS:
        value = record.INFO.get(key)
        if value is None:
            continue
        cells = value if isinstance(value, tuple) else str(value).split(",")
        with suppress(ValueError):
            scores = [np.nan if cell in (None, ".") else round(float(cell), 6) for cell in cells]
            return scores if len(scores) == alt_count else [min(scores)] * alt_count
    return []
