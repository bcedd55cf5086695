"""Studies in which nothing is significant."""

from dashboard.core.registry import get_pages
from testing.pages import render_page

SECTIONS = ("gwas", "joint", "finemap", "iform", "vqtl", "prediction", "scores")


def test_every_section_page_and_report_handles_an_absence_of_findings(lab):
    for seed, key in enumerate(["first", "second"]):
        lab.add_simulated_study(
            key,
            seed=seed,
            build="simulated",
            phenotypes={"file": f"{key}.csv", "columns": ["noise"]},
            gxe={"exposures": ["age"]},
            pairwise={"marginal": True},
            **{name: {} for name in SECTIONS},
        )
    assert "no significant locus or supported interaction" in lab.run_command("refresh")
    assert lab.query_rows("SELECT DISTINCT state FROM analyses") == [("fresh",)]
    notes = lab.query_rows("SELECT note FROM notes WHERE analysis = 'finemap'")
    assert notes == [("Not fine-mapped: it has no significant locus.",)] * 2
    lab.run_command("report", lab.root / "report.html")
    for url_path in get_pages():
        render_page(lab.root, url_path, study="first", trait="noise")  # fails on an exception
