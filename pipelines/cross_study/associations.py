"""Meta-analyse the associations of one trait, over the studies of one genome."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from compute.meta.pooling import pool_effects, pool_z_scores
from compute.stats.pvalues import z_to_neglog10p
from pipelines.analyses.cohort.identity import MatchKey
from pipelines.cross_study.comparison import Comparison
from pipelines.cross_study.descriptions import StudyDescription
from pipelines.cross_study.exclusions import find_exclusions
from pipelines.cross_study.overlaps import OVERLAPS, load_overlap
from pipelines.cross_study.scan_alignment import VARIANT_KEY, StudyScan, align_scans
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import ASSOCIATIONS
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.associations import ManhattanPoints
from warehouse.schema.cross_study import MetaAssociations, MetaEffects, MetaHits, MetaStudies

MAX_HITS = 200  # each is the strongest variant of its own region
REGION_BP = 1_000_000  # the least distance between two hits
_BIN_BP = 50_000
_ROWS_PER_CHUNK = 3_000_000
_BYTES_PER_ROW = 600


class MetaAssociationSettings(ConfigModel):
    """The studies of one step.

    Attributes:
        trait: The trait's shared name.
        studies: By key, the studies whose positions refer to one genome.
        other_genomes: By key, the studies that are only listed as left out, because no other
            study of the trait has their genome.
    """

    trait: str
    studies: dict[str, StudyDescription]
    other_genomes: dict[str, StudyDescription]


@dataclass(frozen=True)
class MetaAssociationMetadata:
    """The numbers of studies and of variants that were pooled."""

    studies: int
    variants: int


@dataclass(frozen=True)
class _PooledChunk:
    """The results for some chromosomes.

    Attributes:
        variants: The pooled statistics. Only a region's lead has a `pooled_neglog10p`.
        lead_effects: Each study's estimate at those leads.
        variant_counts: By study, the number of its variants that another study has too.
    """

    variants: pd.DataFrame
    lead_effects: pd.DataFrame
    variant_counts: pd.Series


def run_meta_associations(
    context: AnalysisContext[MetaAssociationSettings],
) -> MetaAssociationMetadata:
    """Pool every variant that two comparable studies share, and store the strongest regions."""
    settings = context.settings
    scans = _list_scans(context)
    genome = settings.studies[scans[0].study].genome
    match_key = genome.choose_match_key(genome)
    members = find_exclusions(scans, genome, partial(load_overlap, context))
    kept_scans = [scan for scan in scans if members["reason"][scan.study] is None]
    for key, study in settings.other_genomes.items():
        members.loc[key] = genome.explain_separation(study.genome), None
    descriptions = settings.studies | settings.other_genomes
    other_traits = [descriptions[key].traits[settings.trait] for key in members.index]
    members = members.assign(other_trait=other_traits, n_variants=0)
    labels = {"study": (kept_scans or scans)[0].study, "trait": settings.trait}
    leads, lead_effects = [], []

    def iter_pooled_rows() -> Iterator[pd.DataFrame]:
        chunks = _group_chromosomes(kept_scans) if len(kept_scans) > 1 else []
        work = partial(_pool_chunk, kept_scans, match_key)
        chunk_bytes = _BYTES_PER_ROW * _ROWS_PER_CHUNK
        for pooled in context.runner.map("pool", work, chunks, chunk_bytes=chunk_bytes):
            members.loc[pooled.variant_counts.index, "n_variants"] += pooled.variant_counts
            leads.append(pooled.variants.dropna(subset="pooled_neglog10p"))
            lead_effects.append(pooled.lead_effects)
            yield pooled.variants.assign(**labels)

    writer = context.writer
    writer.write_table(MetaAssociations, iter_pooled_rows(), keys_are_unique=True)
    writer.write_table(MetaStudies, members.assign(**labels, other_study=members.index))
    if leads:
        hits = pd.concat(leads).nlargest(MAX_HITS, "pooled_neglog10p")
        hit_effects = pd.concat(lead_effects).merge(hits[VARIANT_KEY])
        writer.write_table(MetaHits, hits.assign(**labels))
        writer.write_table(MetaEffects, hit_effects.assign(**labels))
    return MetaAssociationMetadata(len(kept_scans), writer.output.parts["meta_associations"].rows)


def _list_scans(context: AnalysisContext[MetaAssociationSettings]) -> list[StudyScan]:
    """Return each study's scan of the trait, the largest first."""
    shared_name, scans = context.settings.trait, []
    for key, study in context.settings.studies.items():
        outputs = context.other_studies[key]
        (reader,) = outputs.load_all(ASSOCIATIONS).values()
        trait, scale = study.traits[shared_name], study.get_scale(shared_name)
        scans.append(StudyScan(trait, reader.select_units([trait]), scale, outputs.get("cohort")))
    return sorted(scans, key=lambda scan: (-scan.sample_size, -scan.summary["n_tests"], scan.study))


def _group_chromosomes(scans: list[StudyScan]) -> list[list[str]]:
    """Split the scans' chromosomes into chunks of about `_ROWS_PER_CHUNK` associations."""
    names: list[str] = []
    for scan in scans:
        names += scan.reader.read_table(ManhattanPoints, ["chrom"])["chrom"].unique().to_pylist()
    chromosomes = list(dict.fromkeys(names))
    row_count = sum(scan.summary["n_tests"] for scan in scans)
    chunk_count = min(1 + row_count // _ROWS_PER_CHUNK, len(chromosomes))
    return [chunk.tolist() for chunk in np.array_split(chromosomes, chunk_count)]


def _pool_chunk(
    scans: list[StudyScan], match_key: MatchKey, chromosomes: list[str]
) -> _PooledChunk:
    variants, estimates = align_scans(scans, match_key, pc.field("chrom").isin(chromosomes))
    estimates = estimates[estimates["group"].duplicated(keep=False)]
    shared_rows, groups = np.unique(estimates["group"], return_inverse=True)
    beta, se, z, n = (estimates[name].to_numpy(float) for name in ("beta", "se", "z", "n"))
    pooled_effects = pool_effects(groups, beta, se)
    pooled_effects[np.bincount(groups, se > 0) < 2] = np.nan  # under two studies give an SE
    rows = variants.iloc[shared_rows].reset_index(drop=True).join(pooled_effects)
    rows = rows.assign(
        n_studies=np.bincount(groups), n=np.bincount(groups, n), z=pool_z_scores(groups, z, n)
    )
    neglog10p = rows["neglog10p"].fillna(pd.Series(z_to_neglog10p(rows["z"]))).dropna()
    lead_neglog10p = select_region_leads(rows, neglog10p)
    leads = rows.loc[lead_neglog10p.index, [*VARIANT_KEY, "variant"]]
    leads = leads.assign(pooled_neglog10p=lead_neglog10p)
    return _PooledChunk(
        variants=rows.assign(pooled_neglog10p=lead_neglog10p).sort_values(["chrom", "pos"]),
        lead_effects=estimates.assign(group=groups).join(leads, on="group", how="inner"),
        variant_counts=estimates["other_study"].value_counts(),
    )


def select_region_leads(variants: pd.DataFrame, neglog10p: pd.Series) -> pd.Series:
    """Return the `neglog10p` of up to `MAX_HITS` leads, chosen greedily over `REGION_BP` apart.

    Args:
        variants: Rows with `chrom` and `pos`.
        neglog10p: The tested variants' values, with their labels in the index of `variants`.
    """
    bin_leads = neglog10p.groupby([variants["chrom"], variants["pos"] // _BIN_BP]).idxmax()
    candidates = variants.loc[
        neglog10p[bin_leads].sort_values(ascending=False, kind="stable").index
    ]
    chromosomes, positions = pd.factorize(candidates["chrom"])[0], candidates["pos"].to_numpy(int)
    is_available = np.ones(len(candidates), bool)
    lead_indices: list[int] = []
    while is_available.any() and len(lead_indices) < MAX_HITS:
        lead = int(is_available.argmax())
        lead_indices.append(lead)
        is_distant = np.abs(positions - positions[lead]) > REGION_BP
        is_available &= is_distant | (chromosomes != chromosomes[lead])
    return neglog10p[candidates.index[lead_indices]]


META_ASSOCIATIONS = Comparison(
    kind="associations",
    asset_name="meta_associations",
    description="Each variant's effect on a trait, pooled over the studies of one build.",
    analyses=(ASSOCIATIONS, "cohort"),
    upstream=(OVERLAPS,),
    run=run_meta_associations,
)
