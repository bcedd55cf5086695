"""A set of lead variants with their candidate variants, annotations and mapped genes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genome.intervals import find_nearest_intervals
from compute.genotypes.blocks import thin_evenly
from compute.genotypes.qc import compute_maf
from compute.interpret.mapping import build_incidence_matrix
from pipelines.analyses.interpret.evidence import VariantAnnotator
from pipelines.analyses.interpret.leads import VARIANT_COLUMNS, LeadSet
from pipelines.analyses.interpret.settings import InterpretSettings
from pipelines.framework.context import AnalysisContext

CONTROL_POOL_SIZE = 5000
TOP_SCORE_FRACTION = 0.05


@dataclass(frozen=True)
class AnnotatedLeads:
    """Lazily computed evidence on one `LeadSet`, and on a pool of control variants.

    A control is treated as a lead in every respect except that it maps to no genes.
    """

    context: AnalysisContext[InterpretSettings]
    annotator: VariantAnnotator
    lead_set: LeadSet

    @cached_property
    def leads(self) -> pd.DataFrame:
        """The distinct leads, followed by the controls. A lead index is a row of this table."""
        leads, background = self.lead_set.rows.drop_duplicates("variant"), self.lead_set.background
        controls = background.iloc[thin_evenly(np.ones(len(background), bool), CONTROL_POOL_SIZE)]
        rows = pd.concat([leads.assign(is_control=False), controls.assign(is_control=True)])
        return rows[[*VARIANT_COLUMNS, "marker", "is_control"]].reset_index(drop=True)

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """`leads`, in the same rows, followed by their LD proxies."""
        settings = self.context.settings.interpret
        return self.lead_set.find_candidates(
            self.leads,
            min_r2=settings.r2,
            window_bp=1000 * settings.window_kb,
            runner=self.context.runner,
        )

    @cached_property
    def lead_candidates(self) -> pd.DataFrame:
        """`candidates` without those of the controls."""
        return self.candidates[~self.leads["is_control"].to_numpy()[self.candidates["lead"]]]

    @cached_property
    def annotations(self) -> pd.DataFrame:
        """A row for each of `candidates`, and a column for each annotation."""
        by_variant = self.candidates.groupby(["variant", "chrom", "pos"], sort=False)
        annotations = self.annotator.annotate_variants(by_variant.head(1))
        return annotations.iloc[by_variant.ngroup()].reset_index(drop=True)

    @cached_property
    def binary_annotations(self) -> pd.DataFrame:
        """`annotations`, with each score replaced by whether it is in the controls' top 5%."""
        scores = self.annotations.select_dtypes(float)
        control_scores = scores.loc[self.leads.index[self.leads["is_control"]]]
        thresholds = control_scores.quantile(1 - TOP_SCORE_FRACTION)
        is_top = (scores >= thresholds) & (scores > control_scores.min())
        is_covered = control_scores.notna().mean() >= 0.5
        for name in scores.columns[~is_covered]:
            self.context.add_note(
                f"{name}: not tested for enrichment, since it has under half of all variants."
            )
        is_top = is_top.loc[:, is_covered].add_suffix(", top 5%")
        return self.annotations.select_dtypes(bool).join(is_top)

    @cached_property
    def annotation_hits(self) -> BoolArray:
        """Whether any candidate of a lead has an annotation, shape (n_leads, n_annotations)."""
        return self.binary_annotations.groupby(self.candidates["lead"]).any().to_numpy()

    @cached_property
    def matching_features(self) -> FloatArray:
        """Each lead's MAF, log distance to a gene's start, and log number of candidates."""
        positions, starts = self.annotator.axis(self.leads), self.annotator.gene_map.tss_positions
        distances = find_nearest_intervals(positions, positions, starts, starts)[1]
        distances = np.nan_to_num(distances, nan=1e7)
        maf = compute_maf(self.leads["eaf"].astype(float).fillna(0.25).to_numpy())
        candidate_counts = np.bincount(self.candidates["lead"])
        return np.column_stack([maf, np.log(1000 + distances), np.log(candidate_counts)])

    @cached_property
    def mapped_genes(self) -> pd.DataFrame:
        """The rows of `mapped_genes`, with the lead index `lead` and the gene index `number`."""
        candidates = self.lead_candidates.reset_index(drop=True)
        keys = ["lead", "number", "evidence", "source"]
        rows = self.annotator.map_to_genes(candidates).rename(columns={"gene": "number"})
        rows = rows.join(candidates[["lead", "variant", "r2"]], on="place")
        rows = rows.sort_values(["distance", "neglog10p", "r2"], ascending=[True, False, False])
        rows["n_variants"] = rows.groupby(keys)["place"].transform("nunique")
        genes = self.annotator.genes.rename(columns={"gene": "gene_id", "name": "gene"})
        genes = genes[["gene", "gene_id", "chrom", "tss"]]
        return rows.drop_duplicates(keys).join(genes, on="number")

    @cached_property
    def gene_incidence(self) -> sparse.csr_array:
        """Whether a lead maps to a gene, shape (n_leads, n_genes)."""
        shape = len(self.leads), len(self.annotator.genes)
        rows = self.mapped_genes
        return build_incidence_matrix(rows["lead"].to_numpy(), rows["number"].to_numpy(), shape)

    @cached_property
    def background_domains(self) -> sparse.csr_array:
        """Whether each background variant is in each gene's regulatory domain."""
        return self.annotator.gene_map.find_regulatory_domains(
            self.annotator.axis(self.lead_set.background)
        )

    @cached_property
    def index_by_variant(self) -> pd.Series:
        """Each lead's index by variant ID, without the controls."""
        leads = self.leads[~self.leads["is_control"]]
        return pd.Series(leads.index, leads["variant"])

    def find_lead_indices(self, trait: str, analysis: str) -> IntArray:
        """Return the indices of the leads that `analysis` has for `trait`, the strongest first."""
        rows = self.lead_set.rows
        is_match = (rows["trait"] == trait) & (rows["analysis"] == analysis)
        return self.index_by_variant[rows["variant"][is_match]].to_numpy()

    def select_mapped_genes(self, lead_indices: IntArray) -> BoolArray:
        """Return whether any of `lead_indices` maps to each gene."""
        return self.gene_incidence[lead_indices].sum(axis=0) > 0
