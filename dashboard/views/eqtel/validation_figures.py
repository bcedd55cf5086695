"""The fine-mapped variants against their controls, and their predictions in a second study."""

from textwrap import wrap

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dashboard.figures.style import BLUE, GREY, REFERENCE_LINE, apply_layout, escape_label

_TITLE_WIDTH = 45  # characters, which fit on a phone
_PANEL_HEIGHT_PIXELS = 170
_VALIDATION_LABELS = {
    "footprints": "Proportion within 25 bp of a footprint",
    "footprint_variance": "Variance explained jointly by those in footprints (n is genes)",
    "allelic_imbalance": "Allelic imbalance of reads",
    "loops": "Proportion with a loop to the promoter",
    "motifs": "Disruption of all motifs",
    "causal_fraction": "Estimated causal fraction (n is motifs)",
    "replication": "Proportion that replicate, with the same sign",
    "egene_replication": "Proportion of eGenes that replicate (against other genes)",
    "prediction": "Correlation with expression in the other study (against the lasso)",
}


def label_validations(validations: pd.DataFrame) -> pd.DataFrame:
    """Spell out the `validation` of `validations`, which are rows of `VALIDATIONS`."""
    return validations.assign(validation=validations["validation"].map(_VALIDATION_LABELS))


def plot_validations(validations: pd.DataFrame) -> go.Figure:
    """Plot one panel per validation, because their statistics have different units.

    Args:
        validations: Rows of `VALIDATIONS` that have a `control`, with a label as `validation`.
    """
    row_count = len(validations)
    titles = ["<br>".join(wrap(label, _TITLE_WIDTH)) for label in validations["validation"]]
    figure = make_subplots(row_count, subplot_titles=titles, vertical_spacing=0.75 / row_count)
    for row, validation in enumerate(validations.to_dict("records"), start=1):
        figure.add_bar(
            x=[validation["control"], validation["value"]],
            y=["Control", "Fine-mapped"],
            orientation="h",
            marker_color=[GREY, BLUE],
            hovertemplate="%{y}: %{x:.3g}<extra></extra>",
            row=row,
            col=1,
        )
    apply_layout(figure, height=_PANEL_HEIGHT_PIXELS * row_count)
    figure.update_yaxes(tickformat=".3~g")
    return figure.update_annotations(font_size=12).update_layout(margin_t=40)


def plot_predictions(predictions: pd.DataFrame) -> go.Figure:
    """Plot each gene's prediction accuracy against that of the lasso.

    Args:
        predictions: Rows of `PREDICTIONS`.
    """
    figure = go.Figure()
    figure.add_scatter(
        x=predictions["lasso_r"],
        y=predictions["r"],
        text=predictions["gene"].map(escape_label),
        mode="markers",
        marker={"color": BLUE, "size": 6, "opacity": 0.7},
        hovertemplate="%{text}: %{y:.2f} against %{x:.2f}<extra></extra>",
    )
    correlations = predictions[["r", "lasso_r"]].to_numpy()
    low, high = min(correlations.min(), 0), correlations.max()
    figure.add_shape(type="line", x0=low, y0=low, x1=high, y1=high, line=REFERENCE_LINE)
    return apply_layout(
        figure, x_title="Correlation, lasso", y_title="Correlation, eQTeL", height=360
    )
