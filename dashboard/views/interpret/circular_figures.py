"""Circular plots: links across the genome, and co-expression networks.

Points in the plane are complex numbers, x + iy. Angles are fractions of a turn, clockwise from
the top.
"""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import (
    BLUE,
    CATEGORY_COLORS,
    GREEN,
    GREY,
    ORANGE,
    apply_layout,
    escape_label,
)
from warehouse.queries.ordering import sort_by_position

_LINK_COLORS = {"interaction": ORANGE, "eqtl": GREEN, "contact": BLUE}
_LINK_LABELS = {"interaction": "Interaction", "eqtl": "eQTL", "contact": "Chromatin contact"}
_MAX_LABELLED_NODES = 96
_MAX_LABEL_LENGTH = 16
_ARC_POINT_COUNT = 31


def plot_genome_links(links: pd.DataFrame) -> go.Figure:
    """Plot links between positions on a circular genome.

    Positions are in genome order but evenly spaced, so that links within a locus are visible.

    Args:
        links: Rows of `GENOME_LINKS`: a `kind`, and the `chrom`, `pos` and `name` of both ends.
    """
    sources, targets = _get_link_ends(links, "_a"), _get_link_ends(links, "_b")
    nodes = sort_by_position(pd.concat([sources, targets]).drop_duplicates(["chrom", "pos"]))
    chromosome_indices, _ = pd.factorize(nodes["chrom"])
    chromosome_gap = 1 + len(nodes) / 60
    slots = np.arange(len(nodes)) + chromosome_gap * chromosome_indices
    slot_count = slots[-1] + 1 + chromosome_gap
    nodes["angle"] = slots / slot_count

    figure = go.Figure()
    _add_chromosome_arcs(figure, nodes, padding=0.4 / slot_count)
    curves = _compute_link_curves(
        _locate_link_ends(sources, nodes), _locate_link_ends(targets, nodes)
    )
    for kind, link_indices in links.groupby("kind").indices.items():
        line = {"color": _LINK_COLORS[kind], "width": 1.8}
        _add_path(figure, curves[link_indices].ravel(), line, name=_LINK_LABELS[kind])
    points = _project_on_circle(nodes["angle"].to_numpy())
    figure.add_scatter(
        x=points.real,
        y=points.imag,
        mode="markers",
        marker_opacity=0,
        showlegend=False,
        hoverinfo="text",
        hovertext=nodes["name"].map(escape_label),
    )
    if len(nodes) <= _MAX_LABELLED_NODES:
        _add_radial_labels(figure, points, nodes["name"])
    return _apply_square_layout(figure, 520, show_legend=True)


def _get_link_ends(links: pd.DataFrame, suffix: str) -> pd.DataFrame:
    return pd.DataFrame({name: links[name + suffix] for name in ("chrom", "pos", "name")})


def _locate_link_ends(ends: pd.DataFrame, nodes: pd.DataFrame) -> np.ndarray:
    """Return each end's point just inside the circle, shape (n_links, 1)."""
    angles = ends.merge(nodes, on=["chrom", "pos"], how="left")["angle"].to_numpy()
    return 0.95 * _project_on_circle(angles)[:, None]


def _compute_link_curves(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return quadratic Bézier curves, one per row and ending in NaN. Longer links bend more."""
    t = np.append(np.linspace(0, 1, 20), np.nan)
    control_points = 0.35 * (starts + ends) * (1 - np.abs(starts - ends) / 2)
    return (1 - t) ** 2 * starts + 2 * t * (1 - t) * control_points + t**2 * ends


def _add_chromosome_arcs(figure: go.Figure, nodes: pd.DataFrame, *, padding: float) -> None:
    for chromosome, angles in nodes.groupby("chrom")["angle"]:
        arc_angles = np.linspace(angles.min() - padding, angles.max() + padding, _ARC_POINT_COUNT)
        arc = _project_on_circle(arc_angles)
        _add_path(figure, arc, {"color": GREY, "width": 14}, showlegend=False)
        midpoint = arc[_ARC_POINT_COUNT // 2]
        figure.add_annotation(
            x=midpoint.real,
            y=midpoint.imag,
            text=escape_label(chromosome),
            showarrow=False,
            font={"size": 10, "color": "black"},
        )


def plot_coexpression_network(
    edges: pd.DataFrame, genes: pd.DataFrame, max_weight: float
) -> go.Figure:
    """Plot genes on a circle, coloured by module and joined by their stronger edges.

    Args:
        edges: One condition's rows of `COEXPRESSION_EDGES`. Those that `interacts` marks are
            always drawn.
        genes: That condition's rows of `COEXPRESSION_GENES`, in the order to draw.
        max_weight: The largest edge weight in any condition, which gets the widest line.
    """
    points = _project_on_circle(np.arange(len(genes)) / len(genes))
    points_by_gene = pd.Series(points, genes["gene"])
    strength_levels = np.round(6 * np.sqrt(edges["weight"] / max_weight))
    figure = go.Figure()
    for (interacts, level), group in edges.groupby(["interacts", strength_levels]):
        if interacts:
            line = {"color": ORANGE, "width": 0.4 + level * 0.7}
        elif level > 1:
            line = {"color": GREY, "width": 0.4 + level * 0.25}
        else:
            continue
        starts, ends = points_by_gene[group["gene_a"]], points_by_gene[group["gene_b"]]
        line_breaks = np.full(len(group), complex(np.nan, np.nan))
        vertices = np.column_stack([starts, ends, line_breaks]).ravel()
        _add_path(figure, vertices, line, opacity=0.25 + level / 8)
    figure.add_scatter(
        x=points.real,
        y=points.imag,
        mode="markers",
        marker={"color": [_get_module_color(module) for module in genes["module"]], "size": 11},
        hoverinfo="text",
        hovertext=[f"Module {module}" for module in genes["module"]],
    )
    _add_radial_labels(figure, points, genes["gene"])
    return _apply_square_layout(figure, 460)


def _get_module_color(module: int) -> str:
    return CATEGORY_COLORS[module - 1] if 0 < module <= len(CATEGORY_COLORS) else GREY


def _project_on_circle(angles: np.ndarray) -> np.ndarray:
    return 1j * np.exp(-2j * np.pi * angles)


def _add_path(
    figure: go.Figure, vertices: np.ndarray, line: dict[str, Any], **options: Any
) -> None:
    figure.add_scatter(
        x=vertices.real, y=vertices.imag, mode="lines", line=line, hoverinfo="skip", **options
    )


def _add_radial_labels(figure: go.Figure, points: np.ndarray, names: pd.Series) -> None:
    for point, name in zip(points, names, strict=True):
        label = name[:_MAX_LABEL_LENGTH]
        center = point * (1.06 + 0.017 * len(label))
        degrees = np.degrees(np.angle(point))
        is_on_left = abs(degrees) > 90  # These labels are rotated, so that they are upright.
        figure.add_annotation(
            x=center.real,
            y=center.imag,
            text=escape_label(label),
            showarrow=False,
            font_size=10,
            textangle=180 - degrees if is_on_left else -degrees,
        )


def _apply_square_layout(figure: go.Figure, height: int, *, show_legend: bool = False) -> go.Figure:
    figure.update_xaxes(visible=False, range=[-1.45, 1.45])
    figure.update_yaxes(visible=False, range=[-1.45, 1.45], scaleanchor="x")
    return apply_layout(figure, height=height, show_legend=show_legend)
