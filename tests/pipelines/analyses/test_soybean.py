"""The soybean nested association mapping (SoyNAM) trial, from its table of plots."""

import pytest

# The strongest variant and its slope, by least squares of the line means within families.
TOP_VARIANTS = {
    "maturity": ("Gm10_44630777_C_A", 1.2005),
    "oil": ("Gm10_43880346_C_T", -0.1852),
    "height": ("Gm19_1499331_A_G", -2.3739),
}


def test_the_plot_table_gives_the_known_top_loci(lab, data):
    directory = data / "soybean-nam"
    plots = str(directory / "plots.tsv.gz")
    genotypes = {"file": str(directory / "genotypes.tsv.gz"), "map": str(directory / "map.tsv")}
    lab.write_study(
        "soy",
        species="other",
        genotypes=genotypes,
        phenotypes=plots,
        covariates={"file": plots, "columns": ["family"], "categorical": ["family"]},
        gwas={"traits": list(TOP_VARIANTS), "model": "linear", "transform": "none"},
    )
    assert lab.refresh_without_dagster("soy") == []
    hits = lab.query_rows("SELECT trait, variant, beta FROM top_hits WHERE rank = 1")
    assert {trait: (variant, beta) for trait, variant, beta in hits} == {
        trait: (variant, pytest.approx(slope, rel=0.05))
        for trait, (variant, slope) in TOP_VARIANTS.items()
    }
