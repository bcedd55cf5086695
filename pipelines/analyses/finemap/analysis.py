"""The `finemap` analysis: posterior inclusion probabilities (PIPs) and credible sets."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd
from pydantic import Field

from compute.core.digests import digest_values
from compute.sparse.single_effects import DEFAULT_EFFECT_COUNT
from pipelines.analyses.finemap.fitting import (
    MAX_REGION_GENOTYPES,
    SUMMARY_BASIS,
    RegionFitter,
    find_lead_marker,
)
from pipelines.analyses.finemap.imported import import_credible_sets
from pipelines.analyses.finemap.regions import Region, describe_withheld, iter_regions
from pipelines.analyses.gwas.analysis import GwasSection, fit_gwas_null_models
from pipelines.analyses.gwas.scans import (
    AssociationResults,
    load_association_results,
    require_scanned_traits,
)
from pipelines.framework.analysis import Analysis, UnitScope
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.kinds import ASSOCIATIONS, TRAITS
from pipelines.framework.settings import SeededSettings
from pipelines.framework.tables import RowsByTable, TableCollector
from pipelines.framework.units import compute_units
from pipelines.readers.annotations.credible_sets import CredibleSetFile, read_credible_set_rows
from pipelines.readers.files import Names, OneOrMore, require_unique_names
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.finemap import FinemapLoci

_TYPICAL_LOCUS_COUNT, _TYPICAL_LOCUS_VARIANTS = 20, 1000  # per trait, and per locus


class FinemapSection(ConfigModel):
    """The `finemap:` section. A trait in `imported` takes its sets from that file instead."""

    traits: Names | None = Field(default=None, min_length=1)
    max_signals: int = Field(default=DEFAULT_EFFECT_COUNT, ge=1, le=50)
    same_ancestry: bool = False
    imported: OneOrMore[CredibleSetFile] = []  # noqa: RUF012


class FinemapSettings(SeededSettings):
    """The study keys that `finemap` reads."""

    finemap: FinemapSection
    gwas: GwasSection | None = None
    build: str | None = None


@dataclass(frozen=True)
class FinemapMetadata:
    """The number of credible sets, over all traits."""

    credible_sets: int


def run_finemap(context: AnalysisContext[FinemapSettings]) -> FinemapMetadata:
    """Publish the PIPs and credible sets of every locus of the section's traits."""
    section, sources = context.settings.finemap, load_association_results(context)
    imported_traits = [spec.trait for spec in section.imported]
    require_unique_names("finemap.imported", imported_traits)
    require_scanned_traits("finemap.traits", section.traits, sources)
    require_scanned_traits("finemap.imported", imported_traits, sources)
    loci = context.upstream["loci"].output
    digests = {
        trait: digest_values(
            source.reader.output.get_unit_fingerprint(trait), loci.get_unit_fingerprint(trait)
        )
        for source in sources
        for trait in source.scans.index
        if section.traits is None or trait in section.traits + imported_traits
    }
    counts = compute_units(context, digests, partial(_map_batch, sources), int)
    return FinemapMetadata(credible_sets=sum(counts.values()))


def _map_batch(
    sources: list[AssociationResults], context: AnalysisContext[FinemapSettings], traits: list[str]
) -> dict[str, int]:
    """Store the results of `traits`, and return each one's number of credible sets."""
    tables, summaries = TableCollector(), []
    for source in sources:
        if source_traits := list(source.scans.index.intersection(traits)):
            for rows in _map_source(context, source.select_traits(traits), source_traits):
                tables.add_rows(rows)
                summaries.append(rows[FinemapLoci])
    tables.write_tables(context.writer)
    counts = Counter(dict.fromkeys(traits, 0))
    for trait, loci in pd.concat(summaries).groupby("trait") if summaries else ():
        counts[trait] = int(loci["n_sets"].sum())
        for reason, count in loci["reason"].str.split(":").str[0].value_counts().items():
            context.add_note(
                f"{count:,} of {len(loci):,} loci have no credible sets, because {reason}.",
                trait=trait,
            )
    return counts


def _map_source(
    context: AnalysisContext[FinemapSettings], source: AssociationResults, traits: list[str]
) -> Iterator[RowsByTable]:
    """Yield the rows of each locus of `traits`, which all belong to `source`."""
    section = context.settings.finemap
    regions_by_trait: dict[str, list[Region]] = defaultdict(list)
    for region in iter_regions(source, context.upstream["loci"], traits):
        regions_by_trait[region.locus["trait"]].append(region)
    for trait in sorted(set(traits) - regions_by_trait.keys()):
        context.add_note("Not fine-mapped: it has no significant locus.", trait=trait)
    for spec in section.imported:
        if spec.trait in regions_by_trait:
            yield from import_credible_sets(context, spec, regions_by_trait.pop(spec.trait))
    regions = [region for each in regions_by_trait.values() for region in each]
    if source.genotypes is None or not regions:
        reason = "the study has no `ld_reference`"
        yield from (describe_withheld(region, SUMMARY_BASIS, reason) for region in regions)
        return

    fitted_traits, models = list(regions_by_trait), None
    chunks: dict[object, list[Region]] = defaultdict(list)
    if source.is_in_sample:
        models = fit_gwas_null_models(context, fitted_traits, estimates_raw_effects=False).models
    for region in regions:
        chrom = region.locus["chrom"]
        chunks[source.genotypes.loco_groups[find_lead_marker(region)] if models else chrom].append(
            region
        )
    fitter = RegionFitter(
        source.genotypes, models, fitted_traits, section.max_signals, section.same_ancestry
    )
    stage = f"finemap-{source.analysis}"
    for results in context.runner.map(
        stage, fitter, list(chunks.values()), chunk_bytes=MAX_REGION_GENOTYPES
    ):
        yield from results


def validate_finemap(context: ValidationContext[FinemapSettings]) -> None:
    """Read each imported file, and report its size."""
    for spec in context.settings.finemap.imported:
        rows = read_credible_set_rows(spec, context.directory)
        member_count = rows["label"].count()
        context.log_message(f"{spec.file}: {len(rows):,} variants, {member_count:,} in a set.")


def estimate_finemap_seconds(settings: FinemapSettings, size: StudySize) -> float:
    """Return the approximate CPU time of `settings` in a study of this `size`."""
    if settings.gwas is None:
        return 0
    seconds = _TYPICAL_LOCUS_COUNT * 3e-8 * size.count_genotypes(_TYPICAL_LOCUS_VARIANTS)
    if settings.gwas.model == "mixed":  # the null model is fitted again
        seconds += 3e-8 * size.count_genotypes(settings.gwas.kinship_variants)
    return seconds * size.count_traits(settings.finemap.traits or settings.gwas.traits)


ANALYSIS = Analysis(
    name="finemap",
    description="Each locus's credible sets in `finemap_sets`, and PIPs in `finemap_variants`.",
    order=175,
    settings=FinemapSettings,
    trigger_keys=("finemap",),
    requires=("loci",),
    units=UnitScope(
        settings=("gwas", "finemap.traits"),
        dependencies=(ASSOCIATIONS, TRAITS, "loci", "genes", "cohort"),
    ),
    run=run_finemap,
    estimate_cpu_seconds=estimate_finemap_seconds,
    validate=validate_finemap,
)
