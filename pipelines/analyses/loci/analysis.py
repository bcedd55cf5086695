"""The `loci` analysis: clump each trait's significant variants, and merge the clumps into loci.

It runs for every study with associations. The `loci:` section changes its defaults.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from pydantic import Field

from compute.core.digests import digest_values
from compute.genome.alleles import MIN_VARIANT_OVERLAP
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from compute.genome.intervals import find_nearest_features
from compute.ld.correlation import LOCAL_LD_SAMPLES, LdPanel
from compute.loci.definition import find_loci
from pipelines.analyses.gwas.scans import AssociationResults, load_association_results
from pipelines.analyses.inputs.gene_lookup import digest_genes, find_nearest_genes
from pipelines.framework.analysis import Analysis, UnitScope
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.kinds import ASSOCIATIONS, TRAITS
from pipelines.framework.outputs import declare_metadata
from pipelines.framework.units import compute_units
from pipelines.readers.annotations.catalogue import read_catalogue
from pipelines.readers.annotations.intervals import IntervalFile
from pipelines.readers.variants import require_shared_chromosome
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.associations import ManhattanPoints
from warehouse.schema.loci import Clumps, Loci, LocusPoints

# A regional plot has this many of the most significant variants, and as many evenly spaced ones.
REGION_POINT_COUNT = 1000
# A region extends on each side of its locus by the larger of these two distances.
_MIN_FLANK_BP = 500_000
_MIN_FLANK_MARKERS = 20
_ASSOCIATION_COLUMNS = "trait, variant, chrom, pos, effect_allele, other_allele, eaf, neglog10p"


class LociSection(ConfigModel):
    """The `loci:` section. `known` is a catalogue of published associations."""

    p: float | None = Field(default=None, gt=0, le=0.01)  # default: each scan's threshold
    r2: float = Field(default=0.1, gt=0, le=1)
    window_kb: float = Field(default=1000, ge=0, le=1e6)
    merge_kb: float = Field(default=250, ge=0, le=1e6)
    known: IntervalFile | None = None


class LociSettings(ConfigModel):
    """The study keys that `loci` reads."""

    loci: LociSection = LociSection()
    build: str | None = None


@dataclass(frozen=True)
class LociMetadata:
    """The number of loci, over all traits."""

    loci: int


@dataclass(frozen=True)
class _TraitSummary:
    """One trait's numbers of loci, of significant variants, and of those with LD genotypes."""

    loci: int
    hits: int
    hits_in_reference: int


LOCI_METADATA = declare_metadata("loci", LociMetadata)


def run_loci(context: AnalysisContext[LociSettings]) -> LociMetadata:
    """Publish each trait's clumps, its annotated loci, and the points of their regional plots."""
    sources = load_association_results(context)
    entries = _select_catalogue_entries(context, sources)
    gene_digest = digest_genes(context)
    digests = {
        trait: digest_values(
            source.reader.output.get_unit_fingerprint(trait),
            gene_digest,
            entries[trait].index.to_numpy() if trait in entries else None,
        )
        for source in sources
        for trait in source.scans.index
    }
    summaries = compute_units(
        context, digests, partial(_find_loci, sources, entries), _TraitSummary
    )
    for source in sources:
        counts = [summaries[trait] for trait in source.scans.index if trait in summaries]
        if hit_count := sum(count.hits for count in counts):
            coverage = sum(count.hits_in_reference for count in counts) / hit_count
            _report_ld_coverage(context, source, coverage)
    return LociMetadata(loci=sum(summary.loci for summary in summaries.values()))


def _find_loci(
    sources: list[AssociationResults],
    entries: dict[str, pd.DataFrame],
    context: AnalysisContext[LociSettings],
    traits: list[str],
) -> dict[str, _TraitSummary]:
    """Store the rows of one batch of `traits`, and summarise each trait that has a locus."""
    context = replace(context, runner=context.runner.without_checkpoints())
    clumps, loci_by_source = [], []
    for whole_source in sources:
        if not whole_source.scans.index.isin(traits).any():
            continue
        source = whole_source.select_traits(traits)
        hits = _select_hits(context, source, traits)
        if not hits.empty:
            clumps.append(clump_hits(context, source, hits))
            loci_by_source.append((source, summarize_loci(clumps[-1])))
    context.writer.write_table(Clumps, clumps, keys_are_unique=True)

    points = (
        rows for source, loci in loci_by_source for rows in _select_points(context, source, loci)
    )
    context.writer.write_table(LocusPoints, points, keys_are_unique=True)
    annotated = [_annotate_loci(context, loci, entries) for _, loci in loci_by_source]
    context.writer.write_table(Loci, annotated, keys_are_unique=True)
    return {
        trait: _TraitSummary(
            rows["lead_variant"].nunique(), len(rows), int((rows["marker"] >= 0).sum())
        )
        for source_clumps in clumps
        for trait, rows in source_clumps.groupby("trait")
    }


def get_thresholds(source: AssociationResults, p: float | None) -> pd.DataFrame:
    """Return each `trait` of `source` with its significance `threshold`, as -log10 p.

    Args:
        source: One analysis's associations.
        p: One p-value threshold for every trait. None keeps each scan's threshold.
    """
    thresholds = source.scans[["trait", "threshold"]]
    return thresholds if p is None else thresholds.assign(threshold=-np.log10(p))


def _select_hits(
    context: AnalysisContext[LociSettings], source: AssociationResults, traits: list[str]
) -> pd.DataFrame:
    """Return the placed significant associations of `traits`, matched to the LD genotypes."""
    thresholds = get_thresholds(source, context.settings.loci.p)
    thresholds = thresholds[thresholds["trait"].isin(traits)]
    lower_bound = thresholds["threshold"].min() - 1e-6  # a constant filters before the join
    hits = source.run_query(
        f"""SELECT {_ASSOCIATION_COLUMNS}, beta, se, raw_beta, raw_se
            FROM tested JOIN thresholds USING (trait)
            WHERE neglog10p >= threshold AND neglog10p >= {lower_bound}
            ORDER BY trait, chrom, pos, variant""",
        thresholds=thresholds,
    )
    is_unplaced = hits["chrom"] == UNPLACED_CHROMOSOME
    for trait, count in hits["trait"][is_unplaced].value_counts().items():
        context.add_note(
            f"{count:,} significant variants are unplaced, and in no locus.", trait=trait
        )
    return source.match_to_genotypes(hits[~is_unplaced])


def _report_ld_coverage(
    context: AnalysisContext[LociSettings], source: AssociationResults, coverage: float
) -> None:
    """Note the `coverage`: the proportion of imported hits that the LD reference has."""
    if source.genotypes is None:
        context.add_note(
            "Imported results are clumped by distance alone. Set `ld_reference` to clump by LD."
        )
    elif not source.is_in_sample:
        detail = f"The LD reference has {coverage:.0%} of the significant imported variants."
        remainder = " The others are clumped by distance." if coverage < 1 else ""
        context.add_note(detail + remainder)
        context.record_check("reference_fits", coverage >= MIN_VARIANT_OVERLAP, detail)


def clump_hits(
    context: AnalysisContext[LociSettings], source: AssociationResults, hits: pd.DataFrame
) -> pd.DataFrame:
    """Return `hits` with each one's clump (`index_variant`) and locus (`lead_variant`).

    Args:
        context: The running analysis, whose `loci` section sets the LD and distance limits.
        source: The results that `hits` come from, which give the LD.
        hits: At least one significant association, from `source.match_to_genotypes`.
    """
    work = partial(_clump_chromosome, source, context.settings.loci)
    chunks = [rows for _, rows in hits.groupby("chrom")]
    return pd.concat(context.runner.map("clump", work, chunks), ignore_index=True)


def _clump_chromosome(
    source: AssociationResults, section: LociSection, hits: pd.DataFrame
) -> pd.DataFrame:
    return find_loci(
        hits,
        _load_ld_panel(source, hits["marker"]),
        r2=section.r2,
        window=1000 * section.window_kb,
        merge_distance=1000 * section.merge_kb,
    )


def _load_ld_panel(source: AssociationResults, variant_indices: pd.Series) -> LdPanel:
    if source.genotypes is None:
        return LdPanel.create_empty(len(variant_indices))
    reference = source.genotypes.ld_reference.thin_samples(LOCAL_LD_SAMPLES)
    return reference.load_panel(variant_indices.to_numpy())


def summarize_loci(hits: pd.DataFrame) -> pd.DataFrame:
    """Return each locus's lead association, extent and counts, from the `hits` of `clump_hits`."""
    extents = hits.groupby(["trait", "lead_variant"]).agg(
        first_pos=("pos", "min"),
        last_pos=("pos", "max"),
        n_significant=("pos", "size"),
        n_clumps=("index_variant", "nunique"),
    )
    leads = hits[hits["variant"] == hits["lead_variant"]]
    return leads.join(extents, on=["trait", "lead_variant"]).reset_index(drop=True)


def _select_points(
    context: AnalysisContext[LociSettings], source: AssociationResults, loci: pd.DataFrame
) -> list[pd.DataFrame]:
    """Return the `locus_points` rows around `loci`, in one data frame per chromosome."""
    flanks = loci["trait"].map(_compute_flank_sizes(source))
    extents = loci[["trait", "chrom", "lead_variant", "first_pos", "last_pos"]]
    points = source.run_query(
        f"""SELECT {_ASSOCIATION_COLUMNS}, lead_variant, lead_marker
            FROM tested JOIN loci USING (trait, chrom)
            WHERE pos BETWEEN first_pos - flank AND last_pos + flank
            WINDOW locus AS (PARTITION BY trait, lead_variant)
            QUALIFY variant = lead_variant
                 OR row_number() OVER (locus ORDER BY neglog10p DESC, variant)
                    <= {REGION_POINT_COUNT}
                 OR row_number() OVER (locus ORDER BY pos, variant)
                    % (1 + count(*) OVER locus // {REGION_POINT_COUNT}) = 0
            ORDER BY chrom, trait, lead_variant, pos, variant""",
        loci=extents.assign(lead_marker=loci["marker"], flank=flanks),
    )
    chunks = [rows for _, rows in source.match_to_genotypes(points).groupby("chrom")]
    return list(context.runner.map("ld", partial(_add_r2_with_lead, source), chunks))


def _compute_flank_sizes(source: AssociationResults) -> pd.Series:
    """Return, by trait, the distance by which a region extends beyond its locus on each side."""
    plotted = source.reader.read_dataframe(ManhattanPoints, ["trait", "chrom", "pos"])
    positions = plotted.groupby(["trait", "chrom"])["pos"]
    spans = (positions.max() - positions.min()).groupby("trait").sum()
    marker_spacings = spans / source.scans["n_tests"]
    return (_MIN_FLANK_MARKERS * marker_spacings).clip(lower=_MIN_FLANK_BP).astype(int)


def _add_r2_with_lead(source: AssociationResults, points: pd.DataFrame) -> pd.DataFrame:
    panel = _load_ld_panel(source, pd.concat([points["marker"], points["lead_marker"]]))
    point_indices = np.arange(len(points))
    return points.assign(r2=panel.compute_r2(point_indices, point_indices + len(points)))


def _select_catalogue_entries(
    context: AnalysisContext[LociSettings], sources: list[AssociationResults]
) -> dict[str, pd.DataFrame]:
    """Return, by trait, the rows of the catalogue `loci.known`. Without one, return none."""
    known = context.settings.loci.known
    if not known:
        return {}
    catalogue = read_catalogue(known, context.directory, context.settings.build)
    scanned_traits = [trait for source in sources for trait in source.scans.index]
    scanned_chromosomes: set[str] = set()
    for source in sources:
        chromosomes = source.reader.read_table(ManhattanPoints, ["chrom"])["chrom"]
        scanned_chromosomes.update(chromosomes.unique().to_pylist())
    require_shared_chromosome(
        catalogue.label, catalogue.rows["chrom"].unique(), "the results", scanned_chromosomes
    )
    context.add_note(catalogue.format_summary(scanned_traits))
    return {trait: catalogue.select_trait_rows(trait, scanned_traits) for trait in scanned_traits}


def _annotate_loci(
    context: AnalysisContext[LociSettings], loci: pd.DataFrame, entries: dict[str, pd.DataFrame]
) -> pd.DataFrame:
    """Return `loci` with each one's nearest gene, and whether its trait's `entries` report it."""
    genes = find_nearest_genes(context, loci)
    loci = loci.assign(
        nearest_gene=genes["name"], gene_distance=genes["gap"], known=None, known_as=None
    )
    for trait, trait_loci in loci.groupby("trait"):
        if len(entries.get(trait, ())):
            nearest = find_nearest_features(trait_loci, entries[trait])
            is_known = nearest["gap"] <= 1000 * context.settings.loci.merge_kb
            loci.loc[trait_loci.index, "known"] = is_known
            loci.loc[trait_loci.index, "known_as"] = nearest["name"].where(is_known)
    return loci


def validate_loci(context: ValidationContext[LociSettings]) -> None:
    """Read and summarise the catalogue of known associations, if the study names one."""
    if known := context.settings.loci.known:
        catalogue = read_catalogue(known, context.directory, context.settings.build)
        context.log_message(catalogue.format_summary(None))


ANALYSIS = Analysis(
    name="loci",
    description="One row of `loci` per associated region, with its clumps, genes and local LD.",
    order=160,
    settings=LociSettings,
    trigger_keys=(ASSOCIATIONS, "loci"),
    requires_any=(ASSOCIATIONS,),
    optional_inputs=("qc", "reference", "genes"),
    checks={"reference_fits": "The LD reference has at least half of the imported hits."},
    units=UnitScope(dependencies=(ASSOCIATIONS, "genes", "cohort", TRAITS)),
    run=run_loci,
    estimate_cpu_seconds=lambda _, size: (
        2e-10 * size.count_genotypes() * (1 + 7 * size.has_dosages)
        + 4e-7 * size.variant_count * size.trait_count
    ),
    validate=validate_loci,
)
