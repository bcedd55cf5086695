"""The `eqtel` analysis: fine-map the eGenes under a regulatory prior that is fitted across them.

An eGene is a gene with a significant expression quantitative trait locus (eQTL).

Reference: Das et al., Nature Communications 6:8555, 2015.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.chunks import create_chunk_rng
from compute.eqtel.model import EqtelModel
from compute.eqtel.prior import PriorRates
from pipelines.analyses.eqtel.cis_data import CisData, load_cis_data
from pipelines.analyses.eqtel.features import (
    annotate_genes,
    iter_displayed_tracks,
    read_annotations,
)
from pipelines.analyses.eqtel.settings import EqtelSettings
from pipelines.analyses.eqtel.tables import GeneReporter, tabulate_weights
from pipelines.analyses.inputs.genotypes import validate_genotypes
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import declare_metadata
from pipelines.framework.tables import TableCollector
from pipelines.readers.annotations.epigenome import read_cell_type_signals
from warehouse.schema.eqtel import EqtelGenes, EqtelTracks, EqtelWeights


@dataclass(frozen=True)
class EqtelMetadata:
    """The numbers of fine-mapped genes and of their probably causal variants (eeSNPs)."""

    mapped: int
    eesnps: int


EQTEL_METADATA = declare_metadata("eqtel", EqtelMetadata)


def run_eqtel(context: AnalysisContext[EqtelSettings]) -> EqtelMetadata:
    """Fit the weights of the regulatory features, and then fine-map each eGene."""
    section, build = context.settings.eqtel, context.settings.build
    data = load_cis_data(context.upstream)
    annotations = read_annotations(
        section, context.directory, build, list(data.axis.chroms), context.add_note
    )
    egene_indices = np.flatnonzero(data.genes["is_egene"]).tolist()
    if not egene_indices:
        context.add_note(
            f"No gene has an eQTL at an `fdr` of {section.fdr:g}, so none is fine-mapped."
        )
        return EqtelMetadata(mapped=0, eesnps=0)

    genes = annotate_genes(data, annotations, section.cell_types, context.directory, build)
    rates = PriorRates(section.pi, section.rho)
    model = EqtelModel.fit_prior(genes, egene_indices, rates, context.settings.seed, context.runner)
    context.writer.write_table(EqtelWeights, tabulate_weights(model.weights, genes))
    tracks = iter_displayed_tracks(
        annotations, data.genes.iloc[egene_indices], 1000 * section.window_kb
    )
    context.writer.write_table(EqtelTracks, tracks, keys_are_unique=True)
    summaries = _fine_map_genes(context, data, model, egene_indices)

    unconverged_count = int((~summaries["converged"]).sum())
    context.record_check(
        "genes_converged",
        unconverged_count == 0,
        f"{unconverged_count:,} of {len(summaries):,} genes have not converged.",
    )
    agreement = "agree" if model.weights.converged else "do not agree"
    context.record_check(
        "weights_converged",
        model.weights.converged,
        f"The chains of the feature weights {agreement}.",
    )
    return EqtelMetadata(mapped=len(egene_indices), eesnps=int(summaries["n_eesnps"].sum()))


def _fine_map_genes(
    context: AnalysisContext[EqtelSettings],
    data: CisData,
    model: EqtelModel,
    gene_indices: list[int],
) -> pd.DataFrame:
    """Write the tables of the fine-mapped genes, and return the rows of `eqtel_genes`."""
    seed = context.settings.seed
    shuffled_indices = create_chunk_rng(seed, "cross-validated").permutation(gene_indices)
    cross_validated_genes = shuffled_indices[: context.settings.eqtel.cross_validate]
    reporter = GeneReporter(data, set(cross_validated_genes.tolist()), seed)
    reports = model.fine_map_genes(gene_indices, reporter.report_gene, context.runner)

    tables, summary_rows, r2_by_gene = TableCollector(), [], {}
    for gene_index, report in zip(gene_indices, reports, strict=True):
        tables.add_rows(report.rows, gene=data.genes["gene"].iloc[gene_index])
        summary_rows.append(report.summary)
        if report.held_out_r2 is not None:
            r2_by_gene[gene_index] = report.held_out_r2
    summaries = pd.DataFrame(summary_rows, gene_indices).assign(
        gene=data.genes["gene"], cv_r2=np.nan, lasso_r2=np.nan
    )
    if r2_by_gene:
        r2 = pd.DataFrame(r2_by_gene).T  # Column 0 is eQTeL, and the others are lasso penalties.
        best_penalty = r2.mean()[1:].idxmax()
        summaries = summaries.assign(cv_r2=r2[0], lasso_r2=r2[best_penalty])
    tables.add_rows({EqtelGenes: summaries})
    tables.write_tables(context.writer)
    return summaries


def validate_eqtel(context: ValidationContext[EqtelSettings]) -> None:
    """Report on the annotation and cell type files."""
    section, build = context.settings.eqtel, context.settings.build
    chromosomes = context.get_result(validate_genotypes).chromosomes
    read_annotations(section, context.directory, build, chromosomes, context.log_message)
    if files := section.cell_types:
        _, signals, _ = read_cell_type_signals(
            files.accessibility, files.expression, context.directory, build
        )
        context.log_message(f"{len(signals):,} regions in {signals.shape[1]} cell types.")


ANALYSIS = Analysis(
    name="eqtel",
    description="Inclusion probabilities and credible sets in `eesnps`, and the feature weights.",
    order=270,
    settings=EqtelSettings,
    trigger_keys=("eqtel",),
    requires=("eqtl",),
    checks={
        "genes_converged": "Every gene's chains agree.",
        "weights_converged": "The chains of the feature weights agree.",
    },
    run=run_eqtel,
    estimate_cpu_seconds=lambda _, size: 4e-7 * size.count_genotypes(),
    validate=validate_eqtel,
)
