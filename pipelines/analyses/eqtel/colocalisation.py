"""The `colocalisation` analysis: compare GWAS loci with the eQTL signals of nearby genes.

The loci come from this study and from every other study on the same genome build. Those
that are fine-mapped are also compared signal by signal.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from compute.eqtel.mapping import GeneRegression
from compute.finemap.colocalisation import Signal, colocalise_signals
from compute.genome.alleles import match_variants
from compute.loci.colocalisation import approximate_log_bf, compute_colocalisation_posteriors
from compute.stats.pvalues import neglog10p_to_z
from pipelines.analyses.eqtel.analysis import EQTEL_METADATA
from pipelines.analyses.eqtel.cis_data import CisData, load_cis_data
from pipelines.analyses.finemap.signals import FINEMAPPED_LOCI, LocusSignals
from pipelines.analyses.gwas.scans import AssociationResults
from pipelines.analyses.loci.analysis import LOCI_METADATA
from pipelines.framework.analysis import Analysis, CrossStudyDependency
from pipelines.framework.builds import get_study_build
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import ASSOCIATIONS
from pipelines.framework.outputs import StudyOutputs
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.eqtel import Colocalisations, CredibleSets
from warehouse.schema.finemap import GeneColocalisations
from warehouse.schema.loci import Clumps, Loci

LOCUS_FLANK_BP = 500_000
MIN_SHARED_VARIANTS = 10  # between a locus and a gene's window
MIN_COLOCALISED_PROBABILITY = 0.8
# For summary statistics without a sample size. The result is insensitive to it.
DEFAULT_SAMPLE_SIZE = 50_000
_MIN_DIRECTION_PROBABILITY = 0.5  # of a shared variant
_MIN_LOG_BAYES_FACTOR = -1e3

# A variant near several leads belongs to the lead of its LD clump, or else to the nearest lead.
_LOCUS_ASSOCIATIONS_QUERY = f"""
    FROM tested JOIN loci USING (trait, chrom)
    LEFT JOIN clumps USING (trait, variant)
    WHERE pos BETWEEN lead_pos - {LOCUS_FLANK_BP} AND lead_pos + {LOCUS_FLANK_BP}
    QUALIFY coalesce(clump_lead, first(lead_variant) OVER (
        PARTITION BY trait, variant ORDER BY abs(pos - lead_pos), lead_variant
    )) = lead_variant
    ORDER BY pos, variant
"""


@dataclass(frozen=True)
class ColocalisationMetadata:
    """The numbers of locus-signal pairs compared, and that probably share a causal variant."""

    compared: int
    colocalised: int


def run_colocalisation(context: AnalysisContext[ConfigModel]) -> ColocalisationMetadata:
    """Colocalise each GWAS locus with each signal of the eGenes whose window holds its lead."""
    studies = _select_gwas_studies(context)
    if not studies or not context.upstream.load(EQTEL_METADATA).mapped:
        return ColocalisationMetadata(compared=0, colocalised=0)
    data = load_cis_data(context.upstream)
    colocaliser = _LocusColocaliser(data, context.upstream["eqtel"].read_dataframe(CredibleSets))
    rows: list[dict[str, Any]] = []
    signal_rows: list[dict[str, Any]] = []
    for study, outputs in studies.items():
        loci = _iter_locus_associations(outputs, data.genes["chrom"])
        for locus_rows in context.runner.map_stream(colocaliser.colocalise_locus, loci):
            rows.extend(row | {"other_study": study} for row in locus_rows)
        mapped = outputs.load_optional(FINEMAPPED_LOCI) or {}
        mapped_loci = [
            each for chrom in data.genes["chrom"].unique() for each in mapped.get(chrom, [])
        ]
        for locus_rows in context.runner.map_stream(colocaliser.colocalise_signals, mapped_loci):
            signal_rows.extend(row | {"other_study": study} for row in locus_rows)
    context.writer.write_table(Colocalisations, pd.DataFrame(rows))
    context.writer.write_table(GeneColocalisations, pd.DataFrame(signal_rows))
    colocalised_rows = [row for row in rows if row["shared"] >= MIN_COLOCALISED_PROBABILITY]
    return ColocalisationMetadata(compared=len(rows), colocalised=len(colocalised_rows))


def _select_gwas_studies(context: AnalysisContext[ConfigModel]) -> dict[str, StudyOutputs]:
    """Return, by key, the studies that have loci on this study's build."""
    build = get_study_build(context.upstream)
    studies = {}
    if build:
        for study, outputs in context.other_studies.items():
            if get_study_build(outputs) == build:
                studies[study] = outputs
    else:
        context.add_note(
            "The study has no `build`, so no other study's loci are compared with its genes."
        )
    studies[context.study] = context.upstream
    return {study: outputs for study, outputs in studies.items() if "loci" in outputs}


def _iter_locus_associations(
    outputs: StudyOutputs, chromosomes: pd.Series
) -> Iterator[pd.DataFrame]:
    """Yield the associations around each locus on `chromosomes`, without its neighbours'."""
    if not outputs.load(LOCI_METADATA).loci:
        return
    loci_reader = outputs["loci"]
    loci = loci_reader.read_dataframe(Loci, ["trait", "lead_variant", "chrom", "pos"])
    loci = loci[loci["chrom"].isin(chromosomes)].rename(columns={"pos": "lead_pos"})
    clumps = loci_reader.read_dataframe(Clumps, ["trait", "variant", "lead_variant"])
    clumps = clumps.rename(columns={"lead_variant": "clump_lead"})
    for analysis, reader in outputs.load_all(ASSOCIATIONS).items():
        results = AssociationResults(analysis, reader, genotypes=None, is_in_sample=False)
        scanned_loci = loci[loci["trait"].isin(results.scans.index)]
        for _, chromosome_loci in scanned_loci.groupby("chrom"):
            rows = results.run_query(_LOCUS_ASSOCIATIONS_QUERY, loci=chromosome_loci, clumps=clumps)
            for _, locus in rows.groupby(["trait", "lead_variant"]):
                yield locus


@dataclass(frozen=True)
class _LocusColocaliser:
    data: CisData
    credible_sets: pd.DataFrame

    def colocalise_locus(self, locus: pd.DataFrame) -> list[dict[str, Any]]:
        """Return the rows of `colocalisations` for `locus`, the associations around one lead."""
        data = self.data
        positions = data.axis(data.variants)
        starts, stops = data.cis.windows.T
        lead_position = data.axis(locus[:1], "lead_pos")[0]
        holds_lead = (positions[starts] <= lead_position) & (lead_position <= positions[stops - 1])
        gene_indices = np.flatnonzero(data.genes["is_egene"] & holds_lead).tolist()
        if not gene_indices:
            return []
        start, stop = positions.searchsorted(
            [lead_position - LOCUS_FLANK_BP, lead_position + LOCUS_FLANK_BP + 1]
        )
        matched_locus = self._match_associations(locus, start, stop)
        regressions = data.cis.iterate_regressions(gene_indices)
        rows: list[dict[str, Any]] = []
        for gene_index, regression in zip(gene_indices, regressions, strict=True):
            rows.extend(self._colocalise_gene(matched_locus, gene_index, regression))
        return rows

    def colocalise_signals(self, locus: LocusSignals) -> list[dict[str, Any]]:
        """Return the rows of `gene_colocalisations` for a fine-mapped `locus`."""
        data, rows = self.data, []
        positions, locus_positions = data.axis(data.variants), data.axis(locus.variants)
        start, stop = positions.searchsorted([locus_positions.min(), locus_positions.max() + 1])
        overlaps = (data.cis.windows[:, 0] < stop) & (start < data.cis.windows[:, 1])
        gene_indices = np.flatnonzero(data.genes["is_egene"] & overlaps).tolist()
        if start == stop or not gene_indices:
            return []
        matches = match_variants(data.variants[start:stop], locus.variants)
        indices, signs = start + matches["row"].to_numpy(), matches["sign"].to_numpy()
        regressions = data.cis.iterate_regressions(gene_indices)
        for gene_index, regression in zip(gene_indices, regressions, strict=True):
            first, last = data.cis.windows[gene_index]
            is_shared = (indices >= max(first, start)) & (indices < last)
            offsets = np.where(is_shared, indices - first, -1)
            for (number, signal), (gene_number, gene_signal) in product(
                locus.signals.items(), self._iter_gene_signals(gene_index, regression)
            ):
                if comparison := colocalise_signals(signal, gene_signal, offsets, signs):
                    labels = {
                        "trait": locus.trait,
                        "lead_variant": locus.lead_variant,
                        "credible_set": number,
                        "gene": data.genes["gene"].iloc[gene_index],
                        "gene_credible_set": gene_number,
                        "variant": locus.variants["variant"].iloc[comparison.best_variant],
                    }
                    rows.append(asdict(comparison) | labels)
        return rows

    def _iter_gene_signals(
        self, gene_index: int, regression: GeneRegression
    ) -> Iterator[tuple[int, Signal]]:
        """Yield each credible set's number and evidence, given the leads of the gene's others."""
        start, stop = self.data.cis.windows[gene_index]
        is_gene = self.credible_sets["gene"] == self.data.genes["gene"].iloc[gene_index]
        window_variants = pd.Index(self.data.variants["variant"][start:stop])
        lead_offsets = window_variants.get_indexer(self.credible_sets["variant"][is_gene])
        conditioning_offsets = {
            index + 1: np.delete(lead_offsets, index) for index in range(len(lead_offsets))
        }
        for set_number, other_leads in (conditioning_offsets or {0: lead_offsets}).items():
            log_bfs, signs = regression.compute_conditional_log_bayes_factors(other_leads)
            yield set_number, Signal(log_bfs.clip(_MIN_LOG_BAYES_FACTOR), signs)

    def _match_associations(self, locus: pd.DataFrame, start: int, stop: int) -> pd.DataFrame:
        """Keep the associations that match a variant with an index from `start` up to `stop`.

        Each gets its `variant_index`, its `log_bf`, and the `sign` of its effect for the eQTL
        study's effect allele.
        """
        variants = self.data.variants
        matches = match_variants(variants[start:stop], locus)
        locus = locus.assign(variant_index=start + matches["row"], sign=matches["sign"])
        locus = locus[matches["row"] >= 0].drop_duplicates("variant_index")
        z = neglog10p_to_z(locus["neglog10p"])
        sample_sizes = locus["n"].fillna(DEFAULT_SAMPLE_SIZE).to_numpy()
        eaf = variants["eaf"].to_numpy()[locus["variant_index"]]
        locus["log_bf"] = approximate_log_bf(z, sample_sizes, eaf)
        locus["sign"] *= np.sign(locus["beta"].fillna(locus["z"]))
        return locus

    def _colocalise_gene(
        self, locus: pd.DataFrame, gene_index: int, regression: GeneRegression
    ) -> Iterator[dict[str, Any]]:
        """Yield one row per credible set of a gene, conditional on the leads of its other sets.

        A gene without a credible set has one unconditional row, numbered 0.
        """
        start, stop = self.data.cis.windows[gene_index]
        shared = locus[locus["variant_index"].between(start, stop - 1)]
        if len(shared) < MIN_SHARED_VARIANTS:
            return
        gene = self.data.genes["gene"].iloc[gene_index]
        window_variants = self.data.variants["variant"].to_numpy()[start:stop]
        offsets = shared["variant_index"].to_numpy() - start
        gwas_log_bf = shared["log_bf"].to_numpy()
        for set_number, signal in self._iter_gene_signals(gene_index, regression):
            eqtl_log_bf = signal.log_bfs[offsets]
            best_index = int(np.argmax(gwas_log_bf + eqtl_log_bf))
            direction = shared["sign"].iloc[best_index] * signal.signs[offsets[best_index]]
            posteriors = compute_colocalisation_posteriors(gwas_log_bf, eqtl_log_bf)
            is_shared = posteriors["shared"] >= _MIN_DIRECTION_PROBABILITY
            yield {
                **posteriors,
                "trait": shared["trait"].iloc[0],
                "lead_variant": shared["lead_variant"].iloc[0],
                "gene": gene,
                "credible_set": set_number,
                "n_variants": len(shared),
                "variant": window_variants[offsets[best_index]],
                "has_lead": bool((shared["variant"] == shared["lead_variant"]).any()),
                "direction": direction or None if is_shared else None,
            }


ANALYSIS = Analysis(
    name="colocalisation",
    description="One row of `colocalisations` per GWAS locus and nearby gene's signal.",
    order=290,
    settings=ConfigModel,
    trigger_keys=("eqtel",),
    requires=("study", "eqtel"),
    optional_inputs=("loci", "finemap"),
    cross_study=CrossStudyDependency(
        ("study", "genotypes", "loci", "finemap", ASSOCIATIONS), required_analysis="loci"
    ),
    run=run_colocalisation,
)
