"""The variants that fine-map each locus, and the rows that describe its result."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.finemap.colocalisation import Signal
from pipelines.analyses.gwas.scans import AssociationResults, compute_signed_z
from pipelines.framework.tables import RowsByTable
from warehouse.schema.finemap import FinemapLoci, FinemapSets, FinemapSignals, FinemapVariants
from warehouse.schema.loci import Loci, LocusPoints
from warehouse.storage.outputs import OutputReader

# The leads of the strongest loci this near also enter the model, or their LD would pose as signals.
NEIGHBOUR_DISTANCE_BP = 5_000_000
MAX_NEIGHBOURS = 10
_PIP_DECIMALS = 4  # an exact PIP would disclose an exact z-score

_REGION_QUERY = """
    SELECT trait, variant, chrom, pos, effect_allele, other_allele, eaf, n, beta, se, z, neglog10p
    FROM tested SEMI JOIN regions ON tested.trait = regions.trait AND tested.chrom = regions.chrom
        AND tested.pos BETWEEN regions.start AND regions.stop
    ORDER BY trait, chrom, pos, variant
"""


@dataclass(frozen=True)
class Region:
    """One locus and its surroundings, which are those of its regional plot.

    Attributes:
        locus: Its row of `loci`.
        rows: The associations in position order, matched to the LD genotypes. `signed_z` is the
            z-score that the p-value implies, and `is_own` whether no other locus is nearer.
        neighbour_count: The number of other loci whose leads are among `rows`.
    """

    locus: pd.Series
    rows: pd.DataFrame
    neighbour_count: int


@dataclass(frozen=True)
class MappedSet:
    """One credible set, as computed or imported.

    Attributes:
        members: Indices of the region's modelled rows, by descending probability.
        coverage: The probability that it holds the causal variant.
        signal: The evidence at each modelled row, for that row's effect allele.
        purity: The smallest |r| between two members, if known.
        log_bf: The signal's log Bayes factor, if known.
    """

    members: np.ndarray
    coverage: float
    signal: Signal
    purity: float = np.nan
    log_bf: float = np.nan


def iter_regions(
    source: AssociationResults, loci_reader: OutputReader, traits: list[str]
) -> Iterator[Region]:
    """Yield the region of each locus of `traits`, given the `source` and the `loci_reader`."""
    loci_reader = loci_reader.select_units(traits)
    loci = loci_reader.read_dataframe(Loci)
    loci = loci[loci["trait"].isin(traits)]
    if loci.empty:
        return
    points = loci_reader.read_dataframe(LocusPoints, ["trait", "lead_variant", "pos"])
    extents = points.groupby(["trait", "lead_variant"])["pos"].agg(start="min", stop="max")
    loci = loci.join(extents, on=["trait", "lead_variant"])
    rows = source.run_query(_REGION_QUERY, regions=loci[["trait", "chrom", "start", "stop"]])
    rows = source.match_to_genotypes(rows.assign(signed_z=compute_signed_z(rows)))
    loci_by_chromosome = loci.sort_values("pos").groupby(["trait", "chrom"])
    for key, chromosome_rows in rows.groupby(["trait", "chrom"]):
        chromosome_loci = loci_by_chromosome.get_group(key)
        boundaries = (
            chromosome_loci["last_pos"][:-1].to_numpy()
            + chromosome_loci["first_pos"][1:].to_numpy()
        ) / 2
        nearest_loci = np.searchsorted(boundaries, chromosome_rows["pos"])
        for index, (label, locus) in enumerate(chromosome_loci.iterrows()):
            others = chromosome_loci.drop(index=label)
            others = others[(others["pos"] - locus["pos"]).abs() <= NEIGHBOUR_DISTANCE_BP]
            neighbours = others.nlargest(MAX_NEIGHBOURS, "neglog10p")["lead_variant"]
            is_included = chromosome_rows["pos"].between(locus["start"], locus["stop"])
            is_included |= chromosome_rows["variant"].isin(neighbours)
            is_own = (nearest_loci == index) | chromosome_rows["variant"].eq(locus["lead_variant"])
            region_rows = chromosome_rows.assign(is_own=is_own)[is_included]
            yield Region(locus, region_rows.reset_index(drop=True), len(neighbours))


def describe_withheld(
    region: Region, basis: str, reason: str, omitted_probability: float = np.nan
) -> RowsByTable:
    """Return the row of a `region` without results. The other arguments are its columns."""
    summary = region.locus[["trait", "lead_variant", "chrom", "pos"]].to_dict() | {
        "basis": basis,
        "n_variants": 0,
        "n_sets": 0,
        "omitted_probability": round(omitted_probability, 2),
        "reason": reason,
    }
    return {FinemapLoci: pd.DataFrame([summary])}


def tabulate_sets(
    region: Region,
    rows: pd.DataFrame,
    pips: FloatArray,
    sets: list[MappedSet],
    *,
    basis: str,
    omitted_probability: float = np.nan,
) -> RowsByTable:
    """Return a locus's rows of each table.

    Args:
        region: The locus.
        rows: Those of its rows that were modelled.
        pips: Their posterior inclusion probabilities; NaN where one is unknown.
        sets: The model's sets, the strongest first. One that is nearer to another locus is left to
            that locus.
        basis: The value of `finemap_loci.basis`.
        omitted_probability: The value of that column.
    """
    lead_variant = region.locus["lead_variant"]
    rows = rows.assign(lead_variant=lead_variant, pip=pips.round(_PIP_DECIMALS))
    set_numbers = np.zeros(len(rows), int)
    own_sets = [each for each in sets if rows["is_own"].iloc[each.members[0]]]
    set_rows, signals = [], []
    for number, each in enumerate(own_sets, start=1):
        set_numbers[each.members[set_numbers[each.members] == 0]] = number
        set_rows.append(
            rows.iloc[each.members[0]].to_dict()
            | {
                "credible_set": number,
                "direction": int(each.signal.signs[each.members[0]]) or None,
                "n_variants": len(each.members),
                "coverage": round(each.coverage, _PIP_DECIMALS),
                "purity": round(each.purity, 2),
                "log10_bf": round(each.log_bf / np.log(10), 1),
            }
        )
        signs = each.signal.signs.astype(int)
        signals.append(
            rows.assign(credible_set=number, log_bf=each.signal.log_bfs, effect_sign=signs)
        )
    variants = rows.assign(credible_set=pd.arrays.IntegerArray(set_numbers, set_numbers == 0))
    summary = describe_withheld(region, basis, "", omitted_probability)[FinemapLoci]
    tables: RowsByTable = {
        FinemapLoci: summary.assign(n_variants=len(rows), n_sets=len(own_sets), reason=None),
        FinemapVariants: variants[(rows["is_own"] | (set_numbers > 0)) & ~np.isnan(pips)],
    }
    if own_sets:
        tables |= {FinemapSets: pd.DataFrame(set_rows), FinemapSignals: pd.concat(signals)}
    return tables
