"""Merge one trait's leads into loci, and test their enrichment in annotations and gene sets."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, IntArray
from compute.genotypes.blocks import thin_evenly
from compute.interpret import enrichment
from compute.interpret.mapping import REGIONS, build_incidence_matrix, merge_leads_into_loci
from compute.stats.matching import find_matched_controls
from compute.stats.pvalues import adjust_benjamini_hochberg
from pipelines.analyses.interpret.candidates import AnnotatedLeads
from pipelines.analyses.interpret.gene_sets import GeneSets
from pipelines.framework.tables import RowsByTable
from warehouse.schema import interpret as schema

CONTROLS_PER_LOCUS = 100
MAX_GENES_PER_VARIANT = 10  # of an interaction
MAX_RANKED_GENES = 3000
NARROW_SCREEN_FRACTION = 0.1  # of the genes


@dataclass(frozen=True)
class LeadGroup:
    """One trait's leads from one analysis.

    Attributes:
        source: The evidence on these leads, and on the others of their `LeadSet`.
        lead_indices: Indices into `source.leads`, the strongest first.
        is_screened: By gene, whether it passed the method's screen, if the method has one.
    """

    source: AnnotatedLeads
    lead_indices: IntArray
    is_screened: BoolArray | None

    @cached_property
    def locus_indices(self) -> IntArray:
        """The locus of each lead."""
        source, annotator = self.source, self.source.annotator
        positions = annotator.collapse_mhc(annotator.axis(source.leads.iloc[self.lead_indices]))
        merge_bp = int(1000 * source.context.settings.interpret.merge_kb)
        return merge_leads_into_loci(positions, source.gene_incidence[self.lead_indices], merge_bp)

    @cached_property
    def top_leads(self) -> IntArray:
        """The index of each locus's strongest lead."""
        return self.lead_indices[np.unique(self.locus_indices, return_index=True)[1]]

    @cached_property
    def is_mapped(self) -> BoolArray:
        """By gene, whether any of the leads maps to it."""
        return self.source.select_mapped_genes(self.lead_indices)

    def build_tables(self) -> RowsByTable:
        """Return the leads, their candidates and genes, and their enrichment in annotations."""
        source = self.source
        leads = source.leads.iloc[self.lead_indices].rename(columns={"variant": "lead_variant"})
        candidates = source.lead_candidates.join(leads["lead_variant"], "lead", "inner")
        regions = source.annotations.loc[candidates.index, list(REGIONS)].idxmax(axis=1)
        distinct_candidates = candidates.drop_duplicates("variant").index
        return {
            schema.InterpretedLeads: leads.assign(locus=self.locus_indices + 1),
            schema.CandidateVariants: candidates.assign(region=regions),
            schema.MappedGenes: source.mapped_genes.join(leads["lead_variant"], "lead", "inner"),
            schema.AnnotationEnrichment: self._compute_annotation_enrichment(distinct_candidates),
        }

    def _compute_annotation_enrichment(self, candidates: pd.Index) -> pd.DataFrame:
        source = self.source
        pool = np.flatnonzero(source.leads["is_control"])
        features, hits = source.matching_features, source.annotation_hits
        controls = find_matched_controls(
            features[self.top_leads], features[pool], CONTROLS_PER_LOCUS
        )
        rows = enrichment.compute_matched_enrichment(hits[self.top_leads], hits[pool], controls)
        candidate_counts = source.binary_annotations.loc[candidates].sum().to_numpy()
        pool_counts = source.binary_annotations.loc[pool].sum().to_numpy()
        return _add_fdr(rows).assign(
            annotation=source.binary_annotations.columns,
            n_loci=len(self.top_leads),
            candidate_share=candidate_counts / len(candidates),
            background_share=pool_counts / len(pool),
            fisher_neglog10p=enrichment.compute_fisher_neglog10p(
                candidate_counts,
                candidate_counts + pool_counts,
                len(candidates),
                len(candidates) + len(pool),
            ),
        )

    def compute_set_enrichment(self, gene_sets: GeneSets) -> pd.DataFrame:
        """Return the enrichment of each of `gene_sets`: by locus, by domain and by gene."""
        source, annotator, members = self.source, self.source.annotator, gene_sets.members
        shape = len(self.top_leads), len(source.leads)
        locus_genes = (
            build_incidence_matrix(self.locus_indices, self.lead_indices, shape)
            @ source.gene_incidence
        )
        flanks_bp = 2000 * source.context.settings.interpret.distance_kb
        gene_sizes = annotator.genes["size"].to_numpy() + 1 + flanks_bp
        by_locus = enrichment.compute_locus_enrichment(locus_genes, gene_sizes, members)
        domains = annotator.gene_map.find_regulatory_domains(
            annotator.axis(source.leads.iloc[self.top_leads])
        )
        by_domain = enrichment.compute_domain_enrichment(
            domains, source.background_domains, members
        )

        overlaps = members[self.is_mapped].tocsc()
        mapped_names = annotator.genes["name"].to_numpy()[self.is_mapped]
        names_by_set = np.split(mapped_names[overlaps.indices], overlaps.indptr[1:-1])
        rows = gene_sets.rows.join(_add_fdr(by_locus)).assign(
            **by_domain.add_prefix("domain_"),
            n_loci=len(self.top_leads),
            set_size=members.sum(axis=0).astype(int),
            genes=[sorted(names) for names in names_by_set],
            fisher_neglog10p=enrichment.compute_gene_enrichment(self.is_mapped, members),
            deprioritised_neglog10p=np.nan,
            versus_neglog10p=np.nan,
        )
        if self.is_screened is None:
            return rows
        is_deprioritised = self.is_screened & ~self.is_mapped
        if is_deprioritised.any():
            is_either = is_deprioritised | self.is_mapped
            rows["deprioritised_neglog10p"] = enrichment.compute_gene_enrichment(
                is_deprioritised, members
            )
            rows["versus_neglog10p"] = enrichment.compute_gene_enrichment(
                self.is_mapped[is_either], members[is_either]
            )
        return rows

    def find_gene_pairs(self, interactions: pd.Series) -> IntArray:
        """Return the pairs of gene indices that interacting variants map to, shape (n_pairs, 2).

        Args:
            interactions: The variant IDs of each interaction. Each variant contributes only its
                nearest and most strongly linked genes.
        """
        links = self.source.mapped_genes.drop_duplicates(["lead", "number"])
        links = links.groupby("lead").head(MAX_GENES_PER_VARIANT)
        genes_by_lead = links.groupby("lead")["number"].agg(list)
        lead_indices = self.source.index_by_variant
        genes = dict(genes_by_lead.reindex(lead_indices).set_axis(lead_indices.index).dropna())
        pairs = set()
        for variants in interactions:
            for variant_a, variant_b in combinations(variants, 2):
                for gene_a, gene_b in product(genes.get(variant_a, ()), genes.get(variant_b, ())):
                    if gene_a != gene_b:
                        pairs.add((min(gene_a, gene_b), max(gene_a, gene_b)))
        return np.array(sorted(pairs), int).reshape(-1, 2)

    def compute_coassociations(self, gene_sets: GeneSets, pairs: IntArray) -> pd.DataFrame:
        """Score the gene sets that each pair of genes shares, against the other possible pairs.

        Args:
            gene_sets: After a narrow screen, only those that its genes are enriched in count.
            pairs: Gene indices, shape (n_pairs, 2).
        """
        is_background = np.ones(len(self.is_mapped), bool)
        if self.is_screened is not None:
            is_background = self.is_screened | self.is_mapped
        set_indices = np.arange(len(gene_sets.rows))
        if is_background.mean() <= NARROW_SCREEN_FRACTION:
            neglog10p = enrichment.compute_gene_enrichment(is_background, gene_sets.members)
            set_indices = np.flatnonzero(neglog10p > -np.log10(enrichment.SIGNIFICANCE_LEVEL))
        rows = enrichment.compute_coassociation(
            gene_sets.members[:, set_indices], pairs, thin_evenly(is_background, MAX_RANKED_GENES)
        )
        gene_names = self.source.annotator.genes["name"].to_numpy()
        set_names = gene_sets.rows["gene_set"].to_numpy()[set_indices]
        return rows.assign(
            gene_a=gene_names[pairs[:, 0]],
            gene_b=gene_names[pairs[:, 1]],
            shared=[sorted(set_names[indices]) for indices in rows["shared"]],
        )


def _add_fdr(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(fdr=adjust_benjamini_hochberg(10 ** -rows["neglog10p"]))
