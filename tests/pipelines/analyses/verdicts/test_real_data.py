"""Verdicts on real crosses: known interactions hold, and shuffled traits give none."""

from pipelines.demo.plink_writer import write_bed
from testing.simulations.real_pair_studies import read_stock_mice

ALBINO, BROWN = "rs6180537_G", "jfTRP_G"


def test_albino_masks_brown_in_the_heterogeneous_stock(lab, data):
    variants, dosages, phenotypes = read_stock_mice(data)
    dosages, phenotypes = dosages[:, ::3], phenotypes[::3]
    is_kept = (variants.index % 20 == 0) | variants["marker"].isin([ALBINO, BROWN])
    variants = variants.assign(effect_allele="A", other_allele="G")[is_kept]
    directory = lab.studies_directory
    write_bed(directory / "mice", variants, phenotypes["id"], [dosages[is_kept]])
    phenotypes[["id", "black"]].to_csv(directory / "coat.csv", index=False)
    (directory / "pair.txt").write_text(f"{ALBINO}\n{BROWN}\n")
    lab.write_study(
        "mice", genotypes="mice.bed", phenotypes="coat.csv", pairwise={"variants": "pair.txt"}
    )
    assert lab.refresh_without_dagster("mice") == []
    assert lab.query_rows("SELECT verdict, df, risk_scale, patterns[1] FROM interactions") == [
        ("supported", 4, True, "masking")
    ]


def test_the_null_traits_of_a_selectively_genotyped_cross_have_no_supported_pair(lab, data):
    directory = data / "mouse-hypertension"
    lab.write_study(
        "hyper",
        genotypes={"file": str(directory / "hyper.csv"), "format": "rqtl"},
        phenotypes=str(directory / "null_traits.csv"),
        pairwise={"keep": 1},
        iform={},
    )
    assert lab.refresh_without_dagster("hyper") == []
    assert lab.query_rows("SELECT count(*) FROM pair_scans") == [(20,)]
    assert lab.query_rows("FROM interactions WHERE verdict = 'supported'") == []
