"""Every method's lead variants in one format, with their LD proxies and background variants."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.core.chunks import Runner
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from compute.genome.intervals import compute_genomic_positions
from compute.genotypes.blocks import thin_evenly
from compute.interpret.mapping import find_ld_proxies
from compute.ld.correlation import GENOME_WIDE_LD_SAMPLES
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.gwas.scans import AssociationResults, load_association_results
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import LEAD_VARIANTS
from warehouse.schema.genes import Genes
from warehouse.schema.interactions import Interactions
from warehouse.schema.loci import Loci

BACKGROUND_SIZE = 100_000  # variants
VARIANT_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "other_allele", "eaf"]
GROUP_KEYS = ["trait", "analysis"]
_CHUNK_SPAN = 20_000  # the number of consecutive variants whose leads share one genotype read
_MAX_CHUNK_LEADS = 500


@dataclass(frozen=True)
class LeadSet:
    """The lead variants whose linkage disequilibrium (LD) comes from the same genotypes.

    Attributes:
        rows: `GROUP_KEYS`, `VARIANT_COLUMNS` and `marker`, the strongest first. `marker` is the
            index in `genotypes`, or -1.
        background: The same without `GROUP_KEYS`, evenly spaced over the tested variants.
        genotypes: The LD reference, if there is one.
    """

    rows: pd.DataFrame
    background: pd.DataFrame
    genotypes: FilteredGenotypes | None

    def find_candidates(
        self, leads: pd.DataFrame, *, min_r2: float, window_bp: float, runner: Runner
    ) -> pd.DataFrame:
        """Return `leads`, followed by their LD proxies.

        Args:
            leads: Has `VARIANT_COLUMNS` and `marker`.
            min_r2: The threshold on a proxy's squared correlation with its lead.
            window_bp: The largest distance between them.
            runner: Runs the chunks of leads.

        Returns:
            `VARIANT_COLUMNS`, `r2`, and `lead`, which is an index into `leads`.
        """
        leads = leads.reset_index(drop=True).reset_index(names="lead")
        candidates = leads[["lead", *VARIANT_COLUMNS]].assign(r2=1.0)
        markers = np.unique(leads["marker"][leads["marker"] >= 0])
        if self.genotypes and len(markers):
            variants = self.genotypes.variant_frame
            reference = self.genotypes.ld_reference.thin_samples(GENOME_WIDE_LD_SAMPLES)
            positions = compute_genomic_positions(variants)
            find_proxies = partial(find_ld_proxies, reference, positions, min_r2, window_bp)
            chunks = _split_markers(markers)
            proxies = pd.concat(runner.without_checkpoints().map("partners", find_proxies, chunks))
            proxies = proxies.rename(columns={"lead": "lead_marker"})
            proxies = proxies.join(variants[VARIANT_COLUMNS], on="marker")
            proxies = leads[["lead"]].assign(lead_marker=leads["marker"]).merge(proxies)
            candidates = pd.concat([candidates, proxies[list(candidates)]], ignore_index=True)
        return candidates.drop_duplicates(["lead", "variant"], ignore_index=True)


def _split_markers(markers: IntArray) -> list[IntArray]:
    chunks = []
    for span in np.split(markers, 1 + np.flatnonzero(np.diff(markers // _CHUNK_SPAN))):
        chunks += np.array_split(span, 1 + len(span) // _MAX_CHUNK_LEADS)
    return chunks


def load_interactions(context: AnalysisContext[Any]) -> pd.DataFrame:
    """Return `GROUP_KEYS` and `variants` of the study's interactions, the strongest first."""
    columns = [*GROUP_KEYS, "variants"]
    verdicts = context.upstream.get("verdicts")
    rows = verdicts.read_dataframe(Interactions) if verdicts else pd.DataFrame()
    if rows.empty:
        return pd.DataFrame(columns=columns)
    rows = rows.sort_values(["neglog10p", "interaction_id"], ascending=False)
    return rows.rename(columns={"method": "analysis"})[columns]


def iter_lead_sets(context: AnalysisContext[Any]) -> Iterator[LeadSet]:
    """Yield the leads of imported summary statistics, and then those in the study's genotypes."""
    in_sample_leads = [pd.DataFrame(columns=[*GROUP_KEYS, "variant"])]
    in_sample_leads += context.upstream.load_all(LEAD_VARIANTS).values()
    all_results = load_association_results(context) if "loci" in context.upstream else []
    for results in all_results:
        loci = context.upstream["loci"].read_dataframe(Loci)
        loci = loci.sort_values("neglog10p", ascending=False)
        loci = loci[loci["trait"].isin(results.scans.index)]
        loci = loci.rename(columns={"lead_variant": "variant"})
        loci = loci.assign(analysis=results.analysis).reset_index(drop=True)
        if results.is_in_sample:
            in_sample_leads.append(loci[[*GROUP_KEYS, "variant"]])
        elif len(loci):
            background = _select_imported_background(context, results)
            yield LeadSet(results.match_to_genotypes(loci), background, results.genotypes)
    rows = pd.concat(in_sample_leads).dropna().drop_duplicates()
    if rows.empty:
        return
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    rows = rows.astype("str").merge(_get_placed_variants(genotypes))
    if len(rows):
        yield LeadSet(rows, _select_genotype_background(genotypes), genotypes)


def _select_imported_background(
    context: AnalysisContext[Any], results: AssociationResults
) -> pd.DataFrame:
    stride = 1 + results.scans["n_tests"].max() // BACKGROUND_SIZE
    tested = results.run_query(
        f"""SELECT DISTINCT ON (chrom, pos) {", ".join(VARIANT_COLUMNS)}, neglog10p FROM tested
            WHERE hash(pos) % {stride} = 0 AND chrom <> '{UNPLACED_CHROMOSOME}'
            ORDER BY chrom, pos, variant, trait"""
    )
    if (tested["neglog10p"] > 3).mean() < 0.5:
        return results.match_to_genotypes(tested)
    context.add_note(
        "Most imported results have p < 0.001, so they are not used as the background."
    )
    if results.genotypes:
        return _select_genotype_background(results.genotypes)
    return _build_uniform_background(context)


def _get_placed_variants(genotypes: FilteredGenotypes) -> pd.DataFrame:
    variants = genotypes.variant_frame[VARIANT_COLUMNS].reset_index(names="marker")
    return variants[variants["chrom"] != UNPLACED_CHROMOSOME]


def _select_genotype_background(genotypes: FilteredGenotypes) -> pd.DataFrame:
    variants = _get_placed_variants(genotypes)
    is_polymorphic = variants["eaf"].between(0, 1, "neither").to_numpy()
    return variants.iloc[thin_evenly(is_polymorphic, BACKGROUND_SIZE)]


def _build_uniform_background(context: AnalysisContext[Any]) -> pd.DataFrame:
    """Return evenly spaced positions on chromosomes with genes, without patches or scaffolds."""
    lengths = context.upstream["genes"].read_dataframe(Genes).groupby("chrom")["last_pos"].max()
    if lengths.index.str.fullmatch(r"\d+").any():
        lengths = lengths[lengths.index.str.fullmatch(r"\d+[A-Z]?|[A-Z]{1,4}")]
    stride = 1 + lengths.sum() // BACKGROUND_SIZE
    positions = lengths.map(lambda length: range(1, length + 1, stride)).explode().astype(int)
    rows = positions.reset_index(name="pos")
    names = rows["chrom"] + ":" + rows["pos"].astype(str)
    return rows.reindex(columns=VARIANT_COLUMNS).assign(variant=names, marker=-1)
