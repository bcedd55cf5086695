"""Tests of genome-wide association plots."""

import pandas as pd

from dashboard.figures.associations import plot_miami


def test_miami_plot_has_chromosomes_in_genome_order():
    chromosomes = ["2", "X", "10", "1", "MT", "10"]
    points = pd.DataFrame({"chrom": chromosomes, "pos": 5, "neglog10p": 2.0, "variant": "v"})
    figure = plot_miami(points.assign(side=[1, 1, 1, -1, -1, -1]), [7, 7], ["a", "b"])
    ticks = sorted(zip(figure.layout.xaxis.tickvals, figure.layout.xaxis.ticktext, strict=True))
    assert [label for _, label in ticks] == ["1", "2", "10", "X", "MT"]
