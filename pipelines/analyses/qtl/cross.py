"""Assemble a cross from a study's genotypes and from the details in their files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.genome.chromosomes import UNPLACED_CHROMOSOME, is_autosome
from compute.qtl import coding
from compute.qtl.cross import (
    AB,
    BIPARENTAL_TYPES,
    FULL_SIB,
    MISSING,
    NOT_AA,
    NOT_BB,
    ChromosomeCalls,
    Cross,
    count_founders,
    is_multiparent,
)
from compute.qtl.phasing import BOTH, MATERNAL, PATERNAL, phase_full_sib_chromosome
from pipelines.analyses.qtl.settings import QtlSection, QtlSettings
from pipelines.readers.genotypes.base import POSITION_UNITS_PER_CM
from pipelines.readers.genotypes.cross_details import CrossDetails, read_cross_details
from pipelines.readers.genotypes.reader import InputGenotypes
from warehouse.common.errors import InterlociError

AddNote = Callable[[str], None]

_MARKER_SEPARATION_CM = 1e-10  # gives each marker a position of its own
_MAX_CHROMOSOME_CM = 10_000
# The heterozygous parent of a JoinMap marker, by its alleles.
_JOINMAP_SEGREGATIONS = {"lm": MATERNAL, "np": PATERNAL, "hk": BOTH}


@dataclass(frozen=True)
class CrossGenotypes:
    """The genotypes of a cross, whether from the store or straight from the files.

    Attributes:
        variants: `variant`, `chrom`, `pos` and both alleles, by variant index, in genome order.
        samples: The sample table.
        read_dosages: Returns every sample's dosages at some variant indices.
        ploidy: 1 or 2.
        is_in_centimorgans: Whether `pos` is on a genetic map.
    """

    variants: pd.DataFrame
    samples: pd.DataFrame
    read_dosages: Callable[[IntArray], DosageArray]
    ploidy: int
    is_in_centimorgans: bool

    @classmethod
    def from_files(cls, files: InputGenotypes) -> "CrossGenotypes":
        """Return every variant and sample of the open genotype `files`."""

        def read_dosages(variants: IntArray) -> DosageArray:
            span = range(variants.min(), variants.max() + 1)
            return files.read_block(span).to_dosages()[variants - span.start]

        is_in_centimorgans = files.files[0].position_unit == "cM"
        variants = files.variants.to_pandas()
        return cls(variants, files.samples, read_dosages, files.ploidy, is_in_centimorgans)


def build_cross(
    genotypes: CrossGenotypes,
    settings: QtlSettings,
    directory: Path,
    scratch_directory: Path,
    add_note: AddNote,
) -> Cross:
    """Return the cross, with its calls coded by parental origin and its positions in cM.

    Args:
        genotypes: The study's genotypes.
        settings: The `qtl` section and the genotype files.
        directory: The study file's directory.
        scratch_directory: A directory for temporary files.
        add_note: Receives a sentence on each thing that was inferred or omitted.

    Raises:
        InterlociError: If the samples are no supported cross, or its design lacks some data.
    """
    variants = genotypes.variants
    alleles = variants["other_allele"] + variants["effect_allele"]
    segregations = [_JOINMAP_SEGREGATIONS.get(pair) for pair in alleles]
    details = read_cross_details(
        settings.genotypes, directory, scratch_directory, has_joinmap_codes=BOTH in segregations
    )
    chromosomes = _read_chromosomes(genotypes, details, add_note)
    cross_type = settings.qtl.cross or details.cross_type
    if not is_multiparent(cross_type or ""):
        chromosomes = _keep_polymorphic_markers(chromosomes, add_note)
    if cross_type is None:
        cross_type = _infer_cross_type(genotypes, chromosomes, all(segregations), add_note)
    cross = Cross(
        cross_type,
        chromosomes,
        is_male=(genotypes.samples["sex"] == "male").to_numpy(bool),
        is_reverse=(genotypes.samples["cross_direction"] == 1).to_numpy(bool),
        cross_info=_parse_cross_info(cross_type, details, genotypes.samples),
    )
    if is_multiparent(cross_type):
        cross = _add_founders(cross, details, variants)
    elif cross_type in BIPARENTAL_TYPES:
        if alleles.nunique() == 1:
            cross = replace(
                cross, founder_names=tuple(variants.iloc[0][["other_allele", "effect_allele"]])
            )
        cross = _recode_biparental(cross, genotypes.samples, add_note)
    elif cross_type != FULL_SIB:
        raise InterlociError(f"`qtl` does not support the `crosstype` `{cross_type}`.")
    if details.genetic_map is None and not genotypes.is_in_centimorgans:
        cross = _convert_physical_map(cross, settings.qtl, add_note)
    cross = replace(cross, chromosomes=[_separate_markers(part) for part in cross.chromosomes])
    if cross_type == FULL_SIB:
        phased = [
            phase_full_sib_chromosome(cross, part, [segregations[index] for index in part.variants])
            for part in cross.chromosomes
        ]
        cross = replace(cross, chromosomes=phased)
    return cross


def _read_chromosomes(
    genotypes: CrossGenotypes, details: CrossDetails, add_note: AddNote
) -> list[ChromosomeCalls]:
    """Return the calls on the autosomes and X, at positions in cM or else in Mb."""
    variants = genotypes.variants
    positions = variants["pos"] / POSITION_UNITS_PER_CM
    if details.genetic_map is not None:
        positions = variants["variant"].map(details.genetic_map)
    is_mapped = positions.notna() & (variants["chrom"] != UNPLACED_CHROMOSOME)
    is_mapped &= is_autosome(variants["chrom"]) | (variants["chrom"] == "X")
    if not is_mapped.any() or not positions[is_mapped].any():
        raise InterlociError(
            "`qtl` needs a map, and no marker has a position. Give `genotypes.map`."
        )
    if not is_mapped.all():
        add_note(f"{np.sum(~is_mapped):,} markers are omitted: not mapped to an autosome or X.")
    chromosomes = []
    for name, on_chromosome in positions[is_mapped].groupby(variants["chrom"], sort=False):
        ordered = on_chromosome.sort_values(kind="stable")
        indices = ordered.index.to_numpy()
        dosages = np.rint(genotypes.read_dosages(indices) * (2 / genotypes.ploidy))
        calls = np.nan_to_num(dosages, nan=MISSING).astype(np.int8)
        if len(details.excluded_dosages):
            excluded = details.excluded_dosages.reindex(
                index=variants["variant"][indices], columns=genotypes.samples["sample"]
            ).to_numpy()
            calls[excluded == 0], calls[excluded == 2] = NOT_AA, NOT_BB
        chromosomes.append(ChromosomeCalls(str(name), ordered.to_numpy(float), indices, calls))
    return sorted(chromosomes, key=lambda chromosome: chromosome.is_x)


def _keep_polymorphic_markers(
    chromosomes: list[ChromosomeCalls], add_note: AddNote
) -> list[ChromosomeCalls]:
    kept = coding.drop_monomorphic_markers(chromosomes)
    if not kept:
        raise InterlociError("`qtl`: no mapped marker segregates. Check `genotypes.codes`.")
    marker_count, kept_count = (
        sum(len(part.calls) for part in parts) for parts in (chromosomes, kept)
    )
    if kept_count < marker_count:
        add_note(f"{marker_count - kept_count:,} markers are omitted: they do not segregate.")
    return kept


def _infer_cross_type(
    genotypes: CrossGenotypes,
    chromosomes: list[ChromosomeCalls],
    is_joinmap: bool,
    add_note: AddNote,
) -> str:
    if is_joinmap:
        return FULL_SIB
    try:
        cross_type = coding.infer_cross_type(chromosomes)
    except UntestableError as reason:
        raise InterlociError(
            f"`qtl`: {reason}. Name the design with `qtl.cross`, or use `gwas` for a population."
        ) from None
    if genotypes.ploidy == 1:
        return "haploid"
    alternatives = (
        " Set `qtl.cross` to `risib` or `dh` if so bred." if cross_type == "riself" else ""
    )
    add_note(f"The cross is taken to be `{cross_type}`, from its genotypes.{alternatives}")
    return cross_type


def _parse_cross_info(cross_type: str, details: CrossDetails, samples: pd.DataFrame) -> IntArray:
    """Return the columns of `cross_info` that the design needs, after checking them."""
    is_funnel = cross_type in ("riself8", "riself16", "risib4", "risib8")
    if is_funnel:
        column_count, meaning = (
            count_founders(cross_type),
            "the founders' numbers in crossing order",
        )
    elif cross_type.startswith("gen") and is_multiparent(cross_type):
        column_count = 1 + count_founders(cross_type)
        meaning = "the number of generations and each founder's weight"
    elif cross_type in ("ail", "do", "hs", "dh6"):
        column_count, meaning = 1, "the number of generations"
    else:
        return np.empty((len(samples), 0), np.int64)
    cells = pd.DataFrame() if details.cross_info is None else details.cross_info
    cells = cells.reindex(samples["individual"]).iloc[:, :column_count]
    values = cells.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    is_valid = values.shape[1] == column_count and bool(np.all((values >= 0) & (values % 1 == 0)))
    if is_valid and is_funnel:
        is_valid = bool(np.all(np.sort(values) == np.arange(1, column_count + 1)))
    elif is_valid:
        min_generation = 2 if cross_type in ("ail", "dh6") else 1
        has_weights = column_count == 1 or values[:, 1:].any(axis=1).all()
        is_valid = bool(has_weights and values[:, 0].min() >= min_generation)
    if not is_valid:
        raise InterlociError(
            f"`qtl`: a `{cross_type}` cross needs `cross_info` in its control file, with {meaning} "
            "for every sample."
        )
    return values.astype(np.int64)


def _add_founders(cross: Cross, details: CrossDetails, variants: pd.DataFrame) -> Cross:
    expected_count = count_founders(cross.cross_type)
    founders = pd.DataFrame() if details.founders is None else details.founders
    if founders.shape[1] != expected_count or not variants["variant"].isin(founders.index).any():
        raise InterlociError(
            f"`qtl`: a `{cross.cross_type}` cross needs `founder_geno` in its control file, with "
            f"the same markers in {expected_count} founders. It has {founders.shape[1]} founders."
        )

    def get_alleles(chromosome: ChromosomeCalls) -> FloatArray:
        dosages = founders.reindex(variants["variant"][chromosome.variants]).to_numpy(float)
        return np.where(dosages == AB, np.nan, dosages / 2)

    chromosomes = [replace(part, founders=get_alleles(part)) for part in cross.chromosomes]
    return replace(cross, chromosomes=chromosomes, founder_names=tuple(founders.columns))


def _recode_biparental(cross: Cross, samples: pd.DataFrame, add_note: AddNote) -> Cross:
    """Code every marker by parental origin, and X by the same rules as the autosomes."""
    if cross.cross_type == "bc":
        cross = coding.orient_backcross(cross)
    else:
        oriented = [
            (part, 0) if part.is_x else coding.orient_by_linkage(part) for part in cross.chromosomes
        ]
        cross = replace(cross, chromosomes=[part for part, _ in oriented])
        if swapped_count := sum(count for _, count in oriented):
            add_note(
                f"{swapped_count:,} markers have their alleles swapped, to fit their neighbours."
            )
    *autosomes, x = cross.chromosomes
    if not x.is_x or cross.cross_type not in ("bc", "f2"):
        return cross
    has_sex = samples["sex"].notna().to_numpy()
    if not has_sex.any() and cross.cross_type == "f2":
        if not autosomes:
            raise InterlociError("`qtl`: X needs each sample's sex. Add `sex` to the cross's file.")
        add_note("X is omitted, since the genotype files do not give the samples' sex.")
        return replace(cross, chromosomes=autosomes)
    if has_sex.any() and not has_sex.all():
        add_note(
            f"{np.sum(~has_sex):,} samples have no sex. Those heterozygous on X count as female."
        )
        is_male = np.where(has_sex, cross.is_male, ~(x.calls == AB).any(axis=0))
        cross = replace(cross, is_male=is_male)
    has_direction = samples["cross_direction"].notna().to_numpy()
    if not has_direction.all():
        is_reverse = cross.is_reverse.copy()
        is_inferred = ~has_direction & ~cross.is_male
        is_reverse[is_inferred] = coding.infer_direction(x.calls[:, is_inferred])
        cross = replace(cross, is_reverse=is_reverse)
    x = replace(x, calls=coding.recode_x_calls(cross, x.calls))
    return replace(cross, chromosomes=[*autosomes, x])


def _convert_physical_map(cross: Cross, section: QtlSection, add_note: AddNote) -> Cross:
    rate = section.cm_per_mb
    if rate is None:
        remedy = "Give a genetic map, or set `qtl.cm_per_mb`."
        if cross.cross_type not in BIPARENTAL_TYPES:
            raise InterlociError(f"`qtl`: the markers have only physical positions. {remedy}")
        try:
            rate = float(f"{coding.estimate_map_rate(cross):.3g}")
        except UntestableError as reason:
            raise InterlociError(f"`qtl`: {reason}. {remedy}") from None
        add_note(f"Physical positions are converted at {rate:g} cM per Mb, estimated from linkage.")
    chromosomes = [replace(part, positions=rate * part.positions) for part in cross.chromosomes]
    return replace(cross, chromosomes=chromosomes)


def _separate_markers(chromosome: ChromosomeCalls) -> ChromosomeCalls:
    positions = chromosome.positions.round(6)
    if np.ptp(positions) > _MAX_CHROMOSOME_CM:
        raise InterlociError(
            f"`qtl`: chromosome {chromosome.name} is {np.ptp(positions):,.0f} cM long, above the "
            f"limit of {_MAX_CHROMOSOME_CM:,}. Check the map's unit, and `qtl.cm_per_mb`."
        )
    earlier_counts = np.arange(len(positions)) - np.searchsorted(positions, positions)
    return replace(chromosome, positions=positions + _MARKER_SEPARATION_CM * earlier_counts)
