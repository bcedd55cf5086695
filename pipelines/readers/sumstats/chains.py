"""Liftover of imported variants with a UCSC chain file."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from compute.genome.alleles import complement_alleles
from compute.genome.chromosomes import (
    UNPLACED_CHROMOSOME,
    map_chromosome_names,
)
from compute.genome.species import find_build_by_length, get_stated_build, normalize_build_name
from pipelines.readers.files import InputFile
from pipelines.readers.sumstats.outcomes import RowOutcomes
from pipelines.readers.sumstats.positions import VariantColumns, to_variant_columns
from pipelines.readers.variants import is_build_mismatch

_CHAIN_HEADER = re.compile(r"chain\s+\S+\s+(\S+)\s+(\d+)(?:\s+\S+){3}\s+(\S+)\s+(\d+)\s")
_FIRST_CHROMOSOME = re.compile(r"(chr)?(0?1|I|2L)", re.IGNORECASE)


@dataclass(frozen=True)
class Liftover:
    """Converts positions to another genome build with a UCSC chain file.

    Attributes:
        chain: The `liftover` package's chain.
        contig_names: The chain's name for each standard chromosome name of the source build.
        source_build: The build to convert from.
        target_build: The build to convert to.
    """

    chain: Any
    contig_names: dict[str, str]
    source_build: str
    target_build: str | None

    @classmethod
    def read(
        cls,
        file: InputFile,
        source_build: str | None,
        target_build: str | None,
        *,
        default_build: str | None,
    ) -> "Liftover":
        """Read a chain file.

        Args:
            file: The file that the `chain` option names.
            source_build: The genome build of the summary statistics. The default is the chain's.
            target_build: The study's genome build.
            default_build: The source build if neither `source_build` nor the chain gives one.

        Raises:
            InterlociError: If it is not a chain file, or is one between other builds.
        """
        from liftover import ChainFile  # slow to import

        file.require_readable()
        try:
            chain = ChainFile(str(file.path), one_based=True)
        except (ValueError, OSError, RuntimeError):
            chain = None
        contigs = list(chain.keys()) if chain else []
        if not contigs:
            raise file.make_error("this is not a UCSC chain file, or it is truncated.")
        source_build = _require_matching_builds(file, source_build, target_build, default_build)
        standard_names = map_chromosome_names(contigs, source_build)
        contig_names = {chrom: contig for contig, chrom in standard_names.items()}
        return cls(chain, contig_names, source_build, target_build)

    def lift_variants(self, columns: VariantColumns, outcomes: RowOutcomes) -> VariantColumns:
        """Convert positions, and complement the alleles where the strand is reversed.

        Args:
            columns: The variants of one batch.
            outcomes: Updated to reject variants without a unique target, and reversed indels.
        """
        variants = pa.table(columns).to_pandas()
        targets = self._query_chain(variants)
        target_counts = np.fromiter(map(len, targets), int, len(targets))
        outcomes.reject_rows("the chain file has no place for it", target_counts == 0)
        outcomes.reject_rows("the chain file has several places for it", target_counts > 1)
        lifted = pd.DataFrame(
            [matches[0] if matches else (UNPLACED_CHROMOSOME, 0, "+") for matches in targets],
            columns=["chrom", "pos", "strand"],
        )
        is_reversed = (lifted["strand"] == "-").to_numpy()
        for name in ("effect_allele", "other_allele"):
            complemented = complement_alleles(variants[name])
            is_indel = (complemented.isna() & variants[name].notna()).to_numpy()
            outcomes.reject_rows(
                "it is an indel, and the chain file reverses its strand", is_reversed & is_indel
            )
            variants[name] = variants[name].mask(is_reversed, complemented)
        outcomes.record_repair(
            "moved to the other strand, and their alleles are complemented", is_reversed
        )
        target_names = map_chromosome_names(
            [*lifted["chrom"].unique(), *self.contig_names.values()], self.target_build
        )
        variants["chrom"] = lifted["chrom"].map(target_names)
        return to_variant_columns(variants.assign(pos=lifted["pos"]), columns)

    def _query_chain(self, variants: pd.DataFrame) -> list[list[tuple[str, int, str]]]:
        """Return each variant's targets, as (contig, position, strand)."""
        contig_chains = {
            chrom: self.chain[self.contig_names[chrom]]
            for chrom in variants["chrom"].unique()
            if chrom in self.contig_names
        }
        coordinates = zip(variants["chrom"].tolist(), variants["pos"].tolist(), strict=True)
        return [
            contig_chains[chrom][pos] if chrom in contig_chains else []
            for chrom, pos in coordinates
        ]


def _detect_chain_builds(file: InputFile) -> tuple[str | None, str | None]:
    """Return the source and the target build, as the lengths of the first chromosome show."""
    source_build = target_build = None
    with file.open_text() as lines:
        for match in filter(None, map(_CHAIN_HEADER.match, lines)):
            source_contig, source_length, target_contig, target_length = match.groups()
            if _FIRST_CHROMOSOME.fullmatch(source_contig):
                source_build = find_build_by_length(int(source_length))
            if _FIRST_CHROMOSOME.fullmatch(target_contig):
                target_build = find_build_by_length(int(target_length))
            if source_build and target_build:
                break
    return source_build, target_build


def _require_matching_builds(
    file: InputFile, file_build: str | None, study_build: str | None, default_build: str | None
) -> str:
    """Check the direction of the chain `file`, and return the build that it lifts from."""
    chain_source, chain_target = _detect_chain_builds(file)
    source_build = file_build or chain_source or default_build
    if not source_build or not study_build or not get_stated_build(study_build):
        raise file.make_error("a `chain` needs a `build` for the study, and one for the file.")
    if normalize_build_name(source_build) == normalize_build_name(study_build):
        raise file.make_error(
            f"the chain would lift from {source_build}, which is already the study's build. "
            "Correct the file's `build`, or remove `chain`."
        )
    if is_build_mismatch(chain_source, source_build, is_declared=False) or is_build_mismatch(
        chain_target, study_build, is_declared=False
    ):
        raise file.make_error(
            f"its chromosome lengths show a chain from {chain_source or 'an unknown build'} to "
            f"{chain_target or 'an unknown build'}. Use one from {source_build} to {study_build}."
        )
    return source_build
