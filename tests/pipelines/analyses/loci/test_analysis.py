"""The `loci` analysis, for computed and imported associations."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from testing.workspace import WorkspaceDriver

CATALOGUES = {
    "gwas.tsv": "PUBMEDID\tDISEASE/TRAIT\tCHR_ID\tCHR_POS\tSNPS\n1\tHeight\t1\t14000\trs1\n"
    "1\tBMI\t2\t71000\trs2\n2\tHeight\t1;2\t5;71000\trs3\n3\tHeight\t\t\trs4\n",
    "typed.csv": "My list\n\nchr;Position;rsID\nchr1;14000;rs1\nchr2;9000;rs2\n",
    "regions.bed": "chr1\t13999\t20000\n",
}


@pytest.fixture(scope="module")
def height(data, tmp_path_factory):
    """UK Biobank's height on chromosome 22, with 1000 Genomes as its LD reference."""
    lab, directory = WorkspaceDriver(tmp_path_factory.mktemp("height")), data / "geuvadis-chr22"
    sumstats_file = data / "sumstats-dialects/published/ukb_height_chr22.fastGWA.gz"
    lab.write_study("panel", build="hg19", genotypes=str(directory / "1000G_eur_chr22.bed"))
    lab.write_study(
        "height",
        build="GRCh37",
        sumstats={"trait": "height", "file": str(sumstats_file)},
        genes=str(directory / "gencode.v19.annotation.chr22.gtf.gz"),
        ld_reference="panel",
        joint={},
        ldsc={},
    )
    lab.run_command("refresh", "height")
    return lab


def test_clumps_and_ld_match_plink(height, data, require_program, tmp_path):
    def run_plink(arguments):
        genotypes = data / "geuvadis-chr22/1000G_eur_chr22"
        command = [
            require_program("plink1.9"),
            "--bfile",
            genotypes,
            *arguments.split(),
            "--out",
            "plink",
        ]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    p_values = height.query_frame("SELECT variant AS SNP, 10 ** -neglog10p AS P FROM associations")
    p_values.to_csv(tmp_path / "p.txt", sep=" ", index=False)
    run_plink("--clump p.txt --clump-p1 5e-8 --clump-p2 5e-8 --clump-r2 0.1 --clump-kb 1000")
    expected = set(pd.read_csv(tmp_path / "plink.clumped", sep=r"\s+")["SNP"])
    clumps = height.query_frame("FROM clumps")
    actual = set(clumps["index_variant"])
    assert len(clumps) == 363
    assert len(actual ^ expected) <= 0.15 * len(expected)  # PLINK clumps by haplotype r²

    run_plink("--r2 --ld-snp rs9614670 --ld-window 9999 --ld-window-kb 5000 --ld-window-r2 0")
    expected_r2 = pd.read_csv(tmp_path / "plink.ld", sep=r"\s+", index_col="SNP_B")["R2"]
    points = height.query_frame("FROM locus_points WHERE lead_variant = 'rs9614670' AND r2 >= 0")
    assert len(points) > 300
    np.testing.assert_allclose(points["r2"], expected_r2[points["variant"]], atol=1e-6)


def test_real_loci_have_genes_signals_and_heritability(height):
    loci = height.query_frame("FROM loci ORDER BY neglog10p DESC")
    assert loci.loc[0, ["lead_variant", "nearest_gene"]].tolist() == ["rs9614670", "RIBC2"]
    assert loci["n_significant"].sum() == 363
    by_position = loci.sort_values("pos")
    gaps = by_position["first_pos"].to_numpy()[1:] - by_position["last_pos"].to_numpy()[:-1]
    assert (gaps > 250_000).all()

    signals = height.query_frame("FROM signals")
    assert set(signals["lead_variant"]) == set(loci["lead_variant"])
    assert signals["variant"].is_unique
    assert len(loci) < len(signals) < 2 * len(loci)

    ((h2, se),) = height.query_rows("SELECT h2, se FROM heritability")
    assert 2 * se < h2 < 0.015  # chromosome 22 is about 1.3% of the autosomes


def test_imported_loci_depend_on_the_ld_reference_study(published):
    def get_r2_totals():
        return dict(published.query_rows("SELECT study, sum(r2) FROM locus_points GROUP BY ALL"))

    published.run_command("sumstats", "one", "height", published.studies_directory / "height.tsv")
    sumstats = {"trait": "height", "file": "height.tsv"}
    published.write_study("import", sumstats=sumstats, ld_reference="one")
    published.refresh_without_dagster("import")
    initial_totals = get_r2_totals()
    assert initial_totals["import"] == pytest.approx(initial_totals["one"])

    kept_samples = [f"SECRET{index:03}" for index in range(200)]
    (published.studies_directory / "keep.txt").write_text("\n".join(kept_samples))
    published.edit_study("one", samples="keep.txt")
    published.run_command("refresh", "import")
    assert get_r2_totals()["import"] != pytest.approx(initial_totals["import"])

    published.run_command("drop", "one")
    assert "has no fresh genotypes" in str(published.refresh_without_dagster("import")[0])
    assert published.get_analysis_states("import")["loci"] == "stale"

    published.edit_study("import", ld_reference="once")
    assert "Did you mean `one`" in published.run_command("check", "import", expect_success=False)

    published.edit_study("one", build="GRCh38")
    published.edit_study("import", ld_reference="one", build="GRCh37")
    assert "`one` is on GRCh38" in published.run_command("refresh", expect_success=False)


@pytest.mark.parametrize("file_name", CATALOGUES)
def test_loci_are_annotated_with_known_associations_and_nearest_genes(published, file_name):
    (published.studies_directory / file_name).write_text(CATALOGUES[file_name])
    (published.studies_directory / "genes.bed").write_text(
        "1\t1\t9000\tFAR\n1\t11499\t12000\tNEAR\n"
    )
    initial_run_ids = published.get_run_ids()
    published.edit_study("one", genes="genes.bed", loci={"known": file_name, "merge_kb": 3})
    assert published.refresh_without_dagster("one") == []
    assert published.get_run_ids()["one", "gwas"] == initial_run_ids["one", "gwas"]
    query = "SELECT lead_variant, known, nearest_gene, gene_distance FROM loci ORDER BY pos"
    assert published.query_rows(query) == [("v10", True, "NEAR", 500), ("v70", False, None, None)]


def test_catalogue_on_another_build_is_rejected(published):
    (published.studies_directory / "gwas.tsv").write_text(CATALOGUES["gwas.tsv"])
    published.edit_study("one", build="GRCh37", loci={"known": "gwas.tsv"})
    assert "it is on GRCh38" in published.run_command("check", expect_success=False)
