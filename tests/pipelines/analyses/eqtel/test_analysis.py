"""The `eqtel:` section, from a study file to its tables.

The fixture `tissue` has expression in study `a`, its replication in `b`, and a GWAS in `z_gwas`.
"""

import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from pipelines.readers.annotations.epigenome import EpigenomeFile, read_epigenome_tracks
from pipelines.readers.annotations.sequences import read_motifs
from pipelines.readers.files import FileSpec
from testing.studies.cohorts import read_bed
from testing.studies.eqtel import CAUSAL_VARIANT_INDICES, add_eqtel_study
from testing.workspace import WorkspaceDriver

FAST_SETTINGS = {"cross_validate": 0, "fdr": 1e-12}


def test_fine_mapping_recovers_causal_variants_and_feature_weights(tissue):
    eesnps = tissue.query_frame(
        "FROM eesnps JOIN eqtls USING (study, gene, variant) WHERE study = 'a' AND is_eesnp"
    )
    assert set(eesnps["variant"]) >= {f"v{index}" for index in CAUSAL_VARIANT_INDICES[:30]}
    assert len(eesnps) <= 33
    assert (eesnps["beta"] > 0).sum() >= 30
    weights = tissue.query_frame("FROM eqtel_weights WHERE study = 'a'").set_index("feature")
    assert weights["ci_low"]["dnase"] > 0.5 > abs(weights["weight"]["noise"])
    assert tissue.query_rows(
        "SELECT avg(cv_r2) > avg(lasso_r2), bool_and(converged) FROM eqtel_genes WHERE study = 'a'"
    ) == [(True, True)]
    assert tissue.query_rows("SELECT min(n) >= 5 FROM eqtel_cells") == [(True,)]


def test_validations_are_significant_and_circular_ones_are_flagged(tissue):
    rows = tissue.query_frame("FROM eqtel_validations WHERE study = 'a'").set_index("validation")
    tested = rows.drop(["causal_fraction", "egene_replication", "prediction"])
    assert (len(tested), tested["p"].max()) == (6, 1e-4)
    assert rows["also_feature"].dropna().to_dict() == {
        "footprints": "dnase",
        "footprint_variance": "dnase",
    }
    proportions = rows["value"][["causal_fraction", "replication", "egene_replication"]]
    assert list(proportions) == pytest.approx([1, 1, 1], abs=0.25)
    assert tissue.query_rows("SELECT motif FROM eqtel_motifs WHERE fdr < 0.01") == [("M1 planted",)]


def test_effects_explained_variance_and_predictions_match_least_squares(tissue):
    def read_gene(study):
        prefix = tissue.studies_directory / study
        _, _, dosages = read_bed(prefix)
        query = f"FROM private.expression WHERE study = '{study}' AND gene = 'G0' ORDER BY sample"
        return pd.DataFrame(
            {
                "y": tissue.query_private_frame(query)["value"],
                "dosage": dosages[CAUSAL_VARIANT_INDICES[0]],
                "batch": pd.read_csv(f"{prefix}_covariates.csv", index_col=0).iloc[0].to_numpy(),
            }
        )

    def fit_gene(study):
        fit = smf.ols("y ~ batch + dosage", read_gene(study)).fit()
        t = fit.tvalues["dosage"]
        return fit.params["dosage"], t**2 / (t**2 + fit.df_resid)

    (beta, r2), (swapped_beta, replication_r2) = fit_gene("a"), fit_gene("b")
    assert swapped_beta < 0 < beta
    query = """
        FROM eesnps JOIN eqtel_genes USING (study, gene) JOIN eqtel_predictions USING (study, gene)
        WHERE study = 'a' AND gene = 'G0' AND is_eesnp
    """
    [row] = tissue.query_frame(query).itertuples()
    assert row.posterior_beta == pytest.approx(beta, abs=0.08)  # shrunken, then rounded
    assert row.eesnp_r2 == pytest.approx(r2, rel=1e-3)
    assert row.posterior_r2 == pytest.approx(r2, abs=0.02)
    assert [row.r, row.lasso_r] == pytest.approx([replication_r2**0.5] * 2, rel=1e-3)
    query = """
        SELECT value, (SELECT avg(eesnp_r2) FROM eqtel_genes WHERE study = 'a' AND n_eesnps > 0)
        FROM eqtel_validations WHERE validation = 'footprint_variance'
    """
    [(footprint_r2, eesnp_r2)] = tissue.query_rows(query)  # every causal variant has a footprint
    assert footprint_r2 == pytest.approx(eesnp_r2, rel=0.03)


def test_expression_is_not_predicted_in_the_samples_that_gave_the_effects(lab):
    add_eqtel_study(lab, "copy", swapped=True, **FAST_SETTINGS)
    add_eqtel_study(lab, "s", replication="copy", cross_validate=0)
    assert lab.refresh_without_dagster("copy") == lab.refresh_without_dagster("s") == []
    assert lab.query_rows("FROM eqtel_predictions") == []
    assert lab.query_rows("SELECT study FROM notes WHERE note LIKE '%shares 200 samples%'") == [
        ("s",)
    ]


def test_loci_of_another_study_are_colocalised_until_it_is_dropped(tissue, tmp_path):
    query = "SELECT trait, gene, direction FROM colocalisations WHERE study = 'a' AND shared > 0.8"
    assert sorted(tissue.query_rows(query)) == [("beside", "G5", 1), ("shared", "G0", -1)]
    query = "SELECT min(\"distinct\") > 0.9 FROM colocalisations WHERE trait = 'apart'"
    assert tissue.query_rows(query) == [(True,)]
    query = (
        "SELECT trait, gene, direction FROM gene_colocalisations WHERE study = 'a' AND pp_h4 > 0.8"
    )
    assert sorted(tissue.query_rows(query)) == [("beside", "G5", 1), ("shared", "G0", -1)]

    lab = WorkspaceDriver(shutil.copytree(tissue.root, tmp_path / "lab", symlinks=True))
    lab.run_command("export", tmp_path / "a.duckdb", "a")
    assert duckdb.connect(tmp_path / "a.duckdb").sql("FROM colocalisations").fetchall() == []
    lab.run_command("drop", "z_gwas")
    assert lab.query_rows("FROM colocalisations") == []
    assert lab.query_rows("FROM gene_colocalisations") == []

    previous_run_ids = lab.get_run_ids()
    add_eqtel_study(lab, "a", annotations=["dnase.bed", "noise.bed"])
    assert lab.refresh_without_dagster("a") == []
    new_runs = lab.get_run_ids().items() - previous_run_ids.items()
    assert {analysis for (_, analysis), _ in new_runs} == {"eqtel_validation", "colocalisation"}


def test_every_expression_layout_gives_the_same_tests(lab):
    expression, genes = add_eqtel_study(lab, "s", **FAST_SETTINGS)
    directory = lab.studies_directory
    bed_columns = {
        "#Chr": "chr1",
        "start": genes["start"] - 1,
        "end": genes["start"],
        "pid": genes["gene"],
        "gid": ".",
        "strand": "+",
    }
    bed = pd.DataFrame(bed_columns).join(expression, on="pid")
    bed[::-1].to_csv(directory / "e.bed.gz", sep="\t", index=False)
    gct = expression.assign(Description="x").iloc[:, ::-1].rename_axis("Name").to_csv(sep="\t")
    (directory / "e.gct").write_text(f"#1.2\n{len(expression)}\t200\n{gct}")
    expression.T.to_csv(directory / "transposed.csv", sep=";", decimal=",")
    covariates = pd.read_csv(directory / "s_covariates.csv", index_col=0)
    covariates.T.rename_axis("id").to_csv(directory / "rows.csv")

    query = "SELECT gene, variant, distance, round(neglog10p, 3) FROM eqtls ORDER BY ALL"
    results = []
    for expression_file, covariate_file in [
        ("s.tsv", "s_covariates.csv"),
        ("e.bed.gz", "rows.csv"),
        ("e.gct", "rows.csv"),
        ("transposed.csv", "rows.csv"),
    ]:
        add_eqtel_study(
            lab, "s", expression=expression_file, covariates=covariate_file, **FAST_SETTINGS
        )
        assert lab.refresh_without_dagster("s") == []
        results.append(lab.query_frame(query))
        pd.testing.assert_frame_equal(results[0], results[-1])
    assert len(results[0]) == 36 * 40


def test_rarely_expressed_gene_is_excluded_and_random_footprints_are_not_significant(lab):
    expression, _ = add_eqtel_study(lab, "s", footprints="noise.bed", cross_validate=0)
    expression.iloc[33, 3:] = 0
    expression.to_csv(lab.studies_directory / "s.tsv", sep="\t")
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows("FROM eqtls WHERE gene = 'G33'") == []
    assert lab.query_rows("SELECT count(*), min(p) > 0.05 FROM eqtel_validations") == [(2, True)]


@pytest.mark.parametrize(
    ("file_name", "header", "extra_fields", "expected_kind", "expected_track_count"),
    [
        ("a.bed", "#chrom start end name score strand thickStart", "E{state} 0 . 7", "states", 3),
        ("a.bed", "", "{state} 0 . 7", "states", 3),
        ("a.bed", "", "{state}", "signal", 1),
        ("a.bdg", "", "0.{row}", "signal", 1),
        (
            "a.narrowPeak",
            "chrom start end name score strand signalValue",
            "p{row} 1 . 2",
            "peaks",
            1,
        ),
        ("a.bed", "", "peak{row} 5", "peaks", 1),
        ("a.tsv", "chrom start end liver heart", "{row} 2.5", "signal", 2),
    ],
)
def test_annotation_kind_is_inferred_from_the_layout(
    tmp_path, file_name, header, extra_fields, expected_kind, expected_track_count
):
    lines = [header]
    for row in range(30):
        fields = extra_fields.format(row=row, state=row % 3)
        lines.append(f"chr1 {10 * row + 1} {10 * row + 5} {fields}")
    (tmp_path / file_name).write_text("\n".join(lines).strip().replace(" ", "\t") + "\n")
    annotation = read_epigenome_tracks(EpigenomeFile(file=file_name), tmp_path, None)
    assert (annotation.kind, len(annotation.features)) == (expected_kind, expected_track_count)


def test_hidden_factors_increase_power_without_covariates(lab):
    def compute_mean_neglog10p(factors):
        add_eqtel_study(lab, "s", covariates=None, factors=factors, **FAST_SETTINGS)
        assert lab.refresh_without_dagster("s") == []
        return lab.query_rows("SELECT avg(neglog10p) FROM eqtl_genes")[0][0]

    without_factors = compute_mean_neglog10p(factors=0)
    assert compute_mean_neglog10p(factors=None) > 1.08 * without_factors


def test_correlation_across_cell_types_gets_a_positive_weight(lab):
    cell_type_files = {"accessibility": "accessibility.csv", "expression": "rna.csv"}
    _, genes = add_eqtel_study(lab, "s", cell_types=cell_type_files, cross_validate=0)
    rng, cell_types = np.random.default_rng(0), [f"Type {index}" for index in range(12)]
    rna, signals = rng.gamma(2, size=(36, 12)), rng.gamma(2, size=(1440, 12))
    signals[CAUSAL_VARIANT_INDICES] = rna
    positions = 5000 * np.arange(1, 1441)
    accessibility = pd.DataFrame(signals, columns=cell_types)
    accessibility = accessibility.assign(chrom=1, start=positions - 9, end=positions + 9)
    accessibility.to_csv(lab.studies_directory / "accessibility.csv", index=False)
    # Genes and cell types must match whatever their letter case and order.
    expression = pd.DataFrame(rna, genes["gene"].str.lower(), cell_types)
    expression.iloc[:, ::-1].rename(columns=str.upper).to_csv(lab.studies_directory / "rna.csv")
    assert lab.refresh_without_dagster("s") == []
    query = "SELECT sum(weight) FROM eqtel_weights WHERE feature LIKE '%with expression'"
    assert lab.query_rows(query)[0][0] > 2


@pytest.mark.parametrize(
    ("corrupt_rows", "expected_message"),
    [
        (lambda rows: rows.rename({"G3": "G4"}), "repeat a gene's ID"),
        (lambda rows: rows.rename({"G3": "1-Mar"}), "turned into dates"),
        (lambda rows: rows.astype(str).replace({str(rows.iloc[2, 5]): "high"}), "line 4"),
        (lambda rows: rows.rename(lambda name: f"other{name}"), "only 0 of its 36 genes"),
    ],
)
def test_malformed_expression_file_is_rejected_with_its_cause(lab, corrupt_rows, expected_message):
    expression, _ = add_eqtel_study(lab, "s")
    corrupt_rows(expression).to_csv(lab.studies_directory / "s.tsv", sep="\t")
    assert expected_message in " ".join(lab.run_command("check", expect_success=False).split())


def test_real_annotation_and_motif_files_are_recognised(data):
    directory = data / "geuvadis-chr22/epigenome"
    annotations = [
        read_epigenome_tracks(EpigenomeFile(file=path.name), directory, "GRCh37")
        for path in sorted(directory.iterdir())
    ]
    layouts = [(annotation.kind, len(annotation.features)) for annotation in annotations]
    assert layouts == [("states", 25), ("loops", 1), *[("peaks", 1)] * 9]

    single_motif, all_motifs = (
        read_motifs(FileSpec(file=name).resolve_file(data / "annotation"))
        for name in ("MA0099.3.jaspar", "JASPAR2022_vertebrates.pfm.gz")
    )
    [counts] = [matrix for name, matrix in all_motifs.items() if name.startswith("MA0099.3")]
    np.testing.assert_array_equal(counts, single_motif["MA0099.3 FOS::JUN"])
    consensus = "".join("ACGT"[base] for base in counts.argmax(axis=1))
    assert (len(all_motifs), consensus) == (838, "ATGAGTCATC")


def test_geuvadis_scan_reproduces_the_reference_results(lab, data):
    directory = data / "geuvadis-chr22"
    peak_file = directory / "epigenome/wgEncodeAwgDnaseUwdukeGm12878UniPk.chr22.narrowPeak.gz"
    section = {
        "expression": str(directory / "genes.50percent.chr22.bed.gz"),
        "covariates": str(directory / "genes.covariates.pc50.txt.gz"),
        "annotations": str(peak_file),
        "min_maf": 0,
        "pcs": 0,
        "permutations": 200,
        "fdr": 1e-60,
        "cross_validate": 0,
    }
    lab.write_study("s", genotypes=str(directory / "1000G_eur_chr22.bed"), eqtel=section)
    assert lab.refresh_without_dagster("s") == []
    expected = pd.read_csv(directory / "expected_cis_top.tsv", sep="\t")
    unversioned_ids = expected["gene"].str.split(".").str[0]
    actual = lab.query_frame("FROM eqtl_genes").set_index("gene").loc[unversioned_ids]
    for column in ("variant", "n_variants", "effect_allele"):
        assert list(actual[column]) == list(expected[column])
    np.testing.assert_allclose(actual["beta"], expected["beta"], rtol=2e-5)
    # The reference is least squares. A gene with many tied values gets a saddlepoint correction.
    values = pd.read_csv(section["expression"], sep="\t", index_col=3).iloc[:, 5:]
    is_untied = (values.nunique(axis=1) > 0.9 * values.shape[1])[expected["gene"]].to_numpy()
    assert is_untied.sum() > 400
    se_ratios = actual["se"].to_numpy() / expected["se"].to_numpy()
    np.testing.assert_allclose(se_ratios[is_untied], 1, rtol=2e-5)
    assert 1 - 2e-5 < se_ratios.min() < se_ratios.max() < 1.03
    errors = actual["neglog10p"].to_numpy() + np.log10(expected["p"].to_numpy())
    np.testing.assert_allclose(errors[is_untied], 0, atol=1e-4)
    assert lab.query_rows("SELECT count(*) FROM eqtls") == [(482_768,)]
    query = "SELECT count(*) FROM eesnps WHERE variant = 'rs4275' AND credible_set = 1"
    assert lab.query_rows(query) == [(1,)]
