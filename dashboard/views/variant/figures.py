"""The phenome-wide association (PheWAS) plot."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import (
    ASSOCIATION_HOVER_TEMPLATE,
    BLUE,
    NEGLOG10P_LABEL,
    ORANGE,
    apply_layout,
    build_row_customdata,
    escape_label,
)

_MAX_TRAIT_LABELS = 40
_SYMBOLS_BY_DIRECTION = {1: "triangle-up", -1: "triangle-down", 0: "circle"}


def plot_phewas(associations: pd.DataFrame) -> go.Figure:
    """Plot one variant's associations by trait. A clicked point reports its row index.

    Args:
        associations: A result of `align_effect_alleles`, with the most significant row first.
    """
    traits = pd.Index(associations["trait_key"].unique())
    trait_indices = traits.get_indexer(associations["trait_key"])
    # The studies of one trait are spread over a width of 0.3 around its tick.
    studies = associations.groupby("trait_key")["study"]
    offsets = 0.3 * (studies.cumcount() + 0.5) / studies.transform("size")
    figure = go.Figure()
    figure.add_scatter(
        x=trait_indices + offsets - 0.15,
        y=associations["neglog10p"],
        cliponaxis=False,
        text=(associations["trait"] + ", " + associations["title"]).map(escape_label),
        customdata=build_row_customdata(len(associations)),
        mode="markers",
        marker={
            "symbol": associations["direction"].map(_SYMBOLS_BY_DIRECTION),
            "size": 11,
            "color": np.where(associations["direction"] < 0, ORANGE, BLUE),
        },
        hovertemplate=ASSOCIATION_HOVER_TEMPLATE,
    )
    ticks = np.arange(0, len(traits), 1 + len(traits) // _MAX_TRAIT_LABELS)
    labels = [escape_label(trait[:24]) for trait in traits[ticks]]
    figure.update_xaxes(
        tickvals=ticks, ticktext=labels, range=[-0.7, len(traits) - 0.3], showgrid=False
    )
    figure.update_yaxes(rangemode="tozero")
    return apply_layout(figure, y_title=NEGLOG10P_LABEL)
