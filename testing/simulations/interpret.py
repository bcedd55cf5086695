"""Simulated loci on the real gene map, tested against the Reactome pathways."""

import gzip
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from compute.genome.intervals import GenomeAxis
from compute.interpret import enrichment
from compute.interpret.mapping import GeneMap, build_incidence_matrix, merge_leads_into_loci


@dataclass
class ReactomePathways:
    """The autosomal protein-coding genes, and the Reactome pathways among them.

    Attributes:
        genes: The Ensembl table, in genome order.
        gene_map: The same genes' coordinates.
        gene_sets: An incidence matrix, shape (n_genes, n_pathways).
        names: The pathways' names.
    """

    genes: pd.DataFrame
    gene_map: GeneMap
    gene_sets: sparse.csr_array
    names: list[str]

    @classmethod
    def read(cls, data_directory) -> "ReactomePathways":
        """Read the genes and the pathways from the test data in `data_directory`."""
        directory = data_directory / "annotation"
        genes = pd.read_csv(directory / "ensembl_genes.grch37.tsv.gz", sep="\t", dtype={"chr": str})
        genes = genes[(genes["biotype"] == "protein_coding") & genes["chr"].str.isdigit()]
        genes = genes.drop_duplicates("symbol").rename(columns={"chr": "chrom"})
        genes = genes.sort_values(["chrom", "start"])
        axis = GenomeAxis(pd.Index(genes["chrom"].unique()))
        gene_map = GeneMap(
            axis(genes, "start"), axis(genes, "end"), (genes["strand"] < 0).to_numpy()
        )
        with gzip.open(directory / "ReactomePathways.gmt.gz", "rt") as stream:
            lines = [line.rstrip().split("\t") for line in stream]
        members = pd.Series([line[2:] for line in lines]).explode()
        rows = pd.Index(genes["symbol"]).get_indexer(members)
        gene_sets = build_incidence_matrix(
            rows[rows >= 0], members.index[rows >= 0], (len(genes), len(lines))
        )
        return cls(genes.reset_index(drop=True), gene_map, gene_sets, [line[0] for line in lines])

    def draw_positions(self, rng, count):
        """Draw `count` positions uniformly over the chromosomes, using `rng`."""
        by_chromosome = self.genes.groupby("chrom")["end"]
        chromosome_lengths = by_chromosome.transform("max").to_numpy()
        weights = chromosome_lengths / by_chromosome.transform("size").to_numpy()
        genes = rng.choice(len(weights), count, p=weights / weights.sum())
        chromosome_origins = (
            self.gene_map.first_positions[genes] - self.genes["start"].to_numpy()[genes]
        )
        return chromosome_origins + rng.integers(chromosome_lengths[genes])

    def compute_enrichment(self, rng, positions):
        """Test every pathway by locus, and by Fisher's exact test in the column `fisher`.

        Args:
            rng: Draws the window within which each lead maps to genes, which stands for its LD.
            positions: The lead variants' positions.
        """
        n_leads = len(positions)
        nearby = self.gene_map.find_nearby_genes(positions, 500_000)
        windows = rng.lognormal(np.log(40_000), 1, n_leads)
        nearby = nearby[nearby["distance"] <= windows[nearby["place"]]]
        lead_genes = build_incidence_matrix(
            nearby["place"], nearby["gene"], (n_leads, len(self.genes))
        )
        loci = merge_leads_into_loci(positions, lead_genes, 250_000)
        locus_genes = (
            build_incidence_matrix(loci, np.arange(n_leads), (loci.max() + 1, n_leads)) @ lead_genes
        )
        gene_sizes = self.gene_map.last_positions - self.gene_map.first_positions + 20_000.0
        results = enrichment.compute_locus_enrichment(locus_genes, gene_sizes, self.gene_sets)
        return results.assign(
            fisher=enrichment.compute_gene_enrichment(lead_genes.sum(axis=0) > 0, self.gene_sets)
        )
