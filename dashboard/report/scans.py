"""What several figures and tables need to know about an association scan."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.core.formatting import format_position
from dashboard.figures.peaks import find_variant_peaks
from dashboard.report.selection import Selection
from warehouse.queries.gwas import LOCI

_MAX_LABEL_LENGTH = 16


def get_position_unit(selection: Selection) -> str | None:
    """Return `"cM"` if the scan of `selection` is on a genetic map.

    A genotyped study's unit is that of its genotypes, and does not apply to imported scans.
    """
    study = selection.get_study_row()
    is_imported = str(selection.get_trait_row()["model"]).startswith("imported")
    return None if is_imported and pd.notna(study["ploidy"]) else study["position_unit"]


def find_locus_peaks(figure: go.Figure, selection: Selection, side: int = 1) -> pd.DataFrame:
    """Return the lead variants of a scan, each labelled with its nearest gene, ID or position.

    Args:
        figure: A Manhattan or Miami plot.
        selection: The scan's study and trait.
        side: As for `find_variant_peaks`.
    """
    loci = selection.query(LOCI)
    unit = get_position_unit(selection)
    positions = [format_position(locus.chrom, locus.pos, unit) for locus in loci.itertuples()]
    names = loci["nearest_gene"].fillna(loci["lead_variant"])
    labels = [
        name if len(name) <= _MAX_LABEL_LENGTH else position
        for name, position in zip(names, positions, strict=True)
    ]
    return find_variant_peaks(figure, dict(zip(loci["lead_variant"], labels, strict=True)), side)
