"""Real crosses, from their files to the results of R/qtl and R/qtl2."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from compute.core.chunks import Runner
from compute.qtl.pairs import scan_qtl_pairs
from compute.qtl.probabilities import compute_genotype_probabilities
from compute.qtl.scan import scan_genome
from testing.simulations.crosses import build_outcome, compute_all_probabilities, read_cross

PEAK_COLUMNS = "position_cm, lod, ci_low_cm, ci_high_cm, bayes_low_cm, bayes_high_cm"


def locate_hyper(data):
    return {"file": str(data / "mouse-hypertension/hyper.csv"), "format": "rqtl"}


def test_hyper_genotype_probabilities_match_rqtl(data):
    cross, _, _ = read_cross(locate_hyper(data))
    result = compute_genotype_probabilities(cross, cross.chromosomes[3], step_cm=1, error_rate=0.01)
    assert result.classes.labels == ["BB", "BA"]
    path = data / "mouse-hypertension/expected_genotype_probabilities_chr4.tsv"
    for mouse, expected in pd.read_csv(path, sep="\t").groupby("id"):
        rows = np.searchsorted(result.positions, expected["pos_cm"] - 1e-6)
        np.testing.assert_allclose(result.positions[rows], expected["pos_cm"], atol=1e-6)
        np.testing.assert_allclose(
            result.values[rows, mouse - 1], expected[["p_BB", "p_BA"]], atol=1e-6
        )


def test_hyper_lod_curve_intervals_and_threshold_match_rqtl(lab, data):
    lab.write_study("s", genotypes=locate_hyper(data), qtl={"model": "linear", "error_rate": 0.01})
    assert lab.refresh_without_dagster("s") == []
    expected = pd.read_csv(data / "mouse-hypertension/expected_scanone.tsv", sep="\t")
    curve = lab.query_frame(
        "FROM qtl_lod JOIN qtl_chromosomes USING (chrom) ORDER BY chrom_rank, position_cm"
    )
    # R/qtl also has a pseudomarker at some markers' positions.
    distinct_curve = curve.round({"position_cm": 4}).drop_duplicates(["chrom", "position_cm"])
    distinct_expected = expected.round({"pos_cm": 4}).drop_duplicates(["chr", "pos_cm"])
    np.testing.assert_allclose(
        distinct_curve[["position_cm", "lod"]], distinct_expected[["pos_cm", "lod_hk"]], atol=1e-4
    )
    assert set(curve["marker"].dropna()) == {
        name for name in expected["locus"] if ".loc" not in name
    }

    (peak,) = lab.query_rows(f"SELECT marker, {PEAK_COLUMNS} FROM qtl_peaks WHERE significant")
    assert peak == pytest.approx(("D4Mit164", 29.5, 8.086, 19.0, 30.6, 17.0, 31.0), abs=1e-3)
    (scan,) = lab.query_rows("SELECT cross_type, n_strata, threshold FROM qtl_scans")
    assert scan == ("bc", 2, pytest.approx(5.04, abs=0.4))
    assert lab.query_rows("SELECT lead_variant, pos FROM loci") == [("D4Mit164", 29_500_000)]
    assert lab.query_rows("FROM qtl_marker_problems") == []


def test_hyper_null_traits_stay_null_by_default(lab, data):
    phenotypes = str(data / "mouse-hypertension/null_traits.csv")
    lab.write_study("s", genotypes=locate_hyper(data), phenotypes=phenotypes, qtl={"step_cm": 2})
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows("SELECT count(*) FROM qtl_scans") == [(20,)]
    assert len(lab.query_rows("SELECT DISTINCT trait FROM qtl_peaks WHERE significant")) <= 1


def test_hyper_two_qtl_scan_matches_rqtl(data):
    cross, _, _ = read_cross(locate_hyper(data))
    chromosomes = compute_all_probabilities(cross, 1, 0.01, at_markers=False, with_transitions=True)
    first, second = chromosomes[5], chromosomes[14]
    outcome = build_outcome(pd.read_csv(locate_hyper(data)["file"])["bp"][2:])
    no_permutations = np.empty((250, 0), np.int64)
    scan = scan_qtl_pairs([first, second], outcome, no_permutations, runner=Runner())[1]

    def locate_maximum(lod):
        row, column = np.unravel_index(lod.argmax(), lod.shape)
        return first.positions[row], second.positions[column], lod.max()

    assert scan.maxima[:3, 0] == pytest.approx([7.733, 3.967, 3.766], abs=1e-3)
    assert locate_maximum(scan.full) == pytest.approx((63, 17.5, 7.733), abs=1e-3)
    assert locate_maximum(scan.full - scan.additive) == pytest.approx((62, 17.5, 4.724), abs=1e-3)


def test_magic_founder_probabilities_and_linear_scan_match_rqtl2(data):
    cross, genotypes, _ = read_cross(str(data / "multiparent/arabmagic_tair9.json"))
    result = compute_genotype_probabilities(
        cross, cross.chromosomes[3], step_cm=0, error_rate=0.002
    )
    expected = pd.read_csv(data / "multiparent/expected_founder_probabilities_chr4.tsv", sep="\t")
    lines = pd.Index(genotypes.samples["sample"]).get_indexer(expected["id"].unique())
    by_line = result.values[:, lines].transpose(1, 0, 2).reshape(len(expected), -1)
    np.testing.assert_allclose(by_line, expected[result.classes.labels], atol=2e-6)

    traits = pd.read_csv(data / "multiparent/arabmagic_pheno.csv", comment="#", index_col=0)
    outcome = build_outcome(traits["bolting_days"].reindex(genotypes.samples["sample"]))
    no_permutations = np.empty((677, 0), np.int64)
    ((scan,),) = scan_genome([result], [outcome], no_permutations, sharing=None, runner=Runner())
    expected = pd.read_csv(data / "multiparent/expected_scan1.tsv", sep="\t").query("chr == 4")
    np.testing.assert_allclose(scan.lod, expected["bolting_days_no_kinship"], atol=1e-3)


def test_magic_mixed_model_scans_match_rqtl2(lab, data):
    traits = ["bolting_days", "seed_weight", "fruit_length"]
    section = {"traits": traits, "step_cm": 0, "error_rate": 0.002}
    genotypes = str(data / "multiparent/arabmagic_tair9.json")
    lab.write_study("s", genotypes=genotypes, qtl=section | {"permutations": 19})
    assert lab.refresh_without_dagster("s") == []
    expected = pd.read_csv(data / "multiparent/expected_scan1.tsv", sep="\t", index_col="marker")
    curves = lab.query_frame("FROM qtl_lod").pivot(index="marker", columns="trait", values="lod")
    expected_curves = expected[[f"{trait}_loco" for trait in traits]]
    np.testing.assert_allclose(curves.loc[expected.index, traits], expected_curves, atol=1e-3)
    expected = pd.read_csv(data / "multiparent/expected_peaks.tsv", sep="\t")
    expected = expected.sort_values(["trait", "chr"])
    peaks = lab.query_frame(
        f"SELECT {PEAK_COLUMNS} FROM qtl_peaks WHERE lod > 10 ORDER BY trait, chrom"
    )
    np.testing.assert_allclose(peaks, expected.iloc[:, 3:], atol=1e-3)
    query = "SELECT h2 FROM qtl_chromosomes WHERE trait = 'bolting_days' AND chrom = '4'"
    assert lab.query_rows(query) == [(pytest.approx(0.1942, abs=1e-4),)]
    query = "SELECT count(*) FROM qtl_effects WHERE trait = 'bolting_days' AND chrom = '4'"
    assert lab.query_rows(query) == [(19,)]


# Listeria is an F2 with a dominant marker. The simulated `fake.f2` has both sexes and directions.
RQTL_SCRIPT = """
suppressMessages(library(qtl))
data(listeria); data(fake.f2)
export <- function(cross, chr, name, codes) {
  write.cross(subset(cross, chr = chr), "csv", name)
  cross <- read.cross("csv", file = paste0(name, ".csv"), genotypes = codes)
  calc.genoprob(cross, step = 10, error.prob = 0.01)
}
listeria$pheno$survived <- as.numeric(listeria$pheno$T264 == 264)
cross <- export(listeria, c(5, 13, "X"), "listeria", c("CC", "CB", "BB", "not BB", "not CC"))
write(scanone(cross, method = "hk")$lod, "listeria_linear.txt", 1)
binary <- scanone(cross, pheno.col = "survived", model = "binary", method = "hk")
write(binary$lod, "listeria_binary.txt", 1)
pairs <- scantwo(cross, chr = c(5, 13), method = "hk", verbose = FALSE)
write.table(pairs$lod, "listeria_pairs.txt", row.names = FALSE, col.names = FALSE)
cross <- export(fake.f2, c(1, "X"), "fake", c("A", "H", "B"))
write(scanone(cross, method = "hk")$lod, "fake_linear.txt", 1)
"""


@pytest.fixture(scope="module")
def rqtl_directory(tmp_path_factory, require_r_package):
    rscript = require_r_package("qtl")
    directory = tmp_path_factory.mktemp("rqtl")
    (directory / "scan.R").write_text(RQTL_SCRIPT)
    subprocess.run([rscript, "scan.R"], cwd=directory, check=True, capture_output=True)
    return directory


def read_exported_cross(path, trait, **options):
    cross, _, _ = read_cross({"file": str(path), "format": "rqtl"})
    values = pd.to_numeric(pd.read_csv(path, na_values="-")[trait][2:])
    outcome = build_outcome(values, is_binary=trait == "survived")
    no_permutations = np.empty((len(outcome.samples), 0), np.int64)
    return compute_all_probabilities(cross, 10, 0.01, **options), outcome, no_permutations


@pytest.mark.parametrize(
    ("name", "trait", "model"),
    [
        ("listeria", "T264", "linear"),
        ("listeria", "survived", "binary"),
        ("fake", "phenotype", "linear"),
    ],
)
def test_f2_scans_with_x_and_dominant_markers_match_rqtl(rqtl_directory, name, trait, model):
    chromosomes, outcome, permutations = read_exported_cross(rqtl_directory / f"{name}.csv", trait)
    (scans,) = scan_genome(chromosomes, [outcome], permutations, sharing=None, runner=Runner())
    expected = np.loadtxt(rqtl_directory / f"{name}_{model}.txt")
    np.testing.assert_allclose(np.concatenate([scan.lod for scan in scans]), expected, atol=1e-3)


def test_f2_two_qtl_scan_matches_rqtl_for_linked_and_unlinked_pairs(rqtl_directory):
    chromosomes, outcome, permutations = read_exported_cross(
        rqtl_directory / "listeria.csv", "T264", at_markers=False, with_transitions=True
    )
    expected = np.loadtxt(rqtl_directory / "listeria_pairs.txt")  # full below the diagonal
    offsets = [0, len(chromosomes[0].positions)]
    for scan in scan_qtl_pairs(chromosomes[:2], outcome, permutations, runner=Runner()):
        rows, columns = np.nonzero(~np.isnan(scan.full))
        first, second = rows + offsets[scan.first], columns + offsets[scan.second]
        np.testing.assert_allclose(scan.full[rows, columns], expected[second, first], atol=1e-3)
        np.testing.assert_allclose(scan.additive[rows, columns], expected[first, second], atol=1e-3)
