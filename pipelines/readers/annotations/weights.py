"""The weights of a polygenic risk score (PRS): a PGS Catalog scoring file, or a similar table."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from compute.core.arrays import BoolArray, FloatArray
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from pipelines.readers.files import NamedFileSpec
from pipelines.readers.sumstats.builds import select_build_evidence
from pipelines.readers.sumstats.outcomes import RowOutcomes
from pipelines.readers.sumstats.positions import parse_variant_columns
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.opening import open_table
from pipelines.readers.variants import detect_build, is_build_mismatch

# The columns of the weights for 0, 1 and 2 copies of the effect allele.
GENOTYPE_WEIGHT_COLUMNS = ["none", "one", "two"]

# The PGS Catalog's harmonised (`hm_`) columns come first.
_NAMES_BY_ROLE = {
    "variant": ("hmrsid", "rsid", "variant", "snp", "id", "variantid", "marker", "markername"),
    "chrom": ("hmchr", "chrname", "chrom", "chr", "chromosome"),
    "pos": ("hmpos", "chrposition", "pos", "position", "bp", "basepairlocation"),
    "effect_allele": ("effectallele", "ea", "a1"),
    "other_allele": ("otherallele", "nea", "oa", "a2", "referenceallele", "hminferotherallele"),
}
_WEIGHT_NAMES = ("effectweight", "weight", "beta", "effect")
_FREQUENCY_NAMES = ("allelefrequencyeffect", "eaf", "effectallelefrequency")
_MULTI_VARIANT_FLAGS = ("ishaplotype", "isdiplotype", "isinteraction")


class WeightsFile(NamedFileSpec):
    """A scoring file. By default its genome `build` is detected from its header or name."""

    build: str | None = None


@dataclass(frozen=True)
class ScoringFileWeights:
    """The weights of one score.

    Attributes:
        name: The name of the score.
        description: A sentence for the user on how the weights are matched.
        rows: `variant`, `chrom`, `pos`, `effect_allele`, `other_allele`, `eaf`, the
            `GENOTYPE_WEIGHT_COLUMNS` and, optionally, `refusal`: the reason why a row is unusable.
    """

    name: str
    description: str
    rows: pd.DataFrame


def read_score_weights(
    spec: WeightsFile, study_directory: Path, build: str | None
) -> ScoringFileWeights:
    """Read a scoring file. One on another genome build loses its positions, and is matched by ID.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.

    Raises:
        InterlociError: If the file lacks effect alleles, weights, or a way to match its variants.
    """
    file = spec.resolve_file(study_directory)
    table = open_table(file)
    rows = table.read_all_rows().drop_total_rows(0)
    cells = _extract_variant_cells(rows)
    file_build = detect_build(_find_build_evidence(table, build), spec.build)
    is_other_build = is_build_mismatch(file_build, build, is_declared=bool(spec.build))
    use_positions = "pos" in cells and "chrom" in cells and not is_other_build
    if "effect_allele" not in cells:
        raise file.make_error("it needs a column `effect_allele`.", line=table.header.line)
    if not use_positions and "variant" not in cells:
        reason = "it has no `chrom` and `pos`"
        if is_other_build:
            reason = f"it is on {file_build}, and the study on {build}"
        raise file.make_error(f"{reason}, and it has no column `rsID` to match by instead.")

    variants = _parse_variants(
        rows, cells, build if is_other_build else file_build or build, use_positions=use_positions
    )
    weights = _parse_genotype_weights(rows)
    frequency_column = table.find_column(_FREQUENCY_NAMES)
    variants["eaf"] = (
        np.nan if frequency_column is None else rows.parse_column(frequency_column).values
    )
    variants[GENOTYPE_WEIGHT_COLUMNS] = weights
    variants["refusal"] = _find_exclusion_reasons(rows, variants, weights)

    match_key = "position" if use_positions else "ID"
    if is_other_build:
        match_key = f"ID, since it is on {file_build}"
    name = spec.get_name(study_directory)
    description = f"`{name}`: {len(rows):,} weights in {file.path.name}, to match by {match_key}."
    return ScoringFileWeights(name, description, variants)


def _find_build_evidence(table: InputTable, study_build: str | None) -> str:
    """Return the header's harmonised build, or else its original build, or else other evidence."""
    for key in ("HmPOS_build", "genome_build"):
        match = re.search(rf"{key}=(\S+)", table.comments)
        if match:
            return match[1]
    return select_build_evidence(table.file, [table.comments], study_build)


def _extract_variant_cells(rows: RowBatch) -> dict[str, pa.Array]:
    """Return text by role. Each row takes the first of the role's columns that is not blank."""
    cells = {}
    for role, names in _NAMES_BY_ROLE.items():
        coalesced = None
        for name in names:
            column = rows.table.find_column([name])
            if column is not None:
                text = rows.get_series(column)
                coalesced = text if coalesced is None else coalesced.mask(coalesced == "", text)
        if coalesced is not None:
            cells[role] = pa.array(coalesced.to_numpy(), pa.string())
    return cells


def _parse_variants(
    rows: RowBatch, cells: dict[str, pa.Array], build: str | None, *, use_positions: bool
) -> pd.DataFrame:
    """Parse the variant columns. A variant without a valid position is put on chromosome 0."""
    table = rows.table
    cells = {"other_allele": pa.repeat("", len(rows))} | cells
    positions = np.full(len(rows), np.nan)
    if use_positions:
        # Coordinates are not coalesced, because harmonised and original ones can differ in build.
        positions = rows.get_numbers(table.require_column(*_NAMES_BY_ROLE["pos"]), integer=True)
        cells["chrom"] = rows.get_text(table.require_column(*_NAMES_BY_ROLE["chrom"]))
    columns = parse_variant_columns(
        cells, positions if use_positions else None, build, RowOutcomes(len(rows))
    )
    variants = pa.table(columns).to_pandas()
    is_placed = variants["chrom"].notna() & (positions > 0)
    variants["chrom"] = variants["chrom"].where(is_placed, UNPLACED_CHROMOSOME)
    variants["variant"] = variants["variant"].fillna("")
    # `hm_inferOtherAllele` lists every candidate, as in `A/G`. The genotypes then decide.
    has_several = variants["other_allele"].astype("str").str.contains("[/,]", na=False)
    variants["other_allele"] = variants["other_allele"].mask(has_several)
    return variants


def _parse_flag(rows: RowBatch, name: str) -> BoolArray:
    """Parse a Boolean column, which is false throughout if the table lacks it."""
    column = rows.table.find_column([name])
    if column is None:
        return np.zeros(len(rows), bool)
    return rows.get_series(column).str.upper().isin(["TRUE", "T", "1", "YES"]).to_numpy()


def _parse_genotype_weights(rows: RowBatch) -> FloatArray:
    """Return the weights for 0, 1 and 2 copies, shape (n_rows, 3).

    They are the `dosage_N_weight` columns where given, and otherwise `effect_weight` under the
    row's additive, dominant or recessive coding.
    """
    table = rows.table
    weight_column = table.find_column(_WEIGHT_NAMES)
    candidates = [table.find_column([f"dosage{copies}weight"]) for copies in range(3)]
    dosage_columns = [column for column in candidates if column is not None]
    has_dosage_weights = len(dosage_columns) == 3
    if weight_column is None and not has_dosage_weights:
        raise table.file.make_error("it needs a column `effect_weight`.", line=table.header.line)
    coding = np.select(
        [_parse_flag(rows, "isdominant")[:, None], _parse_flag(rows, "isrecessive")[:, None]],
        [np.array([0, 1, 1]), np.array([0, 0, 1])],
        [0, 1, 2],
    )
    effects = np.nan if weight_column is None else rows.get_numbers(weight_column)[:, None]
    weights = coding * effects
    if has_dosage_weights:
        dosage_weights = np.column_stack([rows.get_numbers(column) for column in dosage_columns])
        weights = np.where(np.isnan(dosage_weights), weights, dosage_weights)
    return weights


def _find_exclusion_reasons(
    rows: RowBatch, variants: pd.DataFrame, weights: FloatArray
) -> pd.Series:
    """Return the reason why each row cannot be used, or a missing value if it can."""
    is_multi_variant = np.any([_parse_flag(rows, name) for name in _MULTI_VARIANT_FLAGS], axis=0)
    is_incomplete = np.isnan(weights).any(axis=1) | variants["effect_allele"].isna()
    reasons = np.select(
        [is_multi_variant, is_incomplete],
        ["it is a haplotype or an interaction", "its weight or effect allele is missing"],
        "",
    )
    return pd.Series(reasons).replace("", None)
