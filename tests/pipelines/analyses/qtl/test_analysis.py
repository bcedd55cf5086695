"""Tests of the `qtl` section on simulated crosses: its findings, notes and errors."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from compute.qtl.cross import AB, BB, MISSING, NOT_AA
from dashboard.views.pair.page import format_pair_title
from pipelines.demo.intercross import write_intercross
from testing.fixtures import share_workspace
from testing.simulations.crosses import read_cross, simulate_cross, write_rqtl_file
from warehouse.common.errors import InterlociError
from warehouse.publishing.evidence import FINDINGS_SQL
from warehouse.queries.gwas import TRAIT_FINDINGS


@share_workspace
def intercross(lab):
    (lab.root / "data").mkdir()
    study = write_intercross(lab.root / "data")
    lab.write_study("f2", **study, gwas={"traits": "pigment", "model": "linear"})
    assert lab.refresh_without_dagster("f2") == []


def test_planted_qtl_are_found_within_their_intervals(intercross):
    query = "FROM qtl_peaks WHERE significant ORDER BY trait, chrom"
    peaks = intercross.query_frame(query)
    assert peaks["chrom"].tolist() == ["1", "X", "2", "4"]
    assert (peaks["ci_low_cm"] <= [44, 25, 30, 50]).all()
    assert (peaks["ci_high_cm"] >= [44, 25, 30, 50]).all()
    query = "SELECT genotype, mean FROM qtl_effects WHERE chrom = 'X' ORDER BY rank"
    means = dict(intercross.query_rows(query))
    assert means == pytest.approx({"CC": 23.2, "CB": 24.7, "CY": 26.2, "BY": 27.7}, abs=0.6)


def test_a_qtl_becomes_a_locus_unless_the_gwas_has_one_there(intercross):
    query = """SELECT DISTINCT trait, chrom, beta ISNULL
               FROM loci SEMI JOIN locus_points USING (trait, lead_variant) ORDER BY ALL"""
    assert intercross.query_rows(query) == [
        ("body_weight", "1", True),
        ("body_weight", "X", True),
        ("pigment", "2", False),
        ("pigment", "4", False),
    ]


def test_complementary_epistasis_is_the_only_finding_and_is_supported(intercross):
    query = "SELECT trait, variants, coding, verdict FROM interactions WHERE method = 'qtl'"
    assert intercross.query_rows(query) == [
        ("pigment", ["D2Sim30", "D4Sim50"], ["genotypic"] * 2, "supported")
    ]
    query = "SELECT loci FROM interactions WHERE method = 'qtl'"
    assert intercross.query_rows(query) == [(["2:30cM", "4:50cM"],)]
    best_cell = intercross.query_rows("SELECT max(lod_full) FROM qtl_pair_lod")
    best_pair = intercross.query_rows("SELECT max(lod_full) FROM qtl_pairs")
    assert best_cell[0] == pytest.approx(best_pair[0], abs=1e-4)


def test_a_pair_on_a_genetic_map_is_titled_in_centimorgans(intercross):
    ((pair_name,),) = intercross.query_rows(f"SELECT DISTINCT pair FROM {FINDINGS_SQL}")
    assert format_pair_title(pair_name) == "2:30.0 cM × 4:50.0 cM (f2)"
    assert format_pair_title("1:0cM × 3:15.0511cM (s)") == "1:0.0 cM × 3:15.1 cM (s)"


def test_sex_alone_gives_no_qtl_on_x(lab, tmp_path):
    write_intercross(tmp_path)
    table = pd.read_csv(tmp_path / "intercross.csv", dtype=str)
    is_male = table["sex"][2:] == "male"
    table.loc[2:, "pigment"] = (5 * is_male + np.random.default_rng(0).normal(size=400)).astype(str)
    table.loc[2:, "body_weight"] = is_male.astype(int).astype(str)
    table.to_csv(tmp_path / "c.csv", index=False)
    lab.write_study("s", genotypes={"file": "../../c.csv", "format": "rqtl"}, qtl={"step_cm": 5})
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows("SELECT max(lod) < 2.5 FROM qtl_lod WHERE chrom = 'X'") == [(True,)]

    table.drop(columns="sex").to_csv(tmp_path / "c.csv", index=False)
    cross, _, notes = read_cross({"file": str(tmp_path / "c.csv"), "format": "rqtl"})
    assert [part.name for part in cross.chromosomes] == list("12345")
    assert "X is omitted" in notes[-1]


def test_check_names_duplicated_samples_and_misplaced_markers(lab, tmp_path):
    rng = np.random.default_rng(0)
    cross = simulate_cross(rng, "f2", 200, chromosome_count=8)
    for part in cross.chromosomes:
        part.calls[:, 1] = part.calls[:, 0]
    cross.chromosomes[0].calls[3] = cross.chromosomes[5].calls[4]
    write_rqtl_file(tmp_path / "c.csv", cross, {"y": rng.normal(size=200)})
    lab.write_study("s", genotypes={"file": "../../c.csv", "format": "rqtl"}, qtl={})
    report = lab.run_command("check")
    assert "'1 = 2'" in report
    assert "1 markers seem misplaced. 'm1_30 near m6_40'" in report


def test_dominant_calls_are_read_from_rqtl_and_rqtl2_files(tmp_path):
    cross = simulate_cross(np.random.default_rng(1), "f2", 30, chromosome_count=1, length_cm=20)
    calls = cross.chromosomes[0].calls
    calls[1, np.isin(calls[1], (AB, BB))] = NOT_AA
    write_rqtl_file(tmp_path / "c.csv", cross, {"id": range(30)})
    table = pd.read_csv(tmp_path / "c.csv", dtype=str, index_col="id")
    table[2:].to_csv(tmp_path / "geno.csv")
    table[:2].T.to_csv(tmp_path / "map.csv", header=["chr", "pos"], index_label="marker")
    (tmp_path / "c.yaml").write_text("{crosstype: f2, geno: geno.csv, gmap: map.csv}")
    for name, file_format in ("c.csv", "rqtl"), ("c.yaml", "rqtl2"):
        read, _, _ = read_cross({"file": str(tmp_path / name), "format": file_format})
        np.testing.assert_equal(read.chromosomes[0].calls, calls)


@pytest.mark.parametrize(
    ("control", "message"),
    [
        ("crosstype: magic19, gmap: map.csv", "needs `founder_geno`"),
        ("crosstype: do, gmap: map.csv", "with the number of generations"),
        ("crosstype: dof1, gmap: map.csv", "does not support the `crosstype` `dof1`"),
        ("crosstype: f2", "needs a map"),
    ],
)
def test_an_incomplete_design_is_refused_with_its_remedy(tmp_path, control, message):
    (tmp_path / "geno.csv").write_text("id,m1,m2\na,A,B\nb,H,B\n")
    (tmp_path / "map.csv").write_text("marker,chr,pos\nm1,1,0\nm2,1,5\n")
    (tmp_path / "c.yaml").write_text(f"{{geno: geno.csv, {control}}}")
    with pytest.raises(InterlociError, match=message):
        read_cross(str(tmp_path / "c.yaml"))


def test_a_haploid_matrix_on_a_physical_map_is_converted_to_centimorgans(tmp_path):
    cross = simulate_cross(np.random.default_rng(2), "bc", 300)
    rows = [
        [f"m{variant}", part.name, int(1 + 4000 * position), *calls]
        for part in cross.chromosomes
        for variant, position, calls in zip(part.variants, part.positions, part.calls, strict=True)
    ]
    columns = ["marker", "chrom", "pos", *(f"s{index}" for index in range(300))]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "m.csv", index=False)
    genotypes = {"file": str(tmp_path / "m.csv"), "format": "matrix"}
    read, _, _ = read_cross(genotypes)
    assert read.cross_type == "haploid"
    assert np.ptp(read.chromosomes[0].positions) == pytest.approx(80, rel=0.15)
    read, _, _ = read_cross(genotypes, cm_per_mb=250)
    assert np.ptp(read.chromosomes[0].positions) == pytest.approx(80)


def test_a_scan_beyond_the_limits_is_refused_before_it_starts(lab, tmp_path):
    rng = np.random.default_rng(3)
    write_rqtl_file(tmp_path / "c.csv", simulate_cross(rng, "bc", 40), {"y": rng.normal(size=40)})
    section = {"pairs": True, "pair_step_cm": 0.01}
    lab.write_study("s", genotypes={"file": "../../c.csv", "format": "rqtl"}, qtl=section)
    assert "Set a larger `pair_step_cm`" in lab.run_command("check", expect_success=False)


def test_adding_a_trait_keeps_the_others_results_and_iform_uses_the_probabilities(lab, tmp_path):
    rng = np.random.default_rng(4)
    cross = simulate_cross(rng, "bc", 150, chromosome_count=2, length_cm=30, spacing_cm=2)
    traits = {"y": 2 * cross.chromosomes[0].calls[7] + rng.normal(size=150)}
    for part in cross.chromosomes:
        part.calls[rng.random(part.calls.shape) < 0.5] = MISSING
    write_rqtl_file(tmp_path / "c.csv", cross, traits | {"z": rng.normal(size=150)})
    iform = {"traits": "y", "order": 1, "probabilities": True}
    lab.write_study("s", genotypes={"file": "../../c.csv", "format": "rqtl"}, iform=iform)
    assert "needs a `qtl` section" in str(lab.refresh_without_dagster("s")[0])

    lab.edit_study("s", qtl={"traits": ["y"], "permutations": 50})
    assert lab.refresh_without_dagster("s") == []
    # With half of its calls replaced by their mean, one marker would explain about 25%.
    assert lab.query_rows("SELECT n_terms, r2 > 0.4 FROM iform_models") == [(1, True)]
    query = "SELECT run_id, threshold FROM qtl_scans ORDER BY trait"
    (first_scan,) = lab.query_rows(query)
    lab.edit_study("s", qtl={"traits": ["y", "z"], "permutations": 50}, iform=None)
    assert lab.refresh_without_dagster("s") == []
    kept_scan, added_scan = lab.query_rows(query)
    assert kept_scan == first_scan
    assert added_scan[0] != first_scan[0]


def test_an_export_of_significant_results_has_peaks_but_no_curves(intercross, tmp_path):
    intercross.run_command("export", tmp_path / "results.duckdb", "--significant")
    with duckdb.connect(tmp_path / "results.duckdb", read_only=True) as connection:
        tables = "qtl_peaks", "qtl_pairs", "qtl_effects", "qtl_lod"
        counts = [len(connection.sql(f"FROM {table}")) for table in tables]
    assert counts == [4, 1, 13, 0]


def test_findings_across_studies_name_the_method_of_each_locus(intercross):
    methods = intercross.query_rows(f"SELECT DISTINCT trait, method FROM ({TRAIT_FINDINGS})")
    assert sorted(methods) == [("body_weight", "qtl"), ("pigment", "gwas")]


def test_a_marker_that_does_not_segregate_is_omitted(tmp_path):
    cross = simulate_cross(np.random.default_rng(5), "f2", 60, chromosome_count=1, length_cm=40)
    cross.chromosomes[0].calls[2] = BB
    write_rqtl_file(tmp_path / "c.csv", cross, {"id": range(60)})
    read, _, notes = read_cross({"file": str(tmp_path / "c.csv"), "format": "rqtl"})
    assert read.chromosomes[0].positions.tolist() == [0, 10, 30, 40]
    assert notes[0] == "1 markers are omitted: they do not segregate."
