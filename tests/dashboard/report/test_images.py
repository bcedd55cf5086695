"""`interloci plot` and `WorkspaceClient.plot` write figures at their printed size."""

import re
from itertools import combinations
from xml.etree import ElementTree

import pandas as pd
import plotly.graph_objects as go
import pytest
from PIL import Image

import interloci
from dashboard.figures.peaks import label_peaks

MM_PER_INCH = 25.4


def test_each_format_has_the_requested_width(published_once, tmp_path, require_program):
    require_program("chromium")
    request = ("manhattan", "one", "height")
    published_once.run_command("plot", *request, tmp_path / "a.svg", "--width", "single")
    svg = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert float(svg.get("width")) / 96 * MM_PER_INCH == pytest.approx(89, abs=0.5)
    assert "v10" in set(svg.itertext())

    workspace = interloci.open_workspace(published_once.root)
    workspace.plot(*request, tmp_path / "a.pdf")
    (page_size,) = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ", (tmp_path / "a.pdf").read_bytes())
    assert float(page_size) / 72 * MM_PER_INCH == pytest.approx(183, abs=1.5)

    workspace.plot(*request, tmp_path / "a.png", width=127, height=50.8, dpi=200)
    with Image.open(tmp_path / "a.png") as image:
        assert image.size == pytest.approx((1000, 400), abs=2)
        assert image.info["dpi"] == pytest.approx((200, 200), abs=0.1)


def test_a_missing_browser_gets_a_remedy(published_once, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "absent"))
    arguments = ("plot", "qq", "one", "height", tmp_path / "a.png")
    assert "apt install chromium" in published_once.run_command(*arguments, expect_success=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("manhatan one height a.svg", "The kinds are: "),
        ("manhattan one a.svg", "takes a study and a trait"),
        ("manhattan two height a.svg", "The studies are: one."),
        ("manhattan one Height a.svg", "have them are: height, noise."),
        ("lod one height a.svg", "have them are: none."),
        ("manhattan one height a.jpg", "must end in .svg, .pdf or .png"),
        ("manhattan one height a.svg --width wide", "`single`, `double` or a number"),
        ("manhattan one height a.png --dpi 9999", "must be from 72 to 1200"),
        ("region one height a.svg --set variant=v1", "must be one of: "),
        ("region one height a.svg --set lead=v10", "Its options are: variant."),
    ],
)
def test_an_invalid_request_names_the_valid_values(
    published_once, arguments, expected_message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    output = published_once.run_command("plot", *arguments.split(), expect_success=False)
    assert expected_message in output


def test_labelling_peaks_keeps_the_range_of_a_gene_track():
    layout = {"yaxis_range": [0, 30], "yaxis2": {"range": [-1, 1]}}
    figure = go.Figure(go.Scatter(x=[0, 100], y=[0, 0]), layout)
    label_peaks(figure, pd.DataFrame({"x": [50], "y": [20], "label": ["A1"]}))
    assert figure.layout.yaxis2.range == (-1, 1)


def test_the_labels_of_adjacent_peaks_do_not_overlap():
    figure = go.Figure(go.Scatter(x=[0, 100], y=[0, 0]), {"yaxis_range": [0, 30]})
    peaks = pd.DataFrame({"x": [50, 50.5, 51], "y": [20, 19.9, 19.8], "label": ["A1", "B2", "C3"]})
    annotations = label_peaks(figure, peaks).layout.annotations
    assert [annotation.text for annotation in annotations] == ["A1", "B2", "C3"]
    assert all(
        abs(a.ay - b.ay) > 11 or abs(a.ax - b.ax) > 11 for a, b in combinations(annotations, 2)
    )
