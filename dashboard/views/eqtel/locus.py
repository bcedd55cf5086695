"""Read and plot one gene's associations, for its page and for the report."""

from collections.abc import Callable

import pandas as pd
import plotly.graph_objects as go

from dashboard.core.formatting import format_chromosome_axis
from dashboard.figures.genes import MAX_PLOTTED_GENES
from dashboard.views.eqtel.figures import plot_eqtl_locus
from warehouse.queries import eqtel as queries
from warehouse.queries.cohort import GENES_IN_REGION


def draw_gene_locus(
    study: str, gene: pd.Series, run_query: Callable[..., pd.DataFrame]
) -> tuple[go.Figure, pd.DataFrame]:
    """Return the plot of a gene's locus, and the associations that it draws.

    Args:
        study: The study key.
        gene: A row of `GENES`.
        run_query: Returns the result of a query, given its parameters as keywords.
    """
    chromosome, tss = gene["chrom"], int(gene["tss"])
    location = {"study": study, "chrom": chromosome}
    points = run_query(queries.GENE_ASSOCIATIONS, **location, gene=gene["gene"], pos=tss)
    region = location | {"first": int(points["pos"].min()), "last": int(points["pos"].max())}
    tracks = run_query(queries.ANNOTATION_TRACKS, **region)
    nearby_genes = run_query(GENES_IN_REGION, **region, pos=tss).head(MAX_PLOTTED_GENES // 2)
    axis_title = format_chromosome_axis(chromosome)
    return plot_eqtl_locus(points, tracks, nearby_genes, tss, axis_title), points
